"""Small examples that you can work by hand. Add tests of your own."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

X = np.array([[1, 10], [1, 20], [2, 10], [3, 30]])
y = np.array([5, 3, 1, 3])
FOLDS = [(np.array([1, 3]), np.array([0, 2])), (np.array([0, 2]), np.array([1, 3]))]
# 20 users who each rated 10 items.
GRID = np.array([(user, item) for user in range(20) for item in range(10)])


@pytest.mark.parametrize(("by", "column", "count"), [("user", 0, 4), ("item", 1, 2)])
def test_holdout_keeps_ids_on_one_side(student, by, column, count):
    fit, valid = map(np.array, student("holdout_split")(GRID, by=by))
    assert sorted([*fit, *valid]) == list(range(len(GRID)))
    assert not set(GRID[fit, column]) & set(GRID[valid, column])
    assert abs(len(set(GRID[valid, column])) - count) <= 1


def test_each_row_validates_once(student):
    folds = list(student("kfold_split")(GRID, n_splits=3))
    assert len(folds) == 3
    assert sorted(row for _, valid in folds for row in valid) == list(range(len(GRID)))


def test_cold_start_counts(student):
    assert student("cold_start_counts")(X[:2], X) == {"warm": 2, "new_user": 1, "new_item": 0, "both_new": 1}


def test_cross_val_rmse(student):
    fit_rmse, valid_rmse = student("cross_val_rmse")(DummyRegressor(), X, y, FOLDS)
    assert [*fit_rmse, *valid_rmse] == pytest.approx([0, 2, 2, 0], abs=1e-4)


def test_select_model(student):
    search = student("select_model")(DummyRegressor(strategy="constant"), {"constant": [0, 3, 5]}, X, y, FOLDS)
    assert search.best_params_ == {"constant": 3}
    assert search.best_score_ == pytest.approx(-1, abs=1e-4)
    assert list(search.best_estimator_.predict(X[:1])) == [3]


def test_three_mean_cv_predict(student):
    predictions = student("three_mean_cv_predict")(X, y, (0.5, 0.3, 0.2), FOLDS)
    assert list(predictions) == pytest.approx([3, 4, 3, 3], abs=1e-4)


def test_scaled_ridge_cv_predict(student):
    x, rows = np.array([[0.0], [0], [10], [10], [0], [0], [30], [30]]), np.arange(8)
    halves = [(rows[4:], rows[:4]), (rows[:4], rows[4:])]
    predictions = student("scaled_ridge_cv_predict")(x, np.array([0, 0, 4, 4, 0, 0, 12, 12]), 4, halves)
    assert list(predictions) == pytest.approx([3, 3, 5, 5, 1, 1, 7, 7], abs=1e-3)
