"""Build the zip for a Gradescope autograder. It holds the grader, and one assignment with its solution and data."""

import re
import sys
from importlib import metadata
from pathlib import Path

import msgspec

import grader
from grader.course.files import Files, read_files, under, zipped
from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.grading.exported_course import exported_course
from grader.grading.suite import Suite
from grader.platforms.base import TIMEOUT_MINUTES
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


def build_autograder(assignment: Assignment, split: Split, timeout_minutes: float = TIMEOUT_MINUTES) -> bytes:
    scripts = {
        "setup.sh": (_PREAMBLE + _SETUP.format(python="{}.{}".format(*sys.version_info))).encode(),
        "run_autograder": (_PREAMBLE + _RUN).encode(),
    }
    own_code = read_files(Path(grader.__file__).parent, _is_unneeded)
    files = scripts | _libraries(assignment) | under("lib/grader", own_code)
    files |= under("course", _course_files(assignment, split, timeout_minutes))
    return zipped(files, executable=scripts)


def _is_unneeded(name: str) -> bool:
    """Whether a file or folder is hidden, a cache, or the bundled course with its solutions."""
    return name.startswith(".") or name in ("__pycache__", "bundled")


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


def _course_files(assignment: Assignment, split: Split, timeout_minutes: float) -> Files:
    _ = Suite(assignment, split).checks  # A mistake in the assignment is reported here, and not by Gradescope.
    files = exported_course(assignment)
    data_bytes = sum(len(content) for name, content in files.items() if name.endswith(".npz"))
    settings = AutograderSettings(SETTINGS_FORMAT, assignment.name, split, data_bytes, timeout_minutes)
    # The container computes its own thresholds. Leaving ours out keeps the zip the same from one export to the next.
    files = {name: content for name, content in files.items() if "/thresholds-" not in name}
    return files | {SETTINGS_FILE: msgspec.json.encode(settings)}
