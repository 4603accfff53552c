"""A top-N recommender, which lists the best unrated items for each user."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from grader.checks.check import Check
from grader.checks.context import CheckContext
from grader.checks.list_agreement import ListAgreement
from grader.checks.list_shells import lists_are_learned
from grader.checks.ranking_metric import RANKING_METRIC, RankingMetric
from grader.checks.ranking_split import RankingSplit
from grader.checks.sealed_split import SealedSplit
from grader.checks.thresholds import SPLITS
from grader.course.config import SubjectConfig, config_error
from grader.course.folder import Split
from grader.datasets.kinds.kind import Examples
from grader.datasets.kinds.ranking_examples import ranking_examples
from grader.datasets.metric import Outputs
from grader.runtime.contract.recommendations import LIST_RULES, RECOMMEND
from grader.runtime.faults import Mistake
from grader.runtime.subject import Method, Subject
from grader.tasks.estimator import EstimatorTask

_MIN_FIRM_SHARE = 0.05


class RecommenderConfig(SubjectConfig, frozen=True):
    # If given, only sealed ratings of at least this are relevant, and all equally.
    liked: float | None = None


class RecommenderTask(EstimatorTask):
    Config = RecommenderConfig
    config: RecommenderConfig
    estimator_type = "recommender"
    standard_methods, own_fits = (RECOMMEND,), 1
    own_methods = ((RECOMMEND, Method("users", "anything")),)

    def recognises_reference(self) -> bool:
        """A model that also predicts ratings is a regressor, unless its metric is one for lists."""
        data = self.context.assignment.config.data
        is_ranked = RANKING_METRIC.fullmatch(self.config.metric or (data.metric if data else ""))
        has_other_method = any(hasattr(self.definition, name) for name in EstimatorTask.standard_methods)
        return hasattr(self.definition, RECOMMEND) and self.config.builtin and bool(is_ranked or not has_other_method)

    @cached_property
    def _metric(self) -> RankingMetric:
        if not self.context.data_kind.id_columns:
            cause = f"{self.name} is a recommender"
            raise config_error(self.context.assignment.config_path, "data.kind", cause, 'Make it "ratings".')
        return RankingMetric(self.context.assignment, self.name)

    def candidates(self, context: CheckContext | None) -> Examples:
        own, seed = self.context, context.seed("") if context else 0
        return ranking_examples(own.data_kind.data, own.dataset.train, self._metric.k, seed, own.reference.handout)

    @cached_property
    def _lists(self) -> ListAgreement:
        return ListAgreement(self.examples.agreement, self.context.reference.handout)

    def checks(self) -> Iterator[Check]:
        # Where the items are not prescribed, these are all the marks for correctness.
        yield from (self.check(rule.__name__, "correctness", rule) for rule in LIST_RULES if self.config.builtin)
        yield from super().checks()

    def value_checks(self) -> Iterator[Check]:
        distinct, unrated, new = (f"{self.name}.{rule.__name__}" for rule in LIST_RULES)
        for_known, for_new = (partial(self._lists.right_items, new=is_new) for is_new in (False, True))
        title = "The right items, in the right order"
        yield self.check("values", "correctness", for_known, title, share=3, needs=(distinct, unrated))
        yield self.check("new_user_values", "correctness", for_new, "The right items for a new user", needs=(new,))
        for name in (name for name in self.spec.methods if name != RECOMMEND):
            run = partial(self.examples.agreement.methods, [name])
            yield self.check(name.replace("(", "_").partition("=")[0], "correctness", run, f"{name}: the right values")
        if self.spec.fitted:
            yield self.check("fitted_values", "correctness", self.examples.agreement.fitted_values)

    def closing_checks(self) -> list[Check]:
        run = partial(lists_are_learned, self.context.training_rows)
        try:
            run(self.context.reference.subject(self.spec))
        except Mistake:  # An assignment may ask for a baseline that learns nothing, such as a random list.
            return []
        title = str(lists_are_learned.__doc__)
        return [replace(check, run=run, title=title) for check in super().closing_checks()]

    def can_be_scored(self) -> bool:
        return True

    @cached_property
    def _halves(self) -> dict[Split, RankingSplit]:
        context, liked = self.context, self.config.liked
        halves = {
            split: RankingSplit(context.assignment, context.dataset, split, self._metric, liked) for split in SPLITS
        }
        if not all(halves.values()):
            cause = "no user has a sealed rating that is relevant, and for an item that could be recommended"
            raise self.error("", cause, "Split the data by pair or by time, or lower `liked`.")
        return halves

    def sealed_split(self, split: Split) -> SealedSplit:
        return self._halves[split]

    def sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        return self._halves[half.split].lists_of(subject)

    def unexercised(self) -> list[str]:
        cases = self.spec.cases[:4] if self.config.builtin and self.config.match else ()
        if cases and np.mean([self._lists.firm_places(case).mean() for case in cases]) < _MIN_FIRM_SHARE:
            cause = f"The lists of {self.name} hang on ties or on chance, so they cannot be compared."
            return [f"{cause} Say in the handout that a tie goes to the lower id, or set `match = false`."]
        return super().unexercised()

    def handout(self) -> str:
        if not self.config.builtin:
            return ""
        liked = self.config.liked
        relevant = "each counts as much as its rating" if liked is None else f"those of {liked:g} or more count"
        sentences = [
            super().handout(),
            "`recommend(user_ids, k)` gets an array of user ids, which may repeat, and a number. It returns shape"
            " `(len(user_ids), k)`: for each user, k different ids of items that `fit` saw, best first, and none that"
            " this user has rated. There are always that many. A user that `fit` never saw gets k items too.",
            "Items that tie may come in any order." * (self.config.match and not self._lists.ids_break_ties),
            f"Its score is the mean of {self._metric.label} over users, from one call for all. Of a user's sealed"
            f" ratings of items that could be recommended, {relevant}." * bool(self.thresholds),
        ]
        return " ".join(filter(None, sentences))
