"""Decide which of a file's statements its definitions need. The rest are experiments, and are not run."""

import ast
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .name_usage import DEFINITIONS, IMPORTS, NameUsage, last_name, scan
from .parsing import Broken, Unit, extra_recursion, parse, read_units
from .side_effects import SideEffectTracker

_MAIN_GUARD = ("__name__ == '__main__'", "'__main__' == __name__")
# The analysis recurses into nested blocks and along chains of calls. Calls between Python functions use no C stack.
_MAX_ANALYSIS_FRAMES = 1_000_000


@dataclass(frozen=True, eq=False)
class Statement:
    unit: Unit
    node: ast.stmt | Broken
    names: NameUsage

    @cached_property
    def replaced(self) -> set[str]:
        """The names whose earlier values cannot matter once this has run."""
        node = self.node
        if isinstance(node, ast.Import) and not node.names[0].asname:
            return set()  # `import a.b` adds to an earlier `import a.c`.
        plain = (*DEFINITIONS, *IMPORTS, ast.Assign, Broken)
        return self.names.binds if isinstance(node, plain) or getattr(node, "value", None) else set()

    @property
    def is_free(self) -> bool:
        """Whether it is a definition or a constant, which takes no time to run."""
        is_constant = isinstance(self.node, (ast.Assign, ast.AnnAssign)) and not self.names.reads
        return is_constant or isinstance(self.node, DEFINITIONS)

    @property
    def is_stub(self) -> bool:
        return "NotImplementedError" in self.names.reads_later


