"""Collect the files of one assignment, for grading on a machine that cannot see the course."""

from collections.abc import Callable

from grader.course.files import Files, read_files, under
from grader.course.folder import Assignment


def assignment_files(assignment: Assignment, skip: Callable[[str], bool] = lambda _: False) -> Files:
    """Its public and solution folders, by path within the course. Students' pinned work is never included."""
    files: Files = {}
    for folder in (assignment.public_dir, assignment.solution_dir):
        found = read_files(folder, lambda name: name in ("pinned", "__pycache__") or skip(name))
        files |= under(folder.relative_to(assignment.course.root).as_posix(), found)
    return files
