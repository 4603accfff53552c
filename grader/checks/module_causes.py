"""Name the likely cause when a torch module has other weights or other values than the reference."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import combinations

import numpy as np

from grader.checks.module_inputs import Arguments
from grader.checks.module_trials import ModuleSetup, Trial
from grader.checks.weight_pairing import form
from grader.errors import listing
from grader.runtime.compare import difference
from grader.runtime.contract.modules import EVAL_HINT
from grader.runtime.faults import Crash
from grader.runtime.pytorch import module_operations as operations
from grader.runtime.pytorch.module_operations import ACTIVATIONS, Observation, Slot


def missing_weights_hint(
    setup: ModuleSetup, missing: list[Slot], theirs: list[Slot], extra: Collection[tuple[int, ...]]
) -> str:
    if setup.settings:
        return f"{_settings_hint(setup)} Take every size from the arguments of __init__, and type none in."
    spare = _quoted([slot.name for slot in theirs if form(slot) in extra])
    if missing and extra:
        return f"Check the size of {spare} against the handout. Each size comes from an argument of __init__."
    if extra:
        return f"The handout's model has fewer weights. Look at {spare}. A layer has a bias unless `bias=False`."
    if not any(slot.is_trainable for slot in missing):
        return "It lacks running statistics or another buffer. Is a batch normalisation missing?"
    part = "A bias" if all(len(form(slot)) < 2 for slot in missing) else "A layer"
    return (
        f"{part} seems to be missing. A tensor counts only if it is a trainable `nn.Parameter`, or part of a layer that"
        " __init__ stores on `self`."
    )


def values_hint(setup: ModuleSetup, trial: Trial, got: Observation, unused: list[str]) -> str:
    """`unused` names the student's weights that should have a gradient, and have none."""
    if "dropout" in set(got.functions) - set(trial.wanted.functions):
        return EVAL_HINT
    for what, args in _swaps(trial.args):
        with suppress(Crash):
            if not difference(got.outputs, setup.ask(operations.outputs, trial.weights, args), 1e-3):
                return f"Your result is the one for {what} swapped. Check which goes to which layer."
    if unused:
        return f"The result should depend on {_quoted(unused)}. See whether forward leaves that out."
    if setup.settings:
        return f"{_settings_hint(setup)} Use it as the handout says, and see whether two ids or sizes are swapped."
    ours, theirs = (set(one.functions) & set(ACTIVATIONS) for one in (trial.wanted, got))
    if ours - theirs:
        return f"An activation seems to be missing: your forward never calls {_quoted(sorted(ours - theirs))}."
    if theirs - ours:
        return f"Your forward calls {_quoted(sorted(theirs - ours))}. See whether the handout asks for that."
    if not setup.slots:
        return "Follow the handout's formula step by step. Check each sign, each sum or mean, and its axis."
    return (
        "Paste the code below, and follow the handout's formula step by step. Check that each id goes to its own table,"
        " the axis of each sum, the order in `torch.cat`, and the place of each activation."
    )


def _settings_hint(setup: ModuleSetup) -> str:
    return f"It is right until we change {_quoted(list(setup.settings))}."


def _quoted(names: list[str]) -> str:
    return listing([f"`{name}`" for name in names])


def _swaps(args: Arguments) -> Iterator[tuple[str, Arguments]]:
    arrays = [place for place, arg in enumerate(args) if np.ndim(arg)]
    for one, other in combinations(arrays, 2):
        swapped = list(args)
        swapped[one], swapped[other] = args[other], args[one]
        yield f"arguments {one + 1} and {other + 1}", tuple(swapped)
    for place in arrays:
        if args[place].shape[1:] == (2,):
            yield "the two columns", (*args[:place], args[place][:, ::-1].copy(), *args[place + 1 :])
