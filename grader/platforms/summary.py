"""Count the marks that an export wrote, and list the students whom it left out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grader.gradebook.marks import Mark


@dataclass
class ExportSummary:
    written: int = 0
    # Pairs of a student and the reason.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, mark: "Mark", why: str = "") -> None:
        self.left_out.append((f"{mark.student} ({mark.name})" if mark.name else mark.student, why or mark.status))


def total_to_export(mark: "Mark", zero_missing: bool) -> float | None:
    """The student's total. With `zero_missing`, someone who handed in nothing gets 0 in place of None."""
    return 0.0 if zero_missing and mark.state == "not submitted" else mark.total
