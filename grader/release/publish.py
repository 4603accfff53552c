"""Build an assignment's release, refuse it if it leaks, and write it as a folder and a zip."""

import shutil
import tempfile
import zipfile
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

from grader.checks.sealed_split import ALL, rounded
from grader.checks.thresholds import REFERENCE
from grader.course.config import HOLDOUT_FILE, TRAINING_FILE
from grader.course.files import Files, read_files, under, write_files, zipped
from grader.course.folder import Assignment
from grader.course.notebook import TEST_CELL
from grader.errors import UsageError
from grader.grading.result import add_points
from grader.grading.suite import Suite
from grader.intake.prediction_file import contest_files
from grader.release.contents import SEALED_NOTE, complete_handout, notebook_file, release_files
from grader.release.scan import leaks

_LITTER = {"__pycache__", ".pytest_cache", ".DS_Store", ".ipynb_checkpoints"}


def makes_notebooks() -> bool:
    return find_spec("nbgrader") is not None


def build_release(suite: Suite) -> Files:
    """The release's files. Nothing is written, and nothing has been scanned."""
    assignment = suite.assignment
    points: dict[str, dict[str, float]] = {name: defaultdict(float) for name in suite.specs}
    for check in suite.checks:
        points[check.subject][check.category] = add_points([points[check.subject][check.category], check.points])
    with suite.reference.running():
        specs = [
            task.public_spec for task in suite.tasks.values() if task.config.kind != TEST_CELL and not task.spec.file
        ]
        handout = complete_handout(suite, points)
    files = release_files(assignment, handout, specs, suite.tables.columns if suite.tables else None)
    if assignment.notebook:
        from grader.release.homework_notebook import release_homework

        has_predictions = any(spec.predicts for spec in specs)
        files[assignment.work_file] = release_homework(
            assignment.name, assignment.notebook, has_predictions=has_predictions
        )
    elif assignment.has_code and makes_notebooks():
        from grader.release.notebook import release_notebook

        files[notebook_file(assignment)] = release_notebook(assignment, handout)
    if suite.tables:
        files |= suite.tables.files() | contest_files(assignment)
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


def threshold_lines(suite: Suite) -> list[str]:
    """On the quiz half, and rounded, so that students may read them too."""
    lines = []
    for name, thresholds in suite.thresholds.items():
        metric, step = suite.tasks[name].sealed_split("quiz").metric, thresholds.steps["quiz"].get(ALL)
        for tier in thresholds.tiers:
            line = f"{name}: {'the reference' if tier.name == REFERENCE else f'tier {tier.name}'}"
            if step is None or step > abs(tier.score["quiz"]) / 3:
                line += f" sets the threshold. There are too few sealed rows to show its {metric.label}."
            else:
                score, needed = (rounded(metric.as_reported(of["quiz"]), step) for of in (tier.score, tier.threshold))
                line += f" has quiz {metric.label} {score:g}; it takes {needed:g} or"
                line += f" {'less' if metric.lower_is_better else 'more'} (both rounded to {step:g})."
            if tier.merged_with:
                line += f" Merged with {tier.merged_with}: on this data it is not clearly the better of the two."
            lines.append(line)
    return lines


def find_leaks(suite: Suite, files: Files, built: Files) -> list[str]:
    """Files that the grader made without the sealed labels and the solutions are not searched."""
    data = (TRAINING_FILE, HOLDOUT_FILE, *contest_files(suite.assignment))
    ours = [name for name in built if name in data or name.startswith("selfcheck/")]
    searched = {name: content for name, content in files.items() if name not in ours or content != built[name]}
    return leaks(suite.assignment, searched, suite.dataset if suite.assignment.config.data else None)


def checked_release(assignment: Assignment) -> Files:
    """The release's files, if the checks reach all that it asks for and it holds no secret."""
    suite = Suite(assignment, "quiz")
    if unexercised := suite.unexercised():
        raise UsageError(f"{assignment.name} was not released. {' '.join(unexercised)}")
    files = build_release(suite)
    if found := find_leaks(suite, files, files):
        raise UsageError(f"{assignment.name} was not released: {'; '.join(found)}. Remove that, and release again.")
    return files


def write_release(assignment: Assignment, files: Files) -> Path | None:
    """Replace release/NAME/ and its zip. Returns where any files of the user's own in the folder were moved to."""
    folder, set_aside = assignment.release_dir, None
    folder.parent.mkdir(exist_ok=True)
    earlier = read_release_zip(assignment)
    found = read_release_folder(assignment)
    if own := {name: content for name, content in found.items() if content not in (earlier.get(name), files.get(name))}:
        set_aside = Path(tempfile.mkdtemp(prefix=f"{assignment.name}-from-release-", dir=assignment.course.exports))
        write_files(set_aside, own)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".building-") as staging:
        write_files(Path(staging, "new"), files)
        Path(staging, "zip").write_bytes(zipped(under(assignment.name, files)))
        if folder.exists():
            shutil.move(folder, Path(staging, "old"))
        Path(staging, "new").rename(folder)
        Path(staging, "zip").replace(assignment.release_zip)
    return set_aside


def read_release_folder(assignment: Assignment) -> Files:
    return read_files(assignment.release_dir, lambda name: name in _LITTER)


def read_release_zip(assignment: Assignment) -> Files:
    try:
        with zipfile.ZipFile(assignment.release_zip) as archive:
            return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    except (FileNotFoundError, zipfile.BadZipFile):
        return {}
