"""Load the course's own code, and describe each subject from its configuration and its reference."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from sklearn.base import is_classifier, is_regressor

from grader.checks.examples import Examples
from grader.course.config import config_error
from grader.course.folder import Assignment
from grader.course.starter import reference_source
from grader.course.variants import read_variants, variant_source
from grader.datasets.store import data_settings
from grader.errors import UsageError
from grader.runtime.cases import Case
from grader.runtime.contract.fitting import split_attribute
from grader.runtime.faults import Mistake
from grader.runtime.rpc.local import LocalProcessSet
from grader.runtime.subject import Kind, Spec, Subject

# The name of the one tier of a subject that has no anchors.
REFERENCE = "reference"


class Reference:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        with self._own_folder():
            self.module = _execute(reference_source(assignment), assignment.reference_path)

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        folders, before = [self.assignment.solution_dir, self.assignment.public_dir], set(sys.modules)
        sys.path[:0] = map(str, folders)
        cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            yield
        finally:
            del sys.path[: len(folders)]
            sys.dont_write_bytecode = cached
            # Forgotten again, so that another assignment can use the same names.
            for name in set(sys.modules) - before:
                if Path(getattr(sys.modules[name], "__file__", None) or "/").parent in folders:
                    del sys.modules[name]

    @contextmanager
    def importable(self) -> Iterator[None]:
        """While hidden checks and anchors load, they can import the reference by its name."""
        with self._own_folder():
            if self.assignment.name not in sys.modules:
                sys.modules[self.assignment.name] = self.module
            yield

    def model(self, spec: Spec, tier: str) -> Any:
        """The unfitted model behind a tier."""
        return getattr(self.module, spec.name)(**spec.args) if tier == REFERENCE else self.anchor(spec.name, tier)

    def anchor(self, subject: str, name: str) -> Any:
        path = self.assignment.solution_dir / "anchors.py"
        if not hasattr(self._anchors, name):
            key = f"subjects.{subject}.tiers"
            raise config_error(self.assignment.config_path, key, f"{path} does not define {name}", "Define it there.")
        return getattr(self._anchors, name)()

    @cached_property
    def _anchors(self) -> ModuleType:
        path = self.assignment.solution_dir / "anchors.py"
        with self.importable():
            return _execute(path.read_text("utf-8-sig") if path.exists() else "", path)

    def subject(self, spec: Spec) -> Subject:
        """The reference behind the same stand-in as a student's code, so that results have the same form."""
        return _local_subject(spec, self.module, self.assignment.reference_path)

    def spec(self, name: str, examples: Examples | None) -> Spec:
        config = self.assignment.config.subjects[name]
        if not callable(definition := getattr(self.module, name, None)):
            raise self._error(
                name, "", f"{self.assignment.reference_path} does not define {name}", "Check the spelling."
            )
        if not inspect.isclass(definition):
            return Spec(name=name, kind="function", tolerance=config.tolerance)
        if examples is None:
            raise self._error(name, "", "an estimator needs data", 'Add a [data] table, such as kind = "regression".')
        args = self._settings(name, "args", config.args)
        settings = tuple(self._settings(name, "settings", args | one, only=one) for one in config.settings)
        kind, methods = self._kind(name, definition(**args))
        wants_labels = data_settings(self.assignment).kind == "classification"
        if kind != "transformer" and wants_labels != (kind == "classifier"):
            cause, remedy = f"{name} is a {kind}", "Choose the kind of data that suits it."
            raise config_error(self.assignment.config_path, "data.kind", cause, remedy)
        try:
            for entry in config.fitted:
                split_attribute(entry)
        except KeyError:
            raise self._error(name, "fitted", f"{entry!r} is not understood", "Index by [user] or [item].") from None
        self._require_fitted(name, definition(**args), examples.usual[0])
        plain = [*examples.usual, *(examples.edges if config.match else examples.edges[-1:])]
        # Every setting meets an ordinary example, and another one that differs from setting to setting.
        varied = [
            replace(case, settings=one)
            for number, one in enumerate(settings)
            for case in (plain[number % 2], plain[-2 - number % (len(plain) - 1)])
        ]
        return Spec(
            name=name,
            kind=kind,
            methods=methods,
            args=args,
            settings=settings,
            fitted=tuple(config.fitted),
            tolerance=config.tolerance,
            cases=(*plain, *varied),
        )

    def _require_fitted(self, name: str, model: Any, case: Case) -> None:
        try:
            model.fit(case.X.copy(), case.y.copy())
        except Exception as error:
            cause = f"the reference cannot be fitted on an example of {len(case.y)} rows ({error!r})"
            remedy = "Correct it, or check `kind`, `frame` and `min_rows` in [data]."
            raise self._error(name, "", cause, remedy) from None
        for attribute, _ in map(split_attribute, self.assignment.config.subjects[name].fitted):
            if not hasattr(model, attribute):
                raise self._error(name, "fitted", f"the reference has no {attribute} after fit", "Check the spelling.")

    def _settings(self, name: str, key: str, given: dict[str, Any], only: Any = None) -> dict[str, Any]:
        signature = inspect.signature(getattr(self.module, name))
        try:
            signature.bind(**given)
        except TypeError as error:
            raise self._error(
                name, key, f"{name}: {error}", f"It takes {signature}; required ones go in `args`."
            ) from None
        # TOML has no tuples.
        tuples = {key for key, parameter in signature.parameters.items() if isinstance(parameter.default, tuple)}
        return {key: tuple(given[key]) if key in tuples else given[key] for key in (given if only is None else only)}

    def _kind(self, name: str, model: Any) -> tuple[Kind, tuple[str, ...]]:
        if hasattr(model, "__sklearn_tags__"):
            if is_regressor(model):
                return "regressor", ("predict",)
            if is_classifier(model):
                return "classifier", ("predict", "predict_proba") if hasattr(model, "predict_proba") else ("predict",)
            if hasattr(model, "fit_transform"):
                return "transformer", ("transform",)
        remedy = (
            "In the reference, put RegressorMixin, ClassifierMixin or TransformerMixin to the left of BaseEstimator."
        )
        raise self._error(name, "", f"{name} is no scikit-learn estimator", remedy)

    def _error(self, name: str, key: str, cause: str, remedy: str) -> UsageError:
        return config_error(self.assignment.config_path, f"subjects.{name}.{key}".rstrip("."), cause, remedy)

    def known_mistakes(self, spec: Spec) -> list[tuple[Subject, str]]:
        """The known-wrong variants of one subject that come with a hint."""
        found = []
        for name, variant in read_variants(self.assignment).variants.items():
            if variant.hint and any(fnmatchcase(spec.name, pattern.partition(".")[0]) for pattern in variant.fails):
                path = self.assignment.reference_path
                with self._own_folder():
                    module = _execute(variant_source(self.assignment, name, variant), path)
                found.append((_local_subject(spec, module, path), variant.hint))
        return found


def diagnose(known: list[tuple[Subject, str]], behaves_alike: Callable[[Subject], bool]) -> str:
    """The hint of the first known mistake that gives the student's results."""
    for variant, hint in known:
        try:
            if behaves_alike(variant):
                return hint
        except Mistake:
            continue
    return ""


def _local_subject(spec: Spec, module: ModuleType, path: Path) -> Subject:
    return Subject(spec, LocalProcessSet(path, [spec.name], namespace=vars(module)))


def _execute(source: str, path: Path) -> ModuleType:
    module = ModuleType(f"course_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look themselves up here.
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise UsageError(f"{place} cannot be loaded: {type(error).__name__}: {error}. Correct it.") from None
    finally:
        del sys.modules[module.__name__]
    return module
