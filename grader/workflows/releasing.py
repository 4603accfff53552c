"""Release an assignment, once grading has shown that its starter earns nothing and its reference everything."""

from concurrent.futures import ThreadPoolExecutor

from grader.course.folder import Assignment
from grader.course.starter import finished_methods, starter_source
from grader.datasets import store
from grader.errors import UsageError
from grader.gradebook.environments import pin_environment
from grader.gradebook.store import Gradebook
from grader.grading.batch import CourseCodeGrader
from grader.grading.pool import Pool
from grader.release.publish import checked_release, write_release
from grader.verify import verdicts


def release(assignment: Assignment, pool: Pool) -> list[str]:
    """Write the release, and return what to tell the instructor. A refused release leaves the earlier one as it was."""
    starter_source(assignment)  # A wrong marker is reported before any slow work.
    store.current_digest(assignment)  # Data that is generated on first use is made once, and not by both sides.
    with ThreadPoolExecutor(1) as thread:
        proof = thread.submit(_problems, CourseCodeGrader(assignment, pool))
        files = checked_release(assignment)
        if problems := proof.result():
            raise UsageError(f"{assignment.name} was not released. " + "\n".join(problems))
    whole = finished_methods(assignment)
    with Gradebook(assignment.course) as book:
        set_aside = write_release(assignment, files)
        changed = pin_environment(book, assignment)
    lines = [f"Released {assignment.release_zip}. Its starter earns nothing, and its reference everything."]
    if whole:
        lines.append(f"Students are given these whole, as they have no solution markers: {', '.join(whole)}.")
    if set_aside:
        lines.append(f"Files that had been added or changed in the earlier release are now in {set_aside}.")
    if changed:
        lines.append(
            f"Since the earlier release, {' and '.join(changed)}. Tell the students, whose work is now graded under the"
            f" new versions. `grader regrade {assignment.name}` shows which marks that moves."
        )
    return lines


def _problems(course_code: CourseCodeGrader) -> list[str]:
    findings = [*verdicts.starter(course_code), *verdicts.reference(course_code)]
    return [f"It must hold that {finding.name}. {finding.problem}" for finding in findings if finding.problem]
