"""What the grader does with a torch module in its own process. These report what they saw and judge nothing.

Weights, arguments and results travel as arrays. Each operation builds a new module.
"""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np

from .library import as_numpy, is_module_class, is_tensor, seed_torch
from .tensors import graph_leaves

ACTIVATIONS = ("relu", "leaky_relu", "elu", "gelu", "silu", "sigmoid", "tanh", "softplus", "softmax", "log_softmax")
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d")
_MAX_SAMPLED_CELLS = 200

Arrays = dict[str, np.ndarray]


class Recipe(NamedTuple):
    """How to make a module: its constructor's arguments, and the weights to copy in, by their names."""

    settings: dict[str, Any]
    weights: Arrays
    # Two slips that rules of their own charge for are mended on request, so that the values can be judged.
    lists_layers: bool = False
    stops_dropout: bool = False


class Slot(NamedTuple):
    """A tensor that a module learns or draws at random. Constants are not among these."""

    name: str
    shape: tuple[int, ...]
    is_trainable: bool
    has_gradient: bool


class Observation(NamedTuple):
    # By place in the result, such as "" or "[0]". What is not a tensor is given as it is.
    outputs: dict[str, Any]
    # Only those that exist. For a module without weights, those of its arguments.
    gradients: Arrays
    # The buffers among the copied weights, after the call.
    buffers: Arrays
    # The activations that it applied, "dropout" if torch's own was on, and "chance" if it drew other random numbers.
    functions: list[str]


def as_tensors(args: tuple[Any, ...]) -> list[Any]:
    import torch

    return [torch.tensor(arg) if isinstance(arg, np.ndarray) else arg for arg in args]


def _tensors_of(model: Any) -> dict[str, Any]:
    return dict(model.named_parameters()) | dict(model.named_buffers())


def _built(cls: Any, recipe: Recipe, args: tuple[Any, ...], is_training: bool = False) -> Any:
    import torch

    torch.set_grad_enabled(True)  # A notebook may have switched that off for its last experiment.
    model = cls(**recipe.settings)
    if recipe.lists_layers:
        _list_layers(model)
    if any(map(torch.nn.parameter.is_lazy, _tensors_of(model).values())):
        model.eval()
        model(*as_tensors(args))
    _copy_in(model, recipe.weights)
    model.train(is_training)
    return model


def _list_layers(model: Any) -> None:
    """Register the layers and parameters that are kept in a plain list or dict."""
    import torch

    for name, value in list(vars(model).items()):
        if isinstance(value, (list, tuple, dict)) and name not in ("_parameters", "_modules"):
            for place, part in enumerate(value.values() if isinstance(value, dict) else value):
                if isinstance(part, (torch.nn.Module, torch.nn.Parameter)):
                    setattr(model, f"{name}[{place}]", part)
    for child in model.children():
        _list_layers(child)


def _copy_in(model: Any, weights: Arrays) -> None:
    import torch

    tensors = _tensors_of(model)
    for name, values in weights.items():
        tensors[name].data.copy_(torch.tensor(values))


