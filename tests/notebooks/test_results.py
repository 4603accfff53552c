"""Named results of a whole run: variables, prescribed predictions, sealed scores, and what a failure costs."""

import pytest

from grader.errors import UsageError
from grader.grading.suite import Suite
from grader.workflows.setup import init_course
from tests.helpers import failed, lost, written
from tests.notebooks.homework import grade, homework, patients, solution

CONFIG = """
[data]
kind = "regression"
frame = true
holdout = 0.3
[limits]
seconds = 0.5
[subjects.pred]
kind = "predictions"
points = 10
[subjects.ranking]
kind = "variable"
points = 1
ordered = true
""" + "".join(
    f'[subjects.{name}]\nkind = "variable"\npoints = 1\n' for name in ("count", "top", "wards", "table", "bins")
)
START = """
import numpy as np, pandas as pd
from sklearn.linear_model import Ridge
train, holdout = pd.read_csv("data/train.csv"), pd.read_csv("data/holdout.csv")
"""
RIGHT = """
count, top, wards = len(train), train["dose"].max(), set(train["ward"])
table = train.groupby("ward")[["age", "dose"]].mean()
ranking = table["dose"].sort_values()
bins = train.groupby(pd.cut(train["age"], [0, 40, 60, 99]), observed=True)["target"].mean()
pred = Ridge().fit(train[["dose", "level"]], train["target"]).predict(holdout[["dose", "level"]])
"""


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    course = init_course(tmp_path_factory.mktemp("results") / "course")
    return homework(course, "hw", CONFIG, START, solution(RIGHT), table=patients(classes=False))


@pytest.mark.parametrize(
    "cell",
    [
        "table = table.iloc[::-1, ::-1]",
        "count, top = np.int32(count), np.float32(top)",
        "pred = pd.Series(pred, index=holdout['id'])",
        "pred = list(pred)",
        "%matplotlib inline\nimport matplotlib.pyplot as plt\ntable.plot.bar()\nplt.savefig('a.png')\nplt.show()",
        "from IPython.display import Markdown, display\ndisplay(Markdown('x'))\nget_ipython().system('ls')",
        ">>> del count\n>>> count = len(train)",
    ],
)
def test_right_work_in_another_form_earns_everything(assignment, pool, cell):
    result = grade(assignment, pool, START, RIGHT, cell)
    assert lost(result) == {}
    assert not [note for note in result.notes if "failed" in note]


def test_typed_in_results_fail_though_they_are_right_for_the_released_files(assignment, pool):
    train = Suite(assignment, "quiz").tables.train
    result = grade(assignment, pool, START, RIGHT, f"count, top = {len(train)}, {train['dose'].max()}")
    assert list(lost(result)) == ["count.value", "top.value"]
    assert "stayed as it is" in failed(result)["top.value"].message


@pytest.mark.parametrize(
    ("cell", "name", "words"),
    [
        ("ranking = ranking.iloc[::-1]", "ranking", "should have the row labels"),
        ("table.index = table.index[::-1]", "table", "`table['age']['east']` should be"),
        ("wards = list(wards)", "wards", "is not right"),
        ("bins = bins.round(1)", "bins", "`bins['(0, 40]']` should be"),
    ],
)
def test_a_wrong_result_costs_only_itself(assignment, pool, cell, name, words):
    (check,) = lost(grade(assignment, pool, START, RIGHT, cell)).values()
    assert check.subject == name
    assert words in check.message


def test_an_answer_that_is_the_same_on_all_rows_is_not_shown(assignment, pool):
    (check,) = lost(grade(assignment, pool, START, RIGHT, "wards = {'east'}")).values()
    assert "north" not in check.message + check.hint


@pytest.mark.parametrize("failure", ["1 / 0", "import seaborn", "while True: pass", "import os; os._exit(1)", "def (:"])
def test_a_statement_that_fails_costs_only_what_depends_on_it(assignment, pool, failure):
    result = grade(assignment, pool, START, failure, RIGHT, "del count\ncount = len(trian)")
    assert {check.subject for check in lost(result).values()} == {"count"}
    assert "name 'trian' is not defined, at work.ipynb, cell 4, line 2" in failed(result)["count.load"].message
    assert "cell 2" in " ".join(result.notes)


