"""Ratings: each row of X is a user id and an item id, and the target is a number."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from numpy.typing import NDArray

from grader.course.config import SplitKind
from grader.datasets import column_values
from grader.datasets.dataset import ID_COLUMNS, ID_LIMIT, Dataset, Rows
from grader.datasets.hypothesis_setup import draw, generators
from grader.datasets.kinds.awkward import with_any_index
from grader.datasets.kinds.kind import MANY_ROWS, DataKind, Edge, Examples
from grader.datasets.source import Source
from grader.errors import UsageError
from grader.runtime.cases import Case

_RATINGS, _USERS, _ITEMS, _FACTORS, _ID_RANGE = 50_000, 900, 600, 3, 20_000
_COLD_ROWS = 600  # Of new users, and again of new items.
_REPEATS = re.compile("repeat|duplicate|twice|more than once|several times", re.IGNORECASE)
_USUAL_SCALES = ("float stars", "stars", "binary", "half stars", "float stars", "stars")


class Ratings(DataKind):
    target = "rating"
    size_hint = f"Ids can be as large as {ID_LIMIT - 1:,}, and predict gets ids that fit never saw."
    id_columns: ClassVar[dict[str, int]] = {"user": 0, "item": 1}
    query_parts: ClassVar[dict[str, tuple[str, str]]] = {
        "seen_ids": ("Right values for known users and items", ""),
        "unseen_ids": (
            "Right values for new users and items",
            "Re-read what the handout says about an id that fit never saw. It may lie in a gap, or past the largest.",
        ),
    }

    def generate(self, rng: np.random.Generator, seal: Callable[[Rows, SplitKind, float], Any]) -> tuple[Rows, Any]:
        rows = _generated(rng)
        if self.data.split in self.id_columns:
            return rows, seal(rows, self.data.split, 0.4)
        sealed = seal(rows, "stratified" if self.data.split == "stratified" else "pair", 0.4 - 0.015)
        return rows, sealed | _newcomers(rng, rows.X["user_id"].to_numpy()) | _newcomers(
            rng, rows.X["item_id"].to_numpy()
        )

    def read(self, source: Source) -> tuple[Rows, str]:
        users, items = source.take("user", source.options.user), source.take("item", source.options.item)
        y = column_values.whole_if_possible(column_values.read_numbers(source.take("rating", source.options.target)))
        X = {}
        for name, columns in zip(ID_COLUMNS, (users, items), strict=True):
            X[name], originals = column_values.read_ids(columns)
            if originals is None:
                continue
            if len(originals) > ID_LIMIT:
                raise UsageError(
                    f"Column {columns[0].name!r} has {len(originals):,} different ids, and students are promised ids "
                    f"below {ID_LIMIT:,}. Use a part of the data."
                )
            source.original_ids[name] = originals
            source.notes.append(
                f"The ids in column {columns[0].name!r} are not all plain integers below {ID_LIMIT:,}, "
                f"so they were mapped to 0 to {len(originals) - 1:,}."
            )
        return Rows(pd.DataFrame(X, copy=False), y), "rating"

    def split_key(self, rows: Rows, by: SplitKind) -> NDArray[Any] | None:
        user, item = (rows.X[name].to_numpy() for name in ID_COLUMNS)
        return user * ID_LIMIT + item if by == "pair" else {"user": user, "item": item}.get(by)

    def sealed_groups(self, train: Rows, sealed: Rows) -> dict[str, NDArray[np.bool_]]:
        user, item = (sealed.X[name].isin(train.X[name].unique()).to_numpy() for name in ID_COLUMNS)
        return {"warm": user & item, "new user": ~user & item, "new item": user & ~item, "both new": ~user & ~item}

    def disguise(self, dataset: Dataset, seed: int) -> Callable[[Rows], Rows]:
        """Public data has public labels, so the ids are permuted. They keep their range, so tables keep their size."""
        rng, tables = np.random.default_rng(seed), {}
        for name in ID_COLUMNS:
            ids = np.unique(
                np.concatenate([rows.X[name].unique() for rows in (dataset.train, dataset.quiz, dataset.test)])
            )
            tables[name] = np.zeros(ids[-1] + 1, dtype=np.int64)
            tables[name][ids] = rng.permutation(ids)
        return lambda rows: Rows(pd.DataFrame({name: tables[name][rows.X[name].to_numpy()] for name in tables}), rows.y)

    def query_rows(self, part: str, case: Case) -> NDArray[np.bool_]:
        X, query = np.asarray(case.X), np.asarray(case.query)
        return np.asarray((np.isin(query[:, 0], X[:, 0]) & np.isin(query[:, 1], X[:, 1])) == (part == "seen_ids"))

    def examples(self, train: Rows, seed: int, handout: str) -> Examples:
        may_repeat = bool(_REPEATS.search(handout) or train.X.duplicated().any())
        fewest, low = self.data.min_rows, max(self.data.min_rows, 30)

        def rated(least: int, most: int, **options: Any) -> st.SearchStrategy[Case]:
            return ratings(min(least, len(train)), min(most, len(train)), **{"repeats": may_repeat, **options})

        # With hundreds of rows promised, a model may count on dozens of users and items.
        ordinary = partial(rated, min_ids=low // 5 if fewest > 1 else 1)
        id_ranges = ("gaps", "gaps", "dense", "edge", "dense", "dense")
        usual = [
            ordinary(low, low + 30, scales=[scale], ids=[ids])
            for scale, ids in zip(_USUAL_SCALES, id_ranges, strict=True)
        ]
        edges = [
            rated(fewest, fewest, scales=["stars"], ids=["wide"]),
            rated(fewest, fewest, scales=["binary"], ids=["dense"]),
            rated(fewest + 1, fewest + 3, scales=["half stars"]),
            rated(fewest + 3, fewest + 7, scales=["stars"], repeats=False),
            *(rated(fewest + 11, fewest + 29, scales=[scale]) for scale in ("float binary", "centred", "constant")),
            *(rated(low, low + 30, scales=[scale], ids=["wide"]) for scale in ("percent", "continuous")),
            rated(low + 70, low + 200, scales=["stars"], ids=["dense"], repeats=False),
            ordinary(low + MANY_ROWS, low + MANY_ROWS + 300, scales=["stars"], ids=["gaps"]),
        ]
        for_leaks = ordinary(low + 42, low + 42, scales=["float stars"], ids=["gaps"]).map(_polarised)
        groups = draw(st.tuples(st.tuples(*usual), st.tuples(*edges), for_leaks), seed)
        usual_cases, (*edge_cases, large), leak_case = groups
        large = replace(large, query=np.concatenate([large.query, large.X])[: len(train)][::-1])

        def finished(case: Case) -> Case:
            return replace(_as_frames(case) if self.data.frame else case, min_rows=fewest)

        found = [*(Edge("", finished(case)) for case in edge_cases), Edge("", finished(large), for_any_design=True)]
        if self.data.frame:
            found.append(with_any_index(finished(usual_cases[-1]), np.random.default_rng(seed)))
        return Examples(list(map(finished, usual_cases)), found, [finished(_with_released_ids(leak_case, train))])


def _as_frames(case: Case) -> Case:
    return replace(case, X=pd.DataFrame(case.X, columns=ID_COLUMNS), query=pd.DataFrame(case.query, columns=ID_COLUMNS))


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


def _generated(rng: np.random.Generator) -> Rows:
    activity, popularity = _long_tail(rng, _USERS, 1.0), _long_tail(rng, _ITEMS, 1.2)
    # The earliest arrivals of a race are a weighted sample of pairs in which none repeats.
    arrival = rng.exponential(size=(_USERS, _ITEMS)) / np.exp(activity[:, None] + popularity)
    user, item = np.divmod(rng.permutation(np.sort(np.argpartition(arrival.ravel(), _RATINGS)[:_RATINGS])), _ITEMS)
    generosity = rng.normal(0, 0.42, _USERS)
    quality = rng.normal(0, 0.42, _ITEMS) + 0.1 * popularity
    tastes, traits = rng.normal(size=(_USERS, _FACTORS)), rng.normal(size=(_ITEMS, _FACTORS))
    affinity = (tastes[user] * traits[item]).sum(axis=1)
    liking = generosity[user] + quality[item] + 0.65 * affinity / affinity.std() + rng.normal(0, 0.55, _RATINGS)
    user_ids, item_ids = (rng.choice(_ID_RANGE, count, replace=False) for count in (_USERS, _ITEMS))
    X = pd.DataFrame({"user_id": user_ids[user], "item_id": item_ids[item]}, dtype=np.int64)
    return Rows(X, np.clip(np.rint(3.55 + liking - liking.mean()), 1, 5).astype(np.int64))


def _long_tail(rng: np.random.Generator, count: int, spread: float) -> NDArray[np.float64]:
    """Log weights, capped so that no one id swamps the rest."""
    return spread * np.minimum(rng.normal(size=count), 2.5)


def _newcomers(rng: np.random.Generator, ids: NDArray[Any]) -> NDArray[np.bool_]:
    """All the rows of some of the less active ids."""
    distinct, counts = np.unique(ids, return_counts=True)
    quiet = rng.permutation(np.flatnonzero(counts <= np.quantile(counts, 0.3)))
    return np.isin(ids, distinct[quiet[np.cumsum(counts[quiet]) <= _COLD_ROWS]])


SCALES: dict[str, np.ndarray] = {
    "stars": np.arange(1, 6),
    "float stars": np.arange(1.0, 6.0),
    "half stars": np.arange(1, 11) / 2,
    "binary": np.arange(2),
    "float binary": np.arange(2.0),
    "centred": np.arange(-2, 3),
    "percent": np.arange(101) * 3,
    "continuous": np.linspace(-10, 10, 4001),
    "constant": np.array([3]),
}
# How far apart ids may lie. Few examples use the whole range: a table indexed by id is legal, and then large.
ID_RANGES = {"dense": 1, "gaps": 4, "wide": 150, "edge": ID_LIMIT}
_ROUND_STRIDES = (1000, 10_000, 2**16, 100_000, 500_000, 2**19, 999_999)


@st.composite
def ratings(
    draw: st.DrawFn,
    min_rows: int = 1,
    max_rows: int = 60,
    *,
    scales: Sequence[str] = tuple(SCALES),
    ids: Sequence[str] = ("dense", "gaps", "wide"),
    repeats: bool = True,
    min_ids: int = 1,
) -> Case:
    """Unsorted (user, item) rows with their ratings, and a query whose last rows have new ids."""
    count, rng = draw(st.integers(min_rows, max_rows)), draw(generators())
    scale, spread = SCALES[draw(st.sampled_from(scales))], ID_RANGES[draw(st.sampled_from(ids))]
    fewest = max(min_ids, int(count**0.5) + (not repeats))
    users, items = (_ids(rng, min(count, fewest + int(rng.integers(fewest + 1))), spread) for _ in range(2))
    cells = _cells(rng, len(users), len(items), count, repeats)
    taste = rng.normal(size=len(users))[cells[:, 0]] + rng.normal(size=len(items))[cells[:, 1]] + rng.normal(size=count)
    taste += rng.normal(size=len(users))[cells[:, 0]] * rng.normal(size=len(items))[cells[:, 1]]
    y = scale[np.clip((0.55 + taste / 6) * len(scale), 0, len(scale) - 1).astype(int)]
    if 0 in scale and count >= 8:  # A mean of exactly zero is easily mistaken for "unseen".
        y[(cells[:, 0] == len(users) - 1) | (cells[:, 1] == len(items) - 1)] = 0
    X = np.column_stack([users[cells[:, 0]], items[cells[:, 1]]])
    return Case(X, y, _rating_query(rng, X))


def _ids(rng: np.random.Generator, count: int, spread: int) -> np.ndarray:
    ids = rng.choice(min(count * spread, ID_LIMIT), count, replace=False)
    if spread == ID_LIMIT:
        ids = np.array([*dict.fromkeys([ID_LIMIT - 1, 0, *ids.tolist()])][:count])
    return ids


def _cells(rng: np.random.Generator, users: int, items: int, count: int, repeats: bool) -> np.ndarray:
    """Every id appears, the first ones far more often than the last."""
    cover = np.arange(max(users, items))
    cells = np.column_stack([cover % users, cover % items])
    popularity = np.outer(1 / np.arange(1, users + 1), 1 / np.arange(1, items + 1) ** 0.7)
    if not repeats:
        popularity[cells[:, 0], cells[:, 1]] = 0
    if extra := count - len(cells):
        more = rng.choice(popularity.size, extra, replace=repeats, p=popularity.ravel() / popularity.sum())
        more[-2:] = 0 if repeats else more[-2:]  # One pair three times over.
        cells = np.concatenate([cells, np.column_stack(np.divmod(more, items))])
    return rng.permutation(cells)


def _rating_query(rng: np.random.Generator, X: np.ndarray) -> np.ndarray:
    users, items = np.unique(X[:, 0]), np.unique(X[:, 1])
    user, item = X[X[:, 0].argmax()].tolist()
    new_users, new_items = _new_ids(users), _new_ids(items)
    # Pairs that a home-made key, such as user * n_items + item or the digits joined, confuses with a seen one.
    strides = {len(items), len(users), int(items[-1]), int(items[-1]) + 1, user + 1, *_ROUND_STRIDES}
    digits = f"{user}{item}"
    lookalikes = [
        *((user - 1, item + stride) for stride in sorted(strides)),
        *((int(digits[:cut]), int(digits[cut:])) for cut in range(1, len(digits))),
        *((item, user), (user, item + 1), (user - 4295, item + 32_704), (user - 1, item + 1)),
    ]
    rows = [
        *X[: 60 if len(X) <= 60 else 30].tolist(),
        *zip(rng.choice(users, 6), rng.choice(items, 6), strict=True),
        *lookalikes,
        *((new, rng.choice(items)) for new in new_users),
        *((rng.choice(users), new) for new in new_items),
        *((new_users[0], other) for other in items[:2]),
        *((other, new_items[0]) for other in users[:2]),
        *zip(new_users[:2], new_items[:2], strict=False),
    ]
    query = np.array(rows, dtype=np.int64)
    return query[((query >= 0) & (query < ID_LIMIT)).all(axis=1)]


def _new_ids(seen: np.ndarray) -> list[int]:
    """In a gap, just past the largest, below the smallest, and at the edge of the range."""
    gaps = seen[:-1][np.diff(seen) > 1] + 1
    candidates = [*gaps[-1:].tolist(), int(seen[-1]) + 1, 0, int(seen[-1]) + 2, ID_LIMIT - 1]
    return [new for new in dict.fromkeys(candidates) if new < ID_LIMIT and new not in seen]
