"""Compare your five models on the rows they were fitted on and on held-out rows. Saves explore.png."""

import pandas as pd
from selfcheck.public import definitions
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

mine = definitions()
table = pd.read_csv("data/train.csv")
X, y = table[["user_id", "item_id"]].to_numpy(), table["rating"].to_numpy()
X_fit, X_valid, y_fit, y_valid = train_test_split(X, y, test_size=0.2, random_state=0)

errors = {}
for name in ("GlobalMeanRS", "UserMeanRS", "ItemMeanRS", "ThreeMeanRS", "MemorizingRS"):
    try:
        model = getattr(mine, name)().fit(X_fit, y_fit)
        errors[name] = {
            "fitting": root_mean_squared_error(y_fit, model.predict(X_fit)),
            "validation": root_mean_squared_error(y_valid, model.predict(X_valid)),
        }
    except NotImplementedError:
        print(f"{name} is not implemented yet.")

if errors:
    results = pd.DataFrame(errors).T
    print(results.round(4), "\n\nWhich model fits best? Which one would you use?")
    results.plot.bar(ylabel="RMSE", rot=0, figsize=(8, 4)).figure.savefig("explore.png", bbox_inches="tight")
