"""Work out an estimator's interface from its reference: how it is built and fitted, and what its methods return."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from grader.runtime.cases import Case, take
from grader.runtime.compare import NotComparable, as_array, difference
from grader.runtime.contract.fitting import FitResult, fit_and_ask, moved, results
from grader.runtime.contract.rules import RULES
from grader.runtime.contract.state import before_fit
from grader.runtime.pytorch.skorch_nets import is_net
from grader.runtime.rpc.operations import accepts
from grader.runtime.subject import Method, Spec
from grader.tasks.methods import FITTERS, callable_methods, starter_methods, with_form, with_options
from grader.tasks.task import Task


def constructor_arguments(task: Task, key: str, given: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """One table of the configuration as arguments, once they are known to fit the reference together with `others`."""
    signature = inspect.signature(task.definition)
    try:
        signature.bind(**others | given)
    except TypeError as error:
        raise task.error(key, f"{task.name}: {error}", f"It takes {signature}; required ones go in `args`.") from None
    given = task.context.reference.evaluate(given, f"subjects.{task.name}.{key}")
    # TOML has no tuples.
    tuples = {name for name, parameter in signature.parameters.items() if isinstance(parameter.default, tuple)}
    return {
        name: tuple(value) if name in tuples and isinstance(value, list) else value for name, value in given.items()
    }


def fitted_attributes(task: Task) -> dict[str, int | None]:
    """`user_means_[user]` is the attribute `user_means_`, to be read at the ids in the users' column."""
    found, columns = {}, task.context.data_kind.id_columns
    for entry in task.config.fitted:
        name, _, column = entry.rstrip("]").partition("[")
        if column and column not in columns:
            raise task.error("fitted", f"{entry!r} is not understood", "Index by [user] or [item], for ratings.")
        found[name] = columns.get(column)
    return found


def complete_interface(
    task: Task, spec: Spec, model: Any, standard: tuple[str, ...], cases: list[Case]
) -> tuple[Spec, Case]:
    """`spec` with its methods and rules, and the first of the `cases` on which the reference works."""
    shown = starter_methods(task.context.reference, task.definition)
    methods = spec.methods | callable_methods(model, dict.fromkeys([*standard, *shown]))
    methods |= with_options(task.context.reference, task.definition, methods) if task.config.match else {}
    fitters = {
        name: Method("query") for name in FITTERS if hasattr(model, name) and (name in standard or name in shown)
    }
    # A model that cannot be asked about new rows, such as DBSCAN, shows its results through `fit_predict` alone.
    has_query = any(method.takes == "query" for method in methods.values())
    fitter = "fit" if has_query or not fitters else next(iter(fitters))
    spec = replace(spec, methods=methods, fitters=fitters, accepts_y=accepts(model.fit, 2))
    spec, case, fit = _first_working(
        task, spec, [replace(case, fitter=fitter) for case in cases], accepts(model.fit, 1)
    )
    if is_net(model) and as_array(fit.outputs.get("predict")).shape[1:] == (1,):
        fit = _fitted(task, spec := replace(spec, allows_column=True), case)
    few = replace(case, query=take(case.query, np.arange(2)))
    outputs = [(fit, len(case.query)), (_fitted(task, spec, few), 2)]
    is_classifier = spec.estimator_type == "classifier"
    # A method of the author's own that cannot be called in this way is left to hidden checks.
    methods = {
        name: with_form(method, name, [(one.outputs.get(name), count) for one, count in outputs], labels=is_classifier)
        for name, method in methods.items()
        if name in fit.outputs and (name in standard or _is_comparable(fit.outputs[name]))
    }
    spec = replace(spec, methods=methods)
    for name in list(fitters):
        if name in (own := _fitted(task, spec, replace(case, fitter=name))).crashes:
            del fitters[name]
        elif name in own.outputs:
            fitters[name] = with_form(fitters[name], name, [(own.outputs[name], len(case.y))], labels=False)
        else:
            fitters[name] = Method("nothing")
    if not spec.row_methods and fitter == "fit":
        remedy = "Give it `predict`, `transform` or another method that takes X, or set `builtin = false`."
        raise task.error("", f"{task.name} has no method that gives a result for each row", remedy)
    _require_attributes(task, fit)
    subject = task.context.reference.subject(replace(spec, cases=(case,)))
    guarded = tuple(name for name in spec.row_methods if name in standard or not before_fit(subject, subject(), name))
    # skorch has no seed of its own. If the reference adds none, students need not either.
    is_unseeded = is_net(model) and moved(results(subject, case, seed=1), results(subject, case, seed=2))
    rules = tuple(name for name in _rules(task, spec) if not (is_unseeded and name == "reproducible"))
    return replace(spec, guarded_methods=guarded, rules=rules), case


def _fitted(task: Task, spec: Spec, case: Case) -> FitResult:
    with task.context.reference.time_limit():
        return fit_and_ask(task.context.reference.subject(spec), case)


def _first_working(task: Task, spec: Spec, cases: list[Case], takes_x_alone: bool) -> tuple[Spec, Case, FitResult]:
    """Also decides whether the model is supervised. It is not if it gives the same results without y."""
    main = next(iter(spec.methods), cases[0].fitter)
    spec = replace(spec, supervised=spec.accepts_y)
    for case in (case for one in cases for case in (one, one.on_seen_rows())):
        if (main in (fit := _fitted(task, spec, case)).outputs and not _has_nan(fit.outputs[main])) or (
            case is cases[-1] and main in fit.outputs
        ):
            break
    else:
        crash = next(iter(_fitted(task, spec, cases[0]).crashes.values()), None)
        cause = f"the reference fails on an example of {len(cases[0].y)} rows ({crash.error.text if crash else main})"
        raise task.error("", cause, "Correct it, or check `kind`, `frame` and `min_rows` in [data].")
    if spec.supervised and takes_x_alone and spec.estimator_type not in ("regressor", "classifier", "recommender"):
        unsupervised = replace(spec, supervised=False)
        if not moved(_fitted(task, unsupervised, case).outputs, fit.outputs):
            return unsupervised, case, fit
    return spec, case, fit


def _has_nan(output: Any) -> bool:
    return isinstance(output, np.ndarray) and output.dtype.kind == "f" and bool(np.isnan(output).all())


def _is_comparable(value: Any) -> bool:
    try:
        difference(value, value)
    except NotComparable:
        return False
    return True


def _require_attributes(task: Task, fit: FitResult) -> None:
    for name in fitted_attributes(task):
        if name not in fit.attributes:
            raise task.error("fitted", f"the reference has no {name} after fit", "Check the spelling.")
        if task.config.match and not _is_comparable(fit.attributes[name]):
            remedy = "Store numbers, text, arrays or containers of those, or check it in a hidden check."
            raise task.error("fitted", f"{name} holds an object that cannot be compared", remedy)


def _rules(task: Task, spec: Spec) -> tuple[str, ...]:
    if unknown := set(task.config.skip_rules) - RULES.keys():
        raise task.error("skip_rules", f"unknown value {min(unknown)!r}", f"Use some of: {', '.join(RULES)}.")
    skipped = {*task.config.skip_rules, *([] if spec.mixin else ["declares_kind"])}
    skipped |= set() if spec.row_methods else {"refuses_before_fit", "rows_independent"}
    return tuple(name for name in RULES if name not in skipped)
