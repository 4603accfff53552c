"""What a release's public checks know about the assignment, as JSON that any version of NumPy can read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cases import Case
from .subject import Spec


class Manifest(NamedTuple):
    name: str
    forbidden: list[str]
    # The packages that the grader has. The student's machine may have many more.
    libraries: list[str]
    specs: list[Spec]


def to_json(value: Any) -> Any:
    if isinstance(value, (Case, Spec)):
        return [type(value).__name__, to_json(vars(value))]
    if hasattr(value, "iloc"):
        return ["frame", to_json(value.to_dict("list"))]
    if isinstance(value, np.ndarray):
        return ["array", value.dtype.str, value.tolist()]
    if isinstance(value, dict):
        return ["dict", {name: to_json(part) for name, part in value.items()}]
    return [type(value).__name__, *map(to_json, value)] if isinstance(value, (list, tuple)) else value


def from_json(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    tag, *parts = value
    if tag in ("Case", "Spec"):
        return (Case if tag == "Case" else Spec)(**from_json(parts[0]))
    if tag == "frame":
        return pd.DataFrame(from_json(parts[0]))
    if tag == "array":
        return np.array(parts[1], dtype=parts[0])
    if tag == "dict":
        return {name: from_json(part) for name, part in parts[0].items()}
    return (tuple if tag == "tuple" else list)(map(from_json, parts))
