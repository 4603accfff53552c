"""A clusterer, which numbers each row's cluster. One of the student's own design is scored against the classes."""

from typing import Any

from grader.checks.sealed_split import SealedSplit
from grader.course.folder import Split
from grader.datasets.metric import Outputs
from grader.runtime.subject import Subject
from grader.tasks.estimator import EstimatorTask


class ClustererTask(EstimatorTask):
    estimator_type, mixin = "clusterer", "ClusterMixin"
    standard_methods = ("predict", "fit_predict")

    def can_be_scored(self) -> bool:
        is_wanted = not self.config.match or bool(self.config.tiers)
        return is_wanted and self.context.data_kind.has_classes and "predict" in self.spec.methods

    def sealed_split(self, split: Split) -> SealedSplit:
        return self.context.sealed_split(split, self.name, "adjusted_rand_score")

    def sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        return _numbered(half, half.answer_of(subject, "predict", half.query))

    def model_predictions(self, model: Any, half: SealedSplit) -> Outputs:
        return _numbered(half, model.predict(half.query))


def _numbered(half: SealedSplit, clusters: Any) -> Outputs:
    return {"predict": half.checked("predict", clusters, len(half), any_labels=True)}