def test_slow_experiments_do_not_use_up_the_time_of_graded_work(assignment, pool):
    result = grade(assignment, pool, START, "import time\n" + "time.sleep(0.4)\n" * 12, RIGHT)
    assert lost(result) == {}
    assert "Only the statements that the graded names need were run" in result.notes[-1]


def test_a_copy_of_the_data_follows_the_experiments(assignment, pool):
    copy = Suite(assignment, "quiz").tables.files()["data/holdout.csv"]
    start = START.replace("data/holdout.csv", "mine.csv")
    result = grade(assignment, pool, start, RIGHT, "pred = holdout['target']", files={"mine.csv": copy})
    assert "pred.no_leak" in failed(result)


def test_predictions_have_a_sealed_score_that_the_holdout_labels_cannot_help(assignment, pool):
    (honest,) = grade(assignment, pool, START, RIGHT).sealed
    result = grade(assignment, pool, START, RIGHT, "pred = holdout['target']")
    assert result.sealed[0].overall.exact > 1.3 * honest.overall.exact
    assert {"pred.sealed", "pred.no_leak", "pred.values"} == set(failed(result))


def test_nothing_that_the_sealed_run_says_is_shown(assignment, pool):
    cell = "if len(holdout) == 70:\n    del pred\n    pred = {}[f'row {holdout.iloc[0].tolist()}']"
    result = grade(assignment, pool, START, RIGHT, cell)
    (check,) = lost(result).values()
    assert "KeyError: " in check.detail
    assert "row [" not in check.message + check.hint + str(result.notes)


def test_probabilities_are_scored_by_the_metric(course, pool):
    config = """
        [data]
        kind = "classification"
        frame = true
        holdout = 0.3
        metric = "roc_auc"
        [subjects.pred]
        kind = "predictions"
        points = 1
        match = false
    """
    right = "pred = 1 / (1 + np.exp(holdout['dose'] + (holdout['age'].fillna(50) - train['age'].mean()) / 15))"
    assignment = homework(course, "hw", config, START, solution(right), table=patients(classes=True))
    assert lost(grade(assignment, pool, START, right)) == {}
    assert list(lost(grade(assignment, pool, START, right, "pred = 1 - pred"))) == ["pred.sealed"]


@pytest.mark.parametrize(
    ("config", "cell", "words"),
    [
        ('kind = "predictions"', "x = [1]", "data.holdout"),
        ('kind = "variable"', "y = 1 / 0", "the reference gives it no value"),
        ('kind = "variable"', "x = Ridge()", "cannot be compared"),
        ("", "x = 1", "A result needs a `kind`"),
    ],
)
def test_a_mistake_of_the_author_is_named(course, config, cell, words):
    config = f'[data]\nkind = "regression"\n[subjects.x]\npoints = 1\n{config}'
    with pytest.raises(UsageError, match=words):
        _ = Suite(
            homework(course, "hw", config, START.replace(', pd.read_csv("data/holdout.csv")', ", 0"), solution(cell)),
            "quiz",
        ).checks


def test_classes_are_taken_as_pandas_reads_them(course, pool):
    config = CONFIG.partition("[subjects.ranking]")[0].replace("regression", "classification")
    table, right = patients(classes=True), "pred = holdout['dose'] > train['dose'].median()"
    assignment = homework(
        course, "hw", config, START, solution(right), table=table.assign(target=table["target"] == "ill")
    )
    result = grade(assignment, pool, START, right)
    assert lost(result) == {} and result.sealed[0].overall.exact > 0.5
    assert (
        "should be one of"
        in failed(grade(assignment, pool, START, "pred = holdout['ward']"))["pred.one_for_each_row"].message
    )


def test_the_reference_may_be_a_script(course, pool):
    config = '[data]\nkind = "regression"\nholdout = 0.3\n[subjects.n]\nkind = "variable"\npoints = 1'
    assignment = written(course, "hw", config, f"{START}### BEGIN SOLUTION\nn = len(holdout)\n### END SOLUTION\n")
    assert grade(assignment, pool, START, "what is this?? (", "n = holdout.shape[0]").score == 1
    assert grade(assignment, pool, script=f"{START}n = 900").score == 0
