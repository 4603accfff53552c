"""Compare a recommender's lists with the reference's, at the places that no open tie decides."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from grader.checks.agreement import Agreement
from grader.runtime.cases import Case
from grader.runtime.contract.fitting import FitResult
from grader.runtime.contract.recommendations import (
    RECOMMEND,
    as_lists,
    judged_lists,
    list_mistake,
    users_of,
)
from grader.runtime.display import show
from grader.runtime.subject import Subject

_RENUMBERINGS = 12
_TIE_RULE = re.compile(
    r"(?=[^.]*\b(tie[sd]?|equal(ly)?)\b)(?=[^.]*\b(low|small|high|larg|ascend|descend|increas|decreas))[^.]*\bids?\b",
    re.IGNORECASE,
)
_HINT = "Paste the code below, print each item's score for that user, and compare it with the handout's formula."


class ListAgreement:
    def __init__(self, agreement: Agreement, handout: str) -> None:
        self._agreement = agreement
        self.ids_break_ties = any(map(_TIE_RULE.match, handout.split(".")))
        self._firm: WeakKeyDictionary[Case, np.ndarray] = WeakKeyDictionary()

    def _expected(self, case: Case) -> np.ndarray | None:
        lists = as_lists(self._agreement.expected(case).outputs.get(RECOMMEND), users_of(case))
        return np.array(lists) if lists and {len(one) for one in lists} == {case.k} else None

    def firm_places(self, case: Case) -> np.ndarray:
        """Where the reference gives the same item whatever the order of the rows, and of the ids unless they count."""
        if case not in self._firm:
            rng, wanted = np.random.default_rng(0), self._expected(case)
            firm = np.full((len(case.query), case.k), wanted is not None)
            for number in range(_RENUMBERINGS if wanted is not None else 0):
                rows = rng.permutation(len(case.y)) if number else np.arange(len(case.y))[::-1]
                other, undo = case.with_rows(rows), np.asarray
                if not self.ids_break_ties:
                    other, undo = _renumbered(other, rng.permutation if number else np.flip)  # type: ignore[assignment]
                if (lists := self._expected(other)) is not None:
                    firm &= undo(lists) == wanted
            self._firm[case] = firm
        return self._firm[case]

    def right_items(self, subject: Subject, *, new: bool) -> None:
        def judge(case: Case, run: Callable[[Case], FitResult], screened: bool = True) -> None:
            own, lists = judged_lists(subject, case, run, new=new)
            if not lists or (wanted := self._expected(case)) is None:
                return
            rows = np.isin(users_of(case), users_of(own))
            got = np.array([[*items, *[None] * case.k][: case.k] for items in lists], dtype=object)
            wrong = got != wanted[rows]
            if wrong.any():
                wrong &= self.firm_places(case)[rows]
            for row, place in np.argwhere(wrong)[:1]:
                message = (
                    f"For user {users_of(own)[row]} and k = {case.k}, recommend gave {show(lists[row])}. In place"
                    f" {place + 1} should be the item {wanted[rows][row, place]}, and not {show(got[row, place])}."
                )
                raise list_mistake(subject, own, message, _HINT)

        self._agreement.judge(list(subject.spec.cases), subject, judge)


def _with_ids(table: Any, change: Callable[[np.ndarray], np.ndarray]) -> Any:
    changed = table.copy()
    getattr(changed, "iloc", changed)[:, :] = change(np.asarray(table))
    return changed


def _renumbered(case: Case, shuffle: Callable[[np.ndarray], np.ndarray]) -> tuple[Case, Callable[[Any], np.ndarray]]:
    """The same ratings after the users, and the items, have traded ids. The function gives the items theirs back."""
    both = np.concatenate([np.asarray(case.X), np.asarray(case.query)])
    old = [np.unique(column) for column in both.T]
    new = [shuffle(ids) for ids in old]

    def renumber(pairs: np.ndarray) -> np.ndarray:
        return np.column_stack([new[n][np.searchsorted(old[n], pairs[:, n])] for n in (0, 1)])

    back = dict(zip(new[1].tolist(), old[1].tolist(), strict=True))
    other = replace(case, X=_with_ids(case.X, renumber), query=_with_ids(case.query, renumber))
    return other, np.vectorize(lambda item: back.get(item, -1))
