import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted


class TopItems(BaseEstimator):
    def fit(self, X, y):
        ### BEGIN SOLUTION
        items, places = np.unique(X[:, 1], return_inverse=True)
        self.ranking_ = items[np.argsort(-self._item_scores(places, y), kind="stable")]
        self.rated_ = {}
        for user, item in X.tolist():
            self.rated_.setdefault(user, []).append(item)
        return self

    def _item_scores(self, places, y):
        return np.bincount(places, y)
        ### END SOLUTION

    def recommend(self, user_ids, k):
        ### BEGIN SOLUTION
        check_is_fitted(self)
        unrated = (~np.isin(self.ranking_, self.rated_.get(user, [])) for user in user_ids)
        return np.array([self.ranking_[mask][:k] for mask in unrated])
        ### END SOLUTION
