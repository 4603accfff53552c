"""Find out, by behaviour alone, whether a fitted model depends on anything but the rows of its latest fit.

A leak is reported only when it was seen in fresh processes, repeats, and follows the data that leaked. A crash
or an unseeded generator is never an accusation.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from grader.runtime.cases import Case, other_features, other_labels, take
from grader.runtime.compare import as_rows, first_difference
from grader.runtime.contract.fitting import Experiment, alone, cached_fit, output_of, results
from grader.runtime.contract.rules import after_earlier_fit
from grader.runtime.display import show_at, show_in_full, show_row
from grader.runtime.faults import CannotJudge, Crash, Mistake
from grader.runtime.rpc import operations
from grader.runtime.subject import Spec, Subject

_OWN_STATE = "Build everything that fit learns from scratch inside fit, and clear whatever predict remembers."
_SHARED_STATE = (
    "Keep what fit learns on self alone. Look for a class attribute, a module-level cache, a mutable default"
    " argument, or a file that fit writes and reads."
)
_UNSTABLE = "its results change from run to run on the same data, so a leak cannot be other_data from chance"


@dataclass(frozen=True)
class LeakExperiment:
    """`run(other, case, subject)` fits on `other` as well as on `case`, and asks about the latter."""

    run: Callable[[Case, Case, Subject], np.ndarray]
    other: Case
    case: Case
    other_data: str


def _refit(other: Case, case: Case, subject: Subject) -> np.ndarray:
    return after_earlier_fit(other, case, True, subject)


def _new_instance(other: Case, case: Case, subject: Subject) -> np.ndarray:
    return after_earlier_fit(other, case, False, subject)


def _later_instance(other: Case, case: Case, subject: Subject) -> np.ndarray:
    model, rival = subject(**case.settings), subject(**case.settings)
    model.fit(case.X, case.y)
    rival.fit(other.X, other.y)
    return output_of(subject, model, case.query)


def _same_arrays(other: Case, case: Case, subject: Subject) -> np.ndarray:
    model = subject(**case.settings)
    subject.ask(operations.fit_reusing_arrays, model, model, [other.X, other.y], [case.X, case.y])
    return output_of(subject, model, case.query)


def _undisturbed(case: Case, subject: Subject) -> np.ndarray:
    return output_of(subject, subject(**case.settings).fit(case.X, case.y), case.query)


def leak_experiments(spec: Spec, cases: Sequence[Case]) -> list[LeakExperiment]:
    """Each exposes a cache with a different key: the shape, X, y, their sums, their identity, or none at all."""
    wider, shape, same_x, same_y, sums, identity, later, instance = cases
    if spec.settings:
        same_x, later = replace(same_x, settings=spec.settings[0]), replace(later, settings=spec.settings[-1])
    experiments = [
        (_refit, _covering(wider), wider, "other, more numerous rows"),
        (_refit, shape.with_other_values(), shape, "other data of the same shape"),
        (_refit, replace(same_x, y=other_labels(same_x.y)), same_x, "the same X with other targets"),
        (_refit, replace(same_y, X=other_features(same_y.X)), same_y, "another X with the same targets"),
        (_refit, replace(sums, y=_rolled_inside(sums.y)), sums, "the same X with the targets in another order"),
        (_same_arrays, identity.with_other_values(), identity, "the very same array objects, holding other values"),
        (_later_instance, later.with_other_values(), later, "other data of the same shape"),
        (_new_instance, _covering(instance), instance, "other, more numerous rows"),
    ]
    if spec.settings:
        padded = instance.with_rows(np.r_[: len(instance.y), : len(cases)])
        experiments.append(
            (_new_instance, replace(padded, settings=spec.settings[0]), padded, "the same rows, with other settings")
        )
    return [LeakExperiment(*parts) for parts in experiments]


def _rolled_inside(y: np.ndarray) -> np.ndarray:
    return np.concatenate([y[:5], np.roll(y[5:-5], 1), y[-5:]])


def _covering(case: Case) -> Case:
    """Data that also has targets for the query's rows, its new ids included, bar any that would make tables huge."""
    query = case.query
    if np.asarray(query).dtype.kind == "i":
        query = take(query, np.flatnonzero((np.asarray(query) <= 2 * np.asarray(case.X).max() + 2).all(axis=1)))
    if hasattr(query, "iloc"):
        import pandas as pd

        X = pd.concat([case.X, query], ignore_index=True)
    else:
        X = np.concatenate([case.X, query])
    return replace(case, X=X, y=other_labels(np.resize(case.y, len(X))))


def forgets_other_fits(subject: Subject, experiments: Sequence[LeakExperiment]) -> None:
    """No earlier fit, other instance or cache has any effect"""
    _require_working(subject, experiments[0].case.on_seen_rows())
    crashes = []
    for experiment in experiments:
        try:
            _sparing_new_ids(partial(_test_experiment, subject, experiment), experiment.case)
        except Crash as crash:
            crashes.append(crash)
    _replay_history(subject)
    if len(crashes) == len(experiments):
        raise crashes[0]


def _require_working(subject: Subject, case: Case) -> None:
    """A model that cannot be fitted at all would crash in every experiment, each in its own processes."""
    if cached_fit(subject, subject.spec.cases[0]).crash:
        try:
            alone(subject, partial(results, case=case))
        except Crash as crash:
            crash.confirmed = True
            raise


def _sparing_new_ids(test: Callable[[Case], None], case: Case) -> None:
    try:
        test(case)
    except Crash:
        test(case.on_seen_rows())


