"""One check of one subject, and the marker with which instructors write their own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import pytest

from grader.course.config import EARNING_CATEGORIES, Category
from grader.runtime.subject import Subject

MARKER = "grader_check"
_Test = TypeVar("_Test", bound=Callable[..., object])


@dataclass(frozen=True, kw_only=True)
class Check:
    id: str
    subject: str
    category: Category
    title: str
    # Returns for a pass. Raises Mistake or CannotJudge otherwise.
    run: Callable[[Subject], None]
    # A configured check gets its points from its `share` of its category. A hidden check states them.
    share: float = 1.0
    points: float = 0.0
    hint: str = ""
    # The ids of the checks that must pass. If one does not, this check is blocked.
    needs: tuple[str, ...] = ()
    # It runs after all others, and what the student's code says during it is withheld.
    sees_sealed_rows: bool = False
    # If False, a crash blocks the check instead of failing it, because failing would be an accusation.
    fails_on_crash: bool = True
    # What a failure means if the reference fails the check too. With "ignore", the reference is not tried.
    if_reference_fails: Literal["grader_error", "pass", "ignore"] = "grader_error"
    # Which other checks of the subject earn nothing if this one fails.
    forfeits: Callable[["Check"], bool] = lambda other: False
    # What to run in the fresh process that confirms a failure, if not `run`. It may look for a smaller example.
    confirm: Callable[[Subject], None] | None = None
    # Whether the instructor wrote it, as opposed to configuring it.
    is_custom: bool = False


def is_leakage(check: Check) -> bool:
    """A leak costs all of its subject's leakage points, so every leakage check forfeits the others."""
    return check.category == "leakage"


def check(*subjects: str, points: float, hint: str, category: Category = "correctness") -> Callable[[_Test], _Test]:
    """Make a pytest function a hidden check of each of `subjects`. Its docstring's first line is its title.

    It earns `points` for each subject that passes. `hint` is shown on failure, unless a Mistake brings its own.
    """
    if not subjects or not all(isinstance(name, str) for name in subjects):
        raise TypeError('@check takes the names of its subjects, as in @check("MyModel", points=1, hint="...")')
    if category not in EARNING_CATEGORIES:
        raise ValueError(f"@check takes a category from: {', '.join(EARNING_CATEGORIES)}")
    if not hint or not 0 <= points <= 1e6 or round(points, 2) != points:
        raise ValueError("@check needs a hint, and points that are not negative and have two decimals at most")
    return getattr(pytest.mark, MARKER)(*subjects, points=points, hint=hint, category=category)  # type: ignore[no-any-return]
