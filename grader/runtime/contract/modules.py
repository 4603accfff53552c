"""The conventions of a torch module. The hidden and the public checks are these same functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..display import show, show_call
from ..faults import CannotJudge, Crash, Mistake
from ..pytorch import module_operations as operations
from ..pytorch.module_operations import Recipe, as_tensors
from ..snippets import snippet
from ..subject import Forward, Spec, Subject
from .construction import require_signature
from .fitting import moved

EVAL_HINT = (
    "Dropout must be off after `model.eval()`. Create `nn.Dropout` in __init__, or write"
    " `F.dropout(x, p, training=self.training)`."
)
_SQUEEZE_HINT = (
    "`squeeze()` removes every axis of length 1, and so also that of a single row. Name the axis: `squeeze(-1)`."
)
_BROADCAST_HINT = (
    "Combining a tensor of shape (n,) with one of shape (n, 1) broadcasts to (n, n). Print the shape of each term, and"
    " flatten each column with `.squeeze(-1)` first. An `nn.Embedding(count, 1)` gives such a column."
)
_CONSTRUCTION_FAULTS = {
    "no module": ("{name} is not a subclass of torch.nn.Module.", "Write `class {name}(nn.Module):`."),
    "no super": ("{name} never sets up its base class.", "Make `super().__init__()` the first line of __init__."),
}
_STRAY_WEIGHTS = {
    "list": (
        "They are in the plain list `self.{name}`.",
        "Wrap it in `nn.ModuleList(...)`, or in `nn.ParameterList(...)` if it holds parameters.",
    ),
    "dict": (
        "They are in the plain dict `self.{name}`.",
        "Wrap it in `nn.ModuleDict(...)`, or in `nn.ParameterDict(...)` if it holds parameters.",
    ),
    "tensor": ("They are in the plain tensor `self.{name}`.", "Wrap it in `nn.Parameter(...)`."),
    "forward": (
        "They are not made in __init__ and kept on the module.",
        "Create each layer once, in __init__, as `self.layer = ...`. One made in forward starts anew at every call.",
    ),
}
# A part of an error's text, and what usually causes it.
_CRASH_HINTS = {
    "index out of range": "An id is past the end of its table. See whether two ids are swapped, and whether each"
    " table takes its size from the right argument.",
    "out of bounds": "An index is past the end of its axis. See whether two ids are swapped.",
    "shapes cannot be multiplied": "A layer's size does not fit its input. Take every size from the arguments.",
    "must match the size": "Two terms have shapes that do not fit. Print the shape of each.",
    "invalid for input of size": "Type no size into `view` or `reshape`. Use -1 for the number of rows.",
    "inplace operation": "Write `x = x + y` in place of `x += y`, and leave out `inplace=True`.",
    "requires grad": "Keep to torch's operations in forward. NumPy cannot carry gradients.",
    "positional argument": "Give forward just the arguments that the handout lists, after `self`.",
}


def describe_call(subject: Subject, settings: dict[str, Any], args: tuple[Any, ...], how: str = "in eval mode") -> str:
    built = show_call(subject.name, kwargs=subject.settings(settings))
    return f"We built {built}, and called {show_call('model', as_tensors(args))} {how}."


def module_code(subject: Subject, recipe: Recipe, args: tuple[Any, ...], *lines: str, mode: str = "eval") -> str:
    """Code that sets up `model` and `args`, and then runs `lines`."""
    values = {"settings": recipe.settings, "args": as_tensors(args)}
    copying = []
    if recipe.weights:
        values["weights"] = dict(zip(recipe.weights, as_tensors(tuple(recipe.weights.values())), strict=True))
        copying = ["model.load_state_dict(weights, strict=False)"]
    return snippet(values, f"model = {subject.name}(**settings)", *copying, f"model.{mode}()", *lines)


def explained(crash: Crash, call: str, code: str) -> Crash:
    hint = next((hint for text, hint in _CRASH_HINTS.items() if text in crash.error.text), "")
    return Crash(crash.error, f"{call}\nIt", hint, code)


def shapes_of(outputs: dict[str, Any]) -> dict[str, tuple[int, ...] | None]:
    return {place: part.shape if _is_numbers(part) else None for place, part in outputs.items()}


def _is_numbers(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.dtype.kind in "biuf"


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


def shape_fault(outputs: dict[str, Any], wanted: dict[str, Any], *, mends: bool = False) -> tuple[str, str] | None:
    """What is wrong with the form of a result, and a hint. With `mends`, axes of length 1 do not count."""
    if outputs.keys() != wanted.keys():
        ours, theirs = (", ".join(f"`result{place}`" for place in list(one)[:8]) for one in (wanted, outputs))
        return f"It should return {ours}. It returned {theirs or 'nothing'}.", "Return just what the handout lists."
    for place, shape in shapes_of(outputs).items():
        should = wanted[place]
        if shape is None:
            hint = "End forward with `return`." if outputs[place] is None else "Leave out `.item()` and `.tolist()`."
            return f"`result{place}` should be a tensor. It is {show(outputs[place])}.", hint
        is_slip = squeezed(shape) == squeezed(should)
        if shape == should or (is_slip and mends):
            continue
        hint = "Print the shape after each step. A sum or a mean needs `dim=`, or it covers all rows."
        if is_slip:
            mend = {(*should, 1): "squeeze(-1)", should[:-1]: "unsqueeze(-1)"}.get(shape)
            lengths = ", ".join(["-1", *map(str, should[1:])]) if should else "()"
            hint = f"Add `.{mend or f'reshape({lengths})'}` to what forward returns. A loss would broadcast otherwise."
        elif should and shape.count(should[0]) > should.count(should[0]):
            hint = _BROADCAST_HINT
        return f"`result{place}` should have shape {should}. It has shape {shape}.", hint
    return None


def _first_args(subject: Subject) -> tuple[Any, ...]:
    return next(forward.args for forward in subject.spec.forwards if not forward.is_one_row)


def _ask(
    subject: Subject, args: tuple[Any, ...], operation: Callable[..., Any], *more: Any, lists_layers: bool = False
) -> Any:
    recipe = Recipe(subject.settings({}), {}, lists_layers)
    try:
        return subject.ask(operation, subject.handle, recipe, args, *more)
    except Crash as crash:
        code = module_code(subject, recipe, args, "print(model(*args))")
        raise explained(crash, describe_call(subject, {}, args), code) from None


def require_module(subject: Subject) -> None:
    """Raises Crash if it cannot be built for another reason."""
    if fault := subject.ask(operations.construction_fault, subject.handle, subject.settings({})):
        raise Mistake(*(text.format(name=subject.name) for text in _CONSTRUCTION_FAULTS[fault]))


def mend_forward(subject: Subject) -> None:
    """See whether it returns a column where a flat result is wanted."""
    forward = next(forward for forward in subject.spec.forwards if not forward.is_one_row)
    try:
        shape = shapes_of(_ask(subject, forward.args, operations.outputs)).get("")
    except Crash:
        return
    if len(wanted := forward.shapes.get("", ())) == 1 and shape == (*wanted, 1):
        subject.mends.columns.add("forward")


def arguments(subject: Subject) -> None:
    """__init__ takes the stated arguments, with the stated defaults"""
    require_signature(subject)


def _require_shapes(subject: Subject, forward: Forward, *, mends: bool = False, hint: str = "") -> None:
    if fault := shape_fault(_ask(subject, forward.args, operations.outputs), forward.shapes, mends=mends):
        code = module_code(subject, Recipe(subject.settings({}), {}), forward.args, "print(model(*args))")
        call = describe_call(subject, {}, forward.args)
        raise Mistake(f"{call}\n{fault[0]}", hint or fault[1], code=f"{code}\n# {fault[0]}" if code else "")


def output_shape(subject: Subject) -> None:
    """Its result has the stated shape"""
    for forward in subject.spec.forwards:
        if not forward.is_one_row:
            _require_shapes(subject, forward)


def one_row(subject: Subject) -> None:
    """It works on a single row"""
    several = next(forward for forward in subject.spec.forwards if not forward.is_one_row)
    outputs = _ask(subject, several.args, operations.outputs)
    if shape_fault(outputs, several.shapes, mends=True):
        raise CannotJudge("its result has the wrong shape", blocked_by=f"{subject.name}.output_shape")
    # An axis too many or too few for any number of rows is charged by the check of shapes.
    has_slip = bool(shape_fault(outputs, several.shapes))
    for forward in (forward for forward in subject.spec.forwards if forward.is_one_row):
        try:
            _require_shapes(subject, forward, mends=has_slip, hint=_SQUEEZE_HINT)
        except Crash as crash:
            raise Mistake(crash.message, _SQUEEZE_HINT, code=crash.code, detail=crash.detail) from None


def registers_weights(subject: Subject) -> None:
    """parameters() lists every weight that forward uses"""
    args = _first_args(subject)
    if found := _ask(subject, args, operations.stray_weights):
        where, hint = (text.format(name=found[1]) for text in _STRAY_WEIGHTS[found[0]])
        line = "print([name for name, _ in model.named_parameters()])  # Every layer should be here."
        raise Mistake(
            f"forward uses weights that `model.parameters()` does not list, so no optimiser would train them. {where}",
            hint,
            code=module_code(subject, Recipe(subject.settings({}), {}), args, line),
        )


def eval_mode(subject: Subject) -> None:
    """In eval mode, the same call gives the same result"""
    args = _first_args(subject)
    if None in shapes_of(_ask(subject, args, operations.outputs)).values():
        raise CannotJudge("it returns no tensor", blocked_by=f"{subject.name}.output_shape")
    if _ask(subject, args, operations.stray_weights, lists_layers=True):
        raise CannotJudge("some of its weights are not its own", blocked_by=f"{subject.name}.registers_weights")
    first, *others = _ask(subject, args, operations.samples, False, 12, lists_layers=True)
    if found := next(filter(None, (moved(other, first) for other in others)), None):
        line = "print(model(*args), model(*args))  # These two should be equal."
        raise Mistake(
            f"{describe_call(subject, {}, args)}\nA value in its result was {show(found.wanted)}, and at a later call"
            f" {show(found.got)}.",
            f"{EVAL_HINT} Draw nothing else at random in forward, and keep nothing from one call to the next.",
            code=module_code(subject, Recipe(subject.settings({}), {}), args, line),
        )


def module_rules(spec: Spec) -> list[Callable[[Subject], None]]:
    """Those that apply."""
    has_one_row = any(forward.is_one_row for forward in spec.forwards)
    return [arguments, output_shape, *[one_row] * has_one_row, registers_weights, *[eval_mode] * spec.is_steady]
