"""What a release's public checks know about the assignment, as JSON that any version of NumPy can read."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .cases import Case
from .subject import Spec


@dataclass(frozen=True)
class Manifest:
    name: str
    forbidden: list[str]
    specs: list[Spec]


def write_manifest(manifest: Manifest) -> dict[str, Any]:
    specs = [{field.name: _tagged(getattr(spec, field.name)) for field in fields(spec)} for spec in manifest.specs]
    return {"name": manifest.name, "forbidden": manifest.forbidden, "specs": specs}


def read_manifest(document: dict[str, Any]) -> Manifest:
    specs = [Spec(**{name: _untagged(value) for name, value in spec.items()}) for spec in document["specs"]]
    return Manifest(document["name"], document["forbidden"], specs)


def _tagged(value: Any) -> Any:
    if isinstance(value, Case):
        return ["case", _tagged(vars(value))]
    if hasattr(value, "iloc"):
        return ["frame", _tagged(value.to_dict("list"))]
    if isinstance(value, np.ndarray):
        return ["array", value.dtype.str, value.tolist()]
    if isinstance(value, dict):
        return ["dict", {name: _tagged(part) for name, part in value.items()}]
    return [type(value).__name__, *map(_tagged, value)] if isinstance(value, (list, tuple)) else value


def _untagged(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    tag, *parts = value
    if tag == "case":
        return Case(**_untagged(parts[0]))
    if tag == "frame":
        import pandas as pd

        return pd.DataFrame(_untagged(parts[0]))
    if tag == "array":
        return np.array(parts[1], dtype=parts[0])
    if tag == "dict":
        return {name: _untagged(part) for name, part in parts[0].items()}
    return (tuple if tag == "tuple" else list)(map(_untagged, parts))
