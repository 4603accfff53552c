"""A student's file inside its own process: plan the load, run it statement by statement, and describe failures."""

import difflib
import inspect
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

from sklearn.exceptions import NotFittedError

from ..faults import ErrorReport, is_full_disk
from ..loader import forbidden
from ..loader.loader import Loader, describe_error, reading_notes, stub_line
from ..loader.slicer import Slicer
from ..pytorch.library import is_module_class, loaded_torch
from ..pytorch.skorch_nets import is_net_class, is_skorchs_member

Obstacle = Literal["broken", "missing", "misnamed", "wrong_kind", "no_method", "stub", "forbidden"]


class LoadPlan(NamedTuple):
    """What the loader found before any of the student's code ran."""

    # The numbers of the statements to run.
    steps: list[int]
    notes: list[str]
    # By subject, the forbidden import that it uses. Under "" is the first one anywhere in the file.
    forbidden: dict[str, str]


class LoadedFile:
    def __init__(self, folder: Path) -> None:
        self.loader = Loader(folder)
        self.module = ModuleType("submission")
        # Set by the sandbox when it refuses a forbidden module whose name was computed: the module and the line.
        self.refused_import = ""
        self._slicer: Slicer | None = None
        self._is_open = False

    def enter(self, entry: str) -> Path:
        """Make the empty module in which this file will run."""
        path = self.loader.folder / entry
        self.module = ModuleType(
            path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "submission"
        )
        self.module.__file__ = str(path)
        sys.modules[self.module.__name__] = self.module
        self.loader.install()
        self._is_open = True
        return path

    def open(self, entry: str, subjects: list[str], banned: list[str], results: list[str]) -> LoadPlan:
        """Read the file and plan the load. None of the student's code has run when this returns.

        `results` are graded in a whole run, so here they are only searched for forbidden imports.
        """
        path = self.enter(entry)
        try:
            slicer = self._slicer = self.loader.slicer(path)
        except (ValueError, SyntaxError, LookupError) as error:
            self.loader.failures.update(dict.fromkeys(subjects, f"{entry} cannot be read: {describe_error(error)}"))
            return LoadPlan([], [], {})
        uses = {}
        if banned:
            self.ban(banned)
            anywhere = (forbidden.used_in(slicer, [s], banned) for s in (*slicer.statements, *slicer.guarded))
            uses[""] = next(filter(None, anywhere), "")
            with suppress(ValueError, SyntaxError):  # An unreadable helper fails when it is imported.
                if uses[""] or set(path.parent.glob("*.py")) - {path}:
                    uses.update({name: forbidden.used_by(slicer, [name], banned) for name in (*subjects, *results)})
        return LoadPlan(slicer.needed(subjects), reading_notes(slicer, subjects), uses)

    def ban(self, modules: list[str]) -> None:
        """The sandbox overrides this to refuse these modules while the code runs."""

    def run_step(self, index: int, skip_reason: str = "") -> None:
        """Run one statement, or with `skip_reason`, record it as failed without running it."""
        assert self._slicer
        statement = self._slicer.statements[index]
        if skip_reason:
            place = statement.unit.quote(statement.node.lineno)
            self.loader.fail(statement, self.module, f"{skip_reason}, at {place}")
        else:
            self.loader.run(statement, self.module)

    def obstacle(self, name: str, methods: list[str]) -> tuple[Obstacle, str] | None:
        """What keeps a definition from being graded, with the particulars."""
        if not hasattr(self.module, name):
            if name in self.loader.failures:
                return (
                    ("forbidden", self.refused_import)
                    if self.refused_import
                    else ("broken", self.loader.failures[name])
                )
            defined = [bound for s in self._slicer.statements for bound in s.names.binds] if self._slicer else []
            close = difflib.get_close_matches(name, set(defined) - {name}, 1, 0.8)
            return ("misnamed", close[0]) if close else ("missing", "")
        value = getattr(self.module, name)
        if not callable(value) or (methods and not inspect.isclass(value)):
            return "wrong_kind", type(value).__name__
        stubs = {method: self._stub(getattr(value, method, None)) for method in ("__init__", "fit", *methods)}
        if not methods and is_module_class(value):
            if value.forward is loaded_torch().nn.Module.forward:
                return "no_method", "forward"
            stubs = {method: self._stub(getattr(value, method)) for method in ("__init__", "forward")}
        elif not methods:
            stubs = {name: self._stub(value.__init__ if inspect.isclass(value) else value)}
        elif not hasattr(value, "fit") or not any(hasattr(value, method) for method in methods):
            return "no_method", methods[0] if hasattr(value, "fit") else "fit"
        # One unwritten method among several costs only its own checks.
        if any(hasattr(value, method) and not stubs.get(method) for method in methods):
            stubs = {method: stubs[method] for method in ("__init__", "fit")}
        # skorch calls the methods that a net overrides, such as `get_loss`, whenever it is fitted.
        if is_net_class(value):
            hooks = [one for one in vars(value) if is_skorchs_member(value, one) and one not in methods]
            stubs |= {hook: self._stub(vars(value)[hook]) for hook in hooks}
        return next((("stub", place) for place in stubs.values() if place), None)

    def _stub(self, function: Any) -> str:
        """Where a function is still the starter's stub, or else nothing."""
        if not (line := stub_line(function)):
            return ""
        code = inspect.unwrap(function).__code__
        unit = self.loader.units.get(code.co_filename)
        return f"{code.co_name}, {unit.quote(line) if unit else f'line {line}'}"

    def report(self, error: BaseException) -> ErrorReport:
        frames = "".join(traceback.format_tb(error.__traceback__, limit=-12))
        kinds = [kind.__name__ for kind in type(error).__mro__]
        if not isinstance(error, NotFittedError):  # scikit-learn's tools catch their own class, not a namesake.
            kinds = [f"{name} of its own" if name == "NotFittedError" else name for name in kinds]
        # A name is missing if the statement that would have bound it was refused its import.
        lacks_import = isinstance(error, ImportError) or getattr(error, "name", None) in self.loader.failures
        refused = self.refused_import if lacks_import else ""
        text, place, missing = self.loader.explain(error), self.loader.place_of(error), self._missing_module(error)
        return ErrorReport(kinds, text, place, frames[-4000:], refused, missing, disk_is_full=is_full_disk(error))

    def _missing_module(self, error: BaseException) -> str:
        """The module that the error is for want of, also when its import was tried earlier, while loading."""
        if isinstance(error, ModuleNotFoundError):
            return (error.name or "").partition(".")[0]
        name = getattr(error, "name", None)
        if isinstance(error, NameError) and name in self.loader.failures and self._slicer:
            for node in (node for statement in self._slicer.binders(name) for node in statement.names.imports):
                package = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
                if package not in sys.modules or package not in (self.loader.libraries or [package]):
                    return package if not self._slicer.helper(package) else ""
        return ""

    def close(self) -> None:
        if self._is_open and sys.meta_path:  # It is None once Python is shutting down.
            self._is_open = False
            self.loader.uninstall()
            sys.modules.pop(self.module.__name__, None)
