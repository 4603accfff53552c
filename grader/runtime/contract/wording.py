"""Describe what a check did with an estimator, in words and as code that the student can paste."""

from typing import Any

import numpy as np

from ..cases import Case
from ..compare import Difference, Position
from ..display import SHOWN_ROWS, show, show_call, show_form, show_row
from ..snippets import snippet
from ..subject import Method, Subject


def arguments(method: Method, case: Case, query: str = "X_new") -> str:
    """What the method is called with, as code."""
    users, transformed = f"np.asarray({query})[:, 0], {case.k}", f"model.transform({query})"
    return {"query": query, "transformed": transformed, "users": users, "training": "X, y", "nothing": ""}[method.takes]


def method_call(name: str, arguments: str) -> str:
    method, _, option = name.removesuffix(")").partition("(")
    return f"{method}({', '.join(filter(None, [arguments, option]))})"


def describe_fit(subject: Subject, case: Case) -> str:
    """The sentence that opens most feedback, with the first rows of the example."""
    count, spec = len(case.y), subject.spec
    targets = [f", y = {show(target)}" * spec.supervised for target in case.y[:SHOWN_ROWS]]
    rows = [f"    X = {show_row(case.X, row)}{target}" for row, target in enumerate(targets)]
    rows += [f"    ... and {count - SHOWN_ROWS} more"] * (count > SHOWN_ROWS)
    how = "" if case.fitter == "fit" else f", with {case.fitter}"
    dtype = " (y has an integer dtype)" * (spec.supervised and case.y.dtype.kind == "i" and not case.has_classes)
    built = show_call(spec.name, kwargs=subject.settings(case.settings))
    return "\n".join([f"We fitted {built} on {count} row{'s' * (count > 1)}{how}{dtype}:", *rows])


def describe_result(case: Case, found: Difference) -> tuple[str, str, str]:
    """For a difference between two sets of outputs: which result it is in, and its two values."""
    method = str(found.path[0]) if found.path else "the result"
    if found.rows is None:
        values = (f"of {show_form(one)}" if found.kind == "shape" else show(one) for one in (found.got, found.wanted))
        return f"the result of `{method}`", next(values), next(values)
    row = show_row(case.X if method == case.fitter else case.query, found.row)
    if method == "recommend" and case.k:
        user = np.asarray(case.query)[found.row, 0]
        return f"an item in the list for user {user}", show(found.got), show(found.wanted)
    # In a DataFrame the path has the column's name and then the row. In an array it has the row first.
    place = found.path[1 if isinstance(found.path[2], Position) else 2] if len(found.path) > 2 else None
    column = "" if place is None else f", in column {place!r},"
    return f"the result of `{method}` for {row}{column}", show(found.got, 7), show(found.wanted, 7)


def example_code(subject: Subject, case: Case, *lines: str, other: Case | None = None, method: str = "") -> str:
    """Code that sets up an example, and then runs `lines`.

    In those, `{new}` stands for a new model, `{usual}` for one without the example's settings, `{fit}` and
    `{fit_other}` for a call that fits one, and `{ask}` for a call whose result shows the fault.
    """
    spec, settings = subject.spec, subject.settings(case.settings)
    values: dict[str, Any] = {"settings": settings} if settings else {}
    calls = {"new": f"{spec.name}({'**settings' * bool(settings)})"}
    if any("{usual}" in line for line in lines):
        values["usual"], calls["usual"] = subject.settings(other.settings if other else {}), f"{spec.name}(**usual)"
    for suffix, one in (("", case), ("_other", other)):
        if one:
            names = [f"X{suffix}", f"y{suffix}"][: 1 + spec.supervised]
            values |= dict(zip(names, spec.training(one), strict=False))
            calls[f"fit{suffix}"] = f"{one.fitter}({', '.join(names)})"
    method = method or "".join(subject.working_methods[-1:])
    given = arguments(spec.methods[method], case) if method in spec.row_methods else "X_new"
    calls["ask"] = method_call(method, given) if method in spec.methods else calls["fit"]
    body = [line.format(**calls) for line in lines]
    if any("X_new" in line for line in body):
        values["X_new"] = spec.given(case.query)
    if any("X, y)" in line for line in body):
        values["y"] = case.y
    return snippet(values, *body)


def fit_code(subject: Subject, case: Case, *names: str, expected: str = "") -> str:
    """Code that fits a model on the example, and prints these methods' results or these attributes."""
    fit = ["model.{fit}"]
    if case.fitter == "partial_fit":
        given = "X[rows], y[rows]" if subject.spec.supervised else "X[rows]"
        classes = ", classes=np.unique(y)" * (case.has_classes and subject.spec.estimator_type == "classifier")
        fit = [
            "for rows in slice(X.shape[0] // 2), slice(X.shape[0] // 2, None):",
            f"    model.partial_fit({given}{classes})",
        ]
    calls = {name: method_call(name, arguments(method, case)) for name, method in subject.spec.methods.items()}
    shown = [f"model.{(calls | {case.fitter: '{fit}'}).get(name, name)}" for name in names]
    comment = expected and "# " + " ".join(expected.split()).replace("{", "{{").replace("}", "}}")
    lines = ["model = {new}", *([] if case.fitter in names else fit), *(f"print({call})" for call in shown), comment]
    return example_code(subject, case, *lines)
