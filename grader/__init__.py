"""An autograder for machine-learning courses.

The names below are the whole public API. They serve hidden checks, and are described in docs/assignments.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grader.checks.check import check
    from grader.checks.folds import Recording, folds, folds_are_sealed, sides_are_apart
    from grader.checks.leakage import forgets_earlier_calls
    from grader.checks.scoring import Sealed
    from grader.datasets.kinds.ratings import ratings
    from grader.datasets.kinds.regression import regression_tables
    from grader.datasets.kinds.table_examples import samples
    from grader.runtime.cases import Case
    from grader.runtime.faults import CannotJudge, Crash, Mistake
    from grader.runtime.recording import RecordingRegressor
    from grader.runtime.subject import Subject

__all__ = [
    "CannotJudge",
    "Case",
    "Crash",
    "Mistake",
    "Recording",
    "RecordingRegressor",
    "Sealed",
    "Subject",
    "check",
    "folds",
    "folds_are_sealed",
    "forgets_earlier_calls",
    "ratings",
    "regression_tables",
    "samples",
    "sides_are_apart",
]

# Searched on first use: the sandbox imports this package too, and must not load the trusted side with it.
_HOMES = (
    *("runtime.cases", "runtime.faults", "runtime.recording", "runtime.subject"),
    *("checks.check", "checks.folds", "checks.leakage", "checks.scoring"),
    *("datasets.kinds.ratings", "datasets.kinds.regression", "datasets.kinds.table_examples"),
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    modules = (import_module(f"grader.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
