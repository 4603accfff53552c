"""What students call in a release: `definitions` to load their work, and the two ways to check a notebook."""

import builtins
import json
import math
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from .loader.slicer import Slicer
from .manifest import Manifest, from_json
from .notebook.runs import NotebookRuns
from .notebook.tables import Tables
from .rpc.local import LocalProcessSet, local_runs

RELEASE = Path(__file__).resolve().parents[1]


@cache
def manifest() -> Manifest:
    return Manifest(*from_json(json.loads(Path(__file__).with_name("assignment.json").read_text("utf-8"))))


@cache
def work_file() -> Path:
    """The module, unless it is the notebook that has been worked on."""
    found = [path for suffix in (".py", ".ipynb") if (path := RELEASE / f"{manifest().name}{suffix}").exists()]
    if not found:
        pytest.exit(f"{RELEASE} has no {manifest().name}.py or .ipynb. Name your file with --file=PATH.", 2)
    return min(found, key=_unfinished)


def _unfinished(path: Path) -> tuple[float, int]:
    """How many of the wanted definitions are missing or unfinished, and how many stubs are left."""
    try:
        slicer = Slicer(path)
    except (ValueError, SyntaxError, LookupError):
        return math.inf, 0
    last = [slicer.binders(spec.name)[-1:] or slicer.binders("*") for spec in manifest().specs]
    stubs = sum(unit.text.count("raise NotImplementedError") for unit in slicer.units)
    return sum(all(statement.is_stub for statement in found) for found in last), stubs


def load_work(path: Path | None, namespace: dict[str, Any] | None = None) -> LocalProcessSet:
    path = RELEASE / f"{manifest().name}.ipynb" if namespace is not None else path or work_file()
    path, names = path.resolve(), [spec.name for spec in manifest().specs if not spec.is_result]
    return LocalProcessSet(path, names, manifest().forbidden, namespace, manifest().libraries, _runs(path))


@cache
def _runs(path: Path) -> NotebookRuns:
    """All the checks share the runs of the whole notebook."""
    results, columns = [spec.name for spec in manifest().specs if spec.is_result], manifest().columns
    return local_runs(path, results, Tables.read(RELEASE, columns) if columns else None, manifest().libraries)


def definitions() -> ModuleType:
    """Your classes and functions: those in memory in a notebook, or else loaded as the grader loads your file."""
    os.chdir(RELEASE)  # As during grading, so that data/train.csv is found.
    shell = getattr(builtins, "get_ipython", lambda: None)()
    namespace = getattr(shell, "user_ns", {})
    in_memory = any(spec.name in namespace for spec in manifest().specs)
    return load_work(None, namespace if in_memory else None).shared().file.module


def check_in_memory(namespace: dict[str, Any]) -> bool:
    """In a notebook, `check_in_memory(globals())` runs the public checks on what you have defined so far."""
    plugin = ModuleType("in_memory")
    vars(plugin)["namespace"] = namespace
    tests = sorted(map(str, RELEASE.glob("test_*.py")))
    options = ["-q", "-p", "no:cacheprovider", "-W", "ignore::pytest.PytestAssertRewriteWarning"]
    try:
        return pytest.main([*tests, *options], plugins=[plugin]) == 0
    finally:
        for test in tests:  # So that a test added since is seen next time.
            sys.modules.pop(Path(test).stem, None)


def check_notebook(namespace: dict[str, Any]) -> bool:
    """In a notebook, `check_notebook(globals())` runs the cells that you have run so far afresh, and checks them."""
    cells = [{"cell_type": "code", "source": text} for text in namespace["In"][1:]]
    print("Checking the cells that you have run. Below, a cell's number is the one in [brackets] beside it.")
    # A process of its own draws no plots here, and cannot use what is only in memory.
    with tempfile.NamedTemporaryFile("w", dir=RELEASE, prefix="run-", suffix=".ipynb", delete=False) as file:
        json.dump({"cells": cells}, file)
    try:
        command = [sys.executable, "-X", "utf8", "-m", "pytest", "-q", "-pno:cacheprovider", f"--file={file.name}"]
        done = subprocess.run(command, cwd=RELEASE, capture_output=True, encoding="utf-8", errors="replace")
    finally:
        os.unlink(file.name)
    print((done.stdout + done.stderr).replace(file.name, "your cells").replace(Path(file.name).name, "notebook"))
    return done.returncode == 0
