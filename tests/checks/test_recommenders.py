"""Top-N recommenders: right work gets everything, each fault its own check, and scores equal scikit-learn's."""

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from grader.errors import UsageError
from grader.grading.suite import Suite
from grader.workflows.setup import init_course
from tests.helpers import failed, graded, lost, reference_with, written

RATINGS = '[data]\nkind = "ratings"\n'
SUBJECT = "[subjects.Top]\npoints = 10\n"
POPULAR = """import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted


class Top(BaseEstimator):
    def __init__(self, liked=3):
        self.liked = liked

    def fit(self, X, y):
        ### BEGIN SOLUTION
        X = np.asarray(X)
        self.items_, places = np.unique(X[:, 1], return_inverse=True)
        self.order_ = np.argsort(-np.bincount(places, y >= self.liked), kind="stable")
        self.rated_ = {}
        for user, item in X.tolist():
            self.rated_.setdefault(user, []).append(item)
        return self
        ### END SOLUTION

    def recommend(self, user_ids, k):
        check_is_fitted(self)
        ranked = self.items_[self.order_]
        lists = [ranked[~np.isin(ranked, self.rated_.get(user, []))][:k] for user in user_ids]
        return np.array(lists)
"""
NEIGHBOURS = """import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted


class Top(BaseEstimator):
    def __init__(self, liked=3):
        self.liked = liked

    def fit(self, X, y):
        (self.users_, rows), (self.items_, columns) = (np.unique(ids, return_inverse=True) for ids in np.asarray(X).T)
        self.rated_ = csr_matrix((np.ones(len(y)), (rows, columns)))
        self.liked_ = csr_matrix(((y >= self.liked) * 1.0, (rows, columns)))
        self.similar_ = (self.liked_.T @ self.liked_).toarray()
        return self

    def recommend(self, users, n):
        check_is_fitted(self)
        found = []
        for user in users:
            scores = 1e-3 * self.similar_.diagonal()
            if user in self.users_:
                row = np.searchsorted(self.users_, user)
                scores = scores + (self.liked_[row] @ self.similar_)[0]
                scores[self.rated_[row].indices] = -1
            found.append(self.items_[np.argsort(-scores)[:n]].tolist())
        return found
"""
TIES = "# Task\n\nA tie goes to the lower id.\n"
HIGHER_ID_FIRST = (
    'np.argsort(-np.bincount(places, y >= self.liked), kind="stable")',
    'np.argsort(np.bincount(places, y >= self.liked), kind="stable")[::-1]',
)
ORDER = HIGHER_ID_FIRST[0]
IN_THE_FILE = "pd.read_csv('data/train.csv').item_id.value_counts()"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return init_course(tmp_path_factory.mktemp("course") / "course")


@pytest.fixture(scope="module")
def prescribed(course):
    return written(course, "prescribed", RATINGS + SUBJECT, POPULAR)


@pytest.fixture(scope="module")
def free(course):
    return written(course, "free", f"{RATINGS}frame = true\n{SUBJECT}match = false\n", POPULAR)


@pytest.mark.parametrize(
    "edit",
    [
        HIGHER_ID_FIRST,
        ("return np.array(lists)", "return [one.tolist() for one in lists]"),
        ("return np.array(lists)", "return pd.DataFrame(lists, index=user_ids)"),
        ("return np.array(lists)", "return np.array(lists, dtype=float)"),
    ],
)
def test_right_work_gets_everything(prescribed, pool, edit):
    assert lost(graded(prescribed, pool, reference_with(prescribed, edit))) == {}


def test_a_tie_rule_counts_once_the_handout_states_it(course, pool):
    assignment = written(course, "ties", RATINGS + SUBJECT, POPULAR, TIES)
    result = graded(assignment, pool, reference_with(assignment, HIGHER_ID_FIRST))
    assert failed(result).keys() == {"Top.values", "Top.new_user_values"}


def test_a_model_of_the_students_own_design_gets_everything(free, pool):
    assert lost(graded(free, pool, NEIGHBOURS)) == {}


