"""Every file of a release is made or named here, so nothing else can get into one."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import jinja2

import grader.runtime
from grader.checks.versions import requirements, student_environment
from grader.course.config import (
    EARNING_CATEGORIES,
    HOLDOUT_FILE,
    MAX_FILE_MB,
    MAX_SCRATCH_MB,
    MAX_THREADS,
    QUERY_FILE,
    TRAINING_FILE,
    config_error,
)
from grader.course.files import Files, released_files
from grader.course.folder import Assignment
from grader.course.starter import starter_source
from grader.errors import UsageError
from grader.grading.suite import Suite
from grader.runtime.contract.rules import RULES
from grader.runtime.environment import with_dependencies
from grader.runtime.manifest import Manifest, to_json
from grader.runtime.notebook.tables import Columns
from grader.runtime.subject import Spec

SEALED_NOTE = "SEALED.md"
_TEMPLATES = Path(__file__).with_name("templates")

_CONFTEST = '''"""Connects pytest to the public checks. Run `pytest` in this folder."""

from selfcheck.pytest_plugin import *  # noqa: F403
'''
_CONTRACT_TEST = '''"""Each definition loads, and each class keeps the estimator contract, as in the hidden checks."""


def test_contract(student, name, rule):
    rule(student(name))
'''
_CELLS_TEST = '''"""Run afresh from the top, no statement of the notebook fails, and so no visible test does."""

import pytest


def test_cells(own_processes):
    if failures := own_processes.runs.released.failures:
        pytest.fail("\\n\\n".join(failures.values()), pytrace=False)
'''
# What the sandbox offers every submission. The self-check refuses the rest, so that the two agree.
ALWAYS_IMPORTABLE = (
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
_UNPINNED = ("pytest", "matplotlib")
_PYTEST_INI = "[pytest]\npythonpath = .\naddopts = --tb=short --no-header\n"


def is_committed(name: str) -> bool:
    """The other files depend on the course's secret or on what is installed, or are copies."""
    return not (name == "handout.md" or _is_supplied(name) or re.fullmatch(r"[^/]*\.ipynb|sample_[^/]*\.csv", name))


def _is_supplied(name: str) -> bool:
    return name in (TRAINING_FILE, HOLDOUT_FILE, QUERY_FILE, SEALED_NOTE) or name.startswith("selfcheck/")


def notebook_file(assignment: Assignment) -> str:
    return f"{assignment.name}.ipynb"


def release_files(assignment: Assignment, handout: str, specs: list[Spec], columns: Columns | None) -> Files:
    """All but the data, the note on the sealed split and the notebook."""
    files = {"handout.md": handout.encode()} | (_code_files(assignment, specs, columns) if assignment.has_code else {})
    if assignment.prediction_files:
        files["test_predictions.py"] = (_TEMPLATES / "test_predictions.py.in").read_bytes()
    if (public_checks := assignment.public_dir / "test_public.py").exists():
        files[public_checks.name] = public_checks.read_bytes()
    samples = [f"sample_{name}" for name in assignment.prediction_files.values()]
    for name, content in released_files(assignment).items():
        is_ours = name in (*files, *samples, notebook_file(assignment)) or _is_supplied(name)
        if name != public_checks.name and is_ours:
            raise config_error(assignment.config_path, "release", f"the release makes its own {name!r}", "Rename it.")
        files[name] = content
    return files


def _code_files(assignment: Assignment, specs: list[Spec], columns: Columns | None) -> Files:
    """The starter, and the public checks of code."""
    runtime = Path(grader.runtime.__file__).parent
    libraries = [*ALWAYS_IMPORTABLE, *with_dependencies(assignment.libraries)]
    environment = student_environment(assignment)
    config = assignment.config
    manifest = Manifest(
        assignment.name, config.forbidden, libraries, specs, environment, columns, config.limits.seconds
    )
    unpinned = [*_UNPINNED, *(["ipython"] if assignment.notebook else [])]
    texts = {
        **({} if assignment.notebook else {assignment.work_file: starter_source(assignment)}),
        "conftest.py": _CONFTEST,
        **({"test_contract.py": _CONTRACT_TEST} if specs else {"test_cells.py": _CELLS_TEST}),
        "pytest.ini": _PYTEST_INI,
        "selfcheck/assignment.json": json.dumps(to_json([*manifest])),
        "selfcheck/requirements.txt": "".join(f"{line}\n" for line in [*requirements(environment), *unpinned]),
    }
    files = {name: text.encode() for name, text in texts.items()}
    return files | {
        f"selfcheck/{path.relative_to(runtime).as_posix()}": path.read_bytes() for path in runtime.rglob("*.py")
    }


def complete_handout(suite: Suite, points: Mapping[str, Mapping[str, float]]) -> str:
    """The instructor's handout with the rules, points and limits. `points` is by subject, then by category."""
    assignment = suite.assignment
    path, config = assignment.public_dir / "handout.md", assignment.config
    try:
        is_in_notebook = assignment.notebook and not path.exists()
        handout = (
            f"# {config.title}\n\nThe tasks are in `{assignment.work_file}`."
            if is_in_notebook
            else path.read_text("utf-8-sig").rstrip()
        )
    except (FileNotFoundError, UnicodeDecodeError):
        raise UsageError(f"{path} is missing, or is not UTF-8. Describe the assignment there.") from None
    estimators = [spec for spec in suite.specs.values() if spec.rules]
    template: jinja2.Template = jinja2.Template(
        (_TEMPLATES / "handout.md.j2").read_text("utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(
        handout=handout,
        estimators=estimators,
        results=any(spec.is_result and not spec.file for spec in suite.specs.values()),
        definitions=not all(spec.is_result for spec in suite.specs.values()),
        predictions=any(spec.predicts for spec in suite.specs.values()),
        exemptions={
            spec.name: skipped for spec in estimators if (skipped := [r for r in RULES if r not in spec.rules])
        },
        environment=student_environment(assignment),
        categories=[name for name in EARNING_CATEGORIES if any(row.get(name) for row in points.values())],
        points=points,
        total=sum(sum(row.values()) for row in points.values()) + sum(config.by_hand.values()),
        paragraphs=[text for task in suite.tasks.values() if (text := task.handout())],
        metric=" or ".join(
            dict.fromkeys(suite.tasks[name].sealed_split("quiz").metric.label for name in suite.thresholds)
        )
        or "score",
        ratings=bool(config.data and suite.data_kind.id_columns),
        assignment=assignment,
        threads=MAX_THREADS,
        scratch_mb=MAX_SCRATCH_MB,
        file_mb=MAX_FILE_MB,
    )
