"""The allow-list: every file of a release is made or named here."""

import json
from pathlib import Path

import grader.runtime
from grader.course.config import TRAINING_FILE, config_error
from grader.course.files import Files
from grader.course.folder import Assignment
from grader.course.starter import starter_source
from grader.runtime.manifest import Manifest, write_manifest

SEALED_NOTE = "SEALED.md"

_CONFTEST = '''"""Connects pytest to the public checks. Run `pytest` in this folder."""

from selfcheck.pytest_plugin import *  # noqa: F403
'''
_CONTRACT_TEST = '''"""Each definition loads, and each class keeps the estimator contract, as in the hidden checks."""


def test_contract(student, name, rule):
    rule(student(name))
'''
# What the sandbox offers every submission. The self-check refuses the rest, so that the two agree.
_ALWAYS_IMPORTABLE = (
    "numpy",
    "scipy",
    "pandas",
    "sklearn",
    "joblib",
    "threadpoolctl",
    "cloudpickle",
    "tqdm",
    "dateutil",
)
_PYTEST_INI = "[pytest]\npythonpath = .\naddopts = --tb=short --no-header\n"


def is_committed(name: str) -> bool:
    """The other files depend on the course's secret or on an extra, or are copies."""
    return not _is_supplied(name) and not (name.endswith(".ipynb") and "/" not in name)


def _is_supplied(name: str) -> bool:
    return name in (TRAINING_FILE, SEALED_NOTE) or name.startswith("selfcheck/")


def notebook_file(assignment: Assignment) -> str:
    return f"{assignment.name}.ipynb"


def release_files(assignment: Assignment, handout: str, manifest: Manifest) -> Files:
    """All but the data, the note on the sealed split and the notebook."""
    runtime = Path(grader.runtime.__file__).parent
    libraries = [*_ALWAYS_IMPORTABLE, *(name.partition(".")[0] for name in assignment.config.libraries)]
    texts = {
        assignment.module_file: starter_source(assignment),
        "handout.md": handout,
        "conftest.py": _CONFTEST,
        "test_contract.py": _CONTRACT_TEST,
        "pytest.ini": _PYTEST_INI,
        "selfcheck/assignment.json": json.dumps(write_manifest(manifest) | {"libraries": libraries}),
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"selfcheck/{path.relative_to(runtime).as_posix()}": path.read_bytes() for path in runtime.rglob("*.py")}
    optional = ["test_public.py"] if (assignment.public_dir / "test_public.py").exists() else []
    for name in dict.fromkeys([*optional, *assignment.config.release]):
        path = (assignment.public_dir / name).resolve()
        if not path.is_relative_to(assignment.public_dir.resolve()) or not path.is_file() or ".." in Path(name).parts:
            remedy = f"Name a file, not a link, inside {assignment.public_dir}."
            raise config_error(assignment.config_path, "release", f"{name!r} cannot be released", remedy)
        if name in (*files, notebook_file(assignment)) or _is_supplied(name) or Path(name).is_absolute():
            raise config_error(assignment.config_path, "release", f"the release makes its own {name!r}", "Rename it.")
        files[name] = path.read_bytes()
    return files
