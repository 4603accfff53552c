"""Leaks are found and placed, and what only looks like one is left alone."""

import pytest

from grader.workflows.setup import init_course
from tests.helpers import failed, lost
from tests.notebooks.homework import grade, homework, patients, solution

CONFIG = """
[data]
kind = "{kind}"
frame = true
holdout = 0.3
folds = 3
[subjects.pred]
kind = "predictions"
points = 5
match = false
sealed = false
[subjects.oof]
kind = "out_of_fold"
points = 5
match = false
"""
START = """
import numpy as np, pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
train, holdout = pd.read_csv("data/train.csv"), pd.read_csv("data/holdout.csv")
def table(rows):
    return rows[["age", "dose", "level"]].fillna(50)
X, y, Xh, folds = table(train), train["target"], table(holdout), PredefinedSplit(train["fold"])
Linear, Forest, Neighbours = (
    (Ridge, RandomForestRegressor, KNeighborsRegressor)
    if y.dtype == float
    else (LogisticRegression, RandomForestClassifier, KNeighborsClassifier)
)
"""
RIGHT = "pred = Linear().fit(X, y).predict(Xh)\noof = cross_val_predict(Linear(), X, y, cv=folds)"
BOTH_KINDS = ("regression", "classification")

# The cells follow START and RIGHT, so the first of them is cell 3. Each case has its subject and the leak's cell.
LEAKS = {
    "scaler": (
        BOTH_KINDS,
        "pred",
        4,
        "both = pd.concat([X, Xh])",
        "scaler = StandardScaler().fit(both)",
        "pred = Neighbours().fit(scaler.transform(X), y).predict(scaler.transform(Xh))",
    ),
    "range": (
        BOTH_KINDS,
        "pred",
        3,
        "scaler = MinMaxScaler().fit(pd.concat([X, Xh]))",
        "pred = Neighbours().fit(scaler.transform(X), y).predict(scaler.transform(Xh))",
    ),
    "the smallest value alone": (
        ("regression",),
        "pred",
        3,
        "least = min(X['dose'].min(), Xh['dose'].min())",
        "pred = Ridge().fit(np.log1p(X - [0, least, 0]), y).predict(np.log1p(Xh - [0, least, 0]))",
    ),
    "gaps filled from the holdout itself": (
        BOTH_KINDS,
        "pred",
        3,
        "Xh['age'] = holdout['age'].fillna(holdout['age'].median())",
        "pred = Linear().fit(X, y).predict(Xh)",
    ),
    "category counts": (
        BOTH_KINDS,
        "pred",
        3,
        "counts = pd.concat([train, holdout])['ward'].value_counts() / 30",
        "X['n'], Xh['n'] = train['ward'].map(counts), holdout['ward'].map(counts)",
        "pred = Neighbours().fit(X / [15, 1, 1, 3], y).predict(Xh / [15, 1, 1, 3])",
    ),
    "choice by score": (
        BOTH_KINDS,
        "pred",
        4,
        "models = [Neighbours(k).fit(X, y) for k in (1, 5, 25, 100)]",
        "best = max(models, key=lambda model: model.score(Xh, holdout['target']))",
        "pred = best.predict(Xh)",
    ),
    "through a file": (
        ("regression",),
        "pred",
        4,
        "pd.concat([train, holdout]).to_csv('all.csv')",
        "pred = Ridge().fit(table(pd.read_csv('all.csv')), pd.read_csv('all.csv')['target']).predict(Xh)",
    ),
    "folds of its own": (BOTH_KINDS, "oof", 3, "oof = cross_val_predict(Neighbours(), X, y, cv=5)"),
    "after an earlier fit that is cloned away": (
        ("regression",),
        "oof",
        6,
        "model = Ridge().fit(X, y)",
        "fresh = clone(model)",
        "oof = cross_val_predict(fresh, X, y, cv=folds)",
        "oof = oof - oof.mean() + y.mean()",
    ),
}
NO_LEAKS = {
    "a plot draws before an unseeded model": (
        BOTH_KINDS,
        "jitter = np.random.normal(size=(holdout['target'] == holdout['target'].max()).sum())",
        "pred = Forest(5).fit(X, y).predict(Xh)",
    ),
    "every fold resamples from one generator": (
        BOTH_KINDS,
        "rng = np.random.default_rng(0)",
        """
        oof = y.copy()
        for k in range(3):
            rest = train[train.fold != k]
            top = rest[rest['target'] >= sorted(rest['target'].unique())[rest['target'].nunique() // 2]]
            more = pd.concat([rest, rest.iloc[rng.integers(len(rest), size=(rest['dose'] > 1).sum() + len(top))]])
            model = Neighbours().fit(table(more), more['target'])
            oof[train.fold == k] = model.predict(X[train.fold == k])
        """,
    ),
    "unseeded networks that stop when they converge": (
        ("regression",),
        "net = MLPRegressor(hidden_layer_sizes=4, learning_rate_init=0.1, tol=0.01, n_iter_no_change=2)",
        "oof = cross_val_predict(make_pipeline(StandardScaler(), net), X, y, cv=folds)",
    ),
    "a forest on dummies of bins over both files": (
        BOTH_KINDS,
        "both = pd.concat([train, holdout], ignore_index=True)",
        "dummies = pd.get_dummies(both[['ward', 'level']].assign(bin=(both['dose'] // 1).astype(str)))",
        "pred = Forest(5, max_features=2, random_state=0).fit(dummies[: len(X)], y).predict(dummies[len(X) :])",
    ),
    "codes in order of first appearance": (
        BOTH_KINDS,
        "X['ward'] = pd.factorize(train['ward'])[0]",
        "oof = cross_val_predict(Forest(5, random_state=0), X, y, cv=folds)",
    ),
    "dropping duplicates where there are none": (
        ("regression",),
        "rows = train.drop_duplicates(['age', 'dose', 'ward', 'level'])",
        "oof = cross_val_predict(Ridge(), table(rows), rows['target'], cv=PredefinedSplit(rows['fold']))",
    ),
    "a merge on the id": (
        BOTH_KINDS,
        "guess = pd.DataFrame({'id': holdout['id'], 'guess': pred}).sort_values('guess')",
        "pred = holdout.merge(guess, on='id')['guess']",
    ),
    "an assertion that other data would trip": (
        ("regression",),
        """
        def predict(model):
            assert model.score(Xh, holdout['target']) > 0.2
            return model.predict(Xh)
        pred = predict(Ridge().fit(X, y))
        """,
    ),
    "code that cannot take values beyond the range": (
        BOTH_KINDS,
        """
        def checked(rows):
            if rows['dose'].max() > 12:
                raise ValueError
            return table(rows)
        """,
        "del pred\npred = Linear().fit(X, y).predict(checked(holdout))",
    ),
    "a scaler on both files that changes no prediction": (
        ("regression",),
        "scaler = StandardScaler().fit(pd.concat([X, Xh]))",
        "pred = Ridge(0).fit(scaler.transform(X), y).predict(scaler.transform(Xh))",
    ),
}


