"""A regressor, which predicts one number for each row."""

from grader.tasks.estimator import EstimatorTask


class RegressorTask(EstimatorTask):
    estimator_type, mixin, needs_classes = "regressor", "RegressorMixin", False
    standard_methods = ("predict",)
    unsuitable = ()
