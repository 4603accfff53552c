"""Load the definitions of a module or notebook, statement by statement."""

import __future__

import ast
import builtins
import difflib
import inspect
import linecache
import re
import sys
import textwrap
import traceback
from collections.abc import Collection, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .name_usage import DEFINITIONS, last_name
from .parsing import Broken, Unit, extra_recursion, parse_text
from .slicer import Slicer, Statement
from .source import DEFINITION, code_cells

_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag
_SHELL_METHODS = ("run_line_magic", "run_cell_magic", "magic", "system", "getoutput")
# Stand-ins for IPython's built-ins, so that code written in a notebook runs outside one.
IPYTHON_NAMES = {
    "display": lambda *shown, **_: print(*shown),
    "clear_output": lambda *_, **__: None,
    "get_ipython": lambda: SimpleNamespace(**dict.fromkeys(_SHELL_METHODS, lambda *_, **__: [])),
}
_IN_TEXT_CELL = "It is in a Markdown or raw cell, which is never run. Change that cell's type to Code."


class Loader:
    """Runs a submission's statements. It is also an import hook, so that helper modules are loaded in the same way."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.units: dict[str, Unit] = {}
        # For each name that could not be loaded, the reason.
        self.failures: dict[str, str] = {}
        # In a self-check, the packages that the grader has. The student's machine may have many more.
        self.libraries: Collection[str] | None = None
        self._slicers: list[Slicer] = []
        self._helpers: list[str] = []
        self._flags: dict[str, int] = {}

    def slicer(self, path: Path, units: list[Unit] | None = None, *, runs_whole: bool = False) -> Slicer:
        self._slicers.append(slicer := Slicer(path, units, runs_whole=runs_whole))
        for unit in slicer.units:
            self.units[unit.filename] = unit
            lines = [f"{line}\n" for line in unit.text.split("\n")]
            linecache.cache[unit.filename] = (len(unit.text), None, lines, unit.filename)
        for block in slicer.guarded:
            reason = f"it is set only when the file runs as a script, at {block.unit.quote(block.node.lineno)}"
            self.failures.update({name: reason for name in block.names.binds if not slicer.binders(name)})
        if (units is None or runs_whole) and path.suffix.lower() == ".ipynb":
            self.failures.update(dict.fromkeys(_only_in_text_cells(slicer), _IN_TEXT_CELL))
        return slicer

    def run(self, statement: Statement, module: ModuleType) -> str:
        """Returns why it failed, or nothing."""
        node, unit = statement.node, statement.unit
        if isinstance(node, Broken):
            return self.fail(statement, module, f"{node.reason}, at {unit.quote(node.lineno)}")
        if isinstance(node, ast.ImportFrom) and node.module == "__future__" and node.names[0].name == "annotations":
            self._flags[module.__name__] = _LAZY_ANNOTATIONS
        if "__builtins__" not in vars(module):
            guard = {} if self.libraries is None else {"__import__": self._import}
            vars(module)["__builtins__"] = vars(builtins) | IPYTHON_NAMES | guard
        flags = self._flags.get(module.__name__, 0)
        if isinstance(node, DEFINITIONS) and statement.names.reads & self.failures.keys():
            flags = _LAZY_ANNOTATIONS  # So that `ax: plt.Axes` is harmless if importing `plt` failed.
        try:
            with extra_recursion(5_000):  # Compiling a tree counts three times the depth that parsing its text did.
                code = compile(ast.Module([node], []), unit.filename, "exec", flags, dont_inherit=True)
            exec(code, vars(module))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            line = error.lineno if isinstance(error, SyntaxError) else None
            return self.fail(statement, module, self.explain(error, unit.quote(line or node.lineno)))
        return ""

    def fail(self, statement: Statement, module: ModuleType, reason: str) -> str:
        for name in statement.names.binds:
            self.failures[name] = reason
            if isinstance(statement.node, (*DEFINITIONS, Broken)):
                vars(module).pop(name, None)  # The last definition counts, also when it is broken.
        return reason

    def _import(self, name: str, *args: Any, **kwargs: Any) -> ModuleType:
        package = name.partition(".")[0]
        is_relative = len(args) == 4 and args[3] > 0
        is_known = is_relative or package in sys.stdlib_module_names or package in (self.libraries or ())
        if not is_known and not self._is_own(package):
            raise ModuleNotFoundError(f"No module named {package!r} is available during grading", name=package)
        return builtins.__import__(name, *args, **kwargs)

    def _is_own(self, package: str) -> bool:
        entry = self._slicers[0]
        folders = {
            self.folder,
            *(path for path in map(Path.resolve, map(Path, sys.path)) if path.parent == self.folder),
        }
        is_file = any(entry.helper(package, folder) or (folder / package).is_dir() for folder in folders)
        return package == entry.path.stem or (is_file and package != __package__)

    def explain(self, error: BaseException, fallback_place: str = "") -> str:
        """Describe an exception, and quote the student's line that it came from."""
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
            if frame.f_globals.get("__name__") == "__main__":  # Defined in a running notebook.
                return f"line {line} of its cell:\n    {linecache.getline(frame.f_code.co_filename, line).strip()}"
        return ""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        # Look the file up by the module's full name, since a virtual environment may lie in the folder.
        file = self._slicers[0].helper(name) if self._slicers and name.partition(".")[0] != __package__ else None
        if file is None:
            return None
        spec = ModuleSpec(name, self, origin=str(file))  # type: ignore[arg-type]
        spec.submodule_search_locations = [str(file.parent)] if file.name == "__init__.py" else None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        self._helpers.append(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        module.__file__ = module.__spec__.origin
        wanted = self._asked_of(module.__name__)
        cell = self._slicers[0].written.get(module.__name__)
        slicer = self.slicer(Path(module.__file__), [cell] if cell else None)
        for index in slicer.needed(wanted | slicer.free_names() | {"__all__"}, as_definitions=False):
            self.run(slicer.statements[index], module)
        if "__all__" in vars(module):  # Drop the names that were not run, or a star import would fail.
            module.__all__ = [name for name in module.__all__ if name in vars(module) or not slicer.binders(name)]  # type: ignore[attr-defined]

    def _asked_of(self, module: str) -> set[str]:
        """The names that any of the student's files takes from a helper, also those that are imported later."""
        stem = module.rpartition(".")[2]
        files = {*self.folder.glob("*.py"), *self.folder.glob(f"{module.partition('.')[0]}/**/*.py")}
        text = "\n".join(
            [*(unit.text for unit in self.units.values()), *(f.read_text("utf-8", "replace") for f in files)]
        )
        aliases = "|".join([stem, *re.findall(rf"\b{stem} +as +(\w+)", text)])
        imported = " ".join(re.findall(rf"(?:\b{stem}|from +\.+) +import *(\([^)]*|(?:.*\\\n)*.*)", text))
        unbound = (slicer.unbound for slicer in self._slicers)
        return {*re.findall(rf"\b(?:{aliases})\.(\w+)", text), *re.findall(r"\w+", imported)}.union(*unbound)

    def install(self) -> None:
        # After the built-in and frozen modules, as a script's own folder would be.
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        sys.path.insert(0, str(self.folder))

    def uninstall(self) -> None:
        sys.meta_path.remove(self)
        sys.path.remove(str(self.folder))
        for name in self._helpers:
            sys.modules.pop(name, None)


def _only_in_text_cells(slicer: Slicer) -> list[str]:
    """The classes and functions that a notebook's text defines, and its code does not, not even misspelt."""
    text = "\n".join(code_cells(slicer.path.read_bytes(), ("markdown", "raw")))
    bound = {name for statement in slicer.statements for name in statement.names.binds}
    return [name for name, _ in DEFINITION.findall(text) if name and not difflib.get_close_matches(name, bound, 1, 0.8)]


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


def reading_notes(slicer: Slicer, subjects: Iterable[str]) -> list[str]:
    """What a student should know about how the file was read."""
    notes = []
    if places := slicer.skipped_magics:
        more = f" and {len(places) - 3} more" if len(places) > 3 else ""
        notes.append(
            f"Shell and magic lines were skipped, and the code around them kept: {'; '.join(places[:3])}{more}."
        )
    for name in subjects:
        versions = [s for s in slicer.binders(name) if isinstance(s.node, (*DEFINITIONS, Broken))]
        if len(versions) > 1:
            last = versions[-1].unit.place(versions[-1].node.lineno)
            notes.append(f"{name} is defined {len(versions)} times. The last one counts ({last}).")
        if name in slicer.overwritten:
            reuse = slicer.binders(name)[-1]
            notes.append(
                f"{name} is later reused for a value ({reuse.unit.place(reuse.node.lineno)}). Its definition counts."
            )
    notes += [
        f"Code that does not parse was skipped. {node.reason}, at {unit.quote(node.lineno)}"
        for unit, node in slicer.broken[:3]
    ]
    return notes


def stub_line(function: object) -> int | None:
    """The line at which a function is still the starter's stub, or a bare `...` or `pass`."""
    code = getattr(inspect.unwrap(function) if callable(function) else None, "__code__", None)
    if code is None or (code.co_names and "NotImplementedError" not in code.co_names):
        return None
    try:
        lines, first = inspect.getsourcelines(code)
        node = parse_text(textwrap.dedent("".join(lines))).body[0]
    except (OSError, SyntaxError):
        return None
    if not isinstance(node, ast.FunctionDef):
        return None
    for statement in node.body:
        if isinstance(statement, ast.Raise) and "NotImplementedError" in map(last_name, ast.walk(statement)):
            return first + statement.lineno - 1
        if any(isinstance(inner, ast.Return) for inner in ast.walk(statement)):
            break
    is_empty = all(_is_placeholder(statement) for statement in node.body)
    needs_no_body = node.name == "__init__" and len(node.args.args) + len(node.args.kwonlyargs) == 1
    return first + node.body[-1].lineno - 1 if is_empty and not needs_no_body else None


def _is_placeholder(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return isinstance(statement.value, ast.Constant) and statement.value.value is ...
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )
