"""Name everything, other than the work itself, that can move a mark. Imports nothing heavy."""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import grader
from grader.course.folder import Assignment
from grader.datasets.store import current_digest
from grader.runtime.environment import installed

_ALWAYS_PINNED = ("python", "numpy", "scipy", "pandas", "scikit-learn")
_DIGESTS = ("checks", "data", "secret", "grader code")
_JUDGING_PACKAGES = ("runtime", "sandbox", "datasets/kinds", "checks", "tasks", "grading")
# These say how the checks are tested, not what they do.
_NOT_JUDGING = {"pinned", "equivalent.toml", "__pycache__"}


def versions(assignment: Assignment) -> dict[str, str]:
    root = assignment.course.root
    own = [path for path in assignment.solution_dir.rglob("*") if not _NOT_JUDGING & set(path.relative_to(root).parts)]
    # The handout decides which hyperparameters a class must have.
    shared = [assignment.public_dir / name for name in ("handout.md", *assignment.config.release)]
    return {
        "checks": _digest(root, [assignment.config_path, *own, *shared]),
        "data": current_digest(assignment),
        "secret": f"{assignment.seed('name'):032x}"[:16],
        **student_environment(assignment),
        **_grader_versions(),
    }


def student_environment(assignment: Assignment) -> dict[str, str]:
    """The versions that a student's code can notice. A release pins them."""
    return _environment(tuple(assignment.config.libraries))


def requirements(environment: Mapping[str, str]) -> list[str]:
    return [f"{name}=={number}" for name, number in environment.items() if name != "python"]


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """What differs between two results of `versions`, as phrases."""
    return [
        f"the {name} changed" if name in _DIGESTS else f"{name} went from {old.get(name, 'none')} to {value}"
        for name, value in new.items()
        if old.get(name) != value
    ]


@cache
def _environment(modules: tuple[str, ...]) -> dict[str, str]:
    packages = sorted({name.partition(".")[0] for name in modules} - sys.stdlib_module_names)
    providers = packages_distributions() if packages else {}
    return installed([*_ALWAYS_PINNED, *(name for package in packages for name in providers.get(package, ()))])


@cache
def _grader_versions() -> dict[str, str]:
    package = Path(grader.__file__).parent
    code = [path for name in _JUDGING_PACKAGES for path in (package / name).rglob("*.py")]
    return {"grader code": _digest(package, code), **installed(("pytest", "hypothesis"))}


def _digest(root: Path, paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        # Hidden files, such as Jupyter's checkpoints, come and go without the checks changing.
        if path.is_file() and "/." not in (name := f"/{path.relative_to(root).as_posix()}"):
            digest.update(hashlib.sha256(f"{name}\0".encode() + path.read_bytes()).digest())
    return digest.hexdigest()[:16]
