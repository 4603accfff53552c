"""Find out, by behaviour alone, whether a fitted model depends on anything but the rows of its latest fit.

A leak is reported only when it was seen in fresh processes, repeats, and follows the data that leaked. A crash or an
unseeded generator is never an accusation, and an experiment that could not run is never a pass.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from grader.checks.calls import call_code
from grader.runtime.cases import Case, joined, map_columns, other_features, other_labels, take
from grader.runtime.compare import Difference
from grader.runtime.contract.fitting import (
    Outputs,
    after_earlier_fit,
    alone,
    cached_fit,
    flat_outputs,
    moved,
    request,
    results,
    results_of,
)
from grader.runtime.contract.wording import describe_result, example_code
from grader.runtime.display import show, show_call
from grader.runtime.faults import CannotJudge, Crash, Mistake
from grader.runtime.rpc import operations
from grader.runtime.subject import Spec, Subject

_OWN_STATE = "Build everything that fit learns from scratch inside fit, and clear whatever predict remembers."
_SHARED_STATE = (
    "Keep what fit learns on self alone. Look for a class attribute, a module-level cache, a mutable default"
    " argument, or a file that fit writes and reads."
)
UNSTABLE = "its results change from run to run on the same data, so a leak cannot be told from chance"
_RESTART = "# Restart Python, and run this again without the lines on X_other. The result should be the same."

_Run = Callable[[Case, Case, Subject], Outputs]


@dataclass(frozen=True)
class LeakExperiment:
    """`run(other, case, subject)` fits on `other` as well as on `case`, and asks about the latter."""

    run: _Run
    other: Case
    case: Case
    # What `other` is, in words.
    other_data: str
    # Whether a model may refuse `case`, because the handout does not promise such data.
    may_crash: bool = False


def _refit(other: Case, case: Case, subject: Subject) -> Outputs:
    return after_earlier_fit(other, case, True, subject)


def _new_instance(other: Case, case: Case, subject: Subject) -> Outputs:
    return after_earlier_fit(other, case, False, subject)


def _later_instance(other: Case, case: Case, subject: Subject) -> Outputs:
    model, rival = subject(**case.settings), subject(**case.settings)
    model.fit(*subject.spec.training(case))
    rival.fit(*subject.spec.training(other))
    return results_of(subject, model, case, fit=False)


def _same_arrays(other: Case, case: Case, subject: Subject) -> Outputs:
    requests = request(subject, other, []), request(subject, case, subject.observed_methods)
    return flat_outputs(subject.ask(operations.fit_reusing_arrays, subject(**case.settings), *requests))


# For each way to run an experiment: how to say it, and how to do it in code.
_WORDING: dict[_Run, tuple[str, list[str]]] = {
    _refit: ("If the same model is first fitted on {}", ["model.{fit_other}", "model.{fit}"]),
    _new_instance: ("If another instance is first fitted on {}", ["{usual}.{fit_other}", "model.{fit}"]),
    _later_instance: ("If another instance is then fitted on {}", ["model.{fit}", "{new}.{fit_other}"]),
    _same_arrays: (
        "If the same model is first fitted on {}",
        ["model.{fit_other}", "X_other[:], y_other[:] = X, y", "model.{fit_other}"],
    ),
}


def leak_experiments(spec: Spec, cases: Sequence[Case]) -> list[LeakExperiment]:
    """Each exposes a cache with a different key: the shape, X, y, their sums, their identity, or none at all."""
    wider, shape, same_x, same_y, sums, identity, later, instance = (cases[n % len(cases)] for n in range(8))
    if spec.settings:
        same_x = replace(same_x, settings=spec.settings[0])
    experiments = [
        (_refit, _covering(wider), wider, "other, more numerous rows"),
        (_refit, shape.with_other_values(), shape, "other data of the same shape"),
        (_same_arrays, identity.with_other_values(), identity, "the very same array objects, holding other values"),
        (_new_instance, _covering(instance), instance, "other, more numerous rows"),
    ]
    if spec.supervised:
        experiments[2:2] = [
            (
                _refit,
                replace(same_x, y=other_labels(same_x.y, same_x.has_classes)),
                same_x,
                "the same X with other targets",
            ),
            (_refit, replace(same_y, X=other_features(same_y.X)), same_y, "another X with the same targets"),
            (_refit, replace(sums, y=_rolled_inside(sums.y)), sums, "the same X with the targets in another order"),
        ]
    for settings in ({}, *spec.settings[-1:]) if spec.row_methods else ():
        one = replace(later, settings=settings)
        experiments.append((_later_instance, one.with_other_values(), one, "other data of the same shape"))
    if spec.settings:
        # It has a number of rows that no other example has.
        resized = instance.with_rows(
            np.r_[8 : len(instance.y)] if _holds_ids(instance) else np.r_[: len(instance.y), :8]
        )
        experiments.append(
            (_new_instance, replace(resized, settings=spec.settings[0]), resized, "the same rows, with other settings")
        )
    found = [LeakExperiment(*parts) for parts in experiments]
    if narrower := _without_some_values(wider):
        found.append(LeakExperiment(_refit, wider, narrower, "rows with a further class or category", may_crash=True))
    return found


def _without_some_values(case: Case) -> Case | None:
    """It lacks a class, and one value of each column of categories, and asks about the rows that had them.

    A table that is never emptied shows only here, because any other fit overwrites all of its entries.
    """
    texts = [case.X[name] for name in case.X.select_dtypes(exclude="number")] if hasattr(case.X, "iloc") else []
    dropped = np.zeros(len(case.y), dtype=bool)
    for column in [case.y] * case.has_classes + texts:
        _, codes, counts = np.unique(np.asarray(column).astype(str), return_inverse=True, return_counts=True)
        more = dropped | (codes == np.argsort(counts)[(len(counts) - 1) // 2])
        if 2 < len(counts) < len(case.y) / 2 and (~more).sum() >= max(case.min_rows, len(case.y) / 3):
            dropped = more
    if not dropped.any():
        return None

    def with_more_gaps(column: np.ndarray) -> np.ndarray:
        has_gaps = column.dtype.kind == "f" and np.isnan(column).any()
        return np.where(np.arange(len(column)) % 2, np.nan, column) if has_gaps else column

    query = take(map_columns(with_more_gaps, case.X), np.flatnonzero(dropped))
    return replace(case.with_rows(np.flatnonzero(~dropped)), query=query)


def _rolled_inside(y: np.ndarray) -> np.ndarray:
    return np.concatenate([y[:5], np.roll(y[5:-5], 1), y[-5:]])


def _holds_ids(case: Case) -> bool:
    return np.asarray(case.X).dtype.kind == "i" and case.X.shape[1] == 2


def _covering(case: Case) -> Case:
    """Data that also has targets for the query's rows, its new ids included, bar any that would make tables huge."""
    query = case.query
    if _holds_ids(case):
        # The handout may promise that no pair repeats.
        seen = set(map(tuple, np.asarray(case.X).tolist()))
        new = {tuple(pair): row for row, pair in enumerate(np.asarray(query).tolist()) if tuple(pair) not in seen}
        largest = 2 * np.asarray(case.X).max() + 2
        query = take(query, np.array([row for pair, row in new.items() if max(pair) <= largest], dtype=int))
    X = joined(case.X, query)
    return replace(case, X=X, y=other_labels(np.resize(case.y, len(X)), case.has_classes))