def _test_experiment(subject: Subject, experiment: LeakExperiment, case: Case) -> None:
    with suppress(Crash):  # State may be the cause even of a crash, so that too is looked at in fresh processes.
        if first_difference(experiment.run(experiment.other, case, subject), results(subject.control, case)) is None:
            return
    clean = alone(subject, partial(_undisturbed, case))

    @cache
    def after(run: Callable[[Case, Case, Subject], np.ndarray], other: Case) -> np.ndarray:
        return alone(subject, partial(run, other, case))

    if (row := first_difference(after(experiment.run, experiment.other), clean)) is None:
        return
    _require_repeatable(subject, partial(_undisturbed, case), clean)
    # If a second fit gives other results whatever the first fit saw, the cause is a random generator that is not
    # reset. Rule 8 reports that, and it is not a leak.
    follows_data = (
        first_difference(
            after(experiment.run, experiment.other.with_other_values()), after(experiment.run, experiment.other)
        )
        is not None
    )
    if not follows_data and first_difference(after(experiment.run, case), clean) is not None:
        return
    run = experiment.run
    if run is _refit and first_difference(after(_new_instance, experiment.other), clean, 1e-4) is not None:
        run, row = _new_instance, first_difference(after(_new_instance, experiment.other), clean) or 0
    done = f"When it had first been fitted on {experiment.other_data}, and was then refitted, it"
    if run is _new_instance:
        done = f"Once another instance had been fitted on {experiment.other_data}, a new one"
    elif run is _later_instance:
        done = f"When another instance was then fitted on {experiment.other_data}, the first one"
    raise Mistake(
        _contrast(subject, case, clean, after(run, experiment.other), row, done),
        _OWN_STATE if run is _refit else _SHARED_STATE,
        confirmed=True,
        detail=f"The fit that was asked:\n{show_in_full(case)}\nThe other fit:\n{show_in_full(experiment.other)}",
    )


def _require_repeatable(subject: Subject, experiment: Experiment, before: np.ndarray) -> None:
    if first_difference(alone(subject, experiment), before) is not None:
        raise CannotJudge(_UNSTABLE)


def _replay_history(subject: Subject) -> None:
    """Another check met an example that only went wrong after other fits. See whether this subject's own did it."""
    if (case := subject.state_dependent_case) is None:
        return

    def after_the_others(student: Subject) -> np.ndarray:
        for earlier in subject.spec.cases[: subject.spec.cases.index(case)]:
            cached_fit(student, earlier)
        return results(student, case)

    with suppress(Crash):
        clean, affected = alone(subject, partial(results, case=case)), alone(subject, after_the_others)
        if (row := first_difference(affected, clean)) is not None:
            _require_repeatable(subject, partial(results, case=case), clean)
            done = "After other instances had been fitted, a new one"
            raise Mistake(_contrast(subject, case, clean, affected, row, done), _SHARED_STATE, confirmed=True)


def _contrast(subject: Subject, case: Case, clean: np.ndarray, affected: np.ndarray, row: int, done: str) -> str:
    return (
        f"Fitted on {len(case.y)} rows in a fresh process, {subject.name} gives {show_at(clean, row, affected)} for"
        f" {show_row(case.query, row)}. {done} gave {show_at(affected, row, clean)}."
    )


def ignores_data_file(subject: Subject, example: Case) -> None:
    """The model does not notice when data/train.csv changes"""

    def test(case: Case) -> None:
        if first_difference(results(subject, case), results(subject.control, case)) is None:
            return
        with subject.fresh() as released, subject.fresh(swapped_data=True) as swapped:
            # Choosing a hyperparameter on the released file is what the file is for, so the settings are held equal.
            case = replace(case, settings=_tuned_settings(released, swapped))
            usual, moved = results(released, case), results(swapped, case)
        if (row := first_difference(moved, usual)) is not None:
            _require_repeatable(subject, partial(results, case=case), usual)
            raise Mistake(
                f"We fitted {subject.name} twice on the same {len(case.y)} rows, and changed only the file"
                f" data/train.csv. The result for {show_row(case.query, row)} moved from"
                f" {show_at(usual, row, moved)} to {show_at(moved, row, usual)}.",
                "Learn from the X and y given to fit alone. In cross-validation that file holds the validation rows.",
                confirmed=True,
                detail=show_in_full(case),
            )

    _sparing_new_ids(test, example)


def _tuned_settings(released: Subject, swapped: Subject) -> dict[str, Any]:
    ours, theirs = (s.ask(operations.plain_settings, s.handle, s.spec.args) for s in (released, swapped))
    return {name: value for name, value in ours.items() if theirs.get(name) != value}


def forgets_earlier_calls(subject: Subject, earlier: Sequence[Any], args: Sequence[Any]) -> None:
    """Fail if `subject(*args)` gives another result once `subject(*earlier)` has been called."""

    def calls(*argument_lists: Sequence[Any]) -> Experiment:
        return lambda student: [as_rows(student(*arguments)) for arguments in argument_lists][-1]

    if first_difference(calls(earlier, args)(subject), calls(args)(subject.control)) is None:
        return
    clean, affected = alone(subject, calls(args)), alone(subject, calls(earlier, args))
    if (row := first_difference(affected, clean)) is not None:
        _require_repeatable(subject, calls(args), clean)
        if first_difference(alone(subject, calls(args, args)), affected) is not None:
            raise Mistake(
                f"In a fresh process, {subject.name} gives {show_at(clean, row, affected)} for row {row}. After an"
                f" earlier call on other data, the same call gave {show_at(affected, row, clean)}.",
                "Keep nothing between calls. Look for a module-level cache or a mutable default argument.",
                confirmed=True,
            )
