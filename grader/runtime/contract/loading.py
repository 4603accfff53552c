"""Check that a definition exists, is more than the starter's stub, and uses no forbidden import."""

from ..display import show_call
from ..faults import Crash, ForbiddenImport, Mistake
from ..rpc.server import LOADED_FILE
from ..rpc.submission import LoadedFile, Obstacle
from ..subject import Subject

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
    methods = ["fit", *spec.methods] if spec.methods else []
    if found := subject.ask(LoadedFile.obstacle, LOADED_FILE, spec.name, methods):
        obstacle, particulars = found
        if obstacle == "forbidden":
            raise ForbiddenImport(particulars)
        message, hint = _OBSTACLES[obstacle]
        raise Mistake(message.format(name=spec.name, particulars=particulars), hint.format(name=spec.name))
    if methods:
        try:
            subject()
        except Crash as crash:
            raise Mistake(
                f"{show_call(spec.name, kwargs=spec.args)} cannot be built. It raised {crash.error.text}",
                "Give every hyperparameter a default, and do nothing in __init__ but store them.",
            ) from None


def imports(subject: Subject) -> None:
    """It uses no forbidden import"""
    if use := subject.processes.plan.forbidden.get(subject.name):
        raise ForbiddenImport(use, subject.name)
