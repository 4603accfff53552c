"""What an export did, so that nobody is left out unseen."""

from dataclasses import dataclass, field

from grader.gradebook.marks import Mark


@dataclass
class ExportSummary:
    written: int = 0
    # Who, and why.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, mark: Mark, why: str = "") -> None:
        self.left_out.append((f"{mark.student} ({mark.name})" if mark.name else mark.student, why or mark.status))


def total_to_export(mark: Mark, zero_missing: bool) -> float | None:
    """Only someone who handed in nothing can be given a zero, and only on request."""
    return 0.0 if zero_missing and mark.state == "not submitted" else mark.total
