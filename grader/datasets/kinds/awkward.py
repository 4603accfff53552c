"""The ways in which an example can be awkward. The handout names those that an assignment's checks use."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grader.datasets.kinds.kind import Edge
from grader.runtime.cases import Case


class Awkward(NamedTuple):
    promise: str
    hint: str


# By the name that `avoid` under [subjects.NAME] takes.
AWKWARD = {
    "few rows": Awkward("", ""),
    "few columns": Awkward(
        "`X` may have fewer columns than the released file.",
        "This example has few columns. Take their number from `X.shape[1]`, and check that nothing drops an axis.",
    ),
    "constant column": Awkward(
        "A column may be constant.",
        "One column of this X is constant, so its spread is 0. Handle that case before you divide.",
    ),
    "other labels": Awkward(
        "Labels may be any integers or text.",
        "The labels here are not 0, 1, 2 and so on. Use `self.classes_, codes = np.unique(y, return_inverse=True)` in"
        " fit, work with the codes, and return `self.classes_[best]`.",
    ),
    "integer targets": Awkward(
        "`y` may have an integer dtype.",
        "This y holds integers. Start fit with `y = np.asarray(y, dtype=float)`, so that nothing is rounded.",
    ),
    "any index": Awkward(
        "A DataFrame may have any index. Any `y` goes with its rows by position.",
        "The index of this DataFrame is not 0, 1, 2 and so on, and pandas aligns on it. Give every Series and"
        " DataFrame that you build `index=X.index`, and pick rows by position with `.iloc`.",
    ),
    "new values": Awkward(
        "A text column may hold a value that `fit` never saw.",
        "This query holds text that fit never saw. The handout says what it should get.",
    ),
    "huge values": Awkward(
        "A row may be so large that a plain `exp` overflows.",
        "For this row `exp` overflows. Subtract each row's largest score before you exponentiate.",
    ),
    "far rows": Awkward(
        "A row may lie very far from the training rows.",
        "For this row the probabilities are too small or too large for floats. Add logarithms instead of multiplying,"
        " and subtract each row's largest before you exponentiate.",
    ),
}


def awkward(name: str, case: Case, *, for_any_design: bool = False, plain: Case | None = None) -> Edge:
    return Edge(name, replace(case, hint=AWKWARD[name].hint), for_any_design, plain)


def with_any_index(case: Case, rng: np.random.Generator) -> Edge:
    X, query = (table.set_axis(3 + rng.permutation(2 * len(table))[: len(table)]) for table in (case.X, case.query))
    return awkward("any index", replace(case, X=X, query=query), for_any_design=True, plain=case)
