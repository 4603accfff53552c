"""Replace an assignment's data set, after warning of leaks and of grades that rest on the old one."""

from collections.abc import Callable

from grader.course.folder import Assignment
from grader.database.connection import data_usage
from grader.datasets import store
from grader.datasets.dataset import Dataset
from grader.datasets.overlap import find_leaks
from grader.gradebook.store import Gradebook


def replace_data(assignment: Assignment, dataset: Dataset, confirm: Callable[[list[str]], None]) -> bool:
    """Seal `dataset`, and return whether it differs from the last one. `confirm` gets any risks, and may raise."""
    before = store.last_digest(assignment)
    changed = before != dataset.digest
    detail = f"{dataset.digest} ({dataset.source})" + (f" replaces {before}" if before and changed else "")
    if changed and (risks := _risks(assignment, dataset)):
        confirm(risks)
        detail += f" Confirmed: {' '.join(risks)}"
    with Gradebook(assignment.course) as book, book.transaction():
        book.log(assignment.name, "data sealed", detail)
        book.put("sealed_data", (dataset.digest,), assignment=assignment.name)
        store.seal(assignment, dataset)
    return changed


def _risks(assignment: Assignment, dataset: Dataset) -> list[str]:
    if risks := find_leaks(assignment, dataset):
        risks.append("Students could look sealed labels up. Splitting one file with the same options avoids that.")
    if graded := data_usage(assignment).graded_students:
        risks.append(
            f"The grades of {graded:,} student{'s' * (graded > 1)} rest on the present data of {assignment.name}. "
            "They and that data are kept. The next grading grades the whole class on the new data, so marks may move."
        )
    return risks
