"""What students call in a release: `definitions` to load their work, and `check_in_memory` to check a notebook."""

import builtins
import json
import math
import os
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from .loader.slicer import Slicer
from .manifest import Manifest, from_json
from .rpc.local import LocalProcessSet

RELEASE = Path(__file__).resolve().parents[1]


@cache
def manifest() -> Manifest:
    return Manifest(*from_json(json.loads(Path(__file__).with_name("assignment.json").read_text("utf-8"))))


@cache
def work_file() -> Path:
    """The module, unless it is the notebook that has been worked on."""
    found = [path for suffix in (".py", ".ipynb") if (path := RELEASE / f"{manifest().name}{suffix}").exists()]
    if not found:
        pytest.exit(f"{manifest().name}.py is not in {RELEASE}. Name your file with --file=PATH.", 2)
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
    names = [spec.name for spec in manifest().specs]
    return LocalProcessSet(path.resolve(), names, manifest().forbidden, namespace, manifest().libraries)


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
