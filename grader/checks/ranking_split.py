"""One half of the sealed split as a top-N recommender is scored on it. Its rows are users."""

from typing import Any, cast

import numpy as np
import pandas as pd

from grader.checks.ranking_metric import NO_ITEM, RankingMetric
from grader.checks.sealed_split import ALL, SealedSplit, round_step
from grader.course.folder import Assignment, Split
from grader.datasets.dataset import ID_COLUMNS, ID_LIMIT, MIN_HALF_ROWS, Dataset
from grader.datasets.metric import Metric, Outputs
from grader.runtime.contract.recommendations import RECOMMEND, as_lists
from grader.runtime.faults import Mistake
from grader.runtime.rpc import operations
from grader.runtime.subject import Subject

# The one key of its outputs. Each list is scored once, and not again for each sample of the users.
_SCORES = "scores"


class RankingSplit(SealedSplit):
    """A sealed rating is relevant if it is positive, or at least `liked`, and its item could be recommended."""

    def __init__(
        self, assignment: Assignment, dataset: Dataset, split: Split, metric: RankingMetric, liked: float | None
    ) -> None:
        super().__init__(assignment, dataset, split, cast(Metric, metric))
        self._ranking = metric
        user, item = ID_COLUMNS
        train, half = self._disguise(dataset.train).X, self._disguise(self._half).X
        # An author's own metric gets the ids of the released file.
        self._released_id = dict(zip(*(X[item].unique().tolist() for X in (train, dataset.train.X)), strict=True))
        pairs = pd.unique(train[user] * ID_LIMIT + train[item])
        rated = half[user].map(pd.Series(pairs // ID_LIMIT).value_counts()).fillna(0)
        ratings = self._half.y.astype(float)
        sealed = half.assign(gain=ratings if liked is None else (ratings >= liked).astype(float))[
            half[item].isin(self._released_id)
            & ~(half[user] * ID_LIMIT + half[item]).isin(pairs)
            & (rated <= len(self._released_id) - metric.k)
        ]
        relevant: dict[int, dict[int, float]] = {}
        for one, rated_item, gain in sealed[sealed["gain"] > 0].sort_values([user, "gain"]).itertuples(index=False):
            relevant.setdefault(one, {})[self._released_id[rated_item]] = gain
        self._users, self._relevant = list(relevant), list(relevant.values())
        is_known = np.isin(self._users, train[user].unique())
        self.groups = {ALL: np.ones(len(self), bool), "known user": is_known, "new user": ~is_known}

    def __len__(self) -> int:
        return len(self._users)

    def lists_of(self, subject: Subject) -> Outputs:
        training = (self.X, self.y) if subject.spec.supervised else (self.X,)
        query = np.array(self._users)[:, None]
        asked = operations.FitRequest("fit", training, None, query, {RECOMMEND: "users"}, {}, self._ranking.k)
        return self._scored(
            subject.ask(operations.build_and_fit, subject.handle, subject.settings({}), asked)[0][RECOMMEND]
        )

    def predictions_of(self, model: Any) -> Outputs:
        return self._scored(model.recommend(np.array(self._users), self._ranking.k))

    def _scored(self, answer: Any) -> Outputs:
        """An entry that is repeated, missing or unknown earns nothing here. Other checks charge for it."""
        if (lists := as_lists(answer, self._users)) is None:
            message = (
                f"On the sealed users, recommend did not return one list for each, so there is no {self.metric.label}."
            )
            raise Mistake(message, "Fit on all of data/train.csv, and ask about all its users and some new ones.")
        scores, k = [], self._ranking.k
        for items, relevant in zip(lists, self._relevant, strict=True):
            ids = [
                self._released_id.get(one, NO_ITEM) if isinstance(one, (int, float)) else NO_ITEM for one in items[:k]
            ]
            firsts = {one: place for place, one in reversed(list(enumerate(ids)))}
            once = [one if firsts[one] == place else NO_ITEM for place, one in enumerate(ids)]
            scores.append(self._ranking.score(once + [NO_ITEM] * (k - len(once)), relevant))
        return {_SCORES: np.array(scores)}

    def score(self, outputs: Outputs, rows: Any = slice(None)) -> float:
        return float(outputs[_SCORES][rows].mean())

    def trivial_score(self, like: Outputs) -> float:
        """That of lists which are drawn at random."""
        rng, items = np.random.default_rng(0), list(self._released_id)
        return self.score(self._scored(np.array(items)[rng.integers(len(items), size=(len(self), self._ranking.k))]))

    def clipped(self, outputs: Outputs) -> Outputs:
        return outputs

    def rounding_steps(self, outputs: Outputs) -> dict[str, float]:
        """One sealed rating can move its user's score from the worst to the best, and no further."""
        k, score = self._ranking.k, self._ranking.score
        widest = max(
            abs(
                score([*sorted(own, key=own.__getitem__, reverse=True), *[NO_ITEM] * k][:k], own)
                - score([NO_ITEM] * k, own)
            )
            for own in self._relevant
        )
        counts = {name: int(mask.sum()) for name, mask in self.groups.items()}
        return {name: round_step(max(widest / count, 1e-9)) for name, count in counts.items() if count >= MIN_HALF_ROWS}
