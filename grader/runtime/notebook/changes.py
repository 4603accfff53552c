"""Change the labels or the features of held-out rows, as far as can be done without changing anything else.

Ids, the number of rows and their order stay. So do the names of the classes and categories, and the order in which
they first appear, because a notebook may use all of those.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd

from .tables import Tables

# How far the values of a changed row lie: within each column's range, beyond it, or twice as far beyond it.
Reach = Literal[0, 1, 2]

# A column of no more different numbers than this may be a category, so it gets no new value.
MAX_CATEGORIES = 12
# For the columns in turn: how many times its range a value lies above the largest, or 0 for the smallest.
_PUSHES = (1.0, 0.0, 3.0, 0.5, 0.0, 2.0, 6.0)
# By variation. It takes a large change to move a class label.
_STRENGTHS = (1, 4, 30)


def other_labels(tables: Tables, labels: np.ndarray, variation: int) -> np.ndarray:
    """Labels under which the best model, threshold, mean and range are different ones. Some stay as they are."""
    known = tables.train[tables.columns.target]
    if tables.columns.has_classes:
        return _other_classes(labels, known.value_counts().sort_index().sort_values(kind="stable").index, variation)
    shares = (np.argsort(np.argsort(labels, kind="stable")) + 0.5) / len(labels)
    # Reversed and squeezed labels favour the most cautious model, and polarised ones the boldest.
    wanted = np.where(shares < 0.5, 0.0, 1.0) if variation % 2 else 0.45 - 0.4 * shares
    changed = np.quantile(known, wanted, method="nearest")
    stays = (shares > 0.05) & (shares < 0.45) & (np.arange(len(labels)) % 4 == 0)
    return np.where(stays, labels, changed)


def _other_classes(labels: np.ndarray, rarest_first: Any, variation: int) -> np.ndarray:
    classes = np.asarray(rarest_first)
    following = np.roll(classes, -1)[rarest_first.get_indexer(labels)]
    changed = (following, np.full_like(labels, classes[0]), np.full_like(labels, classes[-1]))[variation % 3]
    rows, series = np.arange(len(labels)), pd.Series(labels)
    first_row = pd.Series(changed).map(pd.Series(rows).groupby(series).min()).to_numpy(float)
    is_early = series.groupby(series).cumcount().to_numpy() < 2
    return np.where(is_early | ~(first_row < rows) | (rows % 10 == 0), labels, changed)


def rows_to_change(features: Any, variation: int) -> np.ndarray:
    """Half of the positions. Rows with gaps are kept where possible, as they show how gaps are filled."""
    gaps = features.isna()
    # A gap counts for more in a column that has few.
    weights = (gaps / gaps.sum().clip(lower=1)).sum(axis=1).to_numpy()
    order = np.lexsort(((np.arange(len(features)) + variation) % 2, weights))
    return np.sort(order[: len(features) // 2])


def other_features(tables: Tables, features: Any, rows: np.ndarray, variation: int, reach: Reach, *, many: bool) -> Any:
    """The first two of `rows` become extreme. The rest repeat the first if `many`, and else an ordinary earlier row.

    The different rows are the same ones either way, so any category that a notebook derives from them is too.
    """
    positions = np.arange(len(features))
    source = np.where(np.isin(positions, rows[2:]), rows[0] if many else -1, positions)
    if not many:
        source = np.maximum.accumulate(np.where(np.isin(positions, rows[:2]), -1, source))
        source = np.where(source < 0, rows[0], source)
        source[rows[:2]] = rows[:2]
    changed = features.copy()
    for place, name in enumerate(features):
        pushes = (_PUSHES[(place + variation) % len(_PUSHES)] * _STRENGTHS[variation % 3], float(reach))
        for row, push in zip(rows[:2], pushes, strict=False):
            if (value := _extreme(tables.train[name], push, variation, bool(reach))) is not None:
                changed.iloc[row, place] = value
    return changed.iloc[source].set_axis(features.index)


def _extreme(column: Any, push: float, variation: int, may_leave_range: bool) -> Any:
    counts = column.value_counts().sort_index()
    if counts.empty:
        return None
    if column.dtype.kind not in "iuf":
        # A category that only one fold has would be unknown to that fold's model.
        usual = counts[counts >= min(10, counts.max())]
        return usual.idxmax() if variation % 2 else usual.idxmin()
    low, high = counts.index[0], counts.index[-1]
    if not push or not may_leave_range or len(counts) <= MAX_CATEGORIES:
        return high if push else low
    beyond = float(high) + push * (float(high) - float(low))
    return int(min(np.ceil(beyond), 2**62)) if (counts.index % 1 == 0).all() else beyond
