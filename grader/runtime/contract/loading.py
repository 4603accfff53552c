"""Check that a definition exists, is more than the starter's stub, and uses no forbidden import.

Loading also finds the slips of convention that later checks work around.
"""

from ..compare import as_array
from ..display import show_call
from ..faults import Crash, ForbiddenImport, Mistake, Stopped
from ..rpc import operations
from ..rpc.server import LOADED_FILE
from ..rpc.submission import LoadedFile, Obstacle
from ..subject import Subject
from .construction import mend_constructor, required_arguments_hint
from .fitting import cached_fit, fit_and_ask
from .modules import mend_forward, require_module

_PLOTTING = ("matplotlib", "seaborn", "plotly")
_OBSTACLES: dict[Obstacle, tuple[str, str]] = {
    "broken": ("{name} could not be loaded. {particulars}", "Fix that line, restart, and run the file from the top."),
    "missing": ("The file does not define {name}.", "Define it at the top level, under exactly this name."),
    "misnamed": ("The file does not define {name}, but it has {particulars}.", "Use exactly the name {name}."),
    "wrong_kind": ("{name} ends up as a {particulars} object.", "Keep the name {name} for the definition itself."),
    "no_method": ("{name} has no {particulars} method.", "Define it inside the class; check its indentation."),
    "stub": ("{name} is not implemented yet: {particulars}", "Replace the placeholder with your code."),
}


def loads(subject: Subject) -> None:
    """It is defined, and can be loaded"""
    spec = subject.spec
    methods = [name for name in spec.methods or spec.fitters if name.isidentifier()]
    if found := subject.ask(LoadedFile.obstacle, LOADED_FILE, spec.name, methods):
        obstacle, particulars = found
        if obstacle == "forbidden":
            raise ForbiddenImport(particulars)
        message, hint = _OBSTACLES[obstacle]
        raise Mistake(message.format(name=spec.name, particulars=particulars), hint.format(name=spec.name))
    if spec.cases:
        mend_constructor(subject)
        _require_built(subject)
        _mend_methods(subject)
    elif spec.forwards:
        mend_constructor(subject)
        _require_built(subject)
        mend_forward(subject)


def _require_built(subject: Subject) -> None:
    usual_hint = "Do nothing in __init__ but store its arguments."
    try:
        if subject.spec.forwards:
            usual_hint = "Build it in the same way yourself, and start from the last line of the error."
            require_module(subject)
        else:
            subject.ask(operations.call, subject.handle, (), subject.settings({}))
    except Crash as crash:
        built = show_call(subject.name, kwargs=subject.settings({}))
        hint = crash_hint(crash) or required_arguments_hint(subject) or usual_hint
        raise Mistake(f"{built} cannot be built. It raised {crash.error.text}", hint) from None


def _mend_methods(subject: Subject) -> None:
    """See from one fit which methods return a column, and which do not work at all."""
    spec, case = subject.spec, subject.spec.cases[0]
    try:
        fit = cached_fit(subject, case)
    except Stopped as stopped:
        if not stopped.over_limit:
            raise
        return  # It did load. The first check of its results reports this.
    if fit.crashes and case.fitter not in fit.crashes:
        fit = fit_and_ask(subject, case.on_seen_rows())
    if not fit.outputs and (hint := crash_hint(crash := next(iter(fit.crashes.values())))):
        raise Mistake(crash.message, hint, detail=crash.detail)
    if fit.outputs.keys() & spec.row_methods:
        subject.mends.broken = set(fit.crashes)
    if spec.allows_column:
        subject.mends.columns.add("predict")
    for name, method in (spec.methods | spec.fitters).items():
        if method.returns in ("number", "label") and as_array(fit.outputs.get(name)).shape[1:] == (1,):
            subject.mends.columns.add(name)


def crash_hint(crash: Crash) -> str:
    """A hint for a crash whose cause is plain from the error alone, or else nothing."""
    if not (module := crash.error.missing_module):
        return ""
    if module in _PLOTTING:
        return f"{module} is not available during grading. Move the lines that plot out of your class or function."
    return (
        f"`{module}` is not available during grading. If it is a file of your own, hand it in too, beside this one, in"
        " one zip. If it is a library, do without it: the handout lists those that you may import."
    )


def imports(subject: Subject) -> None:
    """It uses no forbidden import"""
    if use := subject.processes.plan.forbidden.get(subject.name):
        raise ForbiddenImport(use, subject.name)