def _milder(experiment: LeakExperiment) -> LeakExperiment:
    """The experiment on nothing but the example's own rows and targets, paired otherwise, and with no settings."""
    case = replace(experiment.case.on_seen_rows(), settings={})
    other = replace(case, X=take(case.X, np.arange(len(case.y))[::-1]))
    return replace(experiment, other=other, case=case, other_data="other data")


def forgets_other_fits(experiments: Sequence[LeakExperiment], subject: Subject) -> None:
    """No earlier fit, other instance or cache has any effect"""
    _require_working(subject, experiments[0].case.on_seen_rows())
    crashes = []
    for experiment in experiments:
        # The model may refuse new ids, a setting, or values outside the data's range. Other checks judge that.
        for attempt in (experiment, replace(experiment, case=experiment.case.on_seen_rows()), _milder(experiment)):
            try:
                _run_experiment(subject, attempt)
                break
            except Crash as crash:
                last = crash
        else:
            crashes += [] if experiment.may_crash else [last]
    _replay_history(subject)
    if crashes:
        raise crashes[0]


def _require_working(subject: Subject, case: Case) -> None:
    """A model that cannot be fitted at all would crash in every experiment, each in its own processes."""
    if cached_fit(subject, subject.spec.cases[0]).crashes:
        try:
            alone(subject, partial(results, case=case))
        except Crash as crash:
            crash.confirmed = True
            raise


def _run_experiment(subject: Subject, experiment: LeakExperiment) -> None:
    run, other, case = experiment.run, experiment.other, experiment.case
    with suppress(Crash):  # State may be the cause even of a crash, so that too is looked at in fresh processes.
        if not moved(run(other, case, subject), results(subject.control, case)):
            return
    clean = alone(subject, partial(results, case=case))

    @cache
    def after(run: _Run, other: Case) -> Outputs:
        return alone(subject, partial(run, other, case))

    try:
        found = moved(after(run, other), clean)
    except Crash as crash:
        # Either set of data can be fitted on its own, so only what the first fit left behind can make the second fail.
        alone(subject, partial(results, case=other.on_seen_rows()))
        after(run, case)  # A model that refuses any second fit, whatever the first saw, has leaked nothing.
        condition = _WORDING[run][0].format(experiment.other_data)
        said = f"In a fresh process it works. {condition}, it raises {crash.error.text}"
        raise _leak(subject, run, other, case, said, "") from None
    if not found:
        return
    require_repeatable(subject, partial(results, case=case), clean)
    # If a second fit gives other results whatever the first fit saw, the cause is a random generator that is not
    # reset. Rule 8 reports that, and it is not a leak.
    if not moved(after(run, other.with_other_values()), after(run, other)) and moved(after(run, case), clean):
        return
    if run is _refit and (shared := moved(after(_new_instance, other), clean, 1e-4)):
        run, found = _new_instance, shared
    said = _contrast(subject, case, found, _WORDING[run][0].format(experiment.other_data))
    raise _leak(subject, run, other, case, said, found.path[0])


