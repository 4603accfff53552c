"""The handout's examples. Add tests of your own."""

import numpy as np
import pytest

X = np.array([[0.0], [1.0], [2.0]])
y = np.array([1, 3, 5])


def test_rmse(student):
    assert student("rmse")(np.array([3, 0]), np.array([0, 4])) == pytest.approx(12.5**0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "settings", "slope", "intercept"),
    [
        ("LinearRegressor", {}, 2, 1),
        ("LinearRegressor", {"fit_intercept": False}, 2.6, 0),
        ("RidgeRegressor", {"alpha": 2}, 1, 2),
    ],
)
def test_line(student, name, settings, slope, intercept):
    model = student(name)(**settings).fit(X, y)
    assert list(model.coef_) == pytest.approx([slope], abs=1e-3)
    assert model.intercept_ == pytest.approx(intercept, abs=1e-3)
    assert list(np.ravel(model.predict(np.array([[10.0]])))) == pytest.approx([intercept + 10 * slope], abs=1e-2)
