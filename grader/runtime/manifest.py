"""What a release's public checks know about the assignment, as JSON that any version of NumPy can read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cases import Case
from .notebook.tables import Columns
from .snippets import as_code
from .subject import Forward, Method, Predicts, Spec

_RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Forward, Method, Predicts, Columns)}


class Manifest(NamedTuple):
    name: str
    forbidden: list[str]
    # The packages that the grader has. The student's machine may have many more.
    libraries: list[str]
    specs: list[Spec]
    # The versions of Python and of the libraries that the work is graded under.
    environment: dict[str, str]
    columns: Columns | None
    # The limit for one fit and the prediction after it.
    seconds: float


def to_json(value: Any) -> Any:
    if isinstance(value, (Case, Spec)):
        return [type(value).__name__, to_json(vars(value))]
    if hasattr(value, "iloc"):
        dtypes = {name: "object" for name in value if value[name].dtype.kind == "O" and value[name].isna().all()}
        return ["frame", to_json(value.to_dict("list")), value.index.tolist(), dtypes]
    if isinstance(value, np.ndarray):
        return ["array", value.dtype.str, value.tolist()]
    if isinstance(value, dict):
        return ["dict", {name: to_json(part) for name, part in value.items()}]
    if isinstance(value, (list, tuple)):
        return [type(value).__name__, *map(to_json, value)]
    if value is None or isinstance(value, (int, float, str)):
        return value
    # A scikit-learn estimator that is a hyperparameter. `as_code` raises ValueError for any other object.
    imports = {"import numpy as np"}
    code = as_code(value, imports)
    return ["code", "\n".join(sorted(imports)), code]


def from_json(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    tag, *parts = value
    if tag in ("Case", "Spec"):
        return (Case if tag == "Case" else Spec)(**from_json(parts[0]))
    if tag == "frame":
        frame = pd.DataFrame(from_json(parts[0]), None if parts[1] == list(range(len(parts[1]))) else parts[1])
        return frame.astype(parts[2])
    if tag in _RECORDS:
        return _RECORDS[tag](*map(from_json, parts))
    if tag == "code":
        namespace: dict[str, Any] = {}
        exec(parts[0], namespace)
        return eval(parts[1], namespace)
    if tag == "array":
        return np.array(parts[1], dtype=parts[0])
    if tag == "dict":
        return {name: from_json(part) for name, part in parts[0].items()}
    return (tuple if tag == "tuple" else list)(map(from_json, parts))