@pytest.mark.parametrize(
    ("edit", "check", "hint"),
    [
        (("return np.array(lists)", "return dict(zip(user_ids.tolist(), lists))"), "output_shape", "lists[user]"),
        (("return np.array(lists)", "return np.squeeze(lists)"), "output_shape", "np.reshape"),
        (("return np.array(lists)", "return [[(i, 0.5) for i in one] for one in lists]"), "output_shape", "alone"),
        (("        return self\n", ""), "fit_returns_self", "return self"),
        (("        check_is_fitted(self)\n", ""), "refuses_before_fit", "check_is_fitted"),
    ],
)
def test_a_slip_costs_once(prescribed, pool, edit, check, hint):
    result = graded(prescribed, pool, reference_with(prescribed, edit))
    assert lost(result).keys() == {f"Top.{check}"} and result.score >= 8
    assert hint in lost(result)[f"Top.{check}"].hint


@pytest.mark.parametrize(
    ("edit", "check", "said"),
    [
        (("self.rated_.get(user, [])", "[]"), "none_rated", "has rated the item"),
        (("X.tolist():", "X[y >= self.liked].tolist():"), "none_rated", "has rated the item"),
        (("self.items_[self.order_]", "self.order_"), "distinct_items", "No training row has the item"),
        (("self.items_[self.order_]", "self.items_[self.order_[:k]]"), "distinct_items", "That is"),
        (("[:k] for", "[:10] for"), "distinct_items", "That is"),
        (("self.items_[self.order_]", "np.repeat(self.items_[self.order_], 2)"), "distinct_items", "twice"),
        (("self.rated_.get(user, [])", "self.rated_[user]"), "new_users", "KeyError"),
        (("in user_ids]", "in np.unique(user_ids)]"), "output_shape", "should return item ids of shape"),
        (("in user_ids]", "in np.sort(user_ids)]"), "rows_independent", "list for user"),
        (("y >= self.liked", "y > self.liked"), "values", "should be the item"),
        (("[:k] for", "[:k][::-1] for"), "values", "In place 1"),
    ],
)
def test_each_fault_fails_its_check_and_is_no_leak(prescribed, pool, edit, check, said):
    source = reference_with(prescribed, edit).replace("np.array(lists)", "lists")
    faults = failed(graded(prescribed, pool, source))
    assert said in faults[f"Top.{check}"].message
    assert not [one for one in faults.values() if one.category == "leakage"]
    assert "Top.does_something" not in faults


def test_the_code_in_the_feedback_shows_the_fault(prescribed, pool, capsys):
    source = reference_with(prescribed, ("self.rated_.get(user, [])", "[]"))
    fault = failed(graded(prescribed, pool, source))["Top.none_rated"]
    exec(f"{source}\n{fault.code}", {})
    assert fault.message.split("has rated the item ")[1].split()[0] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (("self.rated_ = {}", "self.rated_ = vars(self).get('rated_', {})"), "forgets_other_fits"),
        (
            ("self.rated_ = {}", "self.rated_ = Top.__dict__.get('_all') or {}; Top._all = self.rated_"),
            "forgets_other_fits",
        ),
        ((ORDER, f"np.argsort(-{IN_THE_FILE}.reindex(self.items_, fill_value=0).values)"), "ignores_data_file"),
    ],
)
def test_a_leak_costs_the_leakage_points(free, pool, edit, check):
    result = graded(free, pool, reference_with(free, edit))
    assert f"Top.{check}" in failed(result)
    assert not any(one.points for one in result.checks if one.category == "leakage")


@pytest.mark.parametrize(
    "edit",
    [
        (ORDER, "np.arange(len(self.items_))"),
        (ORDER, "np.random.default_rng(0).permutation(len(self.items_))"),
        (ORDER, "pd.unique(places)"),
        (ORDER, "np.random.default_rng(0).permutation(pd.unique(places))"),
        ("return np.array(lists)", "return np.zeros((len(user_ids), k), int)"),
        ("return np.array(lists)", "return None"),
    ],
)
def test_a_shell_gets_a_fifth_at_most(free, pool, edit):
    assert graded(free, pool, reference_with(free, edit)).score <= 2


