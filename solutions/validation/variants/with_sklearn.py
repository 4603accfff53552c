"""The validation functions, on scikit-learn's own tools."""

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SCORING = "neg_root_mean_squared_error"


def _groups(X, by):
    return {"pair": np.arange(len(X)), "user": X[:, 0], "item": X[:, 1]}[by]


def holdout_split(X, valid_fraction=0.2, by="pair", seed=0):
    splitter = model_selection.GroupShuffleSplit(1, test_size=valid_fraction, random_state=seed)
    return next(splitter.split(X, groups=_groups(X, by)))


def kfold_split(X, n_splits=5, by="pair", seed=0):
    return model_selection.GroupKFold(n_splits, shuffle=True, random_state=seed).split(X, groups=_groups(X, by))


def cross_val_rmse(estimator, X, y, folds):
    scores = model_selection.cross_validate(
        estimator, X, y, cv=folds, scoring=SCORING, return_train_score=True, n_jobs=-1
    )
    return -scores["train_score"], -scores["test_score"]


def select_model(estimator, param_grid, X, y, folds):
    return model_selection.GridSearchCV(estimator, param_grid, scoring=SCORING, cv=folds, n_jobs=2).fit(X, y)


def cold_start_counts(X_fit, X_valid):
    names = ["warm", "new_user", "new_item", "both_new"]
    codes = [(user not in X_fit[:, 0]) + 2 * (item not in X_fit[:, 1]) for user, item in X_valid]
    return {name: codes.count(code) for code, name in enumerate(names)}


def three_mean_cv_predict(X, y, weights, folds):
    log, pieces = pd.DataFrame(X).assign(stars=y), []
    for known, asked in ((log.iloc[a], log.iloc[b]) for a, b in folds):
        level = known["stars"].mean()
        means = [asked[column].map(known.groupby(column)["stars"].mean()).fillna(level) for column in (0, 1)]
        pieces.append(weights[0] * means[0] + weights[1] * means[1] + weights[2] * level)
    return pd.concat(pieces).sort_index()


def scaled_ridge_cv_predict(X, y, alpha, folds):
    return model_selection.cross_val_predict(make_pipeline(StandardScaler(), Ridge(alpha)), X, y, cv=folds)
