"""Recognise a recommender that learns nothing, such as one that lists items at random or in the order of their ids."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from grader.runtime.cases import Case, take
from grader.runtime.contract.fitting import cached_fit, fit_and_ask
from grader.runtime.contract.recommendations import RECOMMEND, as_lists, users_of
from grader.runtime.display import show
from grader.runtime.faults import Mistake
from grader.runtime.subject import Subject


def lists_are_learned(training_rows: tuple[Any, np.ndarray], subject: Subject) -> None:
    """Its lists depend on what the users have rated"""
    first = subject.spec.cases[0]
    # A real model may need more rows than any example has, as one does that ranks only items with 50 ratings.
    for case in (first, replace(first, X=training_rows[0], y=training_rows[1])):
        if case is not first:
            case = replace(case, query=take(case.X, [_row_of_an_active_user(case)]))
        fit = cached_fit(subject, case)
        if RECOMMEND not in fit.outputs:
            return
        users = users_of(case)
        row = int(np.isin(users, np.asarray(case.X)[:, 0]).argmax())
        items = _list_of(fit.outputs[RECOMMEND], users, row)
        after = fit_and_ask(subject, _with_other_tastes(case, users[row], items)).outputs
        if RECOMMEND not in after or repr(_list_of(after[RECOMMEND], users, row)) != repr(items):
            return
    raise Mistake(
        "We turned the other users' ratings upside down, and took out nearly all their ratings of the popular items"
        f" and of those that it recommended. What recommend gave for user {users[row]} stayed the same:"
        f" {show(items)[:200]}. So it was on a small example, and on all the training rows.",
        "The points for conventions and for not leaking are for a model that ranks the items by what it has learned.",
        confirmed=True,
    )


def _row_of_an_active_user(case: Case) -> int:
    """Not the very busiest, who may have hardly an item left."""
    users = pd.Series(np.asarray(case.X)[:, 0])
    counts = users.value_counts()
    return int((users == counts.index[len(counts) // 4]).argmax())


def _list_of(output: Any, users: list[int], row: int) -> list[Any]:
    return lists[row] if (lists := as_lists(output, users)) else [output]


def _with_other_tastes(case: Case, user: int, recommended: Iterable[Any]) -> Case:
    """The user's rows stay, and so does each id's first row. So the same items are left, and come in the same order."""
    users, items = (pd.Series(column) for column in np.asarray(case.X).T)
    unliked = [
        *items.value_counts().index[: 2 * case.k],
        *(one for one in recommended if isinstance(one, (int, float))),
    ]
    is_own = (users == user).to_numpy()
    kept = is_own | ~(users.duplicated() & items.duplicated() & items.isin(unliked)).to_numpy()
    flipped = np.where(is_own, case.y, case.y.min() + case.y.max() - case.y)
    return replace(case, y=flipped).with_rows(np.flatnonzero(kept))