@pytest.mark.parametrize(
    "scores",
    [
        "np.where(np.bincount(places) >= 50, np.bincount(places, y) / np.bincount(places), 0)",
        "-np.bincount(places)",
        "pd.Series(y).groupby(places).max().values",
    ],
)
def test_a_model_that_learns_little_from_small_examples_is_no_shell(free, pool, scores):
    source = reference_with(free, (ORDER, f"np.argsort(-({scores}), kind='stable')"))
    assert "Top.does_something" not in failed(graded(free, pool, source))


def dense_tables(suite, lists):
    """The quiz half as scikit-learn takes it: a true rating and a score for each user and each training item."""
    train, quiz = suite.dataset.train, suite.dataset.quiz
    items = np.unique(train.X["item_id"])
    rows = quiz.X.assign(y=quiz.y)
    truth = rows.pivot_table("y", "user_id", "item_id").reindex(columns=items).dropna(how="all").fillna(0)
    scores = np.zeros(truth.shape)
    for row, own in enumerate(lists(truth.index.to_numpy())):
        scores[row, np.searchsorted(items, own)] = np.arange(len(own), 0, -1)
    return truth.to_numpy(), scores


@pytest.mark.parametrize(("metric", "liked"), [("ndcg@10", None), ("NDCG@3", 4), ("recall@20", 4)])
def test_the_score_is_scikit_learns(course, pool, metric, liked):
    """The ids are renumbered for the sealed run, so the model must have no ties that they could break."""
    source = NEIGHBOURS.replace("(y >= self.liked) * 1.0", "np.sqrt(y + np.arange(len(y)) / len(y))")
    keys = f'kind = "recommender"\nmatch = false\nmetric = "{metric}"\n' + f"liked = {liked}\n" * bool(liked)
    assignment = written(course, "scored", RATINGS + SUBJECT + keys, POPULAR)
    suite, k, names = Suite(assignment, "quiz"), int(metric.partition("@")[2]), {}
    exec(source, names)
    model = names["Top"]().fit(*suite.training_rows)
    truth, scores = dense_tables(suite, lambda users: model.recommend(users, k))
    truth = truth >= liked if liked else truth
    truth, scores = truth[truth.any(axis=1)], scores[truth.any(axis=1)]
    recall = ((truth > 0) & (scores > 0)).sum(axis=1) / (truth > 0).sum(axis=1)
    (sealed,) = graded(assignment, pool, source).sealed
    wanted = recall.mean() if "recall" in metric else ndcg_score(truth, scores, k=k)
    assert sealed.overall.exact == pytest.approx(wanted, rel=1e-12)
    assert sealed.overall.rows == len(truth) and sealed.overall.step >= 1 / len(truth)


def test_an_authors_own_metric_gets_the_released_ids(course, pool):
    known = set(Suite(written(course, "own", RATINGS + SUBJECT, POPULAR), "quiz").dataset.train.X["item_id"])
    assignment = written(course, "own", f'{RATINGS}{SUBJECT}metric = "lists.misses@5"\n', POPULAR)
    (assignment.solution_dir / "lists.py").write_text(
        f"def misses(items, relevant):\n    assert set(relevant) | set(items) <= {known | {0, -1}}\n"
        "    return sum(item not in relevant for item in items)\n"
    )
    result = graded(assignment, pool, POPULAR)
    (sealed,) = result.sealed
    assert lost(result) == {} and (sealed.metric, sealed.lower_is_better) == ("misses@5", True)
    assert 3 < sealed.overall.exact < 5


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (f'{RATINGS}{SUBJECT}metric = "ndcg"\n', "ndcg@10"),
        (f'[data]\nkind = "regression"\n{SUBJECT}', "data.kind"),
        (f'{RATINGS}{SUBJECT}kind = "recommender"\nliked = 6\n', "lower `liked`"),
        (f"{RATINGS}{SUBJECT}liked = 4\n", "needs `kind`"),
    ],
)
def test_an_authors_mistake_is_named(tmp_path, config, said):
    with pytest.raises(UsageError, match=said):
        _ = Suite(written(init_course(tmp_path / "course"), "mistaken", config, POPULAR), "quiz").checks


def test_lists_that_hang_on_chance_cannot_be_prescribed(course):
    source = POPULAR.replace(ORDER, "np.random.default_rng(0).permutation(len(self.items_))")
    (problem,) = Suite(written(course, "chance", RATINGS + SUBJECT, source), "quiz").unexercised()
    assert "match = false" in problem
