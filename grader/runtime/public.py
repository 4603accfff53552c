"""A release's pytest plugin: the `student` fixture, and the contract rules as tests. Needs no grader."""

import builtins
import json
import math
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from .contract.loading import forbidden_import, loads
from .contract.rules import RULES
from .faults import Mistake
from .loader.slicer import Slicer
from .manifest import Manifest, read_manifest
from .rpc.local import LocalProcessSet
from .subject import Subject

RELEASE = Path(__file__).resolve().parents[1]


@cache
def _settings() -> Any:
    return json.loads(Path(__file__).with_name("assignment.json").read_text("utf-8"))


@cache
def _manifest() -> Manifest:
    return read_manifest(_settings())


@cache
def _work_file() -> Path:
    """The module, unless it is the notebook that has been worked on."""
    found = [path for suffix in (".py", ".ipynb") if (path := RELEASE / f"{_manifest().name}{suffix}").exists()]
    if not found:
        pytest.exit(f"{_manifest().name}.py is not in {RELEASE}. Name your file with --file=PATH.", 2)
    return min(found, key=_unfinished)


def _unfinished(path: Path) -> tuple[float, int]:
    """How many of the wanted definitions are missing or unfinished, and how many stubs are left."""
    try:
        slicer = Slicer(path)
    except (ValueError, SyntaxError, LookupError):
        return math.inf, 0
    last = [slicer.binders(spec.name)[-1:] or slicer.binders("*") for spec in _manifest().specs]
    stubs = sum(unit.text.count("raise NotImplementedError") for unit in slicer.units)
    return sum(all(statement.is_stub for statement in found) for found in last), stubs


def _processes(path: Path | None, namespace: dict[str, Any] | None = None) -> LocalProcessSet:
    path = RELEASE / f"{_manifest().name}.ipynb" if namespace is not None else path or _work_file()
    names = [spec.name for spec in _manifest().specs]
    return LocalProcessSet(path.resolve(), names, _manifest().forbidden, namespace, _settings()["libraries"])


def definitions() -> ModuleType:
    """Your classes and functions: those in memory in a notebook, or else loaded as the grader loads your file."""
    os.chdir(RELEASE)  # As during grading, so that data/train.csv is found.
    shell = getattr(builtins, "get_ipython", lambda: None)()
    namespace = getattr(shell, "user_ns", {})
    in_memory = any(spec.name in namespace for spec in _manifest().specs)
    return _processes(None, namespace if in_memory else None).shared().server.module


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


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--file", type=Path, help="the module or notebook to check")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin("in_memory"):
        with suppress(pytest.exit.Exception):
            checked = config.getoption("file", None) or _work_file().name
            terminalreporter.write_line(f"Checked {checked}. For another file, add --file=PATH.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "rule" in metafunc.fixturenames:
        pairs = [(s.name, rule) for s in _manifest().specs for rule in (loads, *(RULES if s.methods else ()))]
        metafunc.parametrize(("name", "rule"), pairs, ids=[f"{name}.{rule.__name__}" for name, rule in pairs])


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call() -> Generator[None, object, object]:
    try:
        return (yield)
    except Mistake as mistake:
        message = str(mistake)
    pytest.fail(message, pytrace=False)


@pytest.fixture
def own_processes(pytestconfig: pytest.Config) -> Iterator[LocalProcessSet]:
    in_memory, chosen = pytestconfig.pluginmanager.get_plugin("in_memory"), pytestconfig.getoption("file", None)
    if chosen and not chosen.is_file():
        pytest.exit(f"{chosen} does not exist", 2)
    with closing(_processes(chosen, getattr(in_memory, "namespace", None))) as processes:
        before = os.getcwd()
        os.chdir(RELEASE)
        try:
            yield processes
        finally:
            os.chdir(before)


@pytest.fixture
def student(own_processes: LocalProcessSet) -> Callable[[str], Subject]:
    """`student("Name")` is your class or function, freshly loaded as the grader would load it."""

    def subject(name: str) -> Subject:
        found = Subject(next(spec for spec in _manifest().specs if spec.name == name), own_processes)
        loads(found)
        if use := own_processes.shared().reading.forbidden.get(name):
            raise forbidden_import(name, use)
        return found

    return subject
