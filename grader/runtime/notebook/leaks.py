"""Decide by experiment whether predictions have learned from the rows that they are for."""

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..display import show
from ..faults import CannotJudge, Mistake
from .experiments import Experiment, HeldOut, held_out_sets
from .location import entry_point
from .results import predictions_in
from .runs import Run
from .tables import Tables

if TYPE_CHECKING:
    from ..subject import Subject

# A smaller move is rounding. The first is a share of the predictions' spread, and the second of their size.
_SPREAD_NOISE, _SIZE_NOISE = 1e-5, 1e-6
# Predictions that agree with their own rows less than this, on a scale where chance is 0, belong to other rows.
_MIN_AGREEMENT = 0.25
_HINTS = {
    False: "Learn and choose everything from the training rows alone: scalers, fill values, encodings, features,"
    " bounds, settings and when to stop. To choose between models, split the training rows again.",
    True: "Learn and choose everything afresh inside each fold, from the other folds alone. A Pipeline does that for"
    " scalers, imputers and encoders. Use the column `fold`, and no split of your own.",
}


class _Unfinished(Exception):
    """The notebook failed on the changed data, so the experiment shows nothing."""


def in_row_order(subject: "Subject") -> None:
    """Its predictions are in the order of the rows"""
    assert subject.spec.predicts and subject.runs.tables
    runs, tables, file = subject.runs, subject.runs.tables, subject.spec.predicts.file
    shuffled, order = _shuffled(tables, file)
    try:
        before, after = (predictions_in(runs.on(one, restarted=True), subject.spec, one) for one in (tables, shuffled))
    except Mistake:
        return  # The check on other rows reports this.
    if agreement(before[order], after, subject.spec.predicts.are_labels) < _MIN_AGREEMENT:
        raise Mistake(
            f"We shuffled the rows of {file}, and the predictions did not go with their rows.",
            "Look for a sort, shuffle, merge or loop over groups, and put the predictions back in the file's order.",
            confirmed=True,
        )


@lru_cache(16)
def _shuffled(tables: Tables, file: str) -> tuple[Tables, np.ndarray]:
    order = np.random.RandomState(12345).permutation(len(tables.frames[file]))
    return tables.with_frame(file, tables.frames[file].iloc[order]), order


def agreement(first: np.ndarray, second: np.ndarray, are_labels: bool) -> float:
    """1 for the same predictions, and about 0 for unrelated ones. Too few different values count as the same."""
    one, other = (pd.Series(array.reshape(len(array), -1)[:, 0]) for array in (first, second))
    if min((series != series.mode()[0]).sum() for series in (one, other)) < 3:
        return 1.0
    if not are_labels:
        return float(one.rank().corr(other.rank()))
    chance = (one.value_counts(normalize=True) * other.value_counts(normalize=True)).sum()
    return float(((one == other).mean() - chance) / (1 - chance))


def does_not_leak(subject: "Subject") -> None:
    """It has learned nothing from the rows that it predicts"""
    assert subject.spec.predicts and subject.runs.tables
    for held_out in held_out_sets(subject.runs.tables, subject.spec.predicts.file):
        for variation in held_out.variations:
            if not _passes_screening(subject, held_out.screening(variation)):
                _look_closer(subject, held_out, variation)


def _passes_screening(subject: "Subject", experiment: Experiment) -> bool:
    runs = subject.runs
    with suppress(_Unfinished):
        quick = runs.on(experiment.after, only=subject.spec.shares_runs_with or (subject.name,))
        if _largest_move(subject, experiment, runs.released, quick) is None:
            return True
    with suppress(_Unfinished):
        return _try(subject, experiment) is None
    return False


def _look_closer(subject: "Subject", held_out: HeldOut, variation: int) -> None:
    obstacle = ""
    for alternatives in held_out.confirmations(variation):
        for experiment in alternatives:
            try:
                if _try(subject, experiment) is not None:
                    _accuse(subject, experiment)
                break
            except _Unfinished as unfinished:
                cause = f"we changed {experiment.change}, and the notebook then failed. {unfinished}"
        else:
            obstacle = obstacle or cause
    if obstacle:
        raise CannotJudge(obstacle.rstrip("."))


def _try(subject: "Subject", experiment: Experiment) -> int | None:
    before, after = (subject.runs.on(tables, restarted=True) for tables in (experiment.before, experiment.after))
    return _largest_move(subject, experiment, before, after)


def _largest_move(subject: "Subject", experiment: Experiment, before: Run, after: Run) -> int | None:
    """Which of the compared rows moved most, if any did."""
    try:
        old, new = (
            predictions_in(run, subject.spec, experiment.before, experiment.compared) for run in (before, after)
        )
    except Mistake as mistake:
        raise _Unfinished(mistake.message) from None
    assert subject.spec.predicts
    if subject.spec.predicts.are_labels:
        moves, noise = (old != new).astype(float), 0.0
    else:
        moves = np.abs(old - new).reshape(len(old), -1).max(axis=1)
        noise = max(_SPREAD_NOISE * float(old.std()), _SIZE_NOISE * float(np.abs(old).max()))
    if moves.max() <= noise:
        return None
    # A statement that ran only once leaves an earlier value in place, which looks like a move.
    for step in sorted(subject.runs.needed([subject.name]) & (before.failures.keys() ^ after.failures.keys())):
        raise _Unfinished(after.failures.get(step) or before.failures[step])
    return int(moves.argmax())


def _accuse(subject: "Subject", experiment: Experiment) -> None:
    """Run both sides once more, to prove that they are repeatable and to see where they part."""
    runs, name, pair = subject.runs, subject.name, (experiment.before, experiment.after)
    before, after = watched = [runs.again(tables, restarted=True, watch=name) for tables in pair]
    for tables, run in zip(pair, watched, strict=True):
        if _largest_move(subject, experiment, runs.on(tables, restarted=True), run) is not None:
            raise CannotJudge(
                "two runs on the same data, with the same seeds, gave different predictions. Something in them depends"
                " on the clock or on threads"
            )
    if (moved := _largest_move(subject, experiment, before, after)) is None:
        return
    old, new = (predictions_in(run, subject.spec, pair[0], experiment.compared) for run in watched)
    if _has_only_changed_places(old, after.values[name]):
        raise CannotJudge("some of its predictions are not in the order of the rows")
    digits = next((n for n in (3, 5, 7) if show(old[moved], n) != show(new[moved], n)), 9)
    message = (
        f"We changed {experiment.change}, and your prediction for row {experiment.compared[moved]} moved from"
        f" {show(old[moved], digits)} to {show(new[moved], digits)}."
    )
    cell = None
    if (step := entry_point(name, experiment, before, after)) is not None:
        message += f" They enter at {runs.plan.quotes[step]}"
        cell = runs.plan.cells[step] or None
    hint = f"{_HINTS[experiment.held_out.fold is not None]} The self-check runs this same experiment."
    raise Mistake(message, hint, confirmed=True, cell=cell)


def _has_only_changed_places(old: np.ndarray, every_new: object) -> bool:
    """Whether predictions that nearly all differ from each other are all still there, at other rows."""
    with suppress(TypeError, ValueError):
        return len(np.unique(old)) > 0.9 * old.size > 20 and bool(np.isin(old, np.asarray(every_new, float)).all())
    return False
