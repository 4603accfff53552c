"""A classifier, which predicts one of the training labels for each row."""

from grader.runtime.subject import Returns
from grader.tasks.estimator import EstimatorTask


class ClassifierTask(EstimatorTask):
    estimator_type, mixin, needs_classes = "classifier", "ClassifierMixin", True

    @property
    def methods(self) -> dict[str, Returns]:
        if hasattr(self.model(), "predict_proba"):
            return {"predict": "label", "predict_proba": "numbers"}
        return {"predict": "label"}
