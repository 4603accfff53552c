"""A named result of a whole run, which must equal the reference's on other rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from grader.checks.check import Check
from grader.checks.context import CheckContext
from grader.checks.reference import diagnose
from grader.course.config import SubjectConfig
from grader.datasets.released import OtherRows
from grader.runtime.compare import Difference, NotComparable, Position, as_array, difference
from grader.runtime.display import show, show_difference
from grader.runtime.faults import Mistake
from grader.runtime.labelled import Labelled, has_labels
from grader.runtime.notebook.runs import NotebookRuns, Run
from grader.runtime.subject import Spec, Subject
from grader.tasks.task import Task

_DRAWS = 4
TYPED_IN_HINT = "Compute it from the data files. Do not type in a result, a number of rows or a position."


class ResultTask(Task):
    """What all results share: the reference's own values, on the released rows and on others."""

    def __init__(self, context: CheckContext, name: str) -> None:
        super().__init__(context, name)
        context.reference.results.append(name)

    @cached_property
    def spec(self) -> Spec:
        return Spec(name=self.name, tolerance=self.config.tolerance, is_result=True)

    @cached_property
    def expected(self) -> Any:
        """The reference's value on the released rows."""
        run = self.context.reference.runs.released
        if self.name not in run.values:
            cause = f"the reference gives it no value. {run.problems[self.name].rstrip('.')}"
            raise self.error("", cause, "Correct the reference, or the name.")
        return run.values[self.name]

    def draws(self) -> Iterator[tuple[OtherRows, Any]]:
        """Other rows on which the reference works as well as on the released ones, each with its value."""
        runs = self.context.reference.runs
        for rows in map(self.context.other_rows, range(_DRAWS if self.context.tables else 0)):
            run = runs.on(rows.tables)
            works = self.name in run.values and not (runs.needed([self.name]) & run.failures.keys())
            if works and _is_void(run.values[self.name]) <= _is_void(self.expected):
                yield rows, run.values[self.name]

    @cached_property
    def known_mistakes(self) -> list[tuple[Subject, str]]:
        return self.context.reference.known_mistakes(self.spec)


def _is_void(value: Any) -> bool:
    """Whether it is empty or missing, as the answer about one id is when that id is gone."""
    if isinstance(value, (dict, set)):
        return not value
    array = as_array(value)
    return value is None or not array.size or (array.dtype.kind == "f" and bool(np.isnan(array).all()))


class VariableConfig(SubjectConfig, frozen=True):
    # Whether the rows of a Series or DataFrame must come in the reference's order.
    ordered: bool = False


class VariableTask(ResultTask):
    Config = VariableConfig
    config: VariableConfig

    def checks(self) -> Iterator[Check]:
        try:
            difference(self.expected, self.expected)
        except NotComparable as error:
            remedy = "Ask for numbers, text, containers, arrays or tables, or write a test cell."
            raise self.error("", f"it holds {error}, which cannot be compared", remedy) from None
        if self.context.tables and next(self.draws(), None) is None:
            raise self.error("", "the reference cannot compute it on other rows", TYPED_IN_HINT)
        yield self.check("value", "correctness", self._right_value, if_reference_fails="ignore")

    def _telling_draws(self) -> Iterator[tuple[OtherRows, Any]]:
        """Those on which a result that was typed in would be wrong."""
        return (draw for draw in self.draws() if self._difference(draw[1], self.expected))

    def _right_value(self, subject: Subject) -> None:
        """It has the right value"""
        telling, runs = self._telling_draws(), subject.runs
        rows, wanted = next(telling, None) or next(self.draws(), (None, self.expected))
        run = _run_on(runs, rows)
        if self._is_right(run, wanted):
            return
        is_right_at_home = self._is_right(runs.released, self.expected)
        # A tie can fall either way on one set of rows, so being right on two others is enough.
        if is_right_at_home and (second := next(telling, None)) and self._is_right(_run_on(runs, second[0]), second[1]):
            return
        opening = f"We ran your work on {describe_rows(rows)}. " if rows else ""
        if self.name not in run.values:
            raise Mistake(opening + run.problems[self.name], TYPED_IN_HINT, confirmed=True)
        got = run.values[self.name]
        if rows and not self._difference(got, subject.value) and self._difference(wanted, self.expected):
            message = f"{opening}`{self.name}` stayed as it is on the released files, though it should change."
            raise Mistake(message, TYPED_IN_HINT, confirmed=True)
        hint = diagnose(self.known_mistakes, lambda variant: self._is_right(_run_on(variant.runs, rows), got))
        hint = hint or (TYPED_IN_HINT if is_right_at_home else "Read again how the handout defines it.")
        found = self._difference(got, wanted)
        assert found
        if has_labels(wanted):
            labels = wanted.row_labels.tolist()
            found = replace(found, path=tuple(labels[key] if isinstance(key, Position) else key for key in found.path))
        # Where the value is the same on all rows, showing it would hand out the answer.
        is_secret = not self._difference(wanted, self.expected)
        said = f"`{self.name}` is not right. It is {show(got)}." if is_secret else _describe(self.name, found)
        raise Mistake(opening + said, hint, confirmed=True, detail=_describe(self.name, found))

    def _is_right(self, run: Run, wanted: Any) -> bool:
        try:
            return self.name in run.values and not self._difference(run.values[self.name], wanted)
        except NotComparable:
            return False

    def _difference(self, got: Any, wanted: Any) -> Difference | None:
        if not has_labels(wanted):
            return difference(got, wanted, self.config.tolerance)
        is_numbered = wanted.row_labels.tolist() == list(range(len(wanted)))
        if is_numbered and has_labels(got) and len(got) == len(wanted):
            renumbered = Labelled.of(wanted.row_labels, got.column_labels, list(got.parts))
            if not difference(renumbered, wanted, self.config.tolerance):
                return None
        return difference(got if self.config.ordered else _in_order_of(got, wanted), wanted, self.config.tolerance)

    def handout(self) -> str:
        if not has_labels(self.expected):
            return ""
        return f"The rows of `{self.name}` {'must be in the stated' if self.config.ordered else 'may be in any'} order."


def _run_on(runs: NotebookRuns, rows: OtherRows | None) -> Run:
    return runs.on(rows.tables) if rows else runs.released


def describe_rows(rows: OtherRows) -> str:
    return "other rows (" + " and ".join(f"{len(at):,} in {file}" for file, at in rows.positions.items()) + ")"


def _in_order_of(got: Any, wanted: Any) -> Any:
    if not has_labels(got) or len(got) != len(wanted):
        return got
    try:
        places = {label: place for place, label in enumerate(got.row_labels.tolist())}
        order = [places[label] for label in wanted.row_labels.tolist()]
    except (KeyError, TypeError):
        return got
    is_whole = len(set(order)) == len(order)
    return Labelled.of(wanted.row_labels, got.column_labels, [part[order] for part in got.parts]) if is_whole else got


def _describe(name: str, found: Difference) -> str:
    if isinstance(found.wanted, (set, frozenset)) and not found.path:
        if not isinstance(found.got, (set, frozenset)):
            return f"`{name}` should be a set. It is {show(found.got)}."
        missing, extra = len(found.wanted - found.got), len(found.got - found.wanted)
        return f"`{name}` should have {len(found.wanted):,} members. It lacks {missing:,}, and has {extra:,} others."
    return show_difference(name, found)
