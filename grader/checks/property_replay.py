"""Run a Hypothesis test on many submissions: draw its examples once, replay them, and shrink only a failure."""

import copy
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any

import hypothesis
from hypothesis.errors import HypothesisException, UnsatisfiedAssumption
from hypothesis.strategies import DataObject

from grader.datasets.hypothesis_setup import repeatable

_SHRINK_CALLS = 60


class _Enough(BaseException):
    pass


class Property:
    def __init__(self, test: Any, seed: int) -> None:
        self._test, self._seed = test, seed
        self._body: Callable[..., None] = test.hypothesis.inner_test
        self._examples: list[Callable[[], dict[str, Any]]] | None = None
        self._is_interactive = False

    def _explore(self, fixtures: dict[str, Any], body: Callable[..., None]) -> None:
        self._test.hypothesis.inner_test = wraps(self._body)(body)
        try:
            with repeatable():
                hypothesis.seed(self._seed)(self._test)(**fixtures)
        finally:
            self._test.hypothesis.inner_test = self._body

    def replay(self, fixtures: dict[str, Any]) -> None:
        if self._examples is None:
            drawn: list[dict[str, Any]] = []
            self._explore(fixtures, lambda **given: drawn.append({k: v for k, v in given.items() if k not in fixtures}))
            self._is_interactive = any(isinstance(value, DataObject) for one in drawn for value in one.values())
            self._examples = [] if self._is_interactive else list(map(_copier, drawn))
        if self._is_interactive:
            self.shrink(fixtures)  # It draws while it runs, so there is nothing to replay.
            return
        judged = 0
        for example in self._examples:
            with suppress(UnsatisfiedAssumption):
                self._body(**fixtures, **example())
                judged += 1
        if not judged:
            raise HypothesisException("every example was rejected by assume()")

    def shrink(self, fixtures: dict[str, Any], word: Callable[[BaseException], BaseException] = lambda e: e) -> None:
        """Raise the failure of the smallest example that a bounded search finds, as `word` put it at the time."""
        failures: list[BaseException] = []
        calls_left = _SHRINK_CALLS

        def body(**given: Any) -> None:
            nonlocal calls_left
            calls_left -= bool(failures)
            if calls_left < 0:
                raise _Enough
            try:
                self._body(**given)
            except UnsatisfiedAssumption:
                raise
            except Exception as error:
                failures.append(word(error))
                raise AssertionError from None

        try:
            self._explore(fixtures, body)
        except (_Enough, Exception):
            if not failures:
                raise
        if failures:
            raise failures[-1]


def _copier(example: dict[str, Any]) -> Callable[[], dict[str, Any]]:
    """A check may change its example, so each run gets a copy. Unpickling is several times quicker than deepcopy."""
    try:
        return partial(pickle.loads, pickle.dumps(example))
    except (pickle.PicklingError, AttributeError, TypeError):
        return partial(copy.deepcopy, example)
