"""The eight rules of the estimator contract. The hidden and the public checks are these same functions.

A check's docstring is its title. Each check overlooks the faults that another one reports, so that one mistake
costs points once.
"""

from collections.abc import Callable

from ..subject import Subject
from .construction import declares_kind, stores_settings
from .results import output_shape, reproducible, rows_independent
from .state import fit_returns_self, fitted_attributes, leaves_inputs_alone, refuses_before_fit

# `output_shape` comes first, because it meets a crash on a small example, and later checks can point to it.
RULES: dict[str, Callable[[Subject], None]] = {
    rule.__name__: rule
    for rule in (
        output_shape,
        stores_settings,
        fit_returns_self,
        refuses_before_fit,
        fitted_attributes,
        leaves_inputs_alone,
        rows_independent,
        declares_kind,
        reproducible,
    )
}
