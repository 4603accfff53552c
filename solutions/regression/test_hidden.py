"""The two classes are checked from assignment.toml alone. This file marks the function."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from grader import check

pairs = st.lists(st.tuples(st.integers(-50, 50), st.integers(-50, 50)), min_size=1, max_size=12).map(np.array)


@check("rmse", points=2, hint="Square the errors, take their mean, and then its square root.")
@settings(max_examples=12)
@given(pairs)
@example(np.array([[1, 2], [5, 2], [0, 0]]))
@example(np.arange(6000).reshape(-1, 2) ** 2 % 101)
def test_values(agrees, table):
    """It gives the right values, for integers and floats"""
    agrees(table[:, 0], table[:, 1])
    agrees(table[:, 0], table[:, 1] / 4)
    agrees(table[:, 0] / 1000, table[:, 1] / 1000)
