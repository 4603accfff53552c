"""One series of fits that screens an estimator for all that its results must not depend on.

The main process fits a new instance on each example. The control process has other seeds and another data file. There
one model is built with other settings, and is fitted on other data again and again before it meets some of those
examples. If the two agree, then none of these things matters, and rules 1, 6 and 8 and the leakage checks need no more
fits. If they do not, each of those checks looks closer, with trials in fresh processes.

What is run depends on the assignment and on the results so far, and never on the clock.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ..cases import Case, take
from ..compare import Difference, as_array
from ..faults import Crash
from ..rpc import operations
from ..subject import Spec, Subject
from .fitting import FIRST, Outputs, cached_fit, fit_and_ask, flat_outputs, moved, training_key, usable
from .histories import History, Step, trial
from .other_data import other_data

# Single precision gives slightly other sums in a batch than for one row.
_BATCH_ROUNDING = 2e-5
_FEW, _LARGE, _FURTHER_CASES, _LONG_QUERY = 20, 1000, 7, 400
OTHER_SEED = 2
_KEY = "first pass"
_NEARBY: dict[type, Callable[[Any], Any]] = {bool: lambda v: not v, int: lambda v: v + 1, float: lambda v: v / 2}
# These ask a model to carry on from its last fit, to change its input, or to use a compiler.
_NOT_TO_CHANGE = re.compile("warm_start|copy.*|compile")


def first_pass(subject: Subject) -> "FirstPass":
    """Raises Crash if the model cannot be fitted at all."""
    if _KEY not in subject.cache:
        subject.cache[_KEY] = FirstPass(subject)
    found: FirstPass = subject.cache[_KEY]
    return found


def essential_fits(spec: Spec) -> int:
    """How many fits the control process gets at the least."""
    return 3 + spec.supervised


class FirstPass:
    def __init__(self, subject: Subject) -> None:
        self._subject, spec = subject, subject.spec
        # A crash on the first example is charged elsewhere, and one result for all its rows would hide any change.
        telling = filter(self._varies, self._working_cases())
        self.case = next(telling, None) or next(self._working_cases(), None) or usable(subject, spec.cases[0])
        if self._gives_only_labels():
            self.case = self._with_long_query(self.case)
        try:
            self._baseline(self.case)
        except Crash as crash:  # It would crash in every experiment, each in a process of its own.
            crash.confirmed = True
            raise
        own, theirs = (s.ask(operations.plain_settings, s.handle, s.settings({})) for s in (subject, subject.control))
        # Choosing a hyperparameter on the released file is what the file is for, so the settings are held equal.
        self.tuned = {name: value for name, value in own.items() if theirs.get(name) != value}
        # One value for each hyperparameter is enough to see that set_params reaches it.
        self.settings = list({tuple(one): one for one in reversed(spec.settings)}.values())[::-1]
        if spec.fit_limit or not self.settings:
            nearby = {
                n: _NEARBY[type(v)](v) for n, v in own.items() if type(v) in _NEARBY and not _NOT_TO_CHANGE.fullmatch(n)
            }
            merged = {name: value for one in self.settings for name, value in one.items()} or nearby
            self.settings = [merged] if merged else []
        for case in spec.cases:  # They are all needed, and what is left of the limit depends on them.
            cached_fit(subject, case)
        self._steps: list[Step] = []
        # The examples on which the two processes disagree.
        self.suspects = self._disagreements(History(subject.control, OTHER_SEED, self.tuned), self._planned())
        # Whether the first model has changed its answers, now that other instances have been fitted.
        is_kept = FIRST in subject.kept and training_key(self.case) == training_key(spec.cases[0])
        self.has_drifted = is_kept and self._differs(self.case, lambda: self._observed(fit_and_ask(subject, self.case)))

    def _observed(self, fit: Any) -> Outputs:
        wanted = [*self._subject.observed_methods, *self._subject.spec.fitters, "fit"]
        for crash in (fit.crashes[name] for name in wanted if name in fit.crashes):
            raise crash
        return flat_outputs({name: output for name, output in fit.outputs.items() if name in wanted})

    def _baseline(self, case: Case) -> Outputs:
        return self._observed(cached_fit(self._subject, case))

    def _works(self, case: Case) -> bool:
        with suppress(Crash):
            return self._baseline(case) is not None
        return False

    def _working_cases(self) -> Iterator[Case]:
        """The ordinary ones, each with training rows of its own."""
        cases, seen = self._subject.spec.cases, set()
        for case in cases:
            is_plain = (
                not case.settings and case.fitter == cases[0].fitter and len(case.y) >= min(_FEW, len(cases[0].y))
            )
            if is_plain and training_key(case) not in seen and self._works(case := usable(self._subject, case)):
                seen.add(training_key(case))
                yield case

    def _varies(self, case: Case) -> bool:
        arrays = (np.atleast_1d(as_array(output)) for output in self._baseline(case).values())
        return any(len(array) and moved(array, array[[0] * len(array)]) for array in arrays)

    def _gives_only_labels(self) -> bool:
        spec = self._subject.spec
        return bool(spec.row_methods) and all(spec.methods[name].returns == "label" for name in spec.row_methods)

    def _with_long_query(self, case: Case) -> Case:
        """The more rows are asked about, the likelier it is that a change to the model moves some label."""
        longer = (one for one in self._subject.spec.cases if len(one.query) > 2 * len(case.query))
        for one in (one for one in longer if training_key(one) == training_key(case) and self._works(one)):
            return replace(case, query=take(one.query, np.arange(len(one.query))[:_LONG_QUERY]))
        return case

    def _differs(self, case: Case, run: Callable[[], Outputs]) -> bool:
        try:
            return bool(moved(run(), self._baseline(case)))
        except Crash:  # State may be the cause even of a crash, so that too is looked at in fresh processes.
            return True

    def _planned(self) -> Iterator[Step]:
        """All the data that resembles the first example comes before it, since a cache keeps what it saw first."""
        subject, spec, case = self._subject, self._subject.spec, self.case
        other, largest = other_data(case), max(spec.cases, key=lambda one: len(one.y))
        spare = spec.fit_limit - subject.fits - essential_fits(spec) if spec.fit_limit else np.inf

        def is_affordable(fits: int) -> bool:
            nonlocal spare
            spare -= fits * (fits_in := fits <= spare)
            return bool(fits_in)

        # On a small example, regularisation can shrink a random start away.
        large = usable(subject, largest) if len(largest.y) > _LARGE >= len(case.y) and not largest.settings else None
        has_large = bool(large and self._works(large) and is_affordable(1))
        has_narrower = bool(other.narrower and is_affordable(2) and self._works(other.narrower))
        has_same_targets = is_affordable(1)
        for one in (case for case in self._with_each_setting() if not spec.fit_limit):
            plain = replace(one, settings={})
            yield from (Step(other_data(one).same_shape, "new"), Step(one, is_compared=True))
            if repr(one.settings) == repr(self.settings[-1]):
                yield Step(other_data(one).same_shape, "rival", True)
            yield Step(plain, is_compared=True)
        # The model is built with other settings, and gets the usual ones for its next fit.
        settings = self.settings[0] if self.settings and (spec.fit_limit or not spec.settings) else {}
        yield Step(replace(other.covering, settings=settings), "new")
        if large and has_large:
            yield Step(large, is_compared=True)
        alike = [other.same_shape, *[other.same_features] * spec.supervised]
        if not spec.fit_limit:
            yield from map(Step, [*alike, other.same_targets])
            yield Step(case, is_compared=True)
            yield from (Step(one, "same arrays" if number else "refit") for number, one in enumerate(alike))
        else:
            yield from map(Step, [alike[0], *[other.same_targets] * has_same_targets, *alike[1:]])
        yield Step(case, "same arrays" if spec.supervised or not spec.fit_limit else "refit", True)
        if other.narrower and has_narrower:
            yield Step(other.narrower, is_compared=True)
        # A leak may move a model without moving any label, so such a model gets further chances to show one.
        further = (
            one for one in self._working_cases() if training_key(one) != training_key(case) and len(one.y) <= _LARGE
        )
        for one in islice(further, _FURTHER_CASES * self._gives_only_labels()):
            if is_affordable(1):
                yield from [Step(other_data(one).same_features)] * (not spec.fit_limit)
                yield Step(one, is_compared=True)

    def _with_each_setting(self) -> Iterator[Case]:
        cases = self._subject.spec.cases
        for settings in self.settings:
            alike = (c for c in cases if repr(c.settings) == repr(settings) and c.fitter == cases[0].fitter)
            own = (usable(self._subject, case) for case in alike)
            yield from islice((one for one in own if self._works(one) and self._works(replace(one, settings={}))), 1)

    def _disagreements(self, history: History, steps: Iterator[Step]) -> list[Case]:
        found: list[Case] = []
        planned, is_built, target = list(steps), False, self.case
        self._steps, last = planned, max(n for n, step in enumerate(planned) if step.case is self.case)
        for number, step in enumerate(planned):
            if not is_built:
                step = step._replace(way="new")
            target = target if step.way == "rival" else step.case
            if number == last:
                is_built, differs = True, self._differs_in_calls(history, step)
            elif step.is_compared:
                is_built, differs = True, self._differs(target, lambda step=step: history.take(step))  # type: ignore[misc]
            else:
                # A model may refuse a setting, or values outside the data's range. Other checks judge that.
                differs = False
                for one in [step, *[Step(replace(step.case, settings={}), "new")] * bool(step.case.settings)]:
                    is_built = is_built and one.way != "new"
                    with suppress(Crash):
                        history.take(one, self.case.query)
                        is_built = True
                        break
            found += [target] * differs
        if self._subject.spec.fit_limit and self.case in found:  # The cause will show there, on fewer rows.
            found = [one for one in found if len(one.y) <= len(self.case.y)]
        return sorted(dict.fromkeys(found), key=lambda one: (one is not self.case, len(one.y)))

    @cached_property
    def ways_to_ask(self) -> list[tuple[str, list[Any]]]:
        """Each in words, and as the rows of its calls. Single rows come first, as a model may remember an answer."""
        count = len(self.case.query)
        forwards, backwards = np.arange(count), np.arange(count)[::-1]
        # The last rows of a query are its new ids.
        singles = np.unique([0, count // 3, count // 2, *backwards[:7]])[::-1]
        return [
            ("about that row alone", [[row] for row in singles]),
            ("with the rows in reverse order", [backwards]),
            ("with some rows repeated", [np.r_[singles, singles, 0]]),
            ("a second time", [forwards]),
        ]

    def difference_in_calls(self, history: History, plain: Outputs) -> tuple[str, list[Any], Difference] | None:
        """The first way to ask the fitted model that gives a row another result than in `plain`."""
        replies = iter(history.ask_in_calls([rows for _, calls in self.ways_to_ask for rows in calls]))
        whole = {
            name: np.atleast_1d(np.asarray(plain[name])) for name in self._subject.working_methods if name in plain
        }
        for how, calls in self.ways_to_ask:
            parts, rows = list(islice(replies, len(calls))), np.concatenate(calls)
            for name in (name for name, array in whole.items() if len(array) == len(self.case.query)):
                # Without a result for each row, the check of shapes has failed.
                if all(name in part for part in parts) and len({part[name].shape[1:] for part in parts}) == 1:
                    got = {name: np.concatenate([part[name] for part in parts])}
                    if found := moved(got, {name: whole[name][rows]}, _BATCH_ROUNDING):
                        return how, calls, found
        return None

    def _differs_in_calls(self, history: History, step: Step) -> bool:
        try:
            fitter = history.take(step._replace(is_compared=not self._subject.working_methods))
            if not self._subject.working_methods:
                return bool(moved(fitter, self._baseline(self.case)))
            if self.difference_in_calls(history, baseline := self._baseline(self.case)):
                return True
            again = history.ask_again()
            return bool(moved(again, {name: baseline[name] for name in again}))
        except Crash:
            return True

    @property
    def suspect(self) -> Case:
        return self.suspects[0] if self.suspects else self.case

    def clean(self, case: Case) -> Outputs:
        return trial(self._subject, Step(case), fixed=self.tuned)

    def _effect(self, **change: Any) -> Difference | None:
        """How the suspect's results move under one change alone."""
        with suppress(Crash):
            for case in self.suspects[:1] if self._seed_or_file_matters else ():
                return moved(trial(self._subject, Step(case), fixed=self.tuned, **change), self.clean(case))
        return None

    @cached_property
    def _seed_or_file_matters(self) -> bool:
        """A crash under the other data file must not hide the effect of the seed."""
        with suppress(Crash):
            for case in self.suspects[:1]:
                both = trial(self._subject, Step(case), seed=OTHER_SEED, swapped_data=True, fixed=self.tuned)
                return bool(moved(both, self.clean(case)))
        return True

    @cached_property
    def effect_of_seed(self) -> Difference | None:
        return self._effect(seed=OTHER_SEED)

    @cached_property
    def effect_of_data_file(self) -> Difference | None:
        return self._effect(swapped_data=True)

    @cached_property
    def history_matters(self) -> bool:
        """Whether earlier fits, earlier calls or earlier settings may move a result."""
        if not (self.effect_of_seed or self.effect_of_data_file):
            return bool(self.suspects)
        with self._subject.fresh() as fresh:
            return bool(self._disagreements(History(fresh, 0, self.tuned), iter(self._steps)))

    @cached_property
    def is_moved_by_alike_data(self) -> bool:
        """Whether fits that share their targets, their features or their array objects with the example matter."""
        subject, other = self._subject, other_data(self.case)
        alike = other.same_targets, other.same_features if subject.spec.supervised else other.same_shape
        with suppress(Crash):
            after = trial(subject, *map(Step, alike), Step(self.case, "same arrays"), fixed=self.tuned)
            # A generator that carries on moves the results just as much after any other two fits.
            same = map(Step, [self.case] * 3)
            return bool(moved(after, self.clean(self.case)) and moved(after, trial(subject, *same, fixed=self.tuned)))
        return True

    def is_repeatable(self, case: Case) -> bool:
        """Whether the same fit under the same seed gives the same results, as it may not with threads or a clock."""
        if not self._differs(case, lambda: self.clean(case)):
            return True
        # A new object, so that it is really run again.
        return not moved(self.clean(replace(case, y=case.y.copy())), self.clean(case))


def count_distinct_fits(cases: tuple[Case, ...] | list[Case]) -> int:
    return len(set(map(training_key, cases)))
