"""Put a model through a series of fits, and see what it says after the last."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..cases import Case, take
from ..compare import as_array
from ..faults import Crash
from ..rpc.kept_models import KeptModels, Way
from ..subject import Subject
from .fitting import Outputs, flat_outputs, kept_models, request, training_key

_SLOT, _RIVAL = "history", "rival"


class Step(NamedTuple):
    case: Case
    # Beyond the ways to fit: "build" only builds the model, and "rival" fits another instance and leaves this one be.
    way: Way | Literal["build", "rival"] = "refit"
    # Whether its results are wanted. Those of the last step always are.
    is_compared: bool = False


class History:
    """One model, in the process of `subject`. Where a step has other settings, `set_params` gives them."""

    def __init__(self, subject: Subject, seed: int = 0, fixed: dict[str, Any] | None = None) -> None:
        self._subject, self._seed, self._fixed = subject, seed, fixed or {}
        self._models, self._latest = kept_models(subject), Case(None, np.empty(0), None)

    def take(self, step: Step, query: Any = None) -> Outputs:
        """A step that is not compared gives nothing. It is asked about `query`, which it may remember."""
        subject, case, seed = self._subject, step.case, self._seed
        settings, asked = (
            subject.settings(self._fixed | case.settings),
            request(subject, case, subject.observed_methods),
        )
        if step.way == "build":
            subject.ask(KeptModels.build, self._models, _SLOT, settings, seed=seed)
        elif step.way == "rival":
            subject.count_fit()
            subject.ask(KeptModels.use, self._models, _RIVAL, "new", settings, asked._replace(methods={}), seed=seed)
            return self.ask_again()
        elif step.way != "new" and training_key(case)[3:] != training_key(self._latest)[3:]:
            names = list(subject.mends.renamed(self._latest.settings | case.settings))
            subject.ask(KeptModels.change_settings, self._models, _SLOT, settings, names, seed=seed)
        self._latest = case
        if step.way == "build":
            return {}
        subject.count_fit()
        if step.is_compared:
            fitted = subject.ask(KeptModels.fit, self._models, _SLOT, step.way, settings, asked, False, seed=seed)
            return flat_outputs(fitted[0])
        asked = asked._replace(methods={}) if query is None else asked._replace(query=subject.spec.given(query))
        subject.ask(KeptModels.use, self._models, _SLOT, step.way, settings, asked, seed=seed)
        return {}

    def ask_again(self) -> Outputs:
        subject, asked = self._subject, request(self._subject, self._latest, self._subject.observed_methods)
        return flat_outputs(subject.ask(KeptModels.ask, self._models, _SLOT, asked, False, seed=self._seed)[0])

    def ask_in_calls(self, calls: Sequence[Any]) -> list[Outputs]:
        """Each call is about some rows of the latest query. A result that is not one for each row is left out."""
        subject, case = self._subject, self._latest
        asked = request(subject, case, subject.working_methods)._replace(training=(None,), y=None)
        queries = [subject.spec.given(take(case.query, rows)) for rows in calls]
        replies = subject.ask(KeptModels.ask_in_calls, self._models, _SLOT, asked, queries, seed=self._seed)
        arrays = (
            {name: np.atleast_1d(as_array(one)) for name, one in flat_outputs(reply).items()} for reply in replies
        )
        return [
            {name: array for name, array in outputs.items() if len(array) == len(rows)}
            for rows, outputs in zip(calls, arrays, strict=False)
        ]


def trial(subject: Subject, *steps: Step, seed: int = 0, swapped_data: bool = False, fixed: Any = None) -> Outputs:
    """The results after these steps in a fresh process. No trial is run twice, and checks share them."""
    steps = (steps[0]._replace(way="build" if steps[0].way == "build" else "new"), *steps[1:])
    last = steps[-2 if steps[-1].way == "rival" else -1].case

    def key(taken: Sequence[Step]) -> object:
        return (
            "trial",
            seed,
            swapped_data,
            repr(fixed or {}),
            id(last.query),
            *((training_key(s.case), s.way) for s in taken),
        )

    if key(steps) not in subject.cache:
        with subject.fresh(swapped_data=swapped_data, load_seed=min(seed, 1)) as fresh:
            history = History(fresh, seed, fixed)
            try:
                for number, step in enumerate(steps, 1):
                    # A first fit on the example itself is a trial of its own.
                    is_compared = number == len(steps) or (step.case is last and steps[-1].way != "rival")
                    outputs = history.take(
                        step._replace(is_compared=is_compared), last.query if step.case is not last else None
                    )
                    if is_compared and step.way != "build":
                        subject.cache.setdefault(key(steps[:number]), (steps, outputs))
            except Crash as crash:
                subject.cache[key(steps)] = steps, crash
    result: Outputs | Crash = subject.cache[key(steps)][1]
    if isinstance(result, Crash):
        raise result
    return result
