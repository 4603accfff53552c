"""Examples for a top-N recommender: ratings in which every user has many items left to be recommended."""

from itertools import cycle

import msgspec
import numpy as np
import pandas as pd

from grader.course.config import Data
from grader.datasets.dataset import ID_COLUMNS, Rows
from grader.datasets.kinds.awkward import with_any_index
from grader.datasets.kinds.kind import Edge, Examples
from grader.datasets.kinds.ratings import Ratings
from grader.runtime.cases import Case

_ASKED_USERS = 12


def ranking_examples(data: Data, train: Rows, k: int, seed: int, handout: str) -> Examples:
    # Examples of ratings have a fifth as many items as rows, and rows are taken out of them below.
    settings = msgspec.structs.replace(data, frame=False, min_rows=max(2 * data.min_rows, 10 * k + 100))
    drawn, rng = Ratings(settings).examples(train, seed, handout), np.random.default_rng(seed)
    largest = train.X.to_numpy().max()

    def suited(case: Case, count: int = k) -> Case:
        X = case.X[kept := _leaving_items(case.X, k)]
        # A model may well depend on the scale, as one that keeps the ratings of 4 and 5 does.
        ranks = pd.Series(case.y[kept]).rank(method="first", pct=True).to_numpy()
        y = np.quantile(train.y, ranks - 0.5 / len(ranks), method="nearest")
        tables = [X, _query(X, rng)]
        X, query = (pd.DataFrame(one, columns=ID_COLUMNS) for one in tables) if data.frame else tables
        return Case(X, y, query, min_rows=data.min_rows, k=count)

    candidates = [case for case in drawn.usual if case.X.max() <= largest] or drawn.usual
    usual = [suited(case, count) for case, count in zip(candidates, cycle([k, k // 2 + 1, k + 2, 1]), strict=False)]
    edges = [Edge("", suited(edge.case), True) for edge in drawn.edges if edge.for_any_design]
    edges += [with_any_index(usual[0], rng)._replace(plain=None)] if data.frame else []
    return Examples(usual, edges, list(map(suited, drawn.for_leaks)))


def _leaving_items(X: np.ndarray, k: int) -> np.ndarray:
    """A mask that keeps every item, and leaves each user well over k of them unrated."""
    users, items = pd.Series(X[:, 0]), pd.Series(X[:, 1])
    return np.asarray(~items.duplicated() | (users.groupby(users).cumcount() < (items.nunique() - k) // 3))


def _query(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows for the busiest users, for others, for one of them again, and last for new users."""
    ids, counts = np.unique(X[:, 0], return_counts=True)
    known = [*ids[np.argsort(-counts, kind="stable")[:3]], *rng.choice(ids, _ASKED_USERS - 3)]
    gaps = np.setdiff1d(np.arange(ids[0], ids[0] + len(ids) + 1), ids)
    users = np.array([*rng.permutation(known), known[0], gaps[0], ids[-1] + 7])
    return np.column_stack([users, rng.choice(X[:, 1], len(users))])
