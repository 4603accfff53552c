"""Turn columns of text into ids, labels and features. Each function reads one column across all the files given."""

import re
import shlex
from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.datasets.dataset import ID_LIMIT
from grader.errors import UsageError
from grader.tabular.cell_parsing import NO_VALUE, is_number
from grader.tabular.columns import Column

_MAX_CATEGORIES = 20
# A column of whole numbers that once had a gap is saved as 1.0, 2.0.
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]00?")
_TRUTH = {"true": 1.0, "false": 0.0}
_FRAME_REMEDY = ", leave the column out with --drop, or set `frame = true` under [data]"


def _by_word(columns: list[Column], read: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
    return np.concatenate([np.array(column.parse(read), dtype)[column.coded[0]] for column in columns])


def _words(columns: list[Column]) -> set[str]:
    return {word for column in columns for word in column.coded[1]}


def _names(columns: list[Column]) -> dict[str, str]:
    """The id or label that each spelling stands for. 007 and 7 stay distinct."""
    names = {word: found[1] if (found := _WHOLE_NUMBER.fullmatch(word)) else word for word in _words(columns)}
    # Among names, "Nan" may well be one. Among numbers it is a gap.
    numeric = all(name.lstrip("-").isdigit() or name.casefold() in NO_VALUE for name in names.values())

    def check(word: str) -> None:
        if not word or word in ("NaN", "#N/A") or (numeric and word.casefold() in NO_VALUE):
            raise ValueError("there is no value. Fill it in or remove the row")
        if "E+" in word and is_number(word):
            raise ValueError(
                f"a spreadsheet has rounded this to {word}. Export the file again, with the column as text"
            )

    for column in columns:
        column.parse(check)
    return names if numeric else {word: word for word in names}


def read_ids(columns: list[Column]) -> tuple[NDArray[np.int64], list[str] | None]:
    """The ids as they are if they fit. Otherwise 0, 1, 2 and so on, and the original of each."""
    names = _names(columns)
    distinct = set(names.values())
    if all(re.fullmatch("0|[1-9][0-9]{0,9}", name) and int(name) < ID_LIMIT for name in distinct):
        return _by_word(columns, lambda word: int(names[word]), np.int64), None
    originals = sorted(distinct, key=lambda name: (len(name), name))
    numbers = {name: number for number, name in enumerate(originals)}
    return _by_word(columns, lambda word: numbers[names[word]], np.int64), originals


def read_labels(columns: list[Column]) -> NDArray[Any]:
    """Integers if every label is one, else text."""
    names = _names(columns)
    if all(re.fullmatch("0|-?[1-9][0-9]{0,14}", name) for name in names.values()):
        return _by_word(columns, lambda word: int(names[word]), np.int64)
    if (longest := max(map(len, names))) > 200:
        raise UsageError(
            f"Column {columns[0].name!r} holds text of {longest} characters. Name the labels with --target."
        )
    return _by_word(columns, names.__getitem__, str)


def read_numbers(columns: list[Column], remedy: str = "") -> NDArray[np.float64]:
    """A finite number for every row. True and False count as 1 and 0."""
    try:
        values = [column.numbers() for column in columns]
    except UsageError as error:
        if {word.casefold() for word in _words(columns)} <= _TRUTH.keys():
            return _by_word(columns, lambda word: _TRUTH[word.casefold()], np.float64)
        raise UsageError(f"{str(error).removesuffix('.')}{remedy}.") from None
    return np.concatenate([column.complete(part, remedy) for column, part in zip(columns, values, strict=True)])


def whole_if_possible(values: NDArray[np.float64]) -> NDArray[Any]:
    return values.astype(np.int64) if (np.abs(values) < 2**53).all() and (values == np.rint(values)).all() else values


def read_feature(columns: list[Column], *, frame: bool) -> NDArray[Any]:
    """In a frame, text and gaps are kept, and codes such as 00501 are text."""
    if not frame:
        return read_numbers(columns, _FRAME_REMEDY)
    if any(re.search(r"(?:^|\0) *0[0-9]", batch) for column in columns for batch in column.batches):
        return read_text(columns)
    try:
        return whole_if_possible(np.concatenate([column.numbers() for column in columns]))
    except UsageError as error:
        if _holds_measurements(columns[0]):
            remedy = f"If the column is text, say so with --text {shlex.quote(columns[0].name)}."
            raise UsageError(f"{error} {remedy}") from None
    return read_text(columns)


def _holds_measurements(column: Column) -> bool:
    """Whether text in this column is more likely a slip than a category, as "3+" is beside 0, 1 and 2."""
    codes, words = column.coded
    numeric = np.array([is_number(word) or word.casefold() in NO_VALUE for word in words])
    fractions = any(re.search("[.,]", word) for word in compress(words, numeric))
    many = numeric.sum() > _MAX_CATEGORIES
    return bool((fractions and (many or numeric.all())) or (many and numeric[codes].mean() > 0.95))


def read_text(columns: list[Column]) -> NDArray[Any]:
    return _by_word(columns, lambda word: np.nan if word in ("", "NA", "N/A", "#N/A", "NaN") else word, object)
