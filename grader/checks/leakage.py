"""Find out, by behaviour alone, whether a fitted model depends on anything but the rows of its latest fit.

A leak is reported only when it was seen in fresh processes, repeats, and follows the data that leaked. A crash or an
unseeded generator is never an accusation, and an experiment that could not run is never a pass.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from grader.checks.calls import call_code
from grader.runtime.cases import Case
from grader.runtime.compare import Difference
from grader.runtime.contract.first_pass import FirstPass, first_pass
from grader.runtime.contract.fitting import Outputs, alone, can_afford, moved, training_key
from grader.runtime.contract.histories import Step, trial
from grader.runtime.contract.other_data import other_data
from grader.runtime.contract.wording import describe_result, example_code
from grader.runtime.display import show, show_call
from grader.runtime.faults import CannotJudge, Crash, Mistake
from grader.runtime.subject import Subject

_OWN_STATE = "Build everything that fit learns from scratch inside fit, and clear whatever predict remembers."
_SHARED_STATE = (
    "Keep what fit learns on self alone. Look for a class attribute, a module-level cache, a mutable default"
    " argument, or a file that fit writes and reads."
)
UNSTABLE = "its results change from run to run on the same data, so a leak cannot be told from chance"
_RESTART = "# Restart Python, and run this again without the lines on X_other. The result should be the same."


class LeakExperiment(NamedTuple):
    """Fit on `other` as well as on `case`, and ask about the latter."""

    # A key of `_WORDING`.
    way: str
    other: Case
    case: Case
    # What `other` is, in words.
    other_data: str


# For each way to run an experiment: how to say it, and how to do it in code.
_WORDING = {
    "refit": ("If the same model is first fitted on {}", ["model.{fit_other}", "model.{fit}"]),
    "new": ("If another instance is first fitted on {}", ["{usual}.{fit_other}", "model.{fit}"]),
    "rival": ("If another instance is then fitted on {}", ["model.{fit}", "{new}.{fit_other}"]),
    "same arrays": (
        "If the same model is first fitted on {}",
        ["model.{fit_other}", "X_other[:], y_other[:] = X, y", "model.{fit_other}"],
    ),
}
_SAME_SHAPE, _MORE_ROWS = "other data of the same shape", "other, more numerous rows"


def _experiments(subject: Subject, screening: FirstPass) -> Iterator[LeakExperiment]:
    """Those that could explain what the first pass saw, the likeliest first."""
    first, spec = screening.case, subject.spec
    if screening.has_drifted:
        yield LeakExperiment("rival", other_data(first).same_shape, first, _SAME_SHAPE)
    for case in screening.suspects if screening.history_matters else ():
        other = other_data(case)
        if case is other_data(first).narrower:
            yield LeakExperiment("refit", first, case, "rows with a further class or category")
            continue
        yield LeakExperiment("refit", other.same_shape, case, _SAME_SHAPE)
        yield LeakExperiment("refit", other.covering, case, _MORE_ROWS)
        if case is not first and not case.settings:
            yield LeakExperiment("refit", first, case, "other rows")
        # Another fault may explain what the first pass saw. Then one trial spares a costly model the rest.
        if spec.fit_limit and case is first and not screening.is_moved_by_alike_data:
            continue
        if spec.supervised:
            yield LeakExperiment("refit", other.same_features, case, "the same X with other targets")
        yield LeakExperiment("same arrays", other.same_shape, case, "the very same array objects, holding other values")
        yield LeakExperiment("refit", other.same_targets, case, "the same rows and targets, paired otherwise")
        yield LeakExperiment("new", other.covering, case, _MORE_ROWS)
        yield LeakExperiment("rival", other.same_shape, case, _SAME_SHAPE)
        for settings in screening.settings if spec.settings and not case.settings else ():
            yield LeakExperiment("new", replace(case, settings=settings), case, "the same rows, with other settings")


def forgets_other_fits(subject: Subject) -> None:
    """No earlier fit, other instance or cache has any effect"""
    screening, crashes, finished = first_pass(subject), list[Crash](), 0
    for experiment in _experiments(subject, screening):
        try:
            _run_experiment(subject, screening, experiment)
            finished += 1
        except Crash as crash:  # The model may refuse values outside the data's range. Other checks judge that.
            crashes.append(crash)
    _replay_history(subject, screening)
    if crashes and not finished:
        crashes[0].confirmed = True
        raise crashes[0]


def _run_experiment(subject: Subject, screening: FirstPass, experiment: LeakExperiment) -> None:
    way, other, case, words = experiment

    def after(way: Any, other: Case) -> Outputs:
        steps = (Step(case), Step(other, way)) if way == "rival" else (Step(other), Step(case, way))
        return trial(subject, *steps, fixed=screening.tuned)

    clean = screening.clean(case)
    try:
        found = moved(after(way, other), clean)
    except Crash as crash:
        # Either set of data can be fitted on its own, so only what the first fit left behind can make the second fail.
        screening.clean(other.on_seen_rows())
        after(way, case)  # A model that refuses any second fit, whatever the first saw, has leaked nothing.
        said = f"In a fresh process it works. {_WORDING[way][0].format(words)}, it raises {crash.error.text}"
        raise _leak(subject, way, other, case, said, "") from None
    if not found:
        return
    if not screening.is_repeatable(case):
        raise _unstable(subject)
    # If a second fit gives other results whatever the first fit saw, the cause is a random generator that is not
    # reset. Rule 8 reports that, and it is not a leak.
    if moved(twice := after("refit" if way == "same arrays" else way, case), clean):
        is_alike = other.y.shape == case.y.shape and not other.settings
        if not moved(after(way, other), twice if is_alike else after(way, other_data(other).same_shape)):
            return
    if way == "refit" and can_afford(subject, 4) and (shared := moved(after("new", other), clean, 1e-4)):
        way, found = "new", shared
    said = _contrast(subject, case, found, _WORDING[way][0].format(words))
    raise _leak(subject, way, other, case, said, found.path[0])


def _leak(subject: Subject, way: str, other: Case, case: Case, message: str, method: str) -> Mistake:
    lines = [
        line if subject.spec.supervised else line.replace(", y_other[:] = X, y", " = X") for line in _WORDING[way][1]
    ]
    code = example_code(
        subject, case, "model = {new}", *lines, "print(model.{ask})", _RESTART, other=other, method=method
    )
    return Mistake(message, _SHARED_STATE if way in ("new", "rival") else _OWN_STATE, code=code, confirmed=True)


def _unstable(subject: Subject) -> CannotJudge:
    return CannotJudge(UNSTABLE, blocked_by=f"{subject.name}.reproducible")


def require_repeatable(subject: Subject, experiment: Callable[[Subject], Any], before: Any) -> None:
    if moved(alone(subject, experiment), before):
        raise _unstable(subject)


def _replay_history(subject: Subject, screening: FirstPass) -> None:
    """An example went wrong only after other fits. See whether this subject's own did it."""
    cases = subject.spec.cases
    suspects = [subject.state_dependent_case, *(screening.suspects if screening.history_matters else ())]
    if not (case := next((one for one in suspects if one in cases[1:]), None)):
        return
    earlier = list({training_key(one): one for one in cases[: cases.index(case)]}.values())

    def after(others: list[Case]) -> Outputs:
        return trial(subject, *(Step(one, "new") for one in (*others, case)), fixed=screening.tuned)

    with suppress(Crash):
        if found := moved(after(earlier), screening.clean(case)):
            if not screening.is_repeatable(case):
                raise _unstable(subject)
            # As above, a generator that carries on does not follow the data.
            if moved(after([other_data(one).same_shape for one in earlier]), after(earlier)):
                message = _contrast(subject, case, found, "If other instances are fitted first")
                raise Mistake(message, _SHARED_STATE, confirmed=True)


def _contrast(subject: Subject, case: Case, found: Difference, condition: str) -> str:
    what, affected, clean = describe_result(case, found)
    built = show_call(subject.name, kwargs=subject.settings(case.settings))
    alone = f"When {built} is fitted on {len(case.y)} rows in a fresh process, {what} is {clean}."
    return f"{alone} {condition}, it is {affected}."


def ignores_data_file(subject: Subject) -> None:
    """The model does not notice when data/train.csv changes"""
    screening = first_pass(subject)
    if not (found := screening.effect_of_data_file):
        return
    if not screening.is_repeatable(case := screening.suspect):
        raise _unstable(subject)
    what, after, before = describe_result(case, found)
    remark = "# Change the targets in data/train.csv, restart Python, and run this again. The result should stay."
    raise Mistake(
        f"We fitted {subject.name} twice on the same {len(case.y)} rows, and changed only the file"
        f" data/train.csv. That moved {what} from {before} to {after}.",
        "Learn from the X and y given to fit alone. In cross-validation that file holds the validation rows.",
        code=example_code(
            subject, case, "model = {new}", "model.{fit}", "print(model.{ask})", remark, method=found.path[0]
        ),
        confirmed=True,
    )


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
