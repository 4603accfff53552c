"""Cross-validate your model against the global mean, for warm and for cold rows. Saves explore.png."""

import numpy as np
import pandas as pd
from selfcheck.public import definitions
from sklearn.model_selection import KFold

mine = definitions()
table = pd.read_csv("data/train.csv")
X, y = table[["user_id", "item_id"]].to_numpy(), table["rating"].to_numpy()

parts = []
for fit, valid in KFold(5, shuffle=True, random_state=0).split(X):
    guesses = {"global mean": y[fit].mean(), "YourRS": np.ravel(mine.YourRS().fit(X[fit], y[fit]).predict(X[valid]))}
    old_user, old_item = (np.isin(X[valid, column], X[fit, column]) for column in (0, 1))
    rows = np.where(old_user, np.where(old_item, "warm", "new item"), np.where(old_item, "new user", "both new"))
    parts.append(pd.DataFrame({name: (y[valid] - guess) ** 2 for name, guess in guesses.items()}, index=rows))

squared = pd.concat(parts)
results = pd.concat([squared.mean().to_frame("all").T, squared.groupby(level=0).mean()]) ** 0.5
print(results.round(4).assign(rows=[len(squared), *squared.groupby(level=0).size()]))
results.plot.bar(ylabel="validation RMSE", rot=0).figure.savefig("explore.png", bbox_inches="tight")
