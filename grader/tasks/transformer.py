"""A transformer, which turns each row into several values. It is scored by a linear model that is fitted on those."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from grader.checks.check import Check
from grader.checks.sealed_split import SealedSplit
from grader.checks.target_leak import changed_targets, hides_own_target
from grader.datasets.metric import Outputs
from grader.runtime.cases import joined
from grader.runtime.compare import as_array
from grader.runtime.contract.fitting import moved
from grader.runtime.subject import Subject
from grader.tasks.estimator import EstimatorTask


class TransformerTask(EstimatorTask):
    estimator_type, mixin = "transformer", "TransformerMixin"
    standard_methods = ("transform", "fit_transform")

    def recognises_reference(self) -> bool:
        return hasattr(self.definition, "__sklearn_tags__") and hasattr(self.definition, "fit_transform")

    def leak_checks(self) -> Iterator[Check]:
        yield from super().leak_checks()
        if self._hides_targets():
            case = replace(self.examples.usual[0], fitter="fit_transform")
            run = partial(hides_own_target, self.examples.agreement, case, changed_targets(case))
            yield self.check("hides_own_target", "leakage", run, share=2)

    def _hides_targets(self) -> bool:
        """Whether the reference is supervised, and its fit_transform is more than fit followed by transform."""
        if not (self.spec.supervised and "transform" in self.spec.methods and "fit_transform" in self.spec.fitters):
            return False
        case = self.examples.usual[0]
        outputs = self.examples.agreement.expected(replace(case, query=case.X, fitter="fit_transform")).outputs
        is_numeric = self.spec.fitters["fit_transform"].returns in ("number", "numbers")
        return is_numeric and bool(moved(as_array(outputs["fit_transform"]), as_array(outputs["transform"]), 1e-4))

    def can_be_scored(self) -> bool:
        return "transform" in self.spec.methods and self.spec.methods["transform"].returns in ("number", "numbers")

    def sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        return _downstream(half, half.answer_of(subject, "transform", _all_rows(half)))

    def model_predictions(self, model: Any, half: SealedSplit) -> Outputs:
        """The model of a tier may be a predictor, or another transformer."""
        if hasattr(model, "predict") and type(model) is not self.definition:
            return half.predictions_of(model)
        return _downstream(half, model.transform(_all_rows(half)))

    def handout(self) -> str:
        warning = " `fit_transform` must not show a row its own target." * (
            self.config.builtin and self._hides_targets()
        )
        scored = " Its score is that of a linear model which we fit on its output." * bool(self.thresholds)
        return super().handout() + warning + scored


def _all_rows(half: SealedSplit) -> Any:
    return sparse.vstack([half.X, half.query], format="csr") if sparse.issparse(half.X) else joined(half.X, half.query)


def _downstream(half: SealedSplit, answer: Any) -> Outputs:
    count = len(half.y)
    columns = half.checked(
        "transform", answer.to_numpy(float) if hasattr(type(answer), "iloc") else answer, count + len(half)
    )
    is_sparse = sparse.issparse(columns)
    columns = sparse.csr_matrix(columns) if is_sparse else columns.reshape(len(columns), -1).clip(-1e100, 1e100)
    linear = Ridge() if half.metric.classes is None else LogisticRegression()
    model = make_pipeline(StandardScaler(with_mean=not is_sparse), linear).fit(columns[:count], half.y)
    method = half.metric.methods[0]
    return {method: getattr(model, method)(columns[count:])}
