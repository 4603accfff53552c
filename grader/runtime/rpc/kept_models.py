"""Fit models in the student's process and keep them there, so that one fit can answer many questions."""

from contextlib import suppress
from copy import deepcopy
from typing import Any, Literal, NamedTuple

from numpy import ndarray

from . import operations
from .operations import FitRequest, Settings

# How a fit follows the one before: on a new instance, on the same one, or also on the same array objects, refilled.
Way = Literal["new", "refit", "same arrays"]


class Conduct(NamedTuple):
    """What one fit did besides learning."""

    # What `fit` returned in words, unless it was the model.
    returned: str | None
    attributes_before: list[str]
    attributes_after: list[str]
    # Each hyperparameter that changed, with its new value.
    changed_settings: list[tuple[str, str]]
    # The first method that changed an argument, and that argument.
    changed_argument: list[str] | None


class KeptModels:
    def __init__(self, cls: Any) -> None:
        self._cls = cls
        self._models: dict[str, Any] = {}
        self._training: tuple[Any, ...] = ()
        self._fitted: tuple[Settings, Settings, Conduct | None] | None = None

    def build(self, slot: str, settings: Settings) -> None:
        self._models.pop(slot, None)  # First, so that the two are never in memory together.
        self._models[slot] = self._cls(**settings)

    def change_settings(self, slot: str, settings: Settings, names: list[str]) -> None:
        """Give these hyperparameters the values that a new instance with `settings` has."""
        usual = settings if settings.keys() >= set(names) else self._cls(**settings).get_params(deep=False)
        self._models[slot].set_params(**{name: usual[name] for name in names})

    def fit(self, slot: str, way: Way, settings: Settings, request: FitRequest, watches: bool) -> Any:
        """The outputs and the attributes. With `watches`, also the conduct."""
        self._fitted = None
        if way == "new":
            self.build(slot, settings)
        model, training = self._models[slot], request.training
        if way == "same arrays":
            training = _refilled(self._training, training)
        elif "training" in request.methods.values():
            training = deepcopy(training)
        self._training, fitting = training, request._replace(training=training, methods={})
        before = _stored_prints(model) if watches else {}
        self._fitted = (
            _watched_fit(model, before, fitting) if watches else (*operations.fit_and_ask(model, fitting), None)
        )
        outputs, attributes, conduct = self._fitted
        asked, changed = self.ask(slot, request, watches)
        if conduct:  # A method other than `fit` may change a hyperparameter too.
            conduct = conduct._replace(
                changed_settings=conduct.changed_settings or _changed_settings(model, before),
                changed_argument=conduct.changed_argument or changed,
            )
        return outputs | asked, attributes, conduct and tuple(conduct)

    def use(self, slot: str, way: Way, settings: Settings, request: FitRequest) -> None:
        """Fit and predict, for what that may leave behind. Other checks judge a prediction that crashes."""
        self.fit(slot, way, settings, request._replace(methods={}), False)
        for query in (request.query, request.training[0][:20]):
            with suppress(Exception):
                self.ask(slot, request._replace(query=query), False)
                return

    def after_crash(self) -> Any:
        """What the latest fit gave before any method was called, or None if it was that fit that crashed."""
        return self._fitted and (*self._fitted[:2], self._fitted[2] and tuple(self._fitted[2]))

    def ask(self, slot: str, request: FitRequest, watches: bool) -> tuple[Settings, list[str] | None]:
        """The outputs of a fitted model. With `watches`, also the first method that changed its argument."""
        model, asking = self._models[slot], request._replace(fitter="", attributes={})
        if not watches:
            return operations.fit_and_ask(model, asking)[0], None
        outputs: Settings = {}
        changed = None
        for name, takes in request.methods.items():
            is_inverse = takes == "transformed"
            given = model.transform(request.query.copy()) if is_inverse else request.query.copy()
            before = operations.fingerprint(given)
            one = asking._replace(query=given, methods={name: "query" if is_inverse else takes})
            outputs |= operations.fit_and_ask(model, one)[0]
            if not changed and operations.fingerprint(given) != before:
                changed = [name, "Z" if is_inverse else "X_new"]
        return outputs, changed

    def ask_in_calls(self, slot: str, request: FitRequest, queries: list[Any]) -> list[Settings]:
        return [self.ask(slot, request._replace(query=query), False)[0] for query in queries]


def _stored_prints(model: Any) -> Settings:
    return {name: (type(one), operations.fingerprint(one)) for name, one in operations.stored(model).items()}


def _changed_settings(model: Any, before: Settings) -> list[tuple[str, str]]:
    changed = (name for name, now in _stored_prints(model).items() if before.get(name, now) != now)
    return [(name, repr(getattr(model, name))[:100]) for name in changed]


def _watched_fit(model: Any, settings: Settings, request: FitRequest) -> tuple[Settings, Settings, Conduct]:
    before, returned = operations.public_attributes(model), None
    prints = list(map(operations.fingerprint, request.training))
    if request.fitter == "fit":
        returned, request = operations.fit(model, request.training, {}), request._replace(fitter="")
    elif request.fitter == "partial_fit":
        is_self = operations.fit_in_two_parts(model, request.training)
        returned, request = None if is_self else "something else", request._replace(fitter="")
    outputs, attributes = operations.fit_and_ask(model, request)
    changed = _changed_settings(model, settings)
    arguments = zip("Xy", request.training, prints, strict=False)
    touched = next((["fit", name] for name, value, old in arguments if operations.fingerprint(value) != old), None)
    return outputs, attributes, Conduct(returned, before, operations.public_attributes(model), changed, touched)


def _refilled(tables: tuple[Any, ...], contents: tuple[Any, ...]) -> tuple[Any, ...]:
    for table, new in zip(tables, contents, strict=True):
        if isinstance(table, ndarray):
            table[...] = new
        elif hasattr(table, "iloc"):
            for name in new:
                table[name] = new[name].array
        else:
            table.data, table.indices, table.indptr = new.data, new.indices, new.indptr
    return tables
