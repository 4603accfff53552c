"""Recognise torch's objects and seed its generator. In a process that has not loaded torch, all of this is idle."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PACKAGES = ("torch", "skorch")
# A check may call a class that a student's process names, so only kinds that are harmless to build can be named.
_NAMEABLE = {
    "torch.nn": ("Module",),
    "torch.optim": ("Optimizer",),
    "torch.optim.lr_scheduler": ("LRScheduler",),
    "torch.utils.data": ("Dataset", "DataLoader", "Sampler"),
    "skorch": ("NeuralNet",),
    "skorch.callbacks": ("Callback",),
    "skorch.dataset": ("ValidSplit",),
}


def loaded_torch() -> Any:
    return sys.modules.get("torch")


def is_tensor(value: object) -> bool:
    # Not isinstance, which would ask a stand-in for its class.
    return (torch := loaded_torch()) is not None and issubclass(type(value), torch.Tensor)


def is_module_class(value: object) -> bool:
    return (torch := loaded_torch()) is not None and isinstance(value, type) and issubclass(value, torch.nn.Module)


def as_numpy(value: Any) -> Any:
    """A tensor's values as an array of their own. Any other value stays as it is."""
    if not is_tensor(value):
        return value
    dense = value.detach().to_dense()
    # NumPy lacks the narrowest float types.
    wide = dense.float() if dense.is_floating_point() and dense.element_size() < 4 else dense
    return wide.numpy(force=True).copy()


def named_class(module: str, name: str) -> type | None:
    """The layer, optimiser or similar class of torch or skorch that has this name. Nothing is imported for it."""
    loaded = sys.modules.get(module) if module.partition(".")[0] in PACKAGES else None
    found = vars(loaded).get(name) if loaded else None
    if not isinstance(found, type) or found.__module__ != module:
        return None
    homes = {home: sys.modules[home] for home in _NAMEABLE if home in sys.modules}
    kinds = tuple(getattr(loaded, kind) for home, loaded in homes.items() for kind in _NAMEABLE[home])
    return found if issubclass(found, kinds) else None


def is_named_class(value: object) -> bool:
    return isinstance(value, type) and named_class(str(value.__module__), value.__name__) is value


def seed_torch(seed: int) -> None:
    if torch := loaded_torch():
        # torch.manual_seed also prepares every kind of device, which takes a hundred times as long.
        torch.default_generator.manual_seed(seed % 2**63)


class SeparateGenerator:
    """Code that shares a process with its caller gets a generator of its own, as it would in another process."""

    def __init__(self) -> None:
        self._state: Any = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        if not (torch := loaded_torch()):
            yield
            return
        callers = torch.get_rng_state()
        if self._state is not None:
            torch.set_rng_state(self._state)
        try:
            yield
        finally:
            self._state = torch.get_rng_state()
            torch.set_rng_state(callers)
