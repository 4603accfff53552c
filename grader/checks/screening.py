"""Choose a subject's examples from the candidates. An example that the reference does not cope with judges nobody."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks.agreement import Agreement
from grader.checks.stability import jittered
from grader.datasets.kinds.kind import Edge
from grader.runtime.cases import Case, map_columns
from grader.runtime.compare import as_array, difference
from grader.runtime.contract.results import form_problem
from grader.runtime.subject import Spec


class Screen:
    """`match` says whether values are compared, so that an example must also have one well-defined answer."""

    def __init__(self, agreement: Agreement, spec: Spec, first: Case, *, match: bool) -> None:
        self._agreement, self._spec, self._first, self._match = agreement, spec, first, match
        self._needs_full_rank: dict[str, bool] = {}

    def copes(self, case: Case) -> bool:
        """Whether the reference runs on the example, and gives results of its usual form."""
        fit, methods = self._agreement.expected(case), self._spec.methods | self._spec.fitters
        if fit.crashes or any(form_problem(name, methods[name], fit.outputs[name], case) for name in fit.outputs):
            return False
        usual = self._agreement.expected(self._first)
        return _with_nan(fit.outputs | fit.attributes) <= _with_nan(usual.outputs | usual.attributes) | {
            *self._spec.fitters
        }

    def ordinary(self, cases: Iterable[Case]) -> Iterator[Case]:
        """The usable ones. If the reference fails only on values that fit never saw, the query leaves those out."""
        for case in cases:
            usable = case if self.copes(case) else case.on_seen_rows()
            if self.copes(usable):
                yield usable

    def accepts(self, edge: Edge) -> bool:
        case = edge.case
        if not self.copes(case) or (edge.plain and not self._gives_same_results(case, edge.plain)):
            return False
        if edge.name == "few columns" and case.X.shape[1] < self.min_columns(case):
            return False
        if not self._match or edge.name not in ("few rows", "constant column", "far rows", "huge values"):
            return True
        if _rank_shortfall(case) > _rank_shortfall(self._first) and self._is_thrown_by_collinearity(case.settings):
            return False
        stability, results = self._agreement.stability, self._agreement.expected_results(case) or {}
        moves = stability.moves(case, results, next(jittered(case)))
        mostly = {name for name, rows in moves.items() if np.mean(rows) > 0.5}
        return not mostly or not mostly & stability.indifferent_to(jittered, case)

    def min_columns(self, case: Case) -> int:
        """A whole-number hyperparameter may count columns, as `n_components` does."""
        return max([1, *(number for number in self._whole_settings(case) if number <= self._first.X.shape[1])])

    def min_rows(self, case: Case) -> int:
        """It may also count rows, as `n_neighbors` does."""
        counted = [number for number in self._whole_settings(case) if number <= 20]
        return min(max([case.min_rows, *counted]), len(case.y))

    def _whole_settings(self, case: Case) -> list[int]:
        return [
            value for value in (self._spec.defaults | self._spec.args | case.settings).values() if type(value) is int
        ]

    def _gives_same_results(self, case: Case, plain: Case) -> bool:
        """A reference that is written for the labels 0 and 1, say, may run on others and return nonsense."""
        ours, theirs = (self._agreement.expected(one).outputs for one in (case, plain))
        relabelled = dict(zip(plain.y.tolist(), case.y.tolist(), strict=True))
        for name in theirs.keys() & {*self._spec.row_methods, *self._spec.fitters}:
            wanted: Any = as_array(theirs[name])
            if (self._spec.methods | self._spec.fitters)[name].returns == "label":
                wanted = [relabelled.get(label) for label in wanted.tolist()]
            if difference(as_array(ours[name]), wanted, self._spec.tolerance):
                return False
        return bool(theirs)

    def _is_thrown_by_collinearity(self, settings: dict[str, Any]) -> bool:
        """Least squares has no single answer unless its columns are independent, though a solver may pick one."""
        if repr(settings) not in self._needs_full_rank:
            twinned = replace(
                self._first, settings=settings, X=_twinned(self._first.X), query=_twinned(self._first.query)
            )
            results, stability = self._agreement.expected_results(twinned) or {}, self._agreement.stability
            moves = stability.moves(twinned, results, next(jittered(twinned))) if results else {}
            # Ties between the twins move labels and positions. Only a float result shows that it is ill-posed.
            wild = {
                name
                for name, rows in moves.items()
                if np.mean(rows) > 0.5 and as_array(results[name]).dtype.kind == "f"
            }
            self._needs_full_rank[repr(settings)] = not results or bool(
                wild & stability.indifferent_to(jittered, twinned)
            )
        return self._needs_full_rank[repr(settings)]


def _with_nan(results: dict[str, Any]) -> set[str]:
    arrays = {name: as_array(value) for name, value in results.items()}
    return {name for name, array in arrays.items() if array.dtype.kind == "f" and not np.isfinite(array).all()}


def _twinned(X: Any) -> Any:
    """X with its second column of floats replaced by its first."""
    first: list[np.ndarray] = []

    def twin(column: np.ndarray) -> np.ndarray:
        first.extend([column] * (column.dtype.kind == "f"))
        return first[0] if len(first) == 2 and column.dtype.kind == "f" else column

    return map_columns(twin, X)


def _rank_shortfall(case: Case) -> int:
    numbers = np.nan_to_num(
        np.asarray(case.X.select_dtypes("number") if hasattr(case.X, "iloc") else case.X, dtype=float)
    )
    centred = numbers - numbers.mean(axis=0)
    return (
        int(numbers.shape[1] - np.linalg.matrix_rank(centred / np.maximum(np.ptp(numbers, axis=0), 1e-9)))
        if numbers.size
        else 0
    )
