"""A release's pytest plugin: the `student` fixture, and the contract rules as tests. It needs no grader."""

import os
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from .contract.fitting import fit_and_ask
from .contract.loading import imports, loads
from .contract.modules import module_rules
from .contract.recommendations import LIST_RULES
from .contract.rules import RULES
from .environment import differences
from .faults import CannotJudge, Mistake
from .notebook.leaks import does_not_leak, in_row_order
from .notebook.results import has_value, is_flat, one_for_each_row
from .notebook.tables import FOLD, TRAIN, Tables
from .public import RELEASE, load_work, manifest, work_file
from .rpc.local import LocalProcessSet
from .subject import Spec, Subject

_MAX_CODE = 4000


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--file", type=Path, help="the module or notebook to check")


def pytest_configure(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin("in_memory"):
        os.environ["MPLBACKEND"] = "agg"  # A plot must not open a window and wait.


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    terminalreporter.write_line(
        "These checks cover the conventions and the handout's own examples. They do not compare your values with the"
        " reference's, as the hidden checks do, so passing them does not show that your results are right."
    )
    if found := differences(manifest().environment):
        terminalreporter.write_line(
            f"Your versions differ from the grader's: you have {', '.join(found)}. Code that passes here may fail"
            f" there. Use Python {manifest().environment['python']}, and run:"
            " pip install -r selfcheck/requirements.txt",
            yellow=True,
        )
    if not config.pluginmanager.has_plugin("in_memory"):
        with suppress(pytest.exit.Exception):
            checked = config.getoption("file", None) or work_file().name
            terminalreporter.write_line(f"Checked {checked}. For another file, add --file=PATH.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "rule" in metafunc.fixturenames:
        pairs = [(s.name, rule) for s in manifest().specs for rule in _rules(s)]
        metafunc.parametrize(("name", "rule"), pairs, ids=[f"{name}.{rule.__name__}" for name, rule in pairs])


def _rules(spec: Spec) -> list[Callable[[Subject], None]]:
    if spec.predicts:
        return [predictions_do_not_leak, is_flat]
    if spec.forwards:
        return [loads, *module_rules(spec)]
    lists = LIST_RULES if spec.estimator_type == "recommender" else ()
    timed = [is_fast_enough] * bool(spec.fit_limit and not spec.sparse)
    return [has_value] if spec.is_result else [loads, *(RULES[name] for name in spec.rules), *lists, *timed]


def is_fast_enough(subject: Subject) -> None:
    """It only warns, because the grader's machine may be faster or slower than this one."""
    columns, limit, example = manifest().columns, manifest().seconds, subject.spec.cases[0]
    if not (columns and (RELEASE / TRAIN).exists()):
        return
    train = Tables.read(RELEASE, columns).train
    X = train.drop(columns=[columns.target, *[FOLD] * columns.has_folds])
    started = time.perf_counter()
    fit_and_ask(
        subject,
        replace(example, X=X if hasattr(example.X, "iloc") else X.to_numpy(), y=train[columns.target].to_numpy()),
    )
    if (seconds := time.perf_counter() - started) > limit / 2:
        warnings.warn(
            f"One fit of {subject.name} on {TRAIN} took {seconds:.1f} seconds here. The grader allows {limit:g} on one"
            " core, for the fit and all the sealed rows' predictions. A model that runs out gets no sealed score.",
            stacklevel=1,
        )


def predictions_do_not_leak(subject: Subject) -> None:
    for rule in (one_for_each_row, in_row_order, does_not_leak):
        rule(subject)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call() -> Generator[None, object, object]:
    try:
        return (yield)
    except Mistake as mistake:
        message = str(mistake) + f"\n\nTo see it, paste this below your code:\n\n{mistake.code}" * (
            0 < len(mistake.code) < _MAX_CODE
        )
    except CannotJudge as reason:
        message = f"This cannot be judged, and so would earn nothing: {reason}."
    pytest.fail(message, pytrace=False)


@pytest.fixture
def own_processes(pytestconfig: pytest.Config) -> Iterator[LocalProcessSet]:
    in_memory, chosen = pytestconfig.pluginmanager.get_plugin("in_memory"), pytestconfig.getoption("file", None)
    if chosen and not chosen.is_file():
        pytest.exit(f"{chosen} does not exist", 2)
    with closing(load_work(chosen, getattr(in_memory, "namespace", None))) as processes:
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
        found = Subject(next(spec for spec in manifest().specs if spec.name == name), own_processes)
        (has_value if found.spec.is_result else loads)(found)
        imports(found)
        return found

    return subject
