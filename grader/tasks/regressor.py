"""A regressor, which predicts one number for each row."""

from grader.runtime.subject import Returns
from grader.tasks.estimator import EstimatorTask


class RegressorTask(EstimatorTask):
    estimator_type, mixin, needs_classes = "regressor", "RegressorMixin", False

    @property
    def methods(self) -> dict[str, Returns]:
        return {"predict": "number"}
