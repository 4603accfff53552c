"""Find out which of a student's weights stands for each of the reference's.

Names and order are tried first. Where they mislead, behaviour decides. If all weights of one shape hold the same
values, a right module gives the reference's results however they are paired. Changing one weight then has the same
effect as changing its partner. That takes one call for each weight, and not one for each possible pairing.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from grader.runtime.contract.modules import squeezed
from grader.runtime.pytorch.module_operations import Arrays, Slot

# Single precision leaves an error of about this share of a result's size.
_NOISE = 1e-5
_MAX_SLOTS, _MAX_SPARE_SLOTS = 2000, 20


class Partner(NamedTuple):
    slot: Slot
    is_transposed: bool = False

    def converted(self, values: np.ndarray) -> np.ndarray:
        """The reference's values, in this slot's form."""
        return (values.squeeze().T if self.is_transposed else values).reshape(self.slot.shape)


# By the reference's names.
Pairing = dict[str, Partner]
# Given a module's weights and some changes to them: its flat result without any change, and with each.
Effects = Callable[[Arrays, list[tuple[str, np.ndarray]]], np.ndarray]


def checked_slots(reply: Any) -> list[Slot]:
    """From a student's process. Each may cost an array here, so none is repeated and their number is limited."""
    slots = (Slot(str(name), tuple(map(int, shape)), *map(bool, flags)) for name, shape, *flags in reply[:_MAX_SLOTS])
    return list({slot.name: slot for slot in slots}.values())


def form(slot: Slot) -> tuple[int, ...]:
    """Slots of one form can stand for each other: axes of length 1 do not count, and a matrix may be transposed."""
    shape = squeezed(slot.shape)
    return tuple(sorted(shape)) if len(shape) == 2 else shape


def pairings(ours: list[Slot], theirs: list[Slot], effects: tuple[Effects, Effects]) -> Iterator[Pairing]:
    """The likely ones, cheapest first. `theirs` must have a slot of the same form for each of `ours`."""
    yield _completed({}, ours, theirs)
    yield _completed(_by_behaviour(ours, theirs, *effects), ours, theirs)


def _completed(known: Pairing, ours: list[Slot], theirs: list[Slot]) -> Pairing:
    """Pair the rest by name, and else by order among those that are most alike."""

    def unlikeness(our: Slot, their: Slot) -> tuple[bool, ...]:
        return (
            our.name != their.name,
            our.has_gradient != their.has_gradient,
            our.is_trainable != their.is_trainable,
            squeezed(our.shape) != squeezed(their.shape),
            our.name.rpartition(".")[2] != their.name.rpartition(".")[2],
        )

    pairing, taken = dict(known), {partner.slot for partner in known.values()}
    possible = [(our, their) for our in ours for their in theirs if form(our) == form(their)]
    for our, their in sorted(possible, key=lambda pair: unlikeness(*pair)):
        if our.name not in pairing and their not in taken:
            pairing[our.name] = Partner(their, squeezed(our.shape) != squeezed(their.shape))
            taken.add(their)
    return pairing


def _by_behaviour(ours: list[Slot], theirs: list[Slot], our_effects: Effects, their_effects: Effects) -> Pairing:
    """A paired weight gets values of its own. That tells apart the others that had the same effect so far."""
    pairing: Pairing = {}
    theirs = [slot for slot in theirs if form(slot) in map(form, ours)][: len(ours) + _MAX_SPARE_SLOTS]
    our_weights, their_weights = ({slot.name: _values(slot, 0) for slot in slots} for slots in (ours, theirs))
    while unpaired := [slot for slot in ours if slot.name not in pairing]:
        free = [slot for slot in theirs if slot not in [partner.slot for partner in pairing.values()]]
        options = [Partner(slot, turned) for slot in free for turned in (False, True)[: 1 + _is_square(slot)]]
        usual, *wanted = our_effects(our_weights, [(slot.name, _values(slot, 1)) for slot in unpaired])
        changes = [(option.slot.name, option.converted(_values(option.slot, 1))) for option in options]
        got, noise = their_effects(their_weights, changes), _NOISE * np.abs(usual).max()
        if got.shape != (1 + len(options), len(usual)) or not np.abs(got[0] - usual).max() <= 10 * noise:
            break
        matches = {}
        for slot, result in zip(unpaired, wanted, strict=True):
            effect = np.abs(result - usual).max()
            errors = np.abs(got[1:] - result).max(axis=1)
            near = [options[n] for n in np.argsort(errors, kind="stable") if errors[n] <= noise + 1e-3 * effect]
            if effect > 10 * noise and (near := [option for option in near if form(option.slot) == form(slot)]):
                matches[slot] = near
        if not matches:
            break
        for slot in [slot for slot, near in matches.items() if len(near) == 1] or list(matches)[:1]:
            their, is_turned = matches[slot][0]
            if their in free:
                free.remove(their)
                pairing[slot.name] = Partner(their, is_turned or squeezed(slot.shape) != squeezed(their.shape))
                our_weights[slot.name] = _values(slot, 1 + len(pairing))
                their_weights[their.name] = pairing[slot.name].converted(our_weights[slot.name])
    return pairing


def _is_square(slot: Slot) -> bool:
    return len(form(slot)) == 2 and len(set(form(slot))) == 1


def _values(slot: Slot, number: int) -> np.ndarray:
    """The same for all slots of one form. Number 0 is also the same whichever way a square matrix is used."""
    rng, shape = np.random.default_rng([number, *form(slot)]), form(slot)
    # A vector may be a variance, and a positive bias keeps units alive.
    values = rng.uniform(0.2, 0.8, shape) if len(shape) < 2 else rng.normal(0, np.prod(shape) ** -0.25, shape)
    if _is_square(slot) and not number:
        values = (values + values.T) / np.sqrt(2)
    return Partner(slot, squeezed(slot.shape) != shape).converted(np.asarray(values, np.float32))


def has_effect(slot: Slot, weights: Arrays, effects: Effects) -> bool:
    usual, changed = effects(weights, [(slot.name, _values(slot, 1))])
    return not np.array_equal(usual, changed)
