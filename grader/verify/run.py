"""All of `verify` for one assignment: its verdicts and its release."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from grader.course.files import Files, write_files
from grader.course.folder import Assignment
from grader.course.starter import reference_source
from grader.grading.batch import CourseCodeGrader
from grader.grading.pool import Pool
from grader.grading.suite import Suite
from grader.release.contents import is_committed
from grader.release.publish import build_release, find_leaks, read_release_folder, read_release_zip
from grader.verify import verdicts
from grader.verify.verdicts import Finding


def verify(assignment: Assignment, pool: Pool, seeds: int = 3) -> Iterator[Finding]:
    suite, course_code = Suite(assignment, "quiz"), CourseCodeGrader(assignment, pool)
    _ = suite.checks  # Mistakes in the assignment are reported here, once, and not by every worker.
    yield from verdicts.starter(course_code)
    yield from verdicts.known_solutions(course_code, seeds)
    yield from verdicts.pinned(course_code)
    yield from _release(suite, course_code)


def _release(suite: Suite, course_code: CourseCodeGrader) -> Iterator[Finding]:
    """Show that the release is current, holds no secret, and has public checks that the reference passes."""
    assignment = suite.assignment
    name, folder = assignment.name, assignment.release_dir
    yield Finding(name, "the checks reach all that the starter asks for", " ".join(suite.unexercised()))
    built = build_release(suite)
    copies = {f"release/{name}": read_release_folder(assignment)} if folder.is_dir() else {}
    if assignment.release_zip.exists():
        copies[f"release/{name}.zip"] = read_release_zip(assignment)
    stale = [f"{place}/{file}" for place, files in copies.items() for file in _differences(files, built)]
    problem = f"These differ from a fresh build: {', '.join(stale[:8])}. Run `grader release {name}`." if stale else ""
    yield Finding(name, "the release is current", problem, "" if copies else "not released yet")
    changed = {
        file: content for files in copies.values() for file, content in files.items() if content != built.get(file)
    }
    leaks = dict.fromkeys([*find_leaks(suite, built, built), *(find_leaks(suite, changed, built) if changed else [])])
    yield Finding(name, "the release leaks nothing", "; ".join(leaks))
    solved = built | course_code.work_of(reference_source(assignment)).files
    yield Finding(name, "the public checks pass on the reference", _public_failures(solved, assignment))


def _differences(found: Files, built: Files) -> list[str]:
    """A fresh clone has only the committed files, and is current if those are."""
    expected = {name for name in built if is_committed(name)} | found.keys()
    return sorted(name for name in expected if found.get(name) != built.get(name))


def _public_failures(files: Files, assignment: Assignment) -> str:
    chosen = [f"--file={assignment.work_file}"] * assignment.has_code
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), files)
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-x", *chosen],
            cwd=folder,
            env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""},
            capture_output=True,
            text=True,
            check=False,
        )
    return f"pytest reports:\n{(done.stdout + done.stderr)[-2000:]}" if done.returncode else ""
