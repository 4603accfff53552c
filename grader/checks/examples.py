"""Choose an assignment's examples, so that each edge that shallow tests miss is reached under every secret."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader.checks.strategies import ratings, regression_tables, samples
from grader.course.config import Data
from grader.datasets.dataset import ID_COLUMNS, Rows
from grader.datasets.hypothesis_setup import draw
from grader.runtime.cases import Case

LEAK_EXPERIMENTS = 8
# More than the blocks in which students are likely to process rows.
_MANY = 5000
_USUAL_SCALES = ("float stars", "stars", "binary", "half stars")


@dataclass(frozen=True)
class Examples:
    # The first two are ordinary: one with a float target and, where the data allows, one with an integer target.
    usual: list[Case]
    # Legal but extreme, so only for models whose values are prescribed. The last is just large, and suits any.
    edges: list[Case]
    # Each of its own size, so that a cache keyed by shape meets it for the first time.
    leak_probes: list[Case]
    # Shares its ids, or its columns, with the released training file.
    file_probe: Case


def features(data: Data, rows: Rows) -> Any:
    """X in the form that students are given it."""
    return rows.X if data.frame else np.ascontiguousarray(rows.X.to_numpy())


def choose_examples(data: Data, train: Rows, seed: int) -> Examples:
    low = max(data.min_rows, 30)
    sizes = [low + 31 + number for number in range(LEAK_EXPERIMENTS + 1)]
    sample = partial(samples, features(data, train), train.y, labels=data.kind == "classification")
    if data.kind == "ratings":
        usual, edges, probes = _rating_strategies(data.min_rows, low, sizes)
    elif data.kind == "regression" and not data.frame:
        usual, edges, probes = _regression_strategies(data.min_rows, low, sizes)
        probes[-1] = sample(sizes[-1], sizes[-1])
    else:
        usual = [sample(low, low + 30) for _ in range(4)]
        edges = [sample(low + 50, low + 200) for _ in range(5)] + [sample(low + 1000, low + 2000)]
        probes = [sample(size, size) for size in sizes]
    drawn = draw(st.tuples(*(st.tuples(*group) for group in (usual, edges, probes))), seed)
    cases, edge_cases, probe_cases = (
        [replace(case, min_rows=max(case.min_rows, data.min_rows)) for case in group] for group in drawn
    )
    first, second = cases[:2]
    cases += [replace(first, query=first.query[:1]), replace(second, query=second.query[-2:])]
    if data.kind == "ratings":
        probe_cases = [_polarised(case) for case in probe_cases]
        probe_cases[-1] = _with_released_ids(probe_cases[-1], train)
    groups = [[_in_form(data, case) for case in group] for group in (cases, edge_cases, probe_cases)]
    return Examples(groups[0], groups[1], groups[2][:-1], groups[2][-1])


_Strategies = list[st.SearchStrategy[Case]]


def _rating_strategies(fewest: int, low: int, sizes: list[int]) -> tuple[_Strategies, _Strategies, _Strategies]:
    # With hundreds of rows promised, a model may count on dozens of users and items.
    ordinary = partial(ratings, min_ids=low // 5 if fewest > 1 else 1)
    usual = [
        ordinary(low, low + 30, scales=[scale], ids=[ids])
        for scale, ids in zip(_USUAL_SCALES, ("gaps", "gaps", "dense", "edge"), strict=True)
    ]
    edges = [
        *(
            ratings(fewest, fewest, scales=[scale], ids=[ids])
            for scale, ids in (("stars", "wide"), ("binary", "dense"))
        ),
        ratings(fewest + 1, fewest + 3, scales=["half stars"]),
        ratings(fewest + 3, fewest + 7, scales=["stars"], repeats=False),
        *(ratings(fewest + 11, fewest + 29, scales=[scale]) for scale in ("float binary", "centred", "constant")),
        *(ratings(low, low + 30, scales=[scale], ids=["wide"]) for scale in ("percent", "continuous")),
        ratings(low + 70, low + 200, scales=["stars"], ids=["dense"], repeats=False),
        ordinary(low + _MANY, low + _MANY + 300, scales=["stars"], ids=["gaps"]).map(_asked_about_all),
    ]
    return usual, edges, [ordinary(size, size, scales=["float stars"], ids=["gaps"]) for size in sizes]


def _regression_strategies(fewest: int, low: int, sizes: list[int]) -> tuple[_Strategies, _Strategies, _Strategies]:
    table = partial(regression_tables, min_columns=3, max_columns=5)
    usual = [table(low, low + 30, integer_target=whole) for whole in (False, True, False)]
    edges = [
        *(regression_tables(fewest, fewest, min_columns=width, max_columns=width) for width in (1, 2, 5)),
        regression_tables(low, low + 30, max_columns=1),
        *(regression_tables(low + 70, low + 200, min_columns=width, max_columns=width) for width in (2, 8, 12)),
        table(low + _MANY, low + _MANY + 300).map(_asked_about_all),
    ]
    return usual, edges, [table(size, size, min_columns=4, max_columns=4, integer_target=False) for size in sizes]


def _asked_about_all(case: Case) -> Case:
    return replace(case, query=np.concatenate([case.X, case.query]))


def _polarised(case: Case) -> Case:
    """The busiest ids get the ends of the scale, so that their effects add up beyond it and a model's bounds matter."""
    busiest = np.column_stack([np.argsort(-np.bincount(ids), kind="stable")[:2] for ids in case.X.T])
    y = case.y.copy()
    for pair, rating in zip(busiest[::-1], (y.min(), y.max()), strict=True):
        y[(pair == case.X).any(axis=1)] = rating
    return replace(case, y=y, query=np.concatenate([busiest, case.query]))


def _with_released_ids(case: Case, train: Rows) -> Case:
    """Every id, new ones included, becomes one that the released file knows much about."""
    X, query = case.X.copy(), case.query.copy()
    for column, name in enumerate(ID_COLUMNS):
        popular = train.X[name].value_counts().sort_index().sort_values(ascending=False, kind="stable").index.to_numpy()
        ours = np.unique(np.r_[X[:, column], query[:, column]])
        for array in (X, query):
            array[:, column] = popular[np.searchsorted(ours, array[:, column]) % len(popular)]
    return replace(case, X=X, query=query)


def _in_form(data: Data, case: Case) -> Case:
    if not data.frame:
        return case
    import pandas as pd

    if data.kind == "ratings":
        return replace(
            case, X=pd.DataFrame(case.X, columns=ID_COLUMNS), query=pd.DataFrame(case.query, columns=ID_COLUMNS)
        )
    query = case.query.reset_index(drop=True)
    for name in query.select_dtypes(exclude=["number", "bool"]):
        query.loc[len(query) - 1, name] = "never seen"
    return replace(case, query=query)
