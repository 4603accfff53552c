"""In the student's process: keep its tensors in step with the copies that an author's check holds.

`tensor_links` is the other end, and describes the whole.
"""

import itertools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from ..pytorch.library import PACKAGES, is_named_class, is_tensor
from ..pytorch.tensors import TensorState, graph_leaves, new_tensor, overwrite, state_of
from .codec import MAX_UNPACKED

# How far the student's code may move a generator that it shares with a check.
MAX_DRAWS = 1 << 22
# A stand-in has these if its original does.
SPECIAL_METHODS = ("__len__", "__getitem__", "__setitem__", "__contains__", "__str__")


class CheckState(NamedTuple):
    """What a request says about torch on the check's side."""

    changes: dict[int, TensorState]
    is_grad_enabled: bool
    # The state of its generator, if the check has seeded that.
    generator: np.ndarray | None


class SharedTensors:
    """The tensors that one check has seen. They are held weakly, so that the check learns when one is gone."""

    def __init__(self, check: int, keep: Callable[[object], int], kept: Callable[[int], Any]) -> None:
        self.check, self._keep, self._kept = check, keep, kept
        self._tensors: dict[int, weakref.ref[Any]] = {}
        self._numbers: dict[int, int] = {}
        self._stamps: dict[int, object] = {}
        self._new_numbers = itertools.count()
        self._unsent: list[int] = []
        # Kept until the next request, so that a change to a view such as `state_dict()[name]` reaches the weights.
        self._latest: list[Any] = []
        self._draws = 0

    def _tensor(self, number: int) -> Any:
        return self._tensors[number]() if number in self._tensors else None

    def _note(self, number: int, tensor: Any, state: TensorState) -> None:
        self._tensors[number], self._numbers[id(tensor)] = weakref.ref(tensor), number
        self._stamps[number] = state.stamp

    def receive(self, sent: tuple[int, TensorState | None, bool]) -> Any:
        """A tensor in a request. Without a state, it is a result or another object that was kept here."""
        import torch

        number, state, is_leaf = sent
        if state is None:
            return self._kept(number)
        if (tensor := self._tensor(number)) is None:
            self._note(number, tensor := new_tensor(state), state)
        # Torch lets code change a computed tensor in place, but not a leaf.
        with torch.enable_grad():
            return tensor if is_leaf else tensor.clone()

    @contextmanager
    def as_in(self, check: CheckState) -> Iterator[None]:
        import torch

        for number in self._unsent:  # The reply that held them was never finished.
            del self._tensors[number]
        self._unsent = []
        for number, state in check.changes.items():
            if (tensor := self._tensor(number)) is not None:
                overwrite(tensor, state)
                self._stamps[number] = state.stamp
        self._latest = []
        if check.generator is not None:
            torch.set_rng_state(torch.from_numpy(check.generator))
        with torch.set_grad_enabled(check.is_grad_enabled):
            yield
        self._draws = 0 if check.generator is None else _draws_since(torch.from_numpy(check.generator))

    def describe(self, value: Any) -> tuple[Any, ...] | None:
        """Plain data for a value in a reply, if it is one of torch's."""
        import torch

        if is_tensor(value):
            return self._describe_tensor(value)
        if is_named_class(value):
            return "class", value.__module__, value.__name__
        if isinstance(value, torch.dtype):
            return "dtype", str(value).removeprefix("torch.")
        if isinstance(value, Iterator):
            return "iterator", list(itertools.islice(value, MAX_UNPACKED))
        if isinstance(value, type) and any(map(_is_torchs, value.__mro__)):
            return "own class", self._keep(value), id(value), value.__name__, _lineage(value)
        owner = value.__self__ if isinstance(value, MethodType) else value
        if isinstance(owner, (tuple, dict)) or not any(_is_torchs(base) for base in type(owner).__mro__):
            return None
        special = [name for name in SPECIAL_METHODS if hasattr(type(value), name)]
        return "object", self._keep(value), id(value), type(value).__name__, _lineage(type(value)), special

    def _describe_tensor(self, tensor: Any) -> tuple[Any, ...]:
        if tensor.grad_fn is not None:
            return "result", self._keep(tensor), tuple(state_of(tensor)), graph_leaves(tensor)
        if (number := self._numbers.get(id(tensor))) is not None and self._tensor(number) is tensor:
            return "known", number
        self._note(number := next(self._new_numbers), tensor, state := state_of(tensor))
        self._unsent.append(number)
        self._latest.append(tensor)
        return "new", number, tuple(state)

    def news(self) -> tuple[dict[int, tuple[Any, ...]], list[int], int]:
        """The tensors that have changed, those that are gone, and how many random numbers were drawn."""
        changes, gone, self._unsent = {}, [], []
        for number in list(self._tensors):
            if (tensor := self._tensor(number)) is None:
                gone.append(number)
                del self._tensors[number], self._stamps[number]
            elif (stamp := (state := state_of(tensor)).stamp) != self._stamps[number]:
                changes[number], self._stamps[number] = tuple(state), stamp
        return changes, gone, self._draws


def _lineage(kind: type) -> list[tuple[str, str]]:
    return [(str(base.__module__), base.__name__) for base in kind.__mro__]


def _is_torchs(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] in PACKAGES


def draw(count: int, state: Any = None) -> Any:
    """So many steps of torch's generator, or of a copy that starts in this state."""
    import torch

    generator = None if state is None else torch.Generator().set_state(state)
    return torch.empty(count, dtype=torch.int32).random_(generator=generator).numpy()


def _draws_since(state: Any) -> int:
    """Only this count goes back to the check. With a whole state, a student could choose the check's random inputs."""
    import torch

    upcoming = draw(2, torch.get_rng_state())
    for count in (2, 1 << 14, MAX_DRAWS):
        stream = draw(count, state)
        if len(found := np.flatnonzero((stream[:-1] == upcoming[0]) & (stream[1:] == upcoming[1]))):
            return int(found[0])
    return 0


def gradients(result: Any, leaves: list[Any], outer: Any) -> tuple[Any, ...]:
    """This process's part of a backward pass that a check has started."""
    import torch

    # A tensor that the check has computed arrives as a fresh copy of its leaf.
    leaves = [leaf if leaf.is_leaf else graph_leaves(leaf)[0] for leaf in leaves]
    options = {"retain_graph": True, "create_graph": torch.is_grad_enabled(), "allow_unused": True}
    found = iter(torch.autograd.grad(result, [leaf for leaf in leaves if leaf.requires_grad], outer, **options))
    return tuple(next(found) if leaf.requires_grad else None for leaf in leaves)
