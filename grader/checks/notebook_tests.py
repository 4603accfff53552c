"""Run a notebook's test cells on the trusted side, each at its own place in a student's run."""

import ast
import io
import traceback
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any
from unittest import mock
from weakref import WeakKeyDictionary

import joblib
import numpy as np
import pytest

from grader.checks.notebook_test_code import compiled, is_silenced, parsed, runs_on_trusted_side
from grader.checks.notebook_test_names import CellGlobals, unittest_main
from grader.checks.reference import Reference
from grader.checks.stand_ins import Connection, StandIn
from grader.course.cell_matching import matching_cells, next_match
from grader.course.markers import cut, lies_on
from grader.course.notebook import ReferenceNotebook, grade_id, role
from grader.course.starter import starter_source
from grader.errors import listing
from grader.runtime.display import show
from grader.runtime.faults import Crash, Stopped
from grader.runtime.loader.loader import describe_error
from grader.runtime.loader.name_usage import IMPORTS, scan
from grader.runtime.loader.parsing import cell_unit
from grader.runtime.loader.slicer import Slicer, Statement
from grader.runtime.loader.source import Cell, read_cells
from grader.runtime.notebook import stand_in_operations as operations
from grader.runtime.notebook.runs import NotebookRuns, Running, StartAgain
from grader.runtime.notebook.stand_in_operations import Step
from grader.runtime.rpc.server import LOADED_FILE, seed_generators
from grader.runtime.rpc.tensor_links import TensorLinks, linked
from grader.sandbox.fork_client import SandboxFailure

_FILE = "<test cell>"


@dataclass(frozen=True)
class Failure:
    # It may quote the test and anything that the student's process said.
    message: str
    # The name of a built-in exception, or why the process was stopped. This is safe to show for a hidden test.
    kind: str
    # The points that the test gave itself, if it raised nothing and ended with a number.
    points: float | None = None


class NotebookTests:
    def __init__(self, notebook: ReferenceNotebook, reference: Reference, names: list[str], seed: int) -> None:
        self.notebook, self.reference, self.seed = notebook, reference, seed
        self.cells = [cell for cell in notebook.having("test") if grade_id(cell) in names]
        code = [cell for cell in notebook.solved if cell.kind == "code" and role(cell) != "test"]
        self.slicer = Slicer(notebook.path, [cell_unit(notebook.path, cell.number, cell.text) for cell in code])
        # The globals that the reference's functions read. If a test sets or deletes one, the student's is too.
        self.shared = {name for statement in self.slicer.statements for name in statement.names.reads_later}
        self.imported = {
            name for one in self.slicer.statements if isinstance(one.node, IMPORTS) for name in one.names.binds
        }
        self._failures: WeakKeyDictionary[NotebookRuns, dict[bool, dict[str, Failure]]] = WeakKeyDictionary()

    def failures(self, runs: NotebookRuns, *, with_hidden: bool) -> dict[str, Failure]:
        """By test. Hidden tests run in a process of their own, whose words are never shown."""
        with_hidden &= any(map(self.notebook.staff_only_lines, self.cells))
        if with_hidden not in (found := self._failures.setdefault(runs, {})):
            first = _Pass(self, runs, with_hidden, self._given).run()
            # A test may be there to see that the given data is unchanged, so it must pass on the student's too.
            theirs = _Pass(self, runs, with_hidden, {}).run().failures if any(first.changed.values()) else {}
            for test, failure in first.failures.items():
                if (changed := first.changed.get(test)) and test not in theirs:
                    note = f"The test uses {listing(changed)} as given. Store your changed version under a new name."
                    failure = replace(failure, message=f"{failure.message}\n{note}")
                theirs[test] = failure
            found[with_hidden] = theirs
        return found[with_hidden]

    @cached_property
    def on_reference(self) -> "_Pass":
        return _Pass(self, self.reference.runs, True, None).run()

    @cached_property
    def _given(self) -> dict[str, dict[str, list[Step]]]:
        """By test, the data that is the same in the starter and the reference."""
        starter = _Pass(self, self.reference.runs_of(starter_source(self.reference.assignment)), True, None).run()
        return {
            test: {
                name: steps
                for name, steps in found.items()
                if joblib.hash(steps) == joblib.hash(starter.seen.get(test, {}).get(name))
                and not self._is_setting(name, steps)
            }
            for test, found in self.on_reference.seen.items()
        }

    def _is_setting(self, name: str, steps: list[Step]) -> bool:
        """Whether it is a single number or text in a cell that students fill in, which they may therefore change."""
        cells = (one.unit.text for one in self.slicer.statements if name in one.names.binds)
        is_single = len(steps) == 1 and steps[0][0] == "plain" and np.isscalar(steps[0][1])
        return is_single and any(cut(text, "", may_lack_markers=True).solution_lines for text in cells)

    def statements_before(self, test: Cell, after: int) -> Iterator[tuple[Statement, set[str]]]:
        for statement, touched in zip(self.slicer.in_file_order, self.slicer.touched, strict=True):
            if after < statement.unit.cell < test.number:
                yield statement, touched


