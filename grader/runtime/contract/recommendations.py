"""What any top-N recommender must do, whatever its model. The hidden and the public checks are these same functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..cases import Case, take
from ..compare import as_array
from ..display import show, show_form
from ..faults import Mistake
from ..subject import Subject
from .fitting import FitResult, result_of
from .shrinking import judge_each
from .wording import describe_fit, fit_code

RECOMMEND = "recommend"
# Given a user, their list, the items that they rated and all items: what is wrong with the list, and a hint.
_Rule = Callable[[int, list[Any], set[int], set[int]], tuple[str, str] | None]


def users_of(case: Case) -> list[int]:
    return list(np.asarray(case.query)[:, 0].tolist())


def rated_by_user(case: Case) -> dict[int, set[int]]:
    rated: dict[int, set[int]] = {}
    for user, item in np.asarray(case.X).tolist():
        rated.setdefault(user, set()).add(item)
    return rated


def has_enough_items(case: Case) -> bool:
    """Whether each user who is asked about has k items left to be recommended, as the handout promises."""
    rated, count = rated_by_user(case), len(np.unique(np.asarray(case.X)[:, 1]))
    return all(count - len(rated.get(user, ())) >= case.k for user in users_of(case))


def as_lists(output: Any, users: list[int]) -> list[list[Any]] | None:
    """One list for each user, if the result can be read as that. A dict, a flat list or pairs are slips of form."""
    if isinstance(output, dict):
        output = [output.get(user) for user in users]
    array = as_array(output)
    if array.shape[2:] == (2,):
        array = array[:, :, 0]
    if array.ndim < 2 and not array.dtype.hasobject:
        array = array.reshape((1, -1) if len(users) == 1 else (-1, 1))
    if array.ndim not in (1, 2) or len(array) != len(users):
        return None
    rows = array if array.ndim == 2 and not array.dtype.hasobject else [as_array(row) for row in array.tolist()]
    return [row.tolist() for row in rows] if all(row.ndim == 1 for row in rows) else None


def list_problem(output: Any, case: Case) -> tuple[str, str] | None:
    """What is wrong with the form of the whole result, and a hint."""
    users, array = users_of(case), as_array(output)
    if not has_enough_items(case) or (array.shape == (len(users), case.k) and not array.dtype.hasobject):
        return None
    hint = "Return one row of k item ids for each user, best first, also for one user or one item."
    if isinstance(output, dict):
        hint = "Return the lists in the order of the users: `np.array([lists[user] for user in user_ids])`."
    elif array.shape[2:] == (2,):
        hint = "Return the item ids alone, without their scores."
    elif array.size == len(users) * case.k and array.ndim < 2 and not array.dtype.hasobject:
        hint = "Wrap what recommend returns in `np.reshape(..., (len(user_ids), k))`."
    came = "a dict" if isinstance(output, dict) else show_form(output)
    asked = f"{len(users)} user{'s' * (len(users) > 1)} and k = {case.k}"
    return f"For {asked}, recommend should return item ids of shape {len(users), case.k}. It returned {came}.", hint


def judged_lists(subject: Subject, case: Case, run: Callable[[Case], FitResult], *, new: bool) -> tuple[Case, Any]:
    """The example with only its new users, or only its known ones, and their lists. An unfair one has none."""
    rows = np.flatnonzero(np.isin(users_of(case), np.asarray(case.X)[:, 0]) != new)
    if not (len(rows) and has_enough_items(case)):
        return case, []
    own = replace(case, query=take(case.query, rows))
    # A fault that the other users cause must not cost this check.
    if lists := as_lists(run(case).outputs.get(RECOMMEND), users_of(case)):
        return own, [lists[row] for row in rows]
    output = result_of(subject, own, run(own), RECOMMEND)
    if not (lists := as_lists(output, users_of(own))):
        raise list_mistake(subject, own, *list_problem(output, own) or ("recommend returned no lists.", ""))
    return own, lists


def list_mistake(subject: Subject, case: Case, message: str, hint: str) -> Mistake:
    code = fit_code(subject, case, RECOMMEND, expected=message)
    return Mistake(f"{describe_fit(subject, case)}\n{message}", hint, code=code)


def _require(subject: Subject, rules: Callable[[int], list[_Rule]], *, new: bool) -> None:
    def judge(case: Case, run: Callable[[Case], FitResult]) -> None:
        case, lists = judged_lists(subject, case, run, new=new)
        rated = rated_by_user(case)
        known = set[int]().union(*rated.values())
        for user, items in zip(users_of(case), lists, strict=False):
            for rule in rules(case.k):
                if problem := rule(user, items, rated.get(user, set()), known):
                    who = f"user {user}{', who is new,' * new}"
                    said = f"For {who} and k = {case.k}, recommend gave {show(items)}. {problem[0]}"
                    raise list_mistake(subject, case, said, problem[1])

    judge_each(subject, subject.spec.cases, judge)


def _is_a_list(k: int, user: int, items: list[Any], rated: set[int], known: set[int]) -> tuple[str, str] | None:
    if len(items) != k:
        hint = "Leave out the rated items first, and then take the best k. If too few remain, fill up with others."
        return f"That is {len(items)} item{'s' * (len(items) != 1)}.", hint
    if strangers := [item for item in items if not isinstance(item, (int, float)) or item not in known]:
        hint = "Return ids, not positions or scores. If `best` holds positions, return `self.items_[best]`."
        return f"No training row has the item {show(strangers[0])}.", hint
    if len(set(items)) < k:
        twice = next(item for place, item in enumerate(items) if item in items[:place])
        return (
            f"It has the item {show(twice)} twice.",
            "Rank each item once, and fill up only with items not yet listed.",
        )
    return None


def _is_unrated(user: int, items: list[Any], rated: set[int], known: set[int]) -> tuple[str, str] | None:
    if again := [item for item in items if isinstance(item, (int, float)) and item in rated]:
        hint = "Store in fit all that each user has rated, high or low, and leave it out before you take the best k."
        return f"That user has rated the item {show(again[0])} already.", hint
    return None


def distinct_items(subject: Subject) -> None:
    """Each user gets k different items that fit has seen"""
    _require(subject, lambda k: [partial(_is_a_list, k)], new=False)


def none_rated(subject: Subject) -> None:
    """No user gets an item that they have rated"""
    _require(subject, lambda _: [_is_unrated], new=False)


def new_users(subject: Subject) -> None:
    """A user that fit never saw gets k items too"""
    try:
        _require(subject, lambda k: [partial(_is_a_list, k)], new=True)
    except Mistake as mistake:
        mistake.hint = "Give a user that fit never saw a fallback, such as the k most popular items."
        raise


LIST_RULES = (distinct_items, none_rated, new_users)