@pytest.fixture(scope="module")
def homeworks(tmp_path_factory):
    course = init_course(tmp_path_factory.mktemp("leaks") / "course")
    tables = {kind: patients(classes=kind == "classification") for kind in BOTH_KINDS}
    return {
        kind: homework(course, f"hw_{kind}", CONFIG.format(kind=kind), START, solution(RIGHT), table=table)
        for kind, table in tables.items()
    }


def cases(table):
    return [pytest.param(kind, rest, id=f"{name}, {kind}") for name, (kinds, *rest) in table.items() for kind in kinds]


@pytest.mark.parametrize(("kind", "case"), cases(LEAKS))
def test_a_leak_is_found_in_its_cell_and_costs_only_the_leakage_points(homeworks, pool, kind, case):
    subject, cell, *cells = case
    result = grade(homeworks[kind], pool, START, RIGHT, *cells)
    assert {name: check.cell for name, check in lost(result).items()} == {f"{subject}.no_leak": cell}
    assert result.score == 8


@pytest.mark.parametrize(("kind", "cells"), cases(NO_LEAKS))
def test_honest_work_is_not_accused(homeworks, pool, kind, cells):
    result = grade(homeworks[kind], pool, START, RIGHT, *cells)
    assert {name: check.message for name, check in lost(result).items()} == {}
    assert not [note for note in result.notes if "failed" in note]


