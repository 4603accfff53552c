"""Write the code that a student can paste below their own, to see a fault for themselves."""

import datetime
import inspect
import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .labelled import has_labels
from .pytorch.library import as_numpy, is_named_class, is_tensor

# Past this, code is too long to store with every result and to paste.
_MAX_CHARACTERS = 150_000
_MAX_CELLS = 40_000


def snippet(values: dict[str, Any], *lines: str) -> str:
    """Code that sets each of `values` and then runs `lines`. It is empty if a value cannot be written as code."""
    imports = {"import numpy as np"}
    try:
        body = [f"{name} = {as_code(value, imports)}" for name, value in values.items()]
    except ValueError:
        return ""
    code = "\n".join([*sorted(imports, key=lambda line: (line[0] == "f", line)), "", *body, *filter(None, lines)])
    return code if len(code) <= _MAX_CHARACTERS else ""


def as_code(value: Any, imports: set[str]) -> str:
    """An expression that rebuilds the value exactly. The imports that it needs are added to `imports`."""
    value = value.to_pandas() if has_labels(value) else value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf"
    if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
        return repr(value)
    if isinstance(value, (datetime.date, datetime.timedelta)):
        is_pandas = type(value).__module__.startswith("pandas")
        imports.add("import pandas as pd" if is_pandas else "import datetime")
        return "pd." * is_pandas + repr(value)
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{as_code(key, imports)}: {as_code(part, imports)}" for key, part in value.items()) + "}"
        )
    if isinstance(value, (list, tuple, set)):
        items = ", ".join(as_code(part, imports) for part in value)
        if isinstance(value, tuple):
            return f"({items}{',' * (len(value) == 1)})"
        return f"[{items}]" if isinstance(value, list) else f"set([{items}])"
    if isinstance(value, np.ndarray) or issparse(value) or hasattr(type(value), "iloc"):
        return _table_as_code(value, imports)
    if is_tensor(value) and value.numel() <= _MAX_CELLS:
        imports.add("import torch")
        array = as_numpy(value)
        # The shortest digits that give the same single-precision numbers.
        values = array.astype(str).astype(float) if array.dtype == np.float32 else array
        return f"torch.tensor({as_code(values.tolist(), imports)}, dtype={value.dtype})"
    if is_named_class(value):
        imports.add(f"from {value.__module__} import {value.__name__}")
        return str(value.__name__)
    package, *inner = type(value).__module__.replace("grader.runtime", "selfcheck").split(".")
    if package in ("sklearn", "selfcheck") and hasattr(value, "get_params"):
        module = ".".join([package, *(part for part in inner if not part.startswith("_"))])
        imports.add(f"from {module} import {type(value).__name__}")
        return call_as_code(type(value).__name__, stated_settings(value), imports)
    raise ValueError("the value cannot be written as code")


def _table_as_code(table: Any, imports: set[str]) -> str:
    if math.prod(table.shape) > _MAX_CELLS:
        raise ValueError("the table is too large to write as code")
    if issparse(table):
        imports.add("from scipy import sparse")
        return f"sparse.{type(table).__name__}({as_code(table.toarray(), imports)})"
    if isinstance(table, np.ndarray):
        return f"np.array({as_code(table.tolist(), imports)}{', dtype=object' * table.dtype.hasobject})"
    imports.add("import pandas as pd")
    index = "" if list(table.index) == list(range(len(table))) else f", index={as_code(list(table.index), imports)}"
    if table.ndim == 1:
        return f"pd.Series({as_code(table.tolist(), imports)}{index})"
    # A column of text that happens to hold only gaps would otherwise become a column of floats.
    gaps = {name: str(table[name].dtype) for name in table if table[name].isna().all()}
    return f"pd.DataFrame({as_code(table.to_dict('list'), imports)}{index})" + f".astype({gaps})" * bool(gaps)


def call_as_code(name: str, settings: dict[str, Any], imports: set[str]) -> str:
    return f"{name}({', '.join(f'{key}={as_code(value, imports)}' for key, value in settings.items())})"


def stated_settings(estimator: Any) -> dict[str, Any]:
    """The hyperparameters of an estimator that are not at their defaults."""
    parameters = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if repr(value) != repr(parameters[name].default)
    }
