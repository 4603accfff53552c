"""A Hypothesis strategy for small sets of ratings. Hypothesis draws the shape, and NumPy fills in the rows."""

from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st

from grader.datasets.dataset import ID_LIMIT
from grader.datasets.hypothesis_setup import generators
from grader.runtime.cases import Case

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