def test_the_feedback_names_the_experiment_the_row_and_the_line(homeworks, pool):
    leak = "both = pd.concat([train, holdout])\nmeans = both.groupby('ward')['target'].mean()"
    result = grade(homeworks["regression"], pool, START, RIGHT, leak, "pred = holdout['ward'].map(means)")
    message = failed(result)["pred.no_leak"].message
    assert message.startswith("We changed only the values of `target` in the holdout, and your prediction for row ")
    assert message.endswith(
        "They enter at work.ipynb, cell 3, line 2:\n    means = both.groupby('ward')['target'].mean()"
    )


@pytest.mark.parametrize("kind", BOTH_KINDS)
@pytest.mark.parametrize(
    ("subject", "cell"),
    [("pred", "pred = pred[np.argsort(Xh['dose'])]"), ("oof", "oof = oof[np.argsort(train['fold'], kind='stable')]")],
)
def test_the_wrong_order_is_no_leak(homeworks, pool, kind, subject, cell):
    assert list(failed(grade(homeworks[kind], pool, START, RIGHT, cell))) == [f"{subject}.row_order"]


def test_a_script_works_as_a_notebook_does(homeworks, pool):
    script = f"{START}\n{RIGHT}\nif __name__ == '__main__':\n    pred = pred + holdout['target'].mean()\n"
    (check,) = lost(grade(homeworks["regression"], pool, script=script)).values()
    assert check.cell is None
    assert f"work.py, line {script.count(chr(10))}:" in check.message


@pytest.mark.parametrize(
    "cell",
    [
        "import time\npred = pred + time.perf_counter() % 1",
        "if not 0.3 < np.corrcoef(pred, holdout['target'])[0, 1] < 0.9:\n    del pred",
    ],
)
def test_an_experiment_that_cannot_be_finished_earns_nothing_and_accuses_nobody(homeworks, pool, cell):
    (check,) = lost(grade(homeworks["regression"], pool, START, RIGHT, cell)).values()
    assert (check.id, check.outcome, check.points) == ("pred.no_leak", "blocked", 0)


@pytest.mark.parametrize(
    "cell",
    [
        "pred = ...",
        "pred = np.full(len(holdout), y.mean())",
        "pred = holdout['dose']",
        "pred = np.sin(np.arange({rows}))",
        "pred = pred * np.nan",
    ],
)
def test_a_shell_earns_next_to_nothing(homeworks, pool, cell):
    result = grade(homeworks["regression"], pool, START, RIGHT, cell.format(rows=168))
    assert sum(check.points for check in result.by_subject()["pred"]) == 0
    assert sum(check.points for check in result.by_subject()["oof"]) == 5


def test_a_column_is_a_slip(homeworks, pool):
    result = grade(homeworks["regression"], pool, START, RIGHT, "pred = pred[:, None]")
    assert list(lost(result)) == ["pred.flat"]
    assert result.score > 9.5


@pytest.mark.parametrize(("start", "cell"), [("days.min()", None), ("both.min()", 3), ("both.max()", 3)])
def test_a_first_or_last_date_must_come_from_the_training_rows(course, pool, start, cell):
    table = patients(classes=False).assign(day=[f"2020-03-{10 + row % 19}" for row in range(700)])
    dated = homework(course, "dated", CONFIG.format(kind="regression"), START, solution(RIGHT), table=table)
    cells = (
        f"days, later = pd.to_datetime(train['day']), pd.to_datetime(holdout['day'])\n"
        f"both = pd.concat([days, later])\nstart = {start}",
        "X['t'], Xh['t'] = (np.sqrt(abs((one - start).dt.days)) for one in (days, later))",
        "pred = Ridge().fit(X, y).predict(Xh)",
    )
    result = grade(dated, pool, START, RIGHT, *cells)
    assert {name: check.cell for name, check in lost(result).items()} == ({"pred.no_leak": cell} if cell else {})
