"""Draw Hypothesis examples once, the same in every process."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar
from unittest.mock import patch

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from hypothesis.strategies import SearchStrategy

_T = TypeVar("_T")

SETTINGS = hypothesis.settings(
    max_examples=20,
    database=None,
    deadline=None,
    derandomize=False,
    print_blob=False,
    report_multiple_bugs=False,
    suppress_health_check=list(hypothesis.HealthCheck),
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate, hypothesis.Phase.shrink],
    verbosity=hypothesis.Verbosity.quiet,
)


@contextmanager
def repeatable() -> Iterator[None]:
    """Hypothesis mixes in constants from whatever modules are loaded, and has no setting to stop it.

    Two workers would then draw different examples from one seed.
    """
    with (
        tempfile.TemporaryDirectory() as home,
        patch.object(providers, "_get_local_constants", Constants),
        patch.object(providers, "CONSTANTS_CACHE", type(providers.CONSTANTS_CACHE)(1024)),
    ):
        set_hypothesis_home_dir(home)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)


def draw(strategy: SearchStrategy[_T], seed: int) -> _T:
    drawn: list[_T] = []

    # The first example is always the simplest possible one, whatever the seed.
    @hypothesis.seed(seed)
    @hypothesis.settings(SETTINGS, max_examples=2)
    @hypothesis.given(strategy)
    def collect(example: _T) -> None:
        drawn.append(example)

    with repeatable():
        collect()
    return drawn[-1]


def generators() -> SearchStrategy[np.random.Generator]:
    # Bytes, because Hypothesis favours small and repeated integers, which would make courses share examples.
    return st.binary(min_size=8, max_size=8).map(lambda seed: np.random.default_rng(list(seed)))
