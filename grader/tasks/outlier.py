"""An outlier detector, which marks each row with 1 or -1."""

from grader.tasks.estimator import EstimatorTask


class OutlierTask(EstimatorTask):
    estimator_type, mixin = "outlier_detector", "OutlierMixin"
    standard_methods = ("predict", "decision_function", "score_samples", "fit_predict")
