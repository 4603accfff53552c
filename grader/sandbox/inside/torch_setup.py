"""Prepare torch in the fork server: one thread, no processes, and its lazy imports done once for all children."""

import os
from typing import Any


def prepare_torch() -> None:
    import torch

    torch.set_num_threads(1)
    torch.set_num_interop_threads(1)
    # More threads would add up in another order, and so could move a mark.
    torch.set_num_threads = torch.set_num_interop_threads = lambda _: None
    # Compiling needs a second process, and changes no result.
    torch.compile = lambda model=None, **_: (lambda later: later) if model is None else model
    torch.seed = torch.random.seed = lambda: torch.manual_seed(int.from_bytes(os.urandom(7))).initial_seed()
    _load_batches_in_process(torch.utils.data.DataLoader)
    _warm_up(torch)


def _load_batches_in_process(loader: Any) -> None:
    iterate = loader.__iter__

    def without_workers(self: Any) -> Any:
        vars(self).update(num_workers=0, timeout=0, persistent_workers=False)
        return iterate(self)

    loader.__iter__ = without_workers


def _warm_up(torch: Any) -> None:
    """The first optimiser imports some 800 modules. There is no backward pass, since that may start threads."""
    layer = torch.nn.Linear(1, 1)
    layer.weight.grad = torch.zeros(1, 1)
    optimiser = torch.optim.Adam(layer.parameters())
    optimiser.step()
    optimiser.zero_grad()
    list(torch.utils.data.DataLoader(torch.ones(2, 1), shuffle=True))
