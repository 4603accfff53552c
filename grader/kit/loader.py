"""Load the definitions of a module or notebook, statement by statement."""

import __future__

import ast
import inspect
import linecache
import re
import sys
import textwrap
import traceback
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from .outline import DEFINITIONS, Outline, Statement
from .parsing import Broken, Unit


class Loader:
    """Runs one folder's files. It is also the import hook through which helper modules load the same way."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.units: dict[str, Unit] = {}
        # Why each name is missing.
        self.failures: dict[str, str] = {}
        self.helpers: list[str] = []
        self._flags: dict[str, int] = {}

    def outline(self, path: Path) -> Outline:
        outline = Outline(path)
        for unit in outline.units:
            self.units[unit.filename] = unit
            linecache.cache[unit.filename] = (len(unit.text), None, unit.text.splitlines(keepends=True), unit.filename)
        return outline

    def run(self, statement: Statement, module: ModuleType) -> None:
        node, unit = statement.node, statement.unit
        if isinstance(node, Broken):
            self.fail(statement, module, f"{node.reason}, at {unit.quote(node.lineno)}")
            return
        if isinstance(node, ast.ImportFrom) and node.module == "__future__" and node.names[0].name == "annotations":
            self._flags[module.__name__] = __future__.annotations.compiler_flag
        try:
            flags = self._flags.get(module.__name__, 0)
            exec(compile(ast.Module([node], []), unit.filename, "exec", flags, dont_inherit=True), vars(module))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.fail(statement, module, self.explain(error, unit.quote(getattr(error, "lineno", 0) or node.lineno)))

    def fail(self, statement: Statement, module: ModuleType, reason: str) -> None:
        for name in statement.names.binds:
            self.failures[name] = reason
            if isinstance(statement.node, (*DEFINITIONS, Broken)):
                vars(module).pop(name, None)  # The last definition counts, also when it is broken.

    def explain(self, error: BaseException, fallback_place: str = "") -> str:
        """An exception in words, with the student's own line."""
        text = describe_error(error)
        if place := self.place_of(error) or fallback_place:
            text += f", at {place}"
        missing = getattr(error, "name", None)
        if isinstance(error, (NameError, ImportError, AttributeError)) and missing in self.failures:
            text += f"\n`{missing}` could not be loaded: {self.failures[missing][:600]}"
        return text

    def place_of(self, error: BaseException) -> str:
        """The innermost line of the student's own that the exception passed through."""
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            if unit := self.units.get(frame.f_code.co_filename):
                return unit.quote(line)
        return ""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        for folder in path or [str(self.folder)]:
            file = Path(folder, name.rpartition(".")[2] + ".py")
            if file.is_relative_to(self.folder) and file.is_file():
                return ModuleSpec(name, self, origin=str(file))  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        self.helpers.append(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        module.__file__ = module.__spec__.origin
        importers = " ".join(unit.text for unit in self.units.values())
        outline = self.outline(Path(module.__file__))
        wanted = set(re.findall(r"\w+", importers))
        wanted.update(s.node.name for s in outline.statements if isinstance(s.node, DEFINITIONS))
        # Constants cost nothing, and a module imported later may want them.
        wanted.update(name for s in outline.statements if not s.names.reads for name in s.names.binds if name.isupper())
        for index in outline.needed(wanted):
            self.run(outline.statements[index], module)

    def install(self) -> None:
        # After the built-in and frozen modules, as a script's own folder would be.
        sys.meta_path.insert(len(sys.meta_path) - 1, self)
        sys.path.insert(0, str(self.folder))

    def uninstall(self) -> None:
        sys.meta_path.remove(self)
        sys.path.remove(str(self.folder))
        for name in self.helpers:
            sys.modules.pop(name, None)


def describe_error(error: BaseException) -> str:
    try:
        text = str(error)[:600].strip()
    except Exception:
        text = ""
    if isinstance(error, SystemExit):
        text = f"the code called sys.exit({text})"
    elif isinstance(error, EOFError) and "reading a line" in text:
        text = "input() was called, and nobody can type during grading"
    elif isinstance(error, NotImplementedError):
        text = text or "not implemented yet"
    elif isinstance(error, MemoryError):
        text = f"the memory limit was reached. {text}".strip()
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def reading_notes(outline: Outline, subjects: Iterable[str]) -> list[str]:
    """What a student should know about how the file was read."""
    notes = []
    if places := outline.skipped_magics:
        more = f" and {len(places) - 3} more" if len(places) > 3 else ""
        notes.append(
            f"Shell and magic lines were skipped, and the code around them kept: {'; '.join(places[:3])}{more}."
        )
    for name in subjects:
        versions = [s for s in outline.binders(name) if isinstance(s.node, (*DEFINITIONS, Broken))]
        if len(versions) > 1:
            last = versions[-1].unit.place(versions[-1].node.lineno)
            notes.append(f"{name} is defined {len(versions)} times. The last one counts ({last}).")
    broken = [(s.unit, s.node) for s in outline.statements if isinstance(s.node, Broken)]
    notes += [
        f"Code that does not parse was skipped. {node.reason}, at {unit.quote(node.lineno)}"
        for unit, node in broken[:3]
    ]
    return notes


def stub_line(function: object) -> int | None:
    """The line at which a function is still the starter's stub, or a bare `...` or `pass`."""
    code = getattr(inspect.unwrap(function) if callable(function) else None, "__code__", None)
    if code is None or (code.co_names and "NotImplementedError" not in code.co_names):
        return None
    try:
        lines, first = inspect.getsourcelines(code)
        node = ast.parse(textwrap.dedent("".join(lines))).body[0]
    except (OSError, SyntaxError):
        return None
    if not isinstance(node, ast.FunctionDef):
        return None
    for statement in node.body:
        if isinstance(statement, ast.Raise) and "NotImplementedError" in ast.unparse(statement):
            return first + statement.lineno - 1
        if any(isinstance(inner, ast.Return) for inner in ast.walk(statement)):
            break
    is_empty = all(_says_nothing(statement) for statement in node.body)
    needs_no_body = node.name == "__init__" and len(node.args.args) + len(node.args.kwonlyargs) == 1
    return first + node.body[-1].lineno - 1 if is_empty and not needs_no_body else None


def _says_nothing(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return isinstance(statement.value, ast.Constant) and statement.value.value is ...
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )
