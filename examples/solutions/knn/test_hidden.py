import numpy as np

from grader import check


@check("NearestNeighbours", points=1, hint="A constant column has a standard deviation of 0. Divide it by 1.")
def test_constant_column(subject):
    """A constant column does no harm"""
    model = subject(k=1).fit(np.array([[0.0, 7], [4, 7]]), np.array(["near", "far"]))
    assert list(model.predict(np.array([[1.0, 7], [3, 7]]))) == ["near", "far"], "A constant column changed the labels."
