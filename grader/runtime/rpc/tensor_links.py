"""Let an author's check use a student's tensors and modules as if they were in its own process.

The check gets real tensors, so every comparison is computed on the trusted side. Each is a copy that is linked to its
original: changes to values and gradients travel with every request and reply. A result that has a graph is one node
here, whose backward step asks the student's process. Nothing in a reply is trusted.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from ..pytorch.library import is_tensor, named_class, seed_torch
from ..pytorch.tensors import TensorState, named_dtype, new_tensor, overwrite, state_of
from .proxy import LINKS, Process, Proxy
from .shared_tensors import MAX_DRAWS, CheckState, draw, gradients
from .torch_proxy import class_proxy, torch_proxy

_MAX_TENSORS, _MAX_BYTES = 20_000, 1 << 30
_checks = itertools.count()


class TensorLinks:
    """The links of one check, to each process that it uses.

    The student's code can change the weights that the check passes to it. With `links_inputs`, it can change any
    tensor that is passed. Otherwise those are copies, as arrays are.
    """

    def __init__(self, seed: int, *, links_inputs: bool = False) -> None:
        self.seed, self.links_inputs = seed, links_inputs
        self._links: dict[Process, TensorLink] = {}
        # Each of the check's own tensors that was linked, with the state that it had then.
        self.lent: dict[int, tuple[Any, TensorState]] = {}

    def to(self, process: Process) -> "TensorLink":
        if process not in self._links:
            self._links[process] = TensorLink(self, process)
        return self._links[process]

    def close(self) -> None:
        """A check may use its tensors for the next student too, so they get their values back."""
        for tensor, state in self.lent.values():
            overwrite(tensor, state)
        self.lent.clear()
        self._links.clear()


@contextmanager
def linked(links: TensorLinks | None) -> Iterator[None]:
    """Without links, a tensor goes to the student's code as a plain copy, and comes back as an array."""
    token = LINKS.set(links)
    try:
        yield
    finally:
        LINKS.reset(token)


@contextmanager
def linked_check(seed: int) -> Iterator[None]:
    seed_torch(seed)
    links = TensorLinks(seed)
    try:
        with linked(links):
            yield
    finally:
        links.close()


class TensorLink:
    """Tensors from the student's process have numbers from 0 up, and the check's own have negative ones."""

    def __init__(self, links: TensorLinks, process: Process) -> None:
        self.check, self._links, self._process = next(_checks), links, process
        self._tensors: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}
        self._stamps: dict[int, object] = {}
        self._own_numbers = itertools.count(-1, -1)
        self._buffers: set[int] = set()
        self._proxies: WeakValueDictionary[int, Proxy] = WeakValueDictionary()
        self._shares_generator = False

    def _note(self, number: int, tensor: Any, state: TensorState) -> None:
        self._forget(number)
        self._tensors[number], self._numbers[id(tensor)], self._stamps[number] = tensor, number, state.stamp

    def _forget(self, number: int) -> None:
        if number in self._tensors:
            del self._numbers[id(self._tensors.pop(number))], self._stamps[number]

    def check_state(self, seed: int | None) -> CheckState:
        import torch

        changes = {}
        for number, tensor in self._tensors.items():
            if (stamp := (state := state_of(tensor)).stamp) != self._stamps[number]:
                changes[number], self._stamps[number] = state, stamp
        self._shares_generator = not seed and torch.initial_seed() != self._links.seed % 2**63
        generator = torch.get_rng_state().numpy() if self._shares_generator else None
        return CheckState(changes, torch.is_grad_enabled(), generator)

    def send(self, value: Any) -> tuple[int, TensorState | None, bool] | None:
        """What stands for a value in a request, if it is a tensor to link or an object that stayed there."""
        import torch

        if issubclass(type(value), torch.nn.Module):
            self._buffers.update(map(id, value.buffers(recurse=False)))
        if issubclass(type(value), Proxy) and value._process is self._process:
            return value._number, None, False
        if not is_tensor(value):
            return None
        if (original := getattr(value.grad_fn, "original", None)) and original._process is self._process:
            return original._number, None, False
        if id(value) in self._numbers:
            return self._numbers[id(value)], state_of(value), value.is_leaf
        is_weight = value.requires_grad or isinstance(value, torch.nn.Parameter) or id(value) in self._buffers
        if not (is_weight or self._links.links_inputs):
            return None
        self._note(number := next(self._own_numbers), value, state := state_of(value))
        if value.is_leaf:
            self._links.lent.setdefault(id(value), (value, state))
        return number, state, value.is_leaf

    def rebuild(self, description: Any) -> Any:
        """The value that `SharedTensors.describe` has described."""
        match description:
            case "known", int(number):
                return self._tensors[number]
            case "new", int(number), tuple(parts) if number >= 0:
                state = TensorState(*parts)
                self._note(number, tensor := new_tensor(state), state)
                return tensor
            case "result", int(number), tuple(parts), list(leaves) if all(map(is_tensor, leaves)):
                values = new_tensor(TensorState(*parts)._replace(requires_grad=False))
                return _remote_step().apply(self._links, Proxy(self._process, number, "Tensor"), [values], *leaves)
            case "class", str(module), str(name) if found := named_class(module, name):
                return found
            case "dtype", str(name):
                return named_dtype(name)
            case "iterator", list(items):
                return _Items(items)
            case "object", int(number), int(identity), str(name), list(lineage), list(special):
                return self._proxies.setdefault(identity, torch_proxy(self._process, number, name, lineage, special))
            case "own class", int(number), int(identity), str(name), list(lineage):
                return self._proxies.setdefault(identity, class_proxy(self._process, number, name, lineage))
        raise ValueError("malformed value")

    def settle(self, reply: Any) -> Any:
        """Take in what has changed in the student's process, and return the reply's value."""
        value, (changes, gone, draws) = reply
        for number, parts in dict(changes).items():
            if (tensor := self._tensors.get(number)) is not None and tensor.is_leaf:
                overwrite(tensor, TensorState(*parts))
                self._stamps[number] = state_of(tensor).stamp
        for number in gone:
            self._forget(number)
        if len(self._tensors) > _MAX_TENSORS or sum(map(_size, self._tensors.values())) > _MAX_BYTES:
            raise ValueError("too many tensors")
        if self._shares_generator:
            draw(min(int(draws), MAX_DRAWS))
        return value


def _size(tensor: Any) -> int:
    """With room for a gradient."""
    return int(2 * tensor.numel() * tensor.element_size())


class _Items(list[Any]):
    """An iterator's items. It is a list, as it is without links, and `next(model.parameters())` works too."""

    def __next__(self) -> Any:
        if not self:
            raise StopIteration
        return self.pop(0)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list(self),)


@cache
def _remote_step() -> Any:
    import torch

    class RemoteStep(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(node: Any, links: TensorLinks, original: Proxy, values: list[Any], *leaves: Any) -> Any:
            node.links, node.original, node.leaves = links, original, list(leaves)
            return values.pop()

        @staticmethod
        def backward(node: Any, outer: Any) -> tuple[Any, ...]:
            with linked(node.links):
                found = node.original._process.ask(gradients, node.original, node.leaves, outer, seed=None)
            return None, None, None, *found

    return RemoteStep
