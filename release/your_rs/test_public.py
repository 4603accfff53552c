"""A first sign of life on the released data. Add tests of your own."""

import numpy as np
import pandas as pd


def test_matches_the_global_mean_on_held_out_rows(student):
    table = pd.read_csv("data/train.csv").sample(frac=1, random_state=0).head(100_000)
    X, y = table[["user_id", "item_id"]].to_numpy(), table["rating"].to_numpy()
    cut = len(y) * 4 // 5
    predictions = np.ravel(student("YourRS")().fit(X[:cut], y[:cut]).predict(X[cut:]))
    yours, baseline = (np.sqrt(np.mean((y[cut:] - guess) ** 2)) for guess in (predictions, y[:cut].mean()))
    assert yours <= 1.003 * baseline