class _Pass:
    """All the tests, on one piece of work. `given` is None for the course's own code, which is watched instead."""

    def __init__(
        self,
        tests: NotebookTests,
        runs: NotebookRuns,
        with_hidden: bool,
        given: dict[str, dict[str, list[Step]]] | None,
    ) -> None:
        self._tests, self._runs, self._with_hidden, self._given = tests, runs, with_hidden, given
        self.failures: dict[str, Failure] = {}
        # By test: the operations that sent data to an object, and the plain values of the names that it may read.
        self.used: dict[str, set[str]] = {}
        self.seen: dict[str, dict[str, list[Step]]] = {}
        # By test: the given data that this work has changed.
        self.changed: dict[str, list[str]] = {}
        self._stopped: set[str] = set()
        self._current = ""

    def run(self) -> "_Pass":
        try:
            self._runs.drive(self._run_all)
        except (Stopped, Crash) as fault:
            if isinstance(fault, Stopped) and fault.killed:
                raise
            reason = fault.reason if isinstance(fault, Stopped) else "the work could not be run"
            unfinished = [grade_id(cell) for cell in self._tests.cells if grade_id(cell) not in self.used]
            self.failures |= dict.fromkeys(unfinished, Failure(f"The run was stopped: {reason}.", reason))
        return self

    def _run_all(self, running: Running) -> None:
        tests, cells = self._tests, self._runs.plan.cells
        permitted = None if self._given is None else lambda: tests.on_reference.used.get(self._current, set())
        connection = Connection(running.process, permitted)
        namespace = CellGlobals(connection, tests.slicer, tests.shared)
        links = TensorLinks(tests.seed % 2**32, links_inputs=True) if tests.reference.torch else None
        steps, previous = list(reversed(range(len(cells)))), 0
        copies, matches = self._places()
        for test in tests.cells:
            while steps and cells[steps[-1]] < next_match(matches, test.number):
                if cells[step := steps.pop()] not in copies:
                    running.step(step)
            self._current, connection.used = grade_id(test), set()
            running.process.limit_time(self._runs.seconds)
            self._prepare(test, previous, namespace, connection)
            if self._current not in self._stopped:
                with linked(links):
                    self._run_one(test, namespace, connection)
            previous = test.number

    def _places(self) -> tuple[set[int], dict[int, int]]:
        """The student's copies of the test cells, which are not run, and where the released cells lie."""
        released = self._tests.notebook.starter
        try:
            theirs = read_cells(self._runs.content) if self._runs.entry.endswith(".ipynb") else []
        except ValueError:
            theirs = []
        matches, by_number, copies = matching_cells(released, theirs), {cell.number: cell for cell in theirs}, set()
        for cell in (cell for cell in released if role(cell) == "test" and cell.number in matches):
            own = by_number[matches[cell.number]]
            if grade_id(own) != grade_id(cell) and own.text.split() != cell.text.split():
                del matches[cell.number]  # It may be a cell of the student's own that only looks alike.
            elif any(cell.number == test.number for test in self._tests.cells):
                copies.add(own.number)
        return copies, matches

    def _prepare(self, test: Cell, previous: int, namespace: CellGlobals, connection: Connection) -> None:
        """Bring the names up to this place. Imports and given functions are ours, so a student cannot replace them."""
        namespace.looked_up.clear()
        for statement, touched in self._tests.statements_before(test, previous):
            node = statement.node
            for name in statement.names.binds | (touched - self._tests.imported):
                namespace.pop(name, None)
            if isinstance(node, ast.stmt) and runs_on_trusted_side(node, statement.unit.text):
                with suppress(Exception), self._tests.reference.own_folder():
                    exec(compiled(node, "<given code>"), namespace, found := dict[str, Any]())
                    for name, value in found.items():
                        namespace.keep(name, value)
        connection.ask(operations.close_figures)
        self.changed[self._current] = changed = []
        for name, steps in sorted((self._given or {}).get(self._current, {}).items()):
            namespace.setdefault(name, connection.value(steps, name))
            if joblib.hash(connection.ask(operations.read_name, LOADED_FILE, name)[1]) != joblib.hash(steps):
                changed.append(name)
        if self._given is None:
            read = scan(parsed(test.text))
            self.seen[self._current] = seen = {}
            for name in (read.reads | read.reads_later | self._tests.shared) - namespace.keys():
                problem, steps = connection.ask(operations.read_name, LOADED_FILE, name)
                if not problem and all(step[0] not in ("object", "exception class", "weights") for step in steps):
                    seen[name] = steps

    def _run_one(self, test: Cell, namespace: CellGlobals, connection: Connection) -> None:
        hidden, reference = self._tests.notebook.staff_only_lines(test), self._tests.reference
        # Hidden lines are blanked and not removed, so that both passes number the lines alike.
        lines = [
            "" if n in hidden and not self._with_hidden else line for n, line in enumerate(test.text.split("\n"), 1)
        ]
        connection.shares_generators = "seed(" in "".join(lines)
        self.failures.pop(self._current, None)
        seed_generators(self._tests.seed % 2**32)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), reference.own_folder():
            try:
                with reference.time_limit(), mock.patch("unittest.main", partial(unittest_main, namespace)):
                    last = None
                    for node in parsed("\n".join(lines)):
                        last = eval(compiled(node, _FILE), namespace)
                        # Later cells may use what the visible part sets.
                        if not lies_on(node, hidden):
                            for name in scan([node]).binds & namespace.keys():
                                namespace.send(name, [namespace[name]])
                    if reference.torch:  # Later cells see what the last line did to a tensor.
                        connection.ask(int)
                is_shown = type(last) not in (bool, StandIn) and not is_silenced(lines)
                most = self._tests.notebook.points[self._current]
                if is_shown and isinstance(last, Real) and 0 <= (points := float(last)) < most - 1e-9:
                    message = f"The test gives {points:.3g} of its {most:g} points."
                    self.failures[self._current] = Failure(message, "too few points", points)
            except SandboxFailure:
                raise
            except (Exception, Stopped, SystemExit, pytest.fail.Exception) as error:
                if isinstance(error, Stopped):  # A backward pass does not go through the connection.
                    connection.stopped = error
                if isinstance(error, TimeoutError):
                    connection.stopped = Stopped("the test ran past the time limit")
                self.failures[self._current] = _failure(error, lines, namespace, connection)
        self.used[self._current] = connection.used
        if stopped := connection.stopped:
            if stopped.killed:
                raise stopped
            self.failures[self._current] = Failure(f"Your code was stopped: {stopped}.", stopped.reason)
            self._stopped.add(self._current)
            raise StartAgain


def _failure(error: BaseException, lines: list[str], namespace: CellGlobals, connection: Connection) -> Failure:
    kind = next(base.__name__ for base in type(error).__mro__ if base.__module__ == "builtins")
    numbers = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE]
    line = "".join(lines[numbers[-1] - 1 : numbers[-1]]).strip() if numbers else ""
    cause = f"Your code raised {vars(error)['explanation']}" if "explanation" in vars(error) else describe_error(error)
    if isinstance(error, NameError) and namespace.missing:
        cause = namespace.missing
    elif type(error) is AssertionError and "explanation" not in vars(error):
        cause = str(error)[:600]
        with suppress(Exception, Stopped):
            test = getattr(ast.parse(line).body[0], "test", None)
            is_comparison = isinstance(test, ast.Compare) and not isinstance(test.left, ast.Constant)
            if is_comparison and namespace.left and not connection.stopped:
                cause = f"The left side is {show(namespace.left[0])}. {cause}"
    cause = cause.replace("'StandIn'", "your")
    return Failure(f"This line of the test failed:\n    {line[:300]}\n{cause}".strip(), kind)
