"""Build the zip for a Gradescope autograder. It holds the grader, and one assignment with its solution and data."""

import os
import re
import sys
import tempfile
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

import msgspec

import grader
from grader.course.files import Files, assignment_files, read_files, under, write_files, zipped
from grader.course.folder import COURSE_FORMAT, Assignment, Course, Split, write_atomically
from grader.datasets import store
from grader.datasets.archive import digest_of
from grader.errors import UsageError
from grader.grading.examination import attempt
from grader.grading.suite import Suite
from grader.platforms.gradescope.autograder import SETTINGS_FILE, SETTINGS_FORMAT, AutograderSettings

_DISTRIBUTION = "estimator-grader"

_PREAMBLE = """#!/usr/bin/env bash
set -euo pipefail
root=${AUTOGRADER_ROOT:-/autograder}
grader() { PYTHONPATH="$root/source/lib" "$root/venv/bin/python" -P -m grader "$@"; }
chmod 700 "$root/source"
"""
_SETUP = """
# The image's own Python may be too old, so uv supplies the one that the course uses.
if ! command -v uv >/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-pip libseccomp2 ca-certificates
    python3 -m pip install --target "$root/uv" uv
    PATH="$root/uv/bin:$PATH"
fi
export UV_COMPILE_BYTECODE=${{UV_COMPILE_BYTECODE:-1}}
cd "$root/source"
uv venv --no-project --allow-existing --python {python} "$root/venv"
uv pip install --python "$root/venv/bin/python" --requirement requirements.txt --constraint constraints.txt
grader gradescope-setup "$root"
"""
_RUN = """
mkdir -p "$root/results"
chmod 700 "$root/results"
rm -f "$root/results/results.json"
grader gradescope-run "$root"
"""


@dataclass(frozen=True)
class _RecordingCourse(Course):
    seeds: dict[str, str] = field(default_factory=dict, compare=False)

    def seed(self, *purpose: str) -> int:
        self.seeds["/".join(purpose)] = str(seed := super().seed(*purpose))
        return seed


def build_autograder(assignment: Assignment, output: Path, split: Split) -> Path:
    if output.is_dir() or output == Path("-"):
        raise UsageError(f"An autograder cannot be written to {output}. Give --output the name of a zip file.")
    scripts = {
        "setup.sh": (_PREAMBLE + _SETUP.format(python="{}.{}".format(*sys.version_info))).encode(),
        "run_autograder": (_PREAMBLE + _RUN).encode(),
    }
    own_code = read_files(Path(grader.__file__).parent, _is_unneeded)
    files = scripts | _libraries(assignment) | under("lib/grader", own_code)
    files |= under("course", _course_files(assignment, split))
    write_atomically(output.resolve(), zipped(files, executable=scripts))
    return output


def _is_unneeded(name: str) -> bool:
    """Whether a file or folder is hidden, a cache, the bundled course with its solutions, or for `verify` alone."""
    return name.startswith(".") or name in ("__pycache__", "bundled", "variants")


def _libraries(assignment: Assignment) -> Files:
    """Requirement files for the libraries that grading needs, pinned to the versions that are installed here."""
    try:
        needed = [line for line in metadata.requires(_DISTRIBUTION) or [] if not re.search(r"\bextra *==", line)]
    except metadata.PackageNotFoundError:
        raise UsageError("The grader is not installed, so its libraries are not known. Install it first.") from None
    providers = metadata.packages_distributions() if assignment.config.libraries else {}
    for package in {name.partition(".")[0] for name in assignment.config.libraries} - sys.stdlib_module_names:
        if package not in providers:
            raise UsageError(f"{assignment.name} needs the library {package}. Install it beside the grader.")
        needed += providers[package]
    # By name, since a package can be on the path twice. An index has no local versions, such as 2.1+cpu.
    names = {name for distribution in metadata.distributions() if (name := distribution.metadata["Name"])}
    pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names - {_DISTRIBUTION}]
    texts = {"requirements.txt": needed, "constraints.txt": pins}
    return {name: "".join(f"{line}\n" for line in sorted(lines)).encode() for name, lines in texts.items()}


def _course_files(assignment: Assignment, split: Split) -> Files:
    """A course of one assignment, with a secret of its own from which the real one cannot be worked out."""
    name = assignment.name
    files = assignment_files(assignment, _is_unneeded)
    files["course.toml"] = f"format = {COURSE_FORMAT}\n".encode()
    files[".private/secret"] = f"{assignment.course.seed('autograder', name):032x}".encode()
    seeds, data_bytes = _seeds(assignment, split), 0
    if assignment.config.data:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), files)
            copy = Course(Path(folder)).assignment(name)
            dataset = replace(store.load(assignment), original_ids={}, source="exported")
            digest = store.seal(copy, replace(dataset, digest=digest_of(dataset, copy.course.secret)))
            data_bytes = os.path.getsize(store.archive_path(copy, digest))
            files |= under(copy.data_dir.relative_to(folder).as_posix(), read_files(copy.data_dir, _is_unneeded))
    files[SETTINGS_FILE] = msgspec.json.encode(
        AutograderSettings(SETTINGS_FORMAT, name, split, data_bytes, seeds), order="sorted"
    )
    return files


def _seeds(assignment: Assignment, split: Split) -> dict[str, str]:
    """Every seed that grading draws from the secret, so that Gradescope gives the very marks that `grade` does."""
    # The data is made before recording starts, since the seeds that make and split it serve other assignments too.
    store.current_digest(assignment)
    course = _RecordingCourse(assignment.course.root)
    for half in {"quiz", split}:
        suite = Suite(replace(assignment, course=course), half)
        if assignment.config.data:
            suite.sealed_split(half)
        for check in suite.checks:
            if check.is_custom:
                attempt(check.run, suite.reference.subject(suite.specs[check.subject]))
    return course.seeds