def _parts(result: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(result, dict):
        for key in sorted(result, key=repr):
            yield from _parts(result[key], f"{place}[{key!r}]")
    elif isinstance(result, (tuple, list)) and any(is_tensor(one) or isinstance(one, (tuple, list)) for one in result):
        for position, part in enumerate(result):
            yield from _parts(part, f"{place}[{position}]")
    else:
        yield place, result


def _flat(result: Any) -> np.ndarray:
    return np.concatenate([np.ravel(as_numpy(part)) for _, part in _parts(result)]).astype(float)


def _leaves(result: Any) -> list[Any]:
    tensors = [part for _, part in _parts(result) if is_tensor(part)]
    return [leaf for tensor in tensors for leaf in (tensor, *graph_leaves(tensor)) if leaf.is_leaf]


def construction_fault(cls: Any, settings: dict[str, Any]) -> str:
    if not is_module_class(cls):
        return "no module"
    model = cls.__new__(cls)
    try:
        model.__init__(**settings)
    except AttributeError:
        if "_parameters" in vars(model):
            raise
    return "" if "_parameters" in vars(model) else "no super"


def slots(cls: Any, recipe: Recipe, args: tuple[Any, ...]) -> list[Slot]:
    model, twin = (_built(cls, recipe, args) for _ in range(2))
    tensors, reached = _tensors_of(model), set[int]()
    for is_training in (False, True):
        with suppress(Exception):  # The checks of its results report that.
            model.train(is_training)
            reached.update(map(id, _leaves(model(*as_tensors(args)))))
    now, untouched = _tensors_of(model), _tensors_of(twin)
    return [
        Slot(name, tuple(tensor.shape), tensor.requires_grad, tensor.requires_grad and id(tensor) in reached)
        for name, tensor in tensors.items()
        if tensor.is_floating_point()
        if tensor.requires_grad or not now[name].equal(untouched[name]) or ".running_" in f".{name}"
    ]


def initial_weights(cls: Any, recipe: Recipe, args: tuple[Any, ...]) -> Arrays:
    return {name: as_numpy(one) for name, one in _tensors_of(_built(cls, recipe, args)).items()}


def stray_weights(cls: Any, recipe: Recipe, args: tuple[Any, ...]) -> tuple[str, str] | None:
    """If `forward` uses weights that `parameters()` did not list: where they are kept, and under which name."""
    import torch

    model = _built(cls, recipe, args)
    listed = {id(one): one for one in model.parameters()}
    strays = {id(leaf): leaf for leaf in _leaves(model(*as_tensors(args))) if id(leaf) not in listed}

    def holds_stray(value: Any) -> bool:
        if isinstance(value, (list, tuple, dict)):
            return any(map(holds_stray, value.values() if isinstance(value, dict) else value))
        held = value.parameters() if isinstance(value, torch.nn.Module) else [value]
        return any(id(one) in strays and one.requires_grad for one in held)

    for module in model.modules():
        for name, value in vars(module).items():
            if name not in ("_parameters", "_modules") and holds_stray(value):
                return "tensor" if is_tensor(value) else "dict" if isinstance(value, dict) else "list", name
    return ("forward", "") if any(isinstance(leaf, torch.nn.Parameter) for leaf in strays.values()) else None


def outputs(cls: Any, recipe: Recipe, args: tuple[Any, ...], is_training: bool = False) -> dict[str, Any]:
    return dict(_parts(_built(cls, recipe, args, is_training)(*as_tensors(args))))


def observe(cls: Any, recipe: Recipe, args: tuple[Any, ...], is_training: bool, differentiates: str) -> Observation:
    """One call, with the gradients of a weighted sum of its result for the "weights" or "arguments", or for ""."""
    import torch

    model, given = _built(cls, recipe, args, is_training), as_tensors(args)
    sources = {name: one for name, one in model.named_parameters() if one.requires_grad and differentiates}
    for place, arg in enumerate(given):
        if differentiates == "arguments" and is_tensor(arg) and arg.is_floating_point():
            sources[f"args[{place}]"], given[place] = arg.requires_grad_(), arg.clone()
    functions: set[str] = set()
    generator = torch.get_rng_state()
    with _watching(functions, stops_dropout=recipe.stops_dropout and not is_training):
        parts = dict(_parts(model(*given)))
    if not generator.equal(torch.get_rng_state()):
        functions.add("chance")
    # The weights of the sum differ from cell to cell, so that no two mistakes cancel.
    sums = [
        (part.flatten() * torch.arange(part.numel()).cos()).sum()
        for part in parts.values()
        if is_tensor(part) and part.requires_grad
    ]
    found = torch.autograd.grad(sum(sums), list(sources.values()), allow_unused=True) if sums and sources else ()
    gradients = {name: one for name, one in zip(sources, found, strict=False) if one is not None}
    buffers = {name: one for name, one in model.named_buffers() if name in recipe.weights}
    return Observation(parts, gradients, buffers, sorted(functions))


def _watching(functions: set[str], *, stops_dropout: bool) -> Any:
    """Right answers may draw their dropout masks in any order. So here dropout scales by 1 + p, and drops nothing."""
    import torch

    def on_call(_: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", "").rstrip("_"), kwargs or {}
        if name in _DROPOUTS:
            given = dict(zip(("input", "p", "training"), args, strict=False)) | kwargs
            if stops_dropout:
                return given["input"]
            if given.get("training", given.get("train")) and given["p"]:
                functions.add("dropout")
                return (
                    given["input"].mul_(1 + given["p"]) if given.get("inplace") else given["input"] * (1 + given["p"])
                )
        functions.update({name} & set(ACTIVATIONS))
        return function(*args, **kwargs)

    return type("Watcher", (torch.overrides.TorchFunctionMode,), {"__torch_function__": on_call})()


def samples(cls: Any, recipe: Recipe, args: tuple[Any, ...], is_training: bool, count: int) -> np.ndarray:
    """The first cells of the result of each of so many calls, with dropout as it is."""
    model = _built(cls, recipe, args, is_training)
    return np.array([_flat(model(*as_tensors(args)))[:_MAX_SAMPLED_CELLS] for _ in range(count)])


def effects(cls: Any, recipe: Recipe, args: tuple[Any, ...], changes: list[tuple[str, np.ndarray]]) -> np.ndarray:
    """The flat result, and then the same with each one of these changes to the weights."""
    model = _built(cls, recipe, args)

    def result(changed: Arrays) -> np.ndarray:
        _copy_in(model, changed)
        seed_torch(0)
        with _watching(set(), stops_dropout=True) if recipe.stops_dropout else nullcontext():
            found = _flat(model(*as_tensors(args)))
        _copy_in(model, {name: recipe.weights[name] for name in changed})
        return found

    return np.array([result({}), *(result({name: values}) for name, values in changes)])
