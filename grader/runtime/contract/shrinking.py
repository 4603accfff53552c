"""Find the first example that fails, confirm it in a fresh process, and cut it down for the feedback."""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ..cases import Case, take
from ..faults import Mistake, origin
from ..subject import Subject
from .fitting import FitResult, cached_fit, fit_and_ask

_MAX_SHRINK_FITS = 120

# Raises Mistake if the result of an example is wrong. It gets the example, and a function that fits on one.
Judge = Callable[[Case, Callable[[Case], FitResult]], None]


def judge_each(
    subject: Subject, cases: Iterable[Case], judge: Judge, quick_judge: Judge | None = None, *, shrinks: bool = True
) -> None:
    """Raise the first Mistake that `judge` still finds when its example runs alone.

    While an example is cut down, `quick_judge` stands in for `judge`, which then has the last word.
    """

    def isolated(case: Case) -> FitResult:
        # Cases cut from one example are equal by content only, and several checks cut the same ones.
        key = ("alone", pickle.dumps(case))
        if key not in subject.cache:
            with subject.fresh() as fresh:
                subject.cache[key] = fit_and_ask(fresh, case, watches=True)
        fit: FitResult = subject.cache[key]
        return fit

    for case in cases:
        if not _mistake(judge, case, partial(cached_fit, subject)):
            continue
        if not (found := _mistake(judge, case, isolated)):
            subject.state_dependent_case = subject.state_dependent_case or case
            continue
        # Where fits are costly, only the query is cut down, which a fitted model can answer.
        parts = [_QUERY_ROWS] if subject.spec.fit_limit else [_QUERY_ROWS, _COLUMNS, _TRAINING_ROWS]
        smaller = _shrink(case, partial(_fails_alike, subject, quick_judge or judge, found), parts * shrinks)
        # The smallest example may hang on a tie, which `judge` overlooks. Then an earlier one is shown.
        tries = [smaller[place] for place in dict.fromkeys([len(smaller) - 1, len(smaller) // 2]) if smaller]
        run = partial(fit_and_ask, subject) if subject.spec.fit_limit else isolated
        found = next(filter(None, (_mistake(judge, one, run) for one in tries)), found)
        found.confirmed = True
        raise found


def _mistake(judge: Judge, case: Case, run: Callable[[Case], FitResult]) -> Mistake | None:
    try:
        judge(case, run)
    except Mistake as mistake:
        return mistake
    return None


def _fails_alike(subject: Subject, judge: Judge, original: Mistake, case: Case) -> bool:
    mistake = _mistake(judge, case, partial(fit_and_ask, subject))
    return mistake is not None and origin(mistake) == origin(original)


def _shrink(case: Case, still_fails: Callable[[Case], bool], parts: list["_Part"]) -> list[Case]:
    """Ever smaller examples that still fail. Query rows are dropped first, then columns, then training rows."""
    found, fits_left, classes = [], _MAX_SHRINK_FITS, len(np.unique(case.y))
    for size, keep in parts:
        block, start = size(case)[0] // 2, 0
        while block and fits_left and (count := size(case)[0]) > size(case)[1]:
            kept = np.r_[:start, start + block : count]
            smaller = keep(case, kept) if len(kept) >= size(case)[1] else None
            if smaller and (not case.has_classes or len(np.unique(smaller.y)) == classes):
                fits_left -= 1
                if still_fails(smaller):
                    found.append(case := smaller)
                    block, start = min(block, max(len(kept) // 2, 1)), start if start < len(kept) else 0
                    continue
            start += block
            if start >= count:
                block, start = block // 2, 0
    return found


# For each part of an example: its present and its smallest size, and how to keep some of it.
_Part = tuple[Callable[[Case], tuple[int, int]], Callable[[Case, np.ndarray], Case]]
_QUERY_ROWS: _Part = (lambda case: (len(case.query), 1), lambda case, kept: replace(case, query=take(case.query, kept)))
_COLUMNS: _Part = (
    lambda case: (case.X.shape[1], case.min_columns or case.X.shape[1]),
    lambda case, kept: replace(case, X=case.X[:, kept], query=case.query[:, kept]),
)
_TRAINING_ROWS: _Part = (lambda case: (len(case.y), case.min_rows), Case.with_rows)
