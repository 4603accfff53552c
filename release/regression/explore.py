"""Draw your ridge model's validation curve over alpha, on 200 rows. Saves explore.png."""

import random

import pandas as pd
from selfcheck.public import definitions
from sklearn.model_selection import KFold

mine = definitions()
table = pd.read_csv("data/train.csv")
# With few rows the penalty has something to do.
sample = table.iloc[random.Random(42).sample(range(len(table)), min(200, len(table)))].to_numpy(float)
X, y = sample[:, :-1], sample[:, -1]

errors = []
for alpha in (0.1, 1, 10, 100, 1000, 10_000, 100_000):
    for fit, valid in KFold(5).split(X):
        model = mine.RidgeRegressor(alpha=alpha).fit(X[fit], y[fit])
        errors.append([alpha, *(mine.rmse(y[rows], model.predict(X[rows])) for rows in (fit, valid))])

curve = pd.DataFrame(errors, columns=["alpha", "fitting", "validation"]).groupby("alpha").mean()
print(curve.round(4), f"\n\nThe validation error is lowest at alpha = {curve['validation'].idxmin():g}.")
curve.plot(logx=True, marker="o", ylabel="mean RMSE").figure.savefig("explore.png", bbox_inches="tight")
