"""Drive the loading of a submission from outside, and judge whether each definition can be graded."""

from dataclasses import dataclass, field

from ..cases import show_call
from ..faults import Crash, Mistake
from ..subject import Subject

_PROBLEMS = {
    "broken": ("{name} could not be loaded. {particulars}", "Fix that line, restart, and run the file from the top."),
    "missing": ("The file does not define {name}.", "Define it at the top level, under exactly this name."),
    "misnamed": ("The file does not define {name}, but it has {particulars}.", "Use exactly the name {name}."),
    "wrong_kind": ("{name} ends up as a {particulars} object.", "Keep the name {name} for the definition itself."),
    "no_method": ("{name} has no {particulars} method.", "Define it inside the class; check its indentation."),
    "stub": ("{name} is not implemented yet: {particulars}", "Replace the placeholder with your code."),
}


@dataclass(frozen=True)
class LoadPlan:
    """What the loader found before any of the student's code ran."""

    steps: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # By subject, the forbidden import it uses. Under "" is the first one anywhere in the file.
    forbidden: dict[str, str] = field(default_factory=dict)


def loads(subject: Subject) -> None:
    """It is defined, and can be loaded"""
    spec = subject.spec
    methods = [] if spec.kind == "function" else ["fit", *spec.methods]
    problem, particulars = subject.ask("inspect_definition", spec.name, methods)
    if problem:
        message, hint = _PROBLEMS["misnamed" if problem == "missing" and particulars else problem]
        raise Mistake(message.format(name=spec.name, particulars=particulars), hint.format(name=spec.name))
    if methods:
        try:
            subject()
        except Crash as crash:
            raise Mistake(
                f"{show_call(spec.name, kwargs=spec.args)} cannot be built. It raised {crash.message}",
                "Give every hyperparameter a default, and do nothing in __init__ but store them.",
            ) from None


def forbidden_import(name: str, use: str) -> Mistake:
    return Mistake(
        f"{name} uses a forbidden import: {use}",
        "This assignment asks you to compute that yourself. Remove the import, and write the formula with NumPy.",
        confirmed=True,
    )
