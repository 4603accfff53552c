"""Find the statement at which held-out information enters what a notebook learns.

It is the first statement that the predictions need whose values differ between the two runs of an experiment. Values
that differ only in the rows that were changed are passed over, since they are copies or were computed row by row.
"""

from collections import Counter
from contextlib import suppress

import numpy as np

from .experiments import Experiment
from .fingerprints import Part
from .runs import Run


def entry_point(name: str, experiment: Experiment, before: Run, after: Run) -> int | None:
    # The fingerprints come from the student's process, so they may be anything.
    with suppress(AttributeError, TypeError, ValueError, LookupError):
        for step, values in before.watched.items():
            for watched, old in values.items():
                new = after.watched[step][watched]
                pairs = zip(old, new, strict=False)
                if len(old) != len(new) or any(_has_moved(*pair, experiment, watched == name) for pair in pairs):
                    return step
    return max(before.watched, default=None)


def _has_moved(old_part: Part, new_part: Part, experiment: Experiment, is_prediction: bool) -> bool:
    (axes, old), (_, new), held_out = old_part, new_part, experiment.held_out
    if np.array_equal(old, new):
        return False
    sizes = {file: len(frame) for file, frame in held_out.tables.frames.items()}
    own, held = sizes[held_out.file], len(held_out.rows)
    if axes and len(old) == len(new) == own:
        # The predictions for the other folds are meant to move.
        watched = experiment.compared if is_prediction else held_out.rows[~experiment.changed[held_out.rows]]
        is_still = np.array_equal(old[watched], new[watched])
        if is_still or is_prediction:
            return not is_still
    has_the_rows = len(old) in (own, held, sum(sizes.values())) or (axes > 1 and len(old) > held / 2)
    if not axes or not has_the_rows or (len(old) in sizes.values() and len(old) != own):
        return True
    return (Counter(new.tolist()) - Counter(old.tolist())).total() > int(experiment.changed.sum())
