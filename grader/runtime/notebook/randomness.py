"""Make a notebook's random numbers independent of how many it has drawn before.

Changing one fold changes how many numbers the models of the other folds draw. Every later model would then get other
numbers, and its predictions would move without any leak. So the generators start afresh at each statement, at each
round of an outer loop, and for each estimator that scikit-learn clones.
"""

import ast
import copy
import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.base import BaseEstimator

from ..pytorch.library import loaded_torch, seed_torch

_LOOP = "__restarting_loop__"
# A loop over folds is short, lies at most inside one other loop, and is not entered often. The rest run at full speed.
_MAX_ROUNDS, _MAX_DEPTH, _MAX_ENTRIES = 32, 2, 8
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class RestartedRandomness:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        namespace[_LOOP] = self._loop
        # The statement, then the round of each loop that is under way. None in a round that is not restarted.
        self._position: tuple[int, ...] | None = None
        self._entries: Counter[tuple[int, ...]] = Counter()
        self._entropy = random.Random(0)

    @contextmanager
    def during(self, statement: int) -> Iterator[None]:
        clone = BaseEstimator.__sklearn_clone__

        def restarted_clone(estimator: Any) -> Any:
            np.random.seed(statement)
            seed_torch(statement)
            return clone(estimator)

        self._restart((statement,), [])
        # NumPy takes the seed of `default_rng()` from `random._urandom`.
        with (
            patch.object(BaseEstimator, "__sklearn_clone__", restarted_clone),
            patch.object(random, "_urandom", self._entropy.randbytes),
        ):
            yield

    def _restart(self, position: tuple[int, ...], local_values: list[Any]) -> None:
        self._position, seed = position, hash(position) % 2**32
        np.random.seed(seed)
        random.seed(seed)
        seed_torch(seed)
        self._entropy.seed(seed)
        torch = loaded_torch()
        for generator in (*self._namespace.values(), *local_values):
            if type(generator) is np.random.Generator:
                generator.bit_generator.state = type(generator.bit_generator)(seed).state
            elif type(generator) in _GENERATORS:
                generator.seed(seed)
            elif torch and type(generator) is torch.Generator:
                generator.manual_seed(seed)

    def _loop(self, items: Iterable[Any]) -> Iterable[Any]:
        if (outer := self._position) is None or len(outer) > _MAX_DEPTH or self._entries[outer] >= _MAX_ENTRIES:
            return items
        self._entries[outer] += 1
        return self._rounds(items, outer, [v for v in sys._getframe(1).f_locals.values() if type(v) in _GENERATORS])

    def _rounds(self, items: Iterable[Any], outer: tuple[int, ...], generators: list[Any]) -> Iterator[Any]:
        try:
            for number, item in enumerate(items):
                self._position = None
                if number < _MAX_ROUNDS:
                    self._restart((*outer, number), generators)
                yield item
        finally:
            self._position = outer


def with_restarts(node: ast.stmt) -> ast.stmt:
    """The statement with loops that restart the generators. Its assertions go, as changed data would trip them."""
    changed: ast.stmt = _Restarts().visit(copy.deepcopy(node))
    return ast.fix_missing_locations(changed)


class _Restarts(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = ast.copy_location(ast.Call(ast.Name(_LOOP, ast.Load()), [node.iter], []), node.iter)
        return node

    visit_comprehension = visit_For
