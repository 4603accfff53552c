"""A transformer, which turns each row into several numbers. It is scored by a linear model fitted on those."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from grader.checks.check import Check
from grader.checks.metric import Outputs
from grader.checks.sealed_split import SealedSplit
from grader.checks.thresholds import REFERENCE, SPLITS
from grader.course.folder import Split
from grader.runtime.subject import Returns, Subject
from grader.tasks.estimator import EstimatorTask


class TransformerTask(EstimatorTask):
    estimator_type, mixin = "transformer", "TransformerMixin"

    @property
    def methods(self) -> dict[str, Returns]:
        return {"transform": "numbers"}

    def recognises_reference(self) -> bool:
        return hasattr(self.definition, "__sklearn_tags__") and hasattr(self.definition, "fit_transform")

    def value_checks(self) -> Iterator[Check]:
        yield from super().value_checks()
        yield self.check("fit_transform", "correctness", self.agreement.fit_transform)

    def sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        both = (
            pd.concat([half.X, half.query], ignore_index=True) if hasattr(half.X, "iloc") else np.r_[half.X, half.query]
        )
        columns = half.outputs_of(subject, both)["transform"]
        training, sealed = np.split(columns.reshape(len(columns), -1).clip(-1e100, 1e100), [len(half.y)])
        is_numeric = half.metric.classes is None
        model = make_pipeline(StandardScaler(), Ridge() if is_numeric else LogisticRegression()).fit(training, half.y)
        return {name: getattr(model, name)(sealed) for name in ("predict", "predict_proba") if hasattr(model, name)}

    def tier_predictions(self, tier: str) -> dict[Split, Outputs]:
        if tier != REFERENCE:
            return super().tier_predictions(tier)
        return {
            split: self.sealed_predictions(self.agreement.subject, self.context.sealed_split(split)) for split in SPLITS
        }

    def handout(self) -> str:
        return f"{super().handout()} We also call `fit_transform`."
