"""A density model, which gives each row a log-density. A made-up density could win any score, so it has none."""

from grader.tasks.estimator import EstimatorTask


class DensityTask(EstimatorTask):
    estimator_type, mixin = "density_estimator", "DensityMixin"
    standard_methods = ("score_samples",)
