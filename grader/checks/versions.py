"""Name everything, other than the work itself, that can move a mark. Imports nothing heavy."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import grader
from grader.course.folder import Assignment
from grader.datasets.store import current_digest

_LIBRARIES = ("estimator-grader", "numpy", "scipy", "pandas", "scikit-learn", "pytest", "hypothesis")
_JUDGING_PACKAGES = ("runtime", "sandbox", "datasets/kinds", "checks", "tasks", "grading")
# These say how the checks are tested, not what they do.
_NOT_JUDGING = {"pinned", "equivalent.toml", "__pycache__"}


def versions(assignment: Assignment) -> dict[str, str]:
    root = assignment.course.root
    own = [path for path in assignment.solution_dir.rglob("*") if not _NOT_JUDGING & set(path.relative_to(root).parts)]
    # The handout decides which hyperparameters a class must have.
    shared = [
        assignment.public_dir / name for name in ("handout.md", *assignment.config.release) if name != "explore.py"
    ]
    return {
        "checks": _digest(root, [assignment.config_path, *own, *shared]),
        "data": current_digest(assignment),
        "secret": f"{assignment.course.seed('name'):032x}"[:16],
        **_installed(tuple(assignment.config.libraries)),
    }


@cache
def _installed(extra: tuple[str, ...]) -> dict[str, str]:
    package = Path(grader.__file__).parent
    code = [path for name in _JUDGING_PACKAGES for path in (package / name).rglob("*.py")]
    found = {"grader code": _digest(package, code), "python": platform.python_version()}
    for name in (*_LIBRARIES, *extra):
        try:
            found[name] = version(name)
        except PackageNotFoundError:  # A module need not share its distribution's name.
            continue
    return found


def _digest(root: Path, paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in paths if path.is_file() and not path.name.startswith(".")):
        digest.update(hashlib.sha256(f"{path.relative_to(root).as_posix()}\0".encode() + path.read_bytes()).digest())
    return digest.hexdigest()[:16]
