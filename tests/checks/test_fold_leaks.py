"""The experiment on folds keeps class labels legal, and works on DataFrames and on a single column."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from grader import Mistake, folds_are_sealed

RNG = np.random.default_rng(0)
Y = np.tile([0, 1, 1], 10)
COLUMN = RNG.normal(size=(30, 1))
FOLDS = list(KFold(3).split(Y))
TABLES = {"one column": COLUMN, "frame": pd.DataFrame({"x": COLUMN[:, 0], "town": RNG.choice(list("abc"), 30)})}


def out_of_fold(leak):
    def predict(X, y):
        assert set(y) == {0, 1}
        x, found = np.asarray(X)[:, 0].astype(float), np.empty(len(y))
        for fit, valid in FOLDS:
            found[valid] = (
                x[valid] - x[... if leak == "rows" else fit].mean() + y[... if leak == "labels" else fit].mean()
            )
        return found

    return predict


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("leak", "said"), [("labels", "Changing the target"), ("rows", "Changing X")])
def test_honest_code_passes_and_each_leak_is_named(table, leak, said):
    folds_are_sealed(out_of_fold(""), TABLES[table], Y, FOLDS)
    with pytest.raises(Mistake, match=said):
        folds_are_sealed(out_of_fold(leak), TABLES[table], Y, FOLDS)
