"""The side of a whole run that lies in the student's process. It reports what it saw and judges nothing."""

import ast
import difflib
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import clone

from ..loader.name_usage import last_name
from ..loader.parsing import Broken, Unit, parse, parse_text, read_units
from ..loader.slicer import Slicer, Statement
from ..pytorch.library import as_numpy
from ..pytorch.skorch_nets import configuration, is_net
from ..rpc.submission import LoadedFile
from .fingerprints import Part, fingerprint
from .randomness import RestartedRandomness, with_restarts
from .stand_in_operations import close_figures

# What the cells that a release adds call. They are for the student's own machine.
_RELEASE_TOOLS = {"open_release", "check_notebook", "check_in_memory"}
_MAX_VALUES = 20_000_000
# After the name of a watched model, this says that only its settings matter.
_SETTINGS = ".settings"
_CLONES = re.compile(r"clone|cross_val\w+|\w+SearchCV")


class RunPlan(NamedTuple):
    """What was found before any of the student's code ran. Statements are numbered from 0."""

    # For each statement, its cell (0 in a script), and its place with its first line.
    cells: list[int]
    quotes: list[str]
    # By graded name: the statements that it needs, each with the names through which it passes something on.
    needs: dict[str, dict[int, list[str]]]


class Execution:
    def __init__(self, file: LoadedFile, entry: str, banned: list[str], restarts_randomness: bool) -> None:
        path = file.enter(entry)
        if banned:
            file.ban(banned)
        self._file, self._namespace = file, vars(file.module)
        self._slicer: Slicer = file.loader.slicer(path, _units(path), runs_whole=True)
        self._randomness = RestartedRandomness(self._namespace) if restarts_randomness else None
        self._unit: Unit | None = None

    def plan(self, names: list[str]) -> RunPlan:
        statements = self._slicer.in_file_order
        quotes = [statement.unit.quote(statement.node.lineno) for statement in statements]
        return RunPlan([s.unit.cell for s in statements], quotes, {name: self._needs(name) for name in names})

    def _needs(self, name: str) -> dict[int, list[str]]:
        steps, statements = self._slicer.needed([name], as_definitions=False), self._slicer.statements
        read_by_functions = set[str]().union(*(statements[step].names.reads_later for step in steps))
        # For each name that a later statement reads, what of it matters.
        read, found = {name: ""}, {}
        for step in reversed(steps):
            statement, touched = statements[step], self._slicer.touched[step]
            found[step] = sorted(one + read.get(one, "") for one in touched if one in read or one in read_by_functions)
            refitted, cloned = _fitted_afresh(statement)
            read = {one: part for one, part in read.items() if one not in statement.replaced and one not in refitted}
            for one in statement.names.reads:
                read[one] = read.get(one, _SETTINGS) if one in refitted | cloned else ""
        return dict(reversed(found.items()))

    def run(self, step: int, skip_reason: str, watched: list[str]) -> tuple[str, dict[str, list[Part]]]:
        """Run one statement, unless there is a reason to skip it. Returns why it failed, and the watched values."""
        statement, loader, module = self._slicer.statements[step], self._file.loader, self._file.module
        if statement.unit is not self._unit:
            close_figures()
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            vars(pyplot)["show"] = close_figures
        self._unit, failure = statement.unit, skip_reason
        if skip_reason:
            loader.fail(statement, module, skip_reason)
        elif self._randomness and isinstance(statement.node, ast.stmt) and not _is_for_home(statement):
            with self._randomness.during(step):
                failure = loader.run(replace(statement, node=with_restarts(statement.node)), module)
        elif not _is_for_home(statement):
            failure = loader.run(statement, module)
        return failure, {name: fingerprint(self._watched(name)) for name in watched}

    def _watched(self, name: str) -> Any:
        value = self._namespace.get(name.removesuffix(_SETTINGS))
        with suppress(Exception):
            return clone(value) if name.endswith(_SETTINGS) else value
        return value

    def value(self, name: str) -> tuple[str, Any]:
        """What keeps this name from having a value, or else the value."""
        if name not in self._namespace:
            if cause := self._file.loader.failures.get(name):
                return f"`{name}` has no value: {cause}", None
            close = difflib.get_close_matches(name, [one for one in self._namespace if isinstance(one, str)], 1, 0.8)
            return f"Nothing sets `{name}`{f', but there is `{close[0]}`' if close else ''}.", None
        value = as_numpy(self._namespace[name])
        if is_net(value):
            return "", configuration(value)
        if value is ... or value is None or value is NotImplemented:
            return f"`{name}` is still {'...' if value is ... else value}, and not a result.", None
        if isinstance(size := getattr(value, "size", 0), int) and size > _MAX_VALUES:
            return f"`{name}` holds {size:,} values, and at most {_MAX_VALUES:,} can be graded.", None
        if isinstance(value, (pd.Series, pd.DataFrame)):
            for axis, labels in enumerate(value.axes):
                value = value.set_axis(_plain_labels(labels), axis=axis)
        return "", value


def _fitted_afresh(statement: Statement) -> tuple[set[str], set[str]]:
    """The models that it fits again, and those of which it fits copies. What they had learned before is lost."""
    refitted, cloned = set(), set()
    for node in ast.walk(statement.node) if isinstance(statement.node, ast.stmt) else ():
        match node:
            case ast.Call(ast.Attribute(ast.Name(name), "fit" | "fit_transform")):
                refitted.add(name)
            case ast.Call(callee, [ast.Name(name), *_]) if _CLONES.fullmatch(last_name(callee)):
                cloned.add(name)
    return refitted, cloned


def _plain_labels(labels: Any) -> Any:
    """Bins and periods cannot leave this process, so they are compared as text."""

    def plain(label: Any) -> Any:
        if isinstance(label, tuple):
            return tuple(map(plain, label))
        return str(label) if isinstance(label, (pd.Interval, pd.Period)) else label

    return labels if labels.dtype.kind in "biufmM" else pd.Index(list(map(plain, labels)), tupleize_cols=False)


def _is_for_home(statement: Statement) -> bool:
    return not _RELEASE_TOOLS.isdisjoint(statement.names.reads | statement.names.binds)


def _units(path: Path) -> list[Unit]:
    return [_transformed(unit) if unit.cell and _is_broken(unit) else unit for unit in read_units(path)]


def _is_broken(unit: Unit) -> bool:
    return any(isinstance(node, Broken) for node in parse(unit, []))


def _transformed(unit: Unit) -> Unit:
    """Whatever IPython accepts must run. The loader takes the usual magics itself, because it keeps line numbers."""
    with suppress(ImportError, SyntaxError, ValueError, RuntimeError, MemoryError):
        # It is on offer only where the reference is a notebook, since it takes long to import.
        from IPython.core.inputtransformer2 import TransformerManager

        parse_text(text := TransformerManager().transform_cell(unit.text))  # type: ignore[no-untyped-call, unused-ignore]
        return replace(unit, text=text)
    return unit
