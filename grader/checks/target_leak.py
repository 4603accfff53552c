"""Find out whether `fit_transform` shows a row its own target, where the reference takes care not to."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from grader.checks.agreement import Agreement
from grader.checks.leakage import require_repeatable
from grader.runtime.cases import Case
from grader.runtime.compare import as_array, size_of
from grader.runtime.contract.fitting import Outputs, alone, results
from grader.runtime.contract.wording import example_code
from grader.runtime.display import show, show_row
from grader.runtime.faults import CannotJudge, Mistake
from grader.runtime.subject import Subject

# With class labels, a new label may put a row into another stratified fold, which moves it by chance. A leak moves
# every row the same way, so enough rows are tried to tell the two apart.
_NUMBER_ROWS, _CLASS_ROWS = 3, 14
_MOVED = 1e-5
# The reference may let a little through, as by a prior that is the mean of all targets.
_MARGIN = 4


def changed_targets(case: Case) -> list[tuple[int, Case]]:
    """Rows, each with the example in which that row alone has another target."""
    if case.has_classes:
        labels, counts = np.unique(case.y, return_counts=True)
        first, second = labels[np.argsort(-counts, kind="stable")[:2]]
        rows = np.flatnonzero(case.y == first)[:_CLASS_ROWS]
        targets = [second] * len(rows)
    else:
        rows = np.linspace(0, len(case.y) - 1, _NUMBER_ROWS).astype(int)
        targets = [case.y.min() if case.y[row] > np.median(case.y) else case.y.max() for row in rows]
    places = np.arange(len(case.y))
    return [
        (int(row), replace(case, y=np.where(places == row, new, case.y)))
        for row, new in zip(rows, targets, strict=True)
    ]


def hides_own_target(agreement: Agreement, case: Case, changes: list[tuple[int, Case]], subject: Subject) -> None:
    """fit_transform does not show a row its own target"""

    def table(outputs: dict[str, object]) -> np.ndarray:
        array = as_array(outputs[case.fitter])
        if array.dtype.hasobject or array.shape[:1] != case.y.shape or not np.isfinite(array).all():
            raise CannotJudge(
                "fit_transform does not return numbers for each row", blocked_by=f"{subject.name}.output_shape"
            )
        return array.reshape(len(array), -1).astype(float)

    def leaking_row(run: Callable[[Case], Outputs]) -> tuple[int, Case, float, float] | None:
        before, usual = table(run(case)), table(agreement.expected(case).outputs)
        after = [table(run(changed)) for _, changed in changes]
        if any(one.shape != before.shape for one in after):
            return None
        shifts = np.array([one[row] - before[row] for one, (row, _) in zip(after, changes, strict=True)])
        allowed = np.array([table(agreement.expected(changed).outputs)[row] - usual[row] for row, changed in changes])
        far = np.abs(shifts) > _MOVED * size_of(before)
        if case.has_classes:
            far &= np.abs(np.sign(shifts * far).mean(axis=0)) == 1
            far &= np.abs(np.median(shifts, axis=0)) > _MARGIN * np.abs(np.median(allowed, axis=0)).max()
        else:
            far &= np.abs(shifts) > _MARGIN * np.abs(allowed).max(axis=1, keepdims=True)
        for number, column in zip(*np.nonzero(far), strict=True):
            row, changed = changes[number]
            return row, changed, before[row, column], after[number][row, column]
        return None

    def fresh_results(one: Case) -> Outputs:
        return alone(subject, partial(results, case=one.on_seen_rows()))

    if not leaking_row(lambda one: results(subject, one.on_seen_rows())) or not (found := leaking_row(fresh_results)):
        return
    require_repeatable(subject, partial(results, case=case.on_seen_rows()), fresh_results(case))
    row, changed, before, after = found
    lines = [f"print(np.asarray({{new}}.{{{fit}}})[{row}])" for fit in ("fit", "fit_other")]
    raise Mistake(
        f"We changed only the target of row {row}, {show_row(case.X, row)}, from {show(case.y[row])} to"
        f" {show(changed.y[row])}. That moved fit_transform's result for that row"
        f" from {show(before)} to {show(after)}.",
        "Write your own fit_transform. Encode each row from other rows alone, as the handout says, and compute any"
        " prior or fallback from those other rows too.",
        code=example_code(subject, case, *lines, "# These two should be equal.", other=changed),
        confirmed=True,
    )
