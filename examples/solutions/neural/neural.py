"""A neural recommender: a torch module, and a regressor that trains it through skorch."""

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from skorch import NeuralNetRegressor
from torch import nn


class RatingNet(nn.Module):
    """Scores a user and an item from two biases and their factors."""

    def __init__(self, n_users, n_items, rank=4):
        ### BEGIN SOLUTION
        super().__init__()
        self.user_factors = nn.Embedding(n_users, rank)
        self.item_factors = nn.Embedding(n_items, rank)
        self.user_bias = nn.Embedding(n_users, 1)
        self.item_bias = nn.Embedding(n_items, 1)
        for weights in self.parameters():
            nn.init.normal_(weights, std=0.01)
        self.output = nn.Linear(rank, 1, bias=False)
        ### END SOLUTION

    def forward(self, users, items):
        """Return one score for each pair of ids."""
        ### BEGIN SOLUTION
        biases = self.user_bias(users) + self.item_bias(items)
        taste = self.output(torch.relu(self.user_factors(users) * self.item_factors(items)))
        return (biases + taste).squeeze(-1)
        ### END SOLUTION


class NeuralRecommender(RegressorMixin, BaseEstimator):
    """Predicts a rating as the mean plus a RatingNet's score."""

    def __init__(self, rank=4, epochs=3, random_state=0):
        ### BEGIN SOLUTION
        self.rank = rank
        self.epochs = epochs
        self.random_state = random_state
        ### END SOLUTION

    def fit(self, X, y):
        """Learn the mean, and train the net."""
        ### BEGIN SOLUTION
        torch.manual_seed(self.random_state)
        self.users_, self.items_, self.mean_ = pd.Index(np.unique(X[:, 0])), pd.Index(np.unique(X[:, 1])), np.mean(y)
        self.net_ = NeuralNetRegressor(
            RatingNet(len(self.users_) + 1, len(self.items_) + 1, self.rank),
            optimizer=torch.optim.Adam,
            lr=0.01,
            optimizer__weight_decay=1e-4,
            max_epochs=self.epochs,
            batch_size=1024,
            iterator_train__shuffle=True,
            train_split=None,
            verbose=0,
        )
        self.net_.fit(self._places(X), (y - self.mean_).astype(np.float32))
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one rating for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        return self.mean_ + self.net_.predict(self._places(X))

    def _places(self, X):
        """Return each id's row in its table. Row 0 is for unknown ids, and stays near zero."""
        return {"users": self.users_.get_indexer(X[:, 0]) + 1, "items": self.items_.get_indexer(X[:, 1]) + 1}
        ### END SOLUTION
