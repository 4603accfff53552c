"""Score one user's list against the items that this user went on to rate."""

import math
import re
from collections.abc import Callable

from grader.course.folder import Assignment
from grader.datasets.metric import MetricSetting, metric_label

# Given a list of item ids, best first, and the user's rating of each relevant item.
ListMetric = Callable[[list[int], dict[int, float]], float]
RANKING_METRIC = re.compile(r"(?P<name>(?i:ndcg|recall)|\S+\.\w+)@(?P<k>[1-9]\d{0,2})")
# It stands in a list for an entry that is missing, repeated or no known item.
NO_ITEM = -1


def ndcg(items: list[int], relevant: dict[int, float]) -> float:
    def gain(ratings: list[float]) -> float:
        return sum(rating / math.log2(place) for place, rating in enumerate(ratings, 2))

    return gain([relevant.get(item, 0) for item in items]) / gain(sorted(relevant.values(), reverse=True)[: len(items)])


def recall(items: list[int], relevant: dict[int, float]) -> float:
    return sum(item in relevant for item in items) / len(relevant)


class RankingMetric:
    """Higher is always better here, as for `Metric`."""

    # A list is no class label, so the thresholds treat it as they do a number.
    classes = None

    def __init__(self, assignment: Assignment, subject: str) -> None:
        setting = self._setting = MetricSetting(assignment, subject, "ndcg@10")
        if not (found := RANKING_METRIC.fullmatch(setting.text)):
            remedy = 'Write "ndcg@10", "recall@10" or "FILE.FUNCTION@10", with any number of items below 1,000.'
            raise setting.error(f"{setting.text!r} does not score lists", remedy)
        name, self.k = found["name"], int(found["k"])
        self._function: ListMetric = {"ndcg": ndcg, "recall": recall}.get(name.lower()) or setting.own_function(name)
        self.label = f"{'NDCG' if self._function is ndcg else metric_label(name)}@{self.k}"
        self.is_own, self.lower_is_better = "." in name, False
        best, worst = (self.score([first] + [NO_ITEM] * (self.k - 1), {0: 1.0}) for first in (0, NO_ITEM))
        if self.is_own and best == worst:
            raise setting.error(f"{name} does not tell a list with a relevant item from one without", "Correct it.")
        self.lower_is_better = best < worst

    def score(self, items: list[int], relevant: dict[int, float]) -> float:
        try:
            return self.as_reported(float(self._function(items, dict(relevant))))
        except Exception as error:
            remedy = f"It takes a list of {self.k} items, of which any may be {NO_ITEM}, and a dict of ratings by item."
            raise self._setting.error(f"the metric raised {error!r}", remedy) from None

    def as_reported(self, score: float) -> float:
        return -score if self.lower_is_better else score