def _leak(subject: Subject, run: _Run, other: Case, case: Case, message: str, method: str) -> Mistake:
    lines = [
        line if subject.spec.supervised else line.replace(", y_other[:] = X, y", " = X") for line in _WORDING[run][1]
    ]
    code = example_code(
        subject, case, "model = {new}", *lines, "print(model.{ask})", _RESTART, other=other, method=method
    )
    return Mistake(message, _OWN_STATE if run in (_refit, _same_arrays) else _SHARED_STATE, code=code, confirmed=True)


def require_repeatable(subject: Subject, experiment: Callable[[Subject], Any], before: Any) -> None:
    if moved(alone(subject, experiment), before):
        raise CannotJudge(UNSTABLE, blocked_by=f"{subject.name}.reproducible")


def _replay_history(subject: Subject) -> None:
    """Another check met an example that only went wrong after other fits. See whether this subject's own did it."""
    if (case := subject.state_dependent_case) is None:
        return

    def after_the_others(student: Subject) -> Outputs:
        for earlier in subject.spec.cases[: subject.spec.cases.index(case)]:
            cached_fit(student, earlier)
        return results(student, case)

    with suppress(Crash):
        clean = alone(subject, partial(results, case=case))
        if found := moved(alone(subject, after_the_others), clean):
            require_repeatable(subject, partial(results, case=case), clean)
            raise Mistake(
                _contrast(subject, case, found, "If other instances are fitted first"), _SHARED_STATE, confirmed=True
            )


def _contrast(subject: Subject, case: Case, found: Difference, condition: str) -> str:
    what, affected, clean = describe_result(case, found)
    built = show_call(subject.name, kwargs=subject.settings(case.settings))
    alone = f"When {built} is fitted on {len(case.y)} rows in a fresh process, {what} is {clean}."
    return f"{alone} {condition}, it is {affected}."


def ignores_data_file(example: Case, subject: Subject) -> None:
    """The model does not notice when data/train.csv changes"""

    def test(case: Case) -> None:
        if not moved(results(subject, case), results(subject.control, case)):
            return
        with subject.fresh() as released, subject.fresh(swapped_data=True) as swapped:
            # Choosing a hyperparameter on the released file is what the file is for, so the settings are held equal.
            case = replace(case, settings=_tuned_settings(released, swapped))
            usual = results(released, case)
            found = moved(results(swapped, case), usual)
        if found:
            require_repeatable(subject, partial(results, case=case), usual)
            what, after, before = describe_result(case, found)
            remark = (
                "# Change the targets in data/train.csv, restart Python, and run this again. The result should stay."
            )
            raise Mistake(
                f"We fitted {subject.name} twice on the same {len(case.y)} rows, and changed only the file"
                f" data/train.csv. That moved {what} from {before} to {after}.",
                "Learn from the X and y given to fit alone. In cross-validation that file holds the validation rows.",
                code=example_code(
                    subject, case, "model = {new}", "model.{fit}", "print(model.{ask})", remark, method=found.path[0]
                ),
                confirmed=True,
            )

    try:
        test(example)
    except Crash:
        test(example.on_seen_rows())


def _tuned_settings(released: Subject, swapped: Subject) -> dict[str, Any]:
    ours, theirs = (s.ask(operations.plain_settings, s.handle, s.settings({})) for s in (released, swapped))
    return {name: value for name, value in ours.items() if theirs.get(name) != value}


def forgets_earlier_calls(subject: Subject, earlier: Sequence[Any], args: Sequence[Any]) -> None:
    """Fail if `subject(*args)` gives another result once `subject(*earlier)` has been called."""

    def calls(*argument_lists: Sequence[Any]) -> Callable[[Subject], Any]:
        return lambda student: [student(*arguments) for arguments in argument_lists][-1]

    if not moved(calls(earlier, args)(subject), calls(args)(subject.control)):
        return
    clean, affected = alone(subject, calls(args)), alone(subject, calls(earlier, args))
    if found := moved(affected, clean):
        require_repeatable(subject, calls(args), clean)
        if moved(alone(subject, calls(args, args)), affected):
            where = "" if found.rows is None else f" for row {found.row}"
            first = call_code(subject.name, tuple(earlier), {})
            raise Mistake(
                f"In a fresh process, {subject.name} gives {show(found.wanted, 7)}{where}. After an"
                f" earlier call on other data, the same call gave {show(found.got, 7)}.",
                "Keep nothing between calls. Look for a module-level cache or a mutable default argument.",
                code=first
                and f"{first}\n\n{call_code(subject.name, tuple(args), {}, '# Alone, it gives another result.')}",
                confirmed=True,
            )
