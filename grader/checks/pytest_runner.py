"""Collect the instructor's pytest checks once, and run any one of them on any submission."""

import inspect
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import hypothesis
import pytest
from _pytest.runner import runtestprotocol

from grader.checks.calls import CallAgreement, call_code
from grader.checks.check import MARKER, Check, is_leakage
from grader.checks.context import CheckContext
from grader.checks.property_replay import Property
from grader.checks.scoring import Sealed
from grader.datasets.hypothesis_setup import SETTINGS
from grader.errors import UsageError
from grader.runtime.display import show, show_call
from grader.runtime.faults import Crash, ForbiddenImport, Mistake
from grader.runtime.pytorch.library import SeparateGenerator, seed_torch
from grader.runtime.rpc.tensor_links import linked_check
from grader.runtime.subject import Subject

_UNUSED_PLUGINS = "cacheprovider terminal logging warnings faulthandler unraisableexception threadexception stepwise"


class HiddenChecks:
    """A pytest plugin that keeps its session open. It supplies the fixtures, and catches what a check raises."""

    def __init__(self, context: CheckContext, agreements: dict[str, CallAgreement]) -> None:
        self._context, self._agreements = context, agreements
        self._current: Subject | None = None
        self._shrinking = False
        self._last_call_before: object = None
        self._raised: list[BaseException] = []
        self._properties: dict[object, Property] = {}

    def collect(self) -> list[Check]:
        reference = self._context.reference
        folder = reference.assignment.solution_dir
        if not (files := sorted(map(str, folder.glob("test_*.py")))):
            return []
        options = ["-c", os.devnull, f"--rootdir={folder}", f"--confcutdir={folder}", "-s", "--assert=plain"]
        options += ["--import-mode=importlib", *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split())]
        hypothesis.settings.register_profile("before grading", hypothesis.settings.default)
        hypothesis.settings.register_profile("grading", SETTINGS)
        hypothesis.settings.load_profile("grading")
        _ = reference.module  # Loading it seeds torch too.
        seed_torch(self._context.seed("hidden checks"))
        try:
            with reference.importable(), patch.dict(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS=""):
                config = pytest.Config.fromdictargs({}, [*options, *files])
                config.pluginmanager.register(self)
                config.addinivalue_line("markers", MARKER)
                config.hook.pytest_configure.call_historic(kwargs={"config": config})
                session = pytest.Session.from_config(config)
                config.hook.pytest_sessionstart(session=session)
                items = session.perform_collect(files)
        finally:
            hypothesis.settings.load_profile("before grading")
        if self._raised:
            raise UsageError(f"The hidden checks in {folder} cannot be loaded:\n{self._raised[0]}")
        return [self._as_check(item) for item in items if isinstance(item, pytest.Function)]

    def _as_check(self, item: pytest.Function) -> Check:
        place = f"{item.path}, {item.originalname}"
        if not (marker := item.get_closest_marker(MARKER)):
            raise UsageError(f'{place} has no points. Put @check("Subject", points=1, hint="...") above it.')
        parameters = dict(item.callspec.params)
        name, known = str(parameters.pop("subject")), self._agreements
        if name not in known:
            raise UsageError(f"{place} checks {name!r}, which is no subject. Use one of: {', '.join(known)}.")
        if unknown := sorted(set(item.fixturenames) - {"request", *parameters, *item._fixtureinfo.name2fixturedefs}):
            raise UsageError(f"{place} takes `{unknown[0]}`, which is no fixture. Check its spelling.")
        category = marker.kwargs["category"]
        if "sealed" in item.fixturenames and category != "rmse":
            raise UsageError(
                f'{place} uses the sealed split. Give it category="rmse", so that its feedback is guarded.'
            )
        label = item.originalname.removeprefix("test_")
        suffix = "-".join(part for part in item.callspec.id.split("-") if part != name)
        title = (inspect.getdoc(item.function) or label.replace("_", " ").capitalize()).partition("\n")[0]
        return Check(
            id=f"{name}.{label}" + (f".{re.sub(r'[^A-Za-z0-9_-]', '_', suffix)}" if suffix else ""),
            subject=name,
            category=category,
            title=title.rstrip(".") + (f" ({suffix})" if suffix else ""),
            points=marker.kwargs["points"],
            hint=marker.kwargs["hint"],
            run=partial(self._run, item, False),
            confirm=partial(self._run, item, True),
            sees_sealed_rows=category == "rmse",
            fails_on_crash=category != "leakage",
            forfeits=lambda other: category == "leakage" and is_leakage(other),
            is_custom=True,
        )

    def _run(self, item: pytest.Function, shrinking: bool, subject: Subject) -> None:
        self._current, self._shrinking, self._raised = subject, shrinking, []
        self._last_call_before = subject.calls[-1] if subject.calls else None
        with linked_check(self._context.seed(item.name)) if self._context.reference.torch else nullcontext():
            # With the session as the next item, session-scoped fixtures live for the whole batch.
            runtestprotocol(item, log=False, nextitem=item.session)  # type: ignore[arg-type]
        self._current = None
        if self._raised:
            raise self._raised.pop(0)

    def _worded(self, error: BaseException) -> BaseException:
        """Say what was asked of the student's code, and never quote the check's own source."""
        assert self._current
        if isinstance(error, pytest.skip.Exception):
            return RuntimeError("a hidden check cannot be skipped: points need proof of a pass")
        if not isinstance(error, (AssertionError, pytest.fail.Exception)):
            return error
        subject = self._current
        if not subject.calls or subject.calls[-1] is self._last_call_before or isinstance(error, ForbiddenImport):
            return (
                error if isinstance(error, Mistake) else Mistake(str(error).strip() or "The result is not as required.")
            )
        args, kwargs, *result = subject.calls[-1]
        call, code = (
            show_call(subject.name, args, kwargs),
            "" if subject.spec.is_class else call_code(subject.name, args, kwargs),
        )
        if isinstance(error, Crash) and not (result or error.action):
            return Crash(error.error, call, code=code)
        if isinstance(error, Mistake):
            error.code = error.code or code
            return error
        came = f"{call} returned {show(result[0])}." if result and not subject.spec.is_class else ""
        mistake = Mistake("\n".join(filter(None, [came, str(error).strip() or "That is not as required."])), code=code)
        return mistake.with_traceback(error.__traceback__)

    @contextmanager
    def _drawing_once(self, name: str) -> Iterator[None]:
        """What is made once for the batch must not shift the random tensors that the first student gets."""
        with SeparateGenerator().in_use():
            seed_torch(self._context.seed(f"made once: {name}"))
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, object, object]:
        with nullcontext() if fixturedef.scope == "function" else self._drawing_once(fixturedef.argname):
            return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._raised.append(UsageError(report.longreprtext))

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if marker := metafunc.definition.get_closest_marker(MARKER):
            metafunc.parametrize("subject", marker.args, indirect=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool:
        test = pyfuncitem.obj
        fixtures = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        try:
            if not hypothesis.is_hypothesis_test(test):
                test(**fixtures)
                return True
            if test not in self._properties:
                with self._drawing_once(pyfuncitem.originalname):
                    self._properties[test] = Property(test, self._context.seed(pyfuncitem.originalname))
            if self._shrinking:
                self._properties[test].shrink(fixtures, self._worded)
            else:
                self._properties[test].replay(fixtures)
        except (AssertionError, pytest.fail.Exception) as error:
            raise self._worded(error) from None
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        if call.excinfo:
            error = call.excinfo.value
            self._raised.append(self._worded(error) if isinstance(error, pytest.skip.Exception) else error)
        assert call.when != "collect"
        return pytest.TestReport(
            item.nodeid, item.location, {}, "failed" if call.excinfo else "passed", None, call.when
        )

    @pytest.fixture(autouse=True)
    def subject(self) -> Subject:
        assert self._current
        return self._current

    @pytest.fixture
    def agrees(self, subject: Subject) -> Callable[..., Any]:
        return partial(self._agreements[subject.name].agrees, subject)

    @pytest.fixture(scope="session")
    def reference(self) -> Any:
        return self._context.reference.module

    @pytest.fixture(scope="session")
    def train(self) -> tuple[Any, Any]:
        return self._context.training_rows

    @pytest.fixture(scope="session")
    def sealed(self) -> Sealed:
        return Sealed(self._context.sealed_split(self._context.split))
