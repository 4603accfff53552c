"""Deal the released rows into the files that students get, and draw other rows of the same form."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grader.course.config import config_error
from grader.course.folder import Assignment
from grader.datasets.dataset import Dataset, Rows
from grader.datasets.kinds import data_kind
from grader.runtime.notebook.changes import MAX_CATEGORIES
from grader.runtime.notebook.tables import FOLD, HOLDOUT, Columns, Tables

_MIN_HELD_OUT_ROWS = 10
_MAX_PROTECTED_CATEGORIES = 50


class OtherRows(NamedTuple):
    tables: Tables
    # By file, the position that each of its rows has in the released file.
    positions: dict[str, np.ndarray]


def released_tables(assignment: Assignment, dataset: Dataset) -> Tables:
    kind, rows = data_kind(assignment), dataset.train
    data, frame = kind.data, as_frame(rows, dataset.target)
    ids = list(rows.X.columns[list(kind.id_columns.values())]) or [name for name in rows.X if _is_id(rows.X[name])]
    columns = Columns(dataset.target, kind.has_classes, ids, bool(data.folds))
    if not (data.holdout or data.folds):
        return Tables(frame, None, columns)
    if data.folds == 1 or (data.folds and FOLD in frame):
        cause = "one fold leaves nothing to learn from" if data.folds == 1 else f"the data has a column {FOLD!r}"
        raise config_error(assignment.config_path, "data.folds", cause, "Change one or the other.")
    # NumPy promises that raw draws stay the same between versions, which it does not for `permutation`.
    order = np.argsort(np.random.PCG64(assignment.seed("holdout")).random_raw(len(rows)))
    key = kind.split_key(rows, data.split)
    ranks = _ranks(np.arange(len(rows)) if key is None else key[order], rows.y[order] if kind.has_classes else None)
    is_held = ranks < data.holdout
    holdout, train = frame.iloc[order[is_held]], frame.iloc[order[~is_held]]
    sizes = {"holdout": len(holdout)} if data.holdout else {}
    if data.folds:
        folds = ((ranks[~is_held] - data.holdout) / (1 - data.holdout) * data.folds).astype(int)
        train, sizes["folds"] = train.assign(**{FOLD: folds}), np.bincount(folds, minlength=data.folds).min()
    for name, size in sizes.items():
        if size < _MIN_HELD_OUT_ROWS:
            cause = f"it holds out only {size} rows at a time, and the experiments need {_MIN_HELD_OUT_ROWS}"
            raise config_error(assignment.config_path, f"data.{name}", cause, "Change it, or use more data.")
    # Rows that are predicted come in no order, so that predictions in a sorted order are wrong at home too.
    train = (train if data.folds else train.sort_index()).reset_index(drop=True)
    return Tables(train, holdout.reset_index(drop=True) if data.holdout else None, columns)


def as_frame(rows: Rows, target: str) -> Any:
    """The features, then the target."""
    table = rows.X.copy(deep=False)
    table[target] = rows.y
    return table


def _is_id(column: Any) -> bool:
    is_code = column.dtype.kind in "iu" or (column.dtype.kind == "O" and " " not in "".join(map(str, column[:50])))
    return bool(is_code and column.is_unique)


def _ranks(units: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """For rows in random order, numbers spread evenly from 0 to 1 within each class. The rows of a unit share one."""
    codes = pd.Series(pd.factorize(units)[0])
    groups = codes.groupby(np.zeros(len(codes)) if classes is None else classes)
    return np.asarray((groups.rank(method="dense") - 0.5) / groups.transform("nunique"))


def other_rows(tables: Tables, seed: int, *, is_harsh: bool) -> OtherRows:
    """About three quarters of the rows. A harsh draw also moves extremes, medians and the numbers of ids."""
    rng, columns = np.random.default_rng(seed), tables.columns
    everything = pd.concat(tables.frames.values())
    categories = [name for name in everything if _is_category(everything[name])]
    dropped = {name: _striking(everything[name], name in columns.ids, rng) for name in everything if is_harsh}
    lean, positions, other = rng.choice([-0.3, 0.3]) * is_harsh, {}, tables
    for file, frame in tables.frames.items():
        keep = rng.random(len(frame)) < 0.8 + lean * (frame[columns.target].rank(pct=True).to_numpy() - 0.5)
        for name in frame.columns.intersection(list(dropped)).difference(categories):
            keep &= ~frame[name].isin(dropped[name]).to_numpy()
        # Code may name any category, class or fold, so each stays.
        for name in frame.columns.intersection(categories):
            keep |= frame.groupby(name, dropna=False).cumcount().to_numpy() < 5
        keep[len(frame) // 2] = False
        kept = np.flatnonzero(keep)
        positions[file] = rng.permutation(kept) if file == HOLDOUT or columns.has_folds else kept
        other = other.with_frame(file, frame.iloc[positions[file]])
    return OtherRows(other, positions)


def _is_category(column: Any) -> bool:
    return bool(column.nunique() <= (MAX_CATEGORIES if column.dtype.kind in "iuf" else _MAX_PROTECTED_CATEGORIES))


def _striking(column: Any, is_id: bool, rng: np.random.Generator) -> list[Any]:
    """The values that a question is likely to be about, if few rows have them."""
    counts = column.value_counts().sort_index()
    if counts.empty:
        return []
    is_listed = is_id or column.dtype.kind not in "iuf"
    chosen = [counts.idxmax(), *counts.index[rng.random(len(counts)) < 0.03]] if is_listed else []
    return [value for value in (counts.index[0], counts.index[-1], *chosen) if counts[value] < len(column) / 30]
