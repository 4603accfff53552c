"""Change the labels or the features of held-out rows, as far as can be done without changing anything else.

Ids, the number of rows and their order stay. So do the names of the classes and categories, and the order in which
they first appear, because a notebook may use all of those.
"""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd

from .tables import Tables

# How far the values of a changed row lie: within each column's range, beyond it, or twice as far beyond it.
Reach = Literal[0, 1, 2]

# A column of no more different numbers than this may be a category, so it gets no new value.
MAX_CATEGORIES = 12
# For the columns in turn: how many times its range a value lies above the largest, or 0 for the smallest.
# None equals a reach, or two extreme rows would share a category in only one run of a pair.
_PUSHES = (1.4, 0.0, 3.0, 0.6, 0.0, 2.5, 6.0)
# By variation. It takes a large change to move a class label.
_STRENGTHS = (1, 4, 30)
# One row with a mixture of extremes, one with the largest values and one with the smallest.
EXTREME_ROWS = 3
_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d")
# Weekdays and leap days repeat after this many years.
_CALENDAR_YEARS = 28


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
    """The first few of `rows` become extreme. The rest repeat the first if `many`, and else an ordinary earlier row.

    The different rows are the same ones either way, so any category that a notebook derives from them is too.
    """
    positions, extreme, others = np.arange(len(features)), rows[:EXTREME_ROWS], rows[EXTREME_ROWS:]
    source = np.where(np.isin(positions, others), rows[0] if many else -1, positions)
    if not many:
        source = np.maximum.accumulate(np.where(np.isin(positions, extreme), -1, source))
        source = np.where(source < 0, rows[0], source)
        source[extreme] = extreme
    changed = features.copy()
    for place, name in enumerate(features):
        mixed, column = _PUSHES[(place + variation) % len(_PUSHES)] * _STRENGTHS[variation % 3], tables.train[name]
        values = [_extreme(column, push, variation, bool(reach)) for push in (mixed, reach, -reach)]
        for row, value in zip(extreme, [values[0], *(_extreme_dates(column, reach) or values[1:])], strict=False):
            if value is not None:
                changed.iloc[row, place] = value
    return changed.iloc[source].set_axis(features.index)


def made_distinct(tables: Tables, features: Any, rows: np.ndarray) -> Any:
    """Move each of `rows` by a rounding error of its own, so that dropping duplicates drops none of them."""
    distinct = features.copy()
    for place, name in enumerate(features):
        if tables.train[name].dtype.kind == "f" and tables.train[name].nunique() > MAX_CATEGORIES:
            distinct.iloc[rows, place] += 1e-13 * tables.train[name].abs().max() * np.arange(1, len(rows) + 1)
    return distinct


def _extreme_dates(column: Any, reach: Reach) -> list[str]:
    """A later and an earlier date than any, if the column holds dates as text."""
    dates = column.dropna().unique() if reach and column.dtype.kind == "O" else []
    if len(dates) <= MAX_CATEGORIES or not all(_DATE.match(str(date)) for date in dates):
        return []
    years = _CALENDAR_YEARS * reach
    return [f"{int(date[:4]) + step}{date[4:]}" for date, step in ((max(dates), years), (min(dates), -years))]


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
        return high if push > 0 else low
    if push < 0 <= low:
        beyond = float(low) / (1 - push)  # It keeps its sign, since the notebook may take its logarithm.
    else:
        beyond = float(high if push > 0 else low) + push * (float(high) - float(low))
    return int(np.clip(np.ceil(beyond), -(2**62), 2**62)) if (counts.index % 1 == 0).all() else beyond
