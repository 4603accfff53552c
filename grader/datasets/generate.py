"""Default data, drawn from the course's secret, so that its sealed labels exist nowhere else."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grader.course.folder import Assignment
from grader.datasets.dataset import GENERATED, Dataset, Rows
from grader.datasets.split import choose_sealed, make_dataset

SEALED_FRACTION = 0.4

_RATINGS, _USERS, _ITEMS, _FACTORS, _ID_RANGE = 50_000, 900, 600, 3, 20_000
_COLD_ROWS = 600  # Of new users, and again of new items.
_TABLE_ROWS = 5_000
_SCALES = np.array([1.0, 12.0, 0.05, 300.0, 2.5, 0.4, 1_500.0, 40.0])
_LABELS = np.array(["alder", "birch", "cedar"])
_REGIONS = np.array(["north", "south", "east", "west", "centre", "coast", "hills", "islands"])


def generate(assignment: Assignment) -> Dataset:
    data = assignment.config.data
    assert data is not None
    rng = np.random.default_rng(assignment.course.seed("generated data", assignment.name))
    if data.kind == "ratings":
        rows, target = _ratings(rng), "rating"
    else:
        labels = data.kind == "classification"
        rows, target = _table(rng, labels=labels, frame=data.frame), "label" if labels else "target"
    # These rows are drawn in no order and no groups, so a split by time or group is one by rows.
    by_ids = data.kind == "ratings" and data.split in ("user", "item")
    by = data.split if by_ids or data.split == "stratified" else "pair"
    sealed = choose_sealed(assignment, rows, by, SEALED_FRACTION - 0.015 * (data.kind == "ratings" and not by_ids))
    if data.kind == "ratings" and not by_ids:
        sealed |= _newcomers(rng, rows.X["user_id"].to_numpy()) | _newcomers(rng, rows.X["item_id"].to_numpy())
    return make_dataset(assignment, rows.take(~sealed), rows.take(sealed), target, GENERATED)


def _ratings(rng: np.random.Generator) -> Rows:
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


def _table(rng: np.random.Generator, *, labels: bool, frame: bool) -> Rows:
    width, outputs = len(_SCALES), len(_LABELS) if labels else 1
    causes = rng.normal(size=(_TABLE_ROWS, 3)) @ rng.normal(size=(3, width))
    standard = _standardised(0.7 * _standardised(causes) + 0.7 * rng.normal(size=(_TABLE_ROWS, width)))
    weights = rng.uniform(0.4, 1.2, (width, outputs)) * rng.choice([-1, 1], (width, outputs))
    if not labels:
        # The penalty shrinks small columns first. With no signal in those, a moderate alpha helps, as in the lecture.
        weights[np.array(_SCALES) < 10] = 0
    signal = _standardised(standard @ weights)
    if labels:
        # Uncorrelated scores keep the three classes about equally common and equally easy.
        signal = _standardised(np.linalg.qr(signal)[0])
    signal += 0.25 * standard[:, :outputs] * standard[:, -outputs:]
    values = (standard + rng.uniform(1, 5, width)) * _SCALES
    X = pd.DataFrame({f"x{n + 1}": values[:, n].round(4 - int(np.log10(_SCALES[n]))) for n in range(width)})
    if frame:
        shares = 1 / np.arange(1, len(_REGIONS) + 1)
        region = rng.choice(len(_REGIONS), _TABLE_ROWS, p=shares / shares.sum())
        X["region"] = _REGIONS[region].astype(object)
        signal += 0.7 * _standardised(rng.normal(size=(len(_REGIONS), outputs))[region])
    if labels:
        return Rows(X, _LABELS[(signal + rng.normal(0, 0.35, signal.shape)).argmax(axis=1)])
    return Rows(X, (20 + 4 * signal[:, 0] + rng.normal(0, 4, _TABLE_ROWS)).round(3))


def _standardised(columns: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))
