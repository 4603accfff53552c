"""Decide which of a file's statements its definitions need. The rest are experiments, and are not run."""

import ast
import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .names import Function, Names, changed_by_commands, scan
from .parsing import Broken, Unit, parse, read_units

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_CONFIGURES_LIBRARY = re.compile(
    r".*seed.*|set_.*|seterr|setdefault|setrecursionlimit|filterwarnings|simplefilter|basicConfig|chdir"
    r"|append|insert|extend|update|register.*"
)
_BINDS_ANYTHING = {"exec", "globals"}


@dataclass(frozen=True)
class Statement:
    unit: Unit
    node: ast.stmt | Broken
    names: Names

    @property
    def replaced(self) -> set[str]:
        """The names whose earlier values cannot matter once this has run."""
        node = self.node
        if isinstance(node, ast.Import) and not node.names[0].asname:
            return set()  # `import a.b` adds to an earlier `import a.c`.
        plain = (*DEFINITIONS, *_IMPORTS, ast.Assign, Broken)
        return self.names.binds if isinstance(node, plain) or getattr(node, "value", None) else set()


class Outline:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.units = read_units(path)
        self.skipped_magics: list[str] = []
        self.statements: list[Statement] = []
        # A module's `__main__` block: never run, but still subject to the rules on imports.
        self.guarded: list[Statement] = []
        for unit in self.units:
            for node in parse(unit, self.skipped_magics):
                self._add(unit, node)
        self._functions = {name: f for s in self.statements for name, f in s.names.functions.items()}
        self._libraries = {name for s in self.statements if isinstance(s.node, _IMPORTS) for name in s.names.binds}
        self._touching: dict[str, list[int]] = defaultdict(list)
        self._always: list[int] = []
        aliases: dict[str, set[str]] = {}
        for index, statement in enumerate(self.statements):
            aliases.update(dict.fromkeys(statement.replaced, set()))
            aliases.update(statement.names.aliases)
            changed = self._changed(statement)
            changed |= {shared for name in changed for shared in aliases.get(name, ())}
            for name in statement.names.binds | changed:
                self._touching[name].append(index)
            if self._acts_unseen(statement):
                self._always.append(index)

    def _add(self, unit: Unit, node: ast.stmt | Broken) -> None:
        if isinstance(node, Broken):
            self.statements.append(Statement(unit, node, Names(binds=set(node.names))))
        elif isinstance(node, _IMPORTS) and len(node.names) > 1:
            for alias in node.names:  # One missing name must not take its neighbours with it.
                self._add(unit, ast.copy_location(type(node)(**{**vars(node), "names": [alias]}), node))
        elif isinstance(node, ast.If) and re.fullmatch(r"__name__ == '__main__'", ast.unparse(node.test)):
            in_notebook = self.path.suffix.lower() == ".ipynb"
            for inner in node.body if in_notebook else node.orelse:
                self._add(unit, inner)
            self.guarded.append(Statement(unit, node, scan([node])))
        else:
            self.statements.append(Statement(unit, node, scan([node])))

    def _changed(self, statement: Statement) -> set[str]:
        names, node = statement.names, statement.node
        changed = self._changed_directly(names, by_commands=isinstance(node, ast.Expr))
        if not isinstance(node, (ast.For, ast.While)):
            changed |= self._configured(names)
        for function, handed in self._called(names):
            body = function.body
            inside = self._changed_directly(body, by_commands=False)
            changed |= (inside - function.local) | (body.binds & body.declared_global)
            if inside & function.parameters:
                changed |= handed
            if not (body.reads - function.local - self._libraries - vars(builtins).keys()):
                changed |= self._configured(body)
        return changed

    def _changed_directly(self, names: Names, *, by_commands: bool) -> set[str]:
        assigned = {name for name in names.changes if not name.endswith("()")}
        by_method = {name.removesuffix("()") for name in names.changes - assigned}
        if by_commands:
            by_method |= changed_by_commands(names) - names.calls.keys()
        # `np.append(...)` and `time.sleep(...)` change no library.
        return assigned | (by_method - self._libraries)

    def _configured(self, names: Names) -> set[str]:
        return {
            root for root, verb in names.commands if root in self._libraries and _CONFIGURES_LIBRARY.fullmatch(verb)
        }

    def _called(self, names: Names) -> Iterator[tuple[Function, set[str]]]:
        pending, seen = list(names.calls.items()), set()
        while pending:
            name, handed = pending.pop()
            if name in self._functions and name not in seen:
                seen.add(name)
                function = self._functions[name]
                yield function, handed
                pending += [
                    (callee, (passed - function.local) | (handed if passed & function.parameters else set()))
                    for callee, passed in function.body.calls.items()
                ]

    def _acts_unseen(self, statement: Statement) -> bool:
        """Whether a statement can matter to a definition that names nothing it touches."""
        node, names = statement.node, statement.names
        if isinstance(node, ast.ImportFrom) and node.module in ("__future__", "sklearn.experimental"):
            return True
        if "*" in names.binds or _BINDS_ANYTHING & names.calls.keys():
            return not isinstance(node, DEFINITIONS)
        configures = any(root == "sys" or "seed" in verb for root, verb in names.commands)
        return configures and not isinstance(node, (ast.For, ast.While)) and bool(self._configured(names))

    def binders(self, name: str) -> list[Statement]:
        return [self.statements[i] for i in self._touching.get(name, ()) if name in self.statements[i].names.binds]

    def needed(self, wanted: Iterable[str], *, with_setup: bool = True) -> list[int]:
        """The statements to run, in order, so that the `wanted` names end up as the whole file would leave them."""
        end = len(self.statements)
        # (statement, the point in the file at which the functions it defines may be called)
        pending = [(index, end) for name in wanted for index in self._sources(name, end)]
        pending += [(index, index) for index in self._always if with_setup]
        seen: set[tuple[int, int]] = set()
        while pending:
            index, called_at = step = pending.pop()
            if step in seen:
                continue
            seen.add(step)
            names = self.statements[index].names
            for name in names.reads:
                for source in self._sources(name, index):
                    pending.append((source, called_at))
                    if self.statements[source].names.reads_later:
                        pending.append((source, index))
            pending += [(s, called_at) for name in names.reads_later for s in self._sources(name, called_at)]
        return sorted({index for index, _ in seen})

    def _sources(self, name: str, before: int) -> Iterator[int]:
        touching = self._touching.get(name, [])
        for position in reversed(range(bisect_left(touching, before))):
            yield touching[position]
            # Imports are cheap, and an earlier one stands in where a later one fails.
            if name in self.statements[touching[position]].replaced and name not in self._libraries:
                return
