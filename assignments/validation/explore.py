"""Search for the three-mean weights fold by fold, then compare the three kinds of holdout. Saves explore.png."""

import matplotlib.pyplot as plt
import pandas as pd
from selfcheck.public import definitions
from sklearn.model_selection import KFold

mine = definitions()
table = pd.read_csv("data/train.csv")
X, y = table[["user_id", "item_id"]].to_numpy(), table["rating"].to_numpy()
candidates = {
    "equal": (1 / 3, 1 / 3, 1 / 3),
    "user-heavy": (0.5, 0.3, 0.2),
    "item-heavy": (0.3, 0.5, 0.2),
    "global-heavy": (0.2, 0.2, 0.6),
}


def fold_errors(weights, folds):
    squared = (y - list(mine.three_mean_cv_predict(X, y, weights, folds))) ** 2
    return [squared[valid].mean() ** 0.5 for _, valid in folds]


unshuffled = list(KFold(5).split(X))
search = pd.DataFrame({name: fold_errors(w, unshuffled) for name, w in candidates.items()}, index=range(1, 6))
best = search.mean().idxmin()
print("Validation RMSE by fold\n", search.T.assign(mean=search.mean()).round(4), f"\nChoose {best}.\n", sep="")

holdouts = {}
for by in ("pair", "user", "item"):
    fit, valid = mine.holdout_split(X, by=by)
    error, _ = fold_errors(candidates[best], [(fit, valid), (valid, fit)])
    holdouts[by] = {"RMSE": round(error, 4), **mine.cold_start_counts(X[fit], X[valid])}
holdouts = pd.DataFrame.from_dict(holdouts, orient="index")
print("The same model, asked three different questions\n", holdouts, sep="")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4))
search.plot(ax=left, marker="o", xlabel="fold", ylabel="validation RMSE", xticks=search.index)
holdouts["RMSE"].plot.bar(ax=right, xlabel="what is held out", rot=0)
figure.savefig("explore.png", bbox_inches="tight")