class Slicer:
    """The top-level statements of one file, and which of them each name depends on."""

    def __init__(self, path: Path, units: list[Unit] | None = None, *, runs_whole: bool = False) -> None:
        self.path = path
        self.units = read_units(path) if units is None else units
        # The modules that a notebook writes with %%writefile, and then imports.
        self.written = {u.writes: u for u in self.units if u.writes not in ("", path.stem) and self._imports(u)}
        self.skipped_magics: list[str] = []
        self.statements: list[Statement] = []
        # A module's `__main__` block: never run, but still subject to the rules on imports.
        self.guarded: list[Statement] = []
        # Code that does not parse, as (unit, fault).
        self.broken: list[tuple[Unit, Broken]] = []
        # Names that were needed and that the file does not bind, so that only a star import can.
        self.unbound: set[str] = set()
        self._is_notebook = path.suffix.lower() == ".ipynb"
        self._runs_main_block = self._is_notebook or runs_whole
        # For each statement, the names that it binds or changes.
        self.touched: list[set[str]] = []
        self._effects = SideEffectTracker(lambda module: self.helper(module) is not None)
        self._touching: dict[str, list[int]] = defaultdict(list)
        self._setup: list[int] = []
        for unit in self.units:
            if unit.writes in self.written:
                self.skipped_magics.append(unit.place(1))
            else:
                self._add_unit(unit)
        self.in_file_order, self._end = list(self.statements), len(self.statements)
        # Definitions whose name is later reused, as in `rmse = rmse(y, guess)`. Each is added again at the end.
        self.overwritten: dict[str, int] = {}
        for name in list(self._touching):
            if definition := self._overwritten_definition(name):
                self.overwritten[name] = len(self.statements)
                self.statements.append(definition)

    def _imports(self, written: Unit) -> bool:
        imported = re.compile(rf"^\s*(import|from|%run)\b.*\b{written.writes}\b", re.MULTILINE)
        return any(imported.search(unit.text) for unit in self.units if unit is not written)

    def helper(self, module: str, folder: Path | None = None) -> Path | None:
        """The file of a module of the student's own, if it is one."""
        stem = (folder or self.path.parent).joinpath(*module.split("."))
        files = [stem / "__init__.py", stem.parent / f"{stem.name}.py"] if module else []
        return next((file for file in files if file.is_file() or module in self.written), None)

    def _add_unit(self, unit: Unit) -> None:
        nodes = parse(unit, self.skipped_magics)
        broken = [node for node in nodes if isinstance(node, Broken)]
        self.broken += [(unit, node) for node in broken]
        with extra_recursion(_MAX_ANALYSIS_FRAMES):
            for statement in (statement for node in nodes for statement in self._split(unit, node)):
                # Jupyter runs no part of a cell that does not parse, so such a cell must not overwrite earlier values.
                is_scratch = broken and self._is_notebook and not isinstance(statement.node, (*DEFINITIONS, *IMPORTS))
                earlier = filter(None, map(self.last_binder, statement.names.binds | statement.names.changes))
                if not (is_scratch and any(last.unit is not unit and not last.is_stub for last in earlier)):
                    self._add(statement)

    def _split(self, unit: Unit, node: ast.stmt | Broken) -> Iterator[Statement]:
        if isinstance(node, Broken):
            yield Statement(unit, node, NameUsage(binds=set(node.names)))
        elif isinstance(node, IMPORTS) and len(node.names) > 1:
            for alias in node.names:  # Import each name alone, so that a missing one does not lose the others.
                yield from self._split(unit, ast.copy_location(type(node)(**{**vars(node), "names": [alias]}), node))
        elif isinstance(node, ast.If) and ast.unparse(node.test) in _MAIN_GUARD:
            for inner in node.body if self._runs_main_block else node.orelse:
                yield from self._split(unit, inner)
            self.guarded.append(Statement(unit, node, scan([node])))
        else:
            yield Statement(unit, node, scan([node]))

    def _add(self, statement: Statement) -> None:
        index, node, names = len(self.statements), statement.node, statement.names
        self.statements.append(statement)
        effect = self._effects.follow(node, names, statement.replaced)
        self.touched.append(names.binds | effect.changes)
        for name in self.touched[-1]:
            self._touching[name].append(index)
        if effect.is_setup or getattr(node, "module", "") in ("__future__", "sklearn.experimental"):
            self._setup.append(index)

    def _overwritten_definition(self, name: str) -> Statement | None:
        binders = self.binders(name)
        if not any(isinstance(statement.node, DEFINITIONS) for statement in binders):
            return None
        for statement in reversed(binders):
            if isinstance(statement.node, DEFINITIONS):
                return None if statement is binders[-1] or statement.is_stub else statement
            if self._may_define(statement, name):
                break
        return None

    def _may_define(self, statement: Statement, name: str) -> bool:
        """Whether a statement that binds `name` may give it a class or function, and not an experiment's result."""
        node = statement.node
        if isinstance(node, (ast.For, ast.While, ast.With, ast.Delete)):
            return any(isinstance(inner, DEFINITIONS) and inner.name == name for inner in ast.walk(node))
        value = getattr(node, "value", None)
        if name[0].isupper():  # A capitalised name stays a class, except in `Model = Model()`.
            return all(call.callee != name for call in statement.names.calls)
        if not isinstance(value, ast.Call):
            return value is None or isinstance(value, (ast.Name, ast.Lambda, ast.Attribute, ast.IfExp))
        callee = last_name(value.func)
        factories = [s.node for s in self.binders(callee)[-1:] if isinstance(s.node, ast.FunctionDef)]
        parts = (part for factory in factories for line in factory.body for part in ast.walk(line))
        wraps = any(isinstance(argument, ast.Name) and argument.id == name for argument in value.args[:1])
        return wraps or callee == "partial" or any(isinstance(part, (*DEFINITIONS, ast.Lambda)) for part in parts)

    def binders(self, name: str) -> list[Statement]:
        return [self.statements[i] for i in self._touching.get(name, ()) if name in self.statements[i].names.binds]

    def last_binder(self, name: str) -> Statement | None:
        touching = (self.statements[index] for index in reversed(self._touching.get(name, ())))
        return next((statement for statement in touching if name in statement.names.binds), None)

    def free_names(self) -> set[str]:
        """The names that end up as definitions or constants."""
        return {name for name in self._touching if (last := self.last_binder(name)) and last.is_free}

    @cached_property
    def _global_changes(self) -> list[int]:
        """The statements that change a global which some function reads. Between two, calls all behave alike."""
        watched = {name for s in self.statements for name in s.names.reads_later}
        return sorted({self._end, *(index for name in watched for index in self._touching.get(name, ()))})

    def needed(self, wanted: Iterable[str], *, with_setup: bool = True, as_definitions: bool = True) -> list[int]:
        """The statements to run, in order, so that the `wanted` names end up as the whole file would leave them."""
        wanted, end = set(wanted), self._end
        revived = {name: self.overwritten[name] for name in wanted & self.overwritten.keys() if as_definitions}

        def sources(name: str, before: int) -> list[int]:
            found = [revived[name]] if before >= end and name in revived else list(self._sources(name, before))
            if not found:
                self.unbound.add(name)
            return found

        # (statement, the point in the file at which the functions it leaves behind may be called)
        pending = [(index, end) for name in wanted for index in sources(name, end)]
        pending += [(index, index) for index in self._setup if with_setup]
        seen: set[tuple[int, int]] = set()
        while pending:
            index, called_at = step = pending.pop()
            if step in seen:
                continue
            seen.add(step)
            names = self.statements[index].names
            now = self._global_changes[bisect_left(self._global_changes, min(index, end))]
            for source in (source for name in names.reads for source in sources(name, index)):
                pending += [(source, called_at), (source, now)]
            later = names.reads_later
            if names.reads_unseen and with_setup:
                imported = (s.names.binds for s in self.statements if isinstance(s.node, IMPORTS))
                later = later.union(self.free_names(), *imported)
            pending += [(source, called_at) for name in later for source in sources(name, called_at)]
        return sorted({index for index, _ in seen})

    def _sources(self, name: str, before: int) -> Iterator[int]:
        """The statements that give `name` its value at this point, latest first."""
        touching = self._touching.get(name, [])
        earlier = (touching[position] for position in reversed(range(bisect_left(touching, before))))
        for index in earlier:
            yield index
            last = self.statements[index]
            if name in last.replaced:
                break
        else:
            return
        if last.is_free or isinstance(last.node, Broken):
            return
        # The statement may fail, and Python then leaves the earlier value in place.
        for index in earlier:
            statement = self.statements[index]
            both_import = isinstance(last.node, IMPORTS) and isinstance(statement.node, IMPORTS)
            if name in statement.names.binds and (statement.is_free or both_import):
                yield index
                if statement.is_free:
                    return
