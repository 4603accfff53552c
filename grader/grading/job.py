"""What a worker is told about the grading that it is to do. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from grader.course.folder import Assignment, Course, Split


@dataclass(frozen=True)
class Job:
    course_root: str
    assignment: str
    split: Split
    # Changes whenever anything that can move a mark does, so that a worker never uses a stale suite.
    fingerprint: str
    libraries: tuple[str, ...] = ()
    confine: bool = True
    salt: str = ""
    # Stop at the first lost check, for when only full marks or not matters.
    fail_fast: bool = False
    # An exported course has its own source of seeds and limits.
    course_class: type[Course] = Course

    def open_assignment(self) -> Assignment:
        return self.course_class(Path(self.course_root)).assignment(self.assignment)
