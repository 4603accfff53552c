"""A classifier, which predicts one of the training labels for each row."""

from grader.tasks.estimator import EstimatorTask


class ClassifierTask(EstimatorTask):
    estimator_type, mixin, needs_classes = "classifier", "ClassifierMixin", True
    standard_methods = ("predict", "predict_proba")
