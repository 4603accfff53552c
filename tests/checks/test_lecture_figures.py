"""The reference solutions give the published figures on the real data."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from grader.checks.reference import Reference
from grader.course.folder import Course

BUNDLED = Course(Path(__file__).resolve().parents[2])
baselines, regression, validation, your_rs = (
    Reference(BUNDLED.assignment(name), lambda: None).module
    for name in ("baselines", "regression", "validation", "your_rs")
)
WEIGHT_SEARCH = {
    (1 / 3, 1 / 3, 1 / 3): [0.4658, 0.4674, 0.4681, 0.4676, 0.4663, 0.4670],
    (0.5, 0.3, 0.2): [0.4618, 0.4637, 0.4647, 0.4645, 0.4623, 0.4634],
    (0.3, 0.5, 0.2): [0.4644, 0.4667, 0.4665, 0.4655, 0.4646, 0.4656],
    (0.2, 0.2, 0.6): [0.4751, 0.4757, 0.4768, 0.4765, 0.4758, 0.4760],
}


def read(shared, name, part):
    table = pd.read_csv(shared / "data" / name / f"{part}.csv")
    if name == "housing":
        return table.to_numpy()[:, :-1], table["MedHouseVal"].to_numpy()
    return table[["user_id", "movie_id"]].to_numpy(), table["rating"].to_numpy()


def held_out_rmse(shared, name, model):
    X, y = read(shared, name, "test")
    return regression.rmse(y, model.fit(*read(shared, name, "train")).predict(X))


@pytest.mark.parametrize(("weights", "figures"), WEIGHT_SEARCH.items())
def test_three_mean_errors_by_fold(shared, weights, figures):
    X, y = read(shared, "b-rs", "train")
    folds = list(KFold(5).split(X))
    _, errors = validation.cross_val_rmse(baselines.ThreeMeanRS(weights), X, y, folds)
    assert np.round([*errors, errors.mean()], 4).tolist() == figures
    out_of_fold = validation.three_mean_cv_predict(X, y, weights, folds)
    assert [round(regression.rmse(y[valid], out_of_fold[valid]), 4) for _, valid in folds] == figures[:5]


def test_the_weight_search_and_its_first_fold(shared):
    X, y = read(shared, "b-rs", "train")
    folds = list(KFold(5).split(X))
    search = validation.select_model(baselines.ThreeMeanRS(), {"weights": list(WEIGHT_SEARCH)}, X, y, folds)
    assert (search.best_params_, round(search.best_score_, 4)) == ({"weights": (0.5, 0.3, 0.2)}, -0.4634)
    counts = validation.cold_start_counts(*(X[rows] for rows in folds[0]))
    assert counts == {"warm": 9980, "new_user": 35, "new_item": 217, "both_new": 1}


@pytest.mark.parametrize(
    ("alpha", "figures"), [(0.1, [0.6818, 0.8039]), (100, [0.7506, 0.7802]), (1e4, [1.1625, 1.1686])]
)
def test_ridge_validation_curve(shared, alpha, figures):
    X, y = (part[random.Random(42).sample(range(13828), 200)] for part in read(shared, "housing", "train"))
    errors = validation.cross_val_rmse(regression.RidgeRegressor(alpha), X, y, list(KFold(5).split(X)))
    assert np.mean(errors, axis=1).round(4).tolist() == figures


def test_netflix_means(shared):
    X, y = read(shared, "netflix", "train")
    model = baselines.UserMeanRS().fit(X, y)
    assert (round(model.global_mean_, 2), round(model.user_means_[0], 2), (X[:, 0] == 71).sum()) == (3.62, 3.36, 5)


def test_errors_over_the_whole_test_files(shared):
    assert round(held_out_rmse(shared, "housing", regression.LinearRegressor()), 4) == 0.7328
    models = [baselines.GlobalMeanRS(), baselines.ItemMeanRS(), baselines.UserMeanRS(), baselines.ThreeMeanRS()]
    assert [round(held_out_rmse(shared, "netflix", model), 4) for model in models] == [1.0855, 1.0518, 1.0166, 1.0049]
    biases = Reference(BUNDLED.assignment("your_rs"), lambda: None).anchor("YourRS", "RegularisedBiases")
    assert round(held_out_rmse(shared, "netflix", biases), 3) == 0.949
