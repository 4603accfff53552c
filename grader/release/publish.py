"""Build an assignment's release, refuse it if it leaks, and write it as a folder and a zip."""

import shutil
import tempfile
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

from grader.course.config import TRAINING_FILE
from grader.course.files import Files, under, write_files, zipped
from grader.course.folder import Assignment
from grader.course.starter import starter_source
from grader.datasets.store import train_csv
from grader.errors import UsageError
from grader.grading.result import add_points
from grader.grading.suite import Suite
from grader.release.contents import SEALED_NOTE, notebook_file, release_files
from grader.release.handout import complete_handout
from grader.release.scan import leaks
from grader.release.threshold_text import threshold_lines
from grader.runtime.manifest import Manifest


def makes_notebooks() -> bool:
    return find_spec("nbgrader") is not None


def build_release(suite: Suite) -> Files:
    """The release's files. Nothing is written, and nothing has been scanned."""
    assignment, data = suite.assignment, suite.assignment.config.data
    specs = [task.public_spec for task in suite.tasks.values()]
    points: dict[str, dict[str, float]] = {name: defaultdict(float) for name in suite.specs}
    for check in suite.checks:
        points[check.subject][check.category] = add_points([points[check.subject][check.category], check.points])
    handout = complete_handout(suite, points)
    files = release_files(assignment, handout, Manifest(assignment.name, assignment.config.forbidden, specs))
    if makes_notebooks():
        from grader.release.notebook import release_notebook

        files[notebook_file(assignment)] = release_notebook(assignment, handout)
    if data:
        files[TRAINING_FILE] = train_csv(suite.dataset)
        files[SEALED_NOTE] = _sealed_note(suite).encode()
    return files


def _sealed_note(suite: Suite) -> str:
    dataset = suite.dataset
    lines = [
        "# The sealed split\n",
        f"It has {len(dataset.quiz):,} quiz rows and {len(dataset.test):,} test rows, all fixed before this release.",
        f"Your instructor can show that it has not changed since: its digest is\n\n    {dataset.digest}\n",
        *(f"- {line}" for line in threshold_lines(suite)),
    ]
    return "\n".join(lines) + "\n"


def find_leaks(suite: Suite, files: Files, built: Files) -> list[str]:
    """Files that the grader made from the training rows or its own code alone are not searched."""
    ours = [name for name in built if name == TRAINING_FILE or name.startswith("selfcheck/")]
    searched = {name: content for name, content in files.items() if name not in ours or content != built[name]}
    return leaks(suite.assignment, searched, suite.dataset if suite.assignment.config.data else None)


def publish(assignment: Assignment) -> Path:
    """Write release/NAME/, and return the path of its zip. A refused release leaves the earlier one as it was."""
    starter_source(assignment)  # A wrong marker is reported before any slow work.
    suite = Suite(assignment, "quiz")
    files = build_release(suite)
    if found := find_leaks(suite, files, files):
        raise UsageError(f"{assignment.name} was not released: {'; '.join(found)}. Remove that, and release again.")
    folder = assignment.release_dir
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".building-") as staging:
        write_files(Path(staging, "new"), files)
        Path(staging, "zip").write_bytes(zipped(under(assignment.name, files)))
        if folder.exists():
            shutil.move(folder, Path(staging, "old"))
        Path(staging, "new").rename(folder)
        return Path(staging, "zip").replace(assignment.release_zip)
