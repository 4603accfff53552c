"""What a worker is told about the grading that it is to do. Imports nothing heavy."""

from dataclasses import dataclass

from grader.course.folder import Split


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
