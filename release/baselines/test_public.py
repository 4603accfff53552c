"""The handout's example. Add tests of your own."""

import numpy as np
import pytest

X = np.array([[3, 10], [3, 20], [8, 10]])
y = np.array([5, 2, 2])
# A seen pair, a new pair of seen ids, a new user, and a new item.
QUERY = np.array([[8, 10], [8, 20], [5, 20], [3, 999]])


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("GlobalMeanRS", {}, [3, 3, 3, 3]),
        ("UserMeanRS", {}, [2, 2, 3, 3.5]),
        ("ItemMeanRS", {}, [3.5, 2, 2, 3]),
        ("ThreeMeanRS", {"weights": (0.5, 0.3, 0.2)}, [2.65, 2.2, 2.7, 3.25]),
        ("MemorizingRS", {}, [2, 3, 3, 3]),
    ],
)
def test_predictions(student, name, settings, expected):
    model = student(name)(**settings).fit(X, y)
    assert list(np.ravel(model.predict(QUERY))) == pytest.approx(expected, abs=1e-4)
    assert model.global_mean_ == pytest.approx(3, abs=1e-4)
