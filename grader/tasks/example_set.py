"""Choose the examples and the settings on which one estimator is checked."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations, cycle, islice
from typing import Any

from grader.checks.agreement import Agreement
from grader.checks.screening import Screen
from grader.datasets.kinds.kind import Edge, Examples
from grader.runtime.cases import Case, take
from grader.runtime.compare import as_array
from grader.runtime.contract.first_pass import count_distinct_fits, essential_fits
from grader.runtime.contract.fitting import moved
from grader.runtime.subject import Spec
from grader.tasks.hyperparameters import WITHOUT_EFFECT, other_values, stated_hyperparameters
from grader.tasks.interface import constructor_arguments
from grader.tasks.task import Task

_USUAL_EXAMPLES = 4
_MAX_PAIRS = 6
_SMALL_ROWS = 500
# A setting counts as effective if it moves a float result by this share of its size.
_CLEAR_EFFECT = 0.02


class ExampleSet:
    """`interface` is the Spec without examples, and `first` an example on which the reference works."""

    def __init__(self, task: Task, interface: Spec, first: Case, examples: Examples, avoided: Collection[str]) -> None:
        self._task, self._interface, self._first = task, interface, first
        candidates = [replace(case, fitter=first.fitter) for case in examples.usual]
        self.agreement = Agreement(
            task.context.reference,
            interface,
            task.config.up_to,
            candidates,
            has_ids=bool(task.context.data_kind.id_columns),
        )
        self._screen = Screen(self.agreement, interface, first, match=task.config.match)
        for_leaks = self._screen.ordinary(replace(case, fitter=first.fitter) for case in examples.for_leaks)
        self.usual = [*islice(for_leaks, 1), *islice(self._screen.ordinary(candidates), _USUAL_EXAMPLES)] or [first]
        if len(self.usual) > 3:  # The one after the first has another dtype, and the first replaces the likest.
            del self.usual[1]
        self.usual *= 1 + (len(self.usual) == 1)
        wanted = [
            edge for edge in examples.edges if edge.name not in avoided and (edge.for_any_design or task.config.match)
        ]
        self.edges = list(filter(self._screen.accepts, (self._changed(edge, fitter=first.fitter) for edge in wanted)))
        # The hyperparameters for which no second value could be found.
        self.unvaried: list[str] = []
        settings = self._settings()
        effective = () if task.config.match else tuple(filter(self._is_effective, settings))
        cases = self._few_cases(settings, effective) if interface.fit_limit else self._all_cases(settings)
        self.spec = self.agreement.spec = replace(
            interface, settings=settings, cases=tuple(self._finished(cases)), effective_settings=effective
        )

    def _changed(self, edge: Edge, **changes: Any) -> Edge:
        return edge._replace(case=replace(edge.case, **changes), plain=edge.plain and replace(edge.plain, **changes))

    def _short_queries(self) -> Iterator[Case]:
        """They cost no fit, as the model of the first example is kept."""
        first = self.usual[0]
        short = (replace(first, query=take(first.query, rows)) for rows in ([0], [-2, -1]))
        return filter(self._screen.copes, short if self._interface.row_methods else [])

    def _few_cases(self, settings: tuple[dict[str, Any], ...], effective: tuple[dict[str, Any], ...]) -> list[Case]:
        """For a model that may be costly: what the handout promises, and more only if the limit leaves room."""
        (first, *others), screen, spec = self.usual, self._screen, self._interface
        # Where only the query is unusual, the first example's model can be asked.
        asked = [replace(first, query=e.case.query, hint=e.case.hint) if e.is_query else e.case for e in self.edges]
        cases = [first, *self._short_queries(), *filter(screen.copes, asked)]
        merged = {name: value for one in settings if one not in effective for name, value in one.items()}
        cases += screen.ordinary(replace(first, settings=one) for one in (*effective, merged) if one)
        cases += screen.ordinary(replace(first, fitter=name) for name in spec.fitters if name != first.fitter)
        # Ratings come on several scales. The rows of a table are much alike, so there the experiments come first.
        wanted = 2 if self._task.context.data_kind.id_columns else 1
        room = spec.fit_limit - essential_fits(spec) - count_distinct_fits(cases)
        cases[1:1] = others[::-1][: max(min(wanted, room), 0)][::-1]
        return cases

    def _all_cases(self, settings: tuple[dict[str, Any], ...]) -> list[Case]:
        usual, screen, fitter = self.usual, self._screen, self._first.fitter
        cases = [*usual, *self._short_queries(), *(e.case for e in self.edges)]
        # Every setting meets an ordinary example, and two others that differ from setting to setting.
        small = [edge for edge in self.edges if max(len(edge.case.y), len(edge.case.query)) < _SMALL_ROWS]
        turns = cycle(small[::-1] or [Edge("", usual[-1])])
        for number, one in enumerate(settings):
            cases += islice(screen.ordinary(replace(case, settings=one) for case in (usual[number % 2], *usual)), 1)
            others = [self._changed(edge, settings=one) for edge in islice(turns, 2)]
            cases += [edge.case for edge in others if screen.accepts(edge)]
        # A switch may choose another branch, in which the other settings must work too.
        pairs = (one | other for one, other in combinations(settings, 2) if not one.keys() & other.keys())
        switched = (both for both in pairs if any(isinstance(value, (bool, str)) for value in both.values()))
        cases += screen.ordinary(replace(usual[0], settings=both) for both in islice(switched, _MAX_PAIRS))
        for other in self._interface.fitters.keys() - {fitter}:
            indexed = [edge.case for edge in self.edges if edge.name == "any index"]
            with_settings = [replace(usual[1], settings=one) for one in settings]
            cases += screen.ordinary(replace(case, fitter=other) for case in (usual[0], *indexed, *with_settings))
        return cases

    def _finished(self, cases: list[Case]) -> Iterator[Case]:
        screen, fitter = self._screen, self._first.fitter
        can_narrow = any(edge.name == "few columns" for edge in self.edges) and not self._task.config.up_to
        for case in sorted(cases, key=lambda case: (case.fitter != fitter, case.fitter)):
            # A Case is frozen and cached by identity, and these two fields matter only when it is cut down.
            vars(case).update(
                min_rows=screen.min_rows(case), min_columns=screen.min_columns(case) if can_narrow else None
            )
            yield case

    def _settings(self) -> tuple[dict[str, Any], ...]:
        task, interface = self._task, self._interface
        found = [constructor_arguments(task, "settings", one, interface.args) for one in task.config.settings]
        for one in found:
            if not any(self._screen.ordinary(replace(case, settings=one) for case in self.usual)):
                raise task.error("settings", f"the reference fails with {one}", "Correct that, or raise `min_rows`.")
        reference = task.context.reference
        for name, parameter in stated_hyperparameters(reference, task.definition, task.config).items():
            is_tried = any(name in one for one in found) or re.search(
                rf"\b{name}\b['\"]?\s*[=:]", reference.hidden_source
            )
            if is_tried or WITHOUT_EFFECT.fullmatch(name):
                continue
            value = interface.args.get(name, parameter.default)
            others = other_values(reference, name, value, self._first.X.shape[1], self._first.has_classes)
            usable = ({name: other} for other in others if self._is_legal(name, other))
            if first := list(islice(usable, 1)):
                found += first
            elif not isinstance(value, (str, int)):
                self.unvaried.append(name)
        return tuple(found)

    def _is_legal(self, name: str, other: Any) -> bool:
        """A text from the handout may be meant for something else, so it counts only if it changes the results."""
        case, expected = replace(self.usual[0], settings={name: other}), self.agreement.expected
        if not self._screen.copes(case):
            return False
        return not isinstance(other, str) or bool(moved(expected(case).outputs, expected(self.usual[0]).outputs))

    def _is_effective(self, settings: dict[str, Any]) -> bool:
        if any(re.search("seed|random_state|tol|max_iter", name) for name in settings):
            return False
        for case in self.usual[:2]:
            usual, changed = (self.agreement.expected(one).outputs for one in (case, replace(case, settings=settings)))
            floats = [
                name
                for name in self._interface.row_methods
                if name in changed and as_array(usual[name]).dtype.kind == "f"
            ]
            if not any(moved(changed[name], usual[name], _CLEAR_EFFECT) for name in floats):
                return False
        return True
