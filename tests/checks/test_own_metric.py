"""A metric of the author's own, under [data] or under one subject."""

import numpy as np
import pytest

from grader.datasets.metric import Metric
from grader.errors import UsageError
from grader.grading.suite import Suite
from tests.helpers import failed, graded, lost, written

RIDGE = """from sklearn import linear_model


class Model(linear_model.Ridge):
    def __init__(self):
        super().__init__()
"""
LOGISTIC = RIDGE.replace("Ridge", "LogisticRegression")
COSTS = """import numpy as np
from sklearn.metrics import make_scorer


def shortfall(y, predicted):
    predicted -= y
    return np.mean(np.where(predicted < 0, -3 * predicted, predicted))


def near(y, predicted):
    return np.mean(np.abs(y - predicted) < np.std(y) / 2)


def _surprise(y, probabilities):
    return -np.log(probabilities[np.arange(len(y)), np.unique(y, return_inverse=True)[1]] + 1e-9).mean()


surprise = make_scorer(_surprise, response_method="predict_proba", greater_is_better=False)
backwards = make_scorer(shortfall)
constant = lambda y, predicted: 1
broken = lambda y: 1
"""


def assignment_with(course, kind, data="", subject="", reference=RIDGE):
    config = f'[data]\nkind = "{kind}"\n{data}\n[subjects.Model]\npoints = 10\nmatch = false\n{subject}\n'
    assignment = written(course, "own", config, reference)
    (assignment.solution_dir / "costs.py").write_text(COSTS)
    return assignment


def test_a_loss_is_known_for_one_and_scored_exactly(course, pool):
    assignment = assignment_with(course, "regression", 'metric = "costs.shortfall"')
    suite, names = Suite(assignment, "quiz"), {}
    exec(RIDGE + COSTS, names)
    predicted = names["Model"]().fit(*suite.training_rows).predict(suite.dataset.quiz.X.to_numpy())
    result = graded(assignment, pool, RIDGE)
    (sealed,) = result.sealed
    assert lost(result) == {} and (sealed.metric, sealed.lower_is_better) == ("shortfall", True)
    assert sealed.overall.exact == pytest.approx(names["shortfall"](suite.dataset.quiz.y, predicted))
    assert "or less" in failed(graded(assignment, pool, RIDGE.replace("__()", "__(1e9)")))["Model.sealed"].message


def test_a_subjects_metric_comes_before_the_datas(course, pool):
    assignment = assignment_with(course, "regression", 'metric = "r2"', 'metric = "costs.near"')
    (sealed,) = graded(assignment, pool, RIDGE).sealed
    assert (sealed.metric, sealed.lower_is_better) == ("near", False) and 0 < sealed.overall.exact <= 1


def test_a_scorer_gets_probabilities(course, pool):
    assignment = assignment_with(course, "classification", 'metric = "costs.surprise"', reference=LOGISTIC)
    (sealed,) = graded(assignment, pool, LOGISTIC).sealed
    assert sealed.lower_is_better and 0 < sealed.overall.exact < np.log(3)


def test_probabilities_that_do_not_add_up_gain_nothing(course):
    assignment, y = assignment_with(course, "classification", 'metric = "neg_log_loss"'), np.array(["a", "b", "c"])
    assert Metric(assignment, y).score(y, {"predict_proba": np.ones((3, 3))}) == pytest.approx(-np.log(3))


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("costs.backwards", "prefers worse predictions"),
        ("costs.constant", "does not tell perfect predictions"),
        ("costs.broken", "takes 1 positional argument"),
        ("costs.shortfal", "has no function shortfal"),
        ("cost.shortfall", "cost.py is missing"),
        ("shortfall", "FILE.FUNCTION"),
    ],
)
def test_a_metric_that_would_give_wrong_marks_is_refused(course, name, said):
    with pytest.raises(UsageError, match=f"subjects.Model.metric.*{said}"):
        _ = Suite(assignment_with(course, "regression", subject=f'metric = "{name}"'), "quiz").checks
