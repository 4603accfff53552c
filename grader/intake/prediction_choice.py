"""Decide which of a student's tables is the file of predictions."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from grader.errors import listing
from grader.intake.entry import Wanted, is_copy_of, table_stem
from grader.intake.files import FaultyPredictions, Node, Refusal

if TYPE_CHECKING:
    from grader.intake.prediction_file import PredictionFile

_MAX_TABLES = 20


class Reading(NamedTuple):
    path: str
    content: bytes
    fault: Refusal | None
    # Equal for files with equal predictions, however they were saved.
    values: object = None
    is_sample: bool = False


def choose_predictions(
    expected: "PredictionFile", files: list[Node], wanted: Wanted, read: Callable[[Node, int], bytes]
) -> Reading | None:
    """A file with the expected name comes first, then any other with the right columns, and the sample last."""
    stem = table_stem(expected.name)
    tables = [file for file in files if wanted.could_be_predictions(file.name)]
    named = [file for file in tables if is_copy_of(stem, table_stem(file.name))]
    if named:
        depth = min(file.name.count("/") for file in named)
        tables = [file for file in named if file.name.count("/") == depth]
    elif len(wanted.prediction_files) > 1:
        # Their columns may be the same, so only the name can tell them apart.
        others = [table_stem(one.name) for one in wanted.prediction_files if one is not expected]
        tables = [file for file in tables if _names_only(table_stem(file.name), stem, others)]
    if len(tables) > _MAX_TABLES:
        raise Refusal(f"There are over {_MAX_TABLES} tables. Hand in only one, named {expected.name}.")
    readings = [_read(expected, file, read) for file in tables]
    fitting = [one for one in readings if named or not one.fault or isinstance(one.fault, FaultyPredictions)]
    rivals = [one for one in fitting if not one.is_sample] or fitting
    if any(one.values != rivals[0].values for one in rivals):
        raise Refusal(
            f"More than one file could be the predictions: {listing([one.path for one in rivals])}. Hand in only one"
            f" of them, named {expected.name}."
        )
    # Beside code, a table with another name and other columns is that code's own data.
    return next(iter(rivals or (readings if len(readings) == 1 and not wanted.has_code else ())), None)


def _names_only(name: str, stem: str, others: list[str]) -> bool:
    """Whether a name such as ann_labels holds this stem, and no other that is as long."""
    held = [one for one in (stem, *others) if one.casefold() in name.casefold()]
    return stem in held and all(one in stem for one in held)


def _read(expected: "PredictionFile", file: Node, read: Callable[[Node, int], bytes]) -> Reading:
    content = b""
    try:
        if file.size > expected.max_bytes:
            size = f"{expected.max_bytes / 1e6:.0f} MB"
            raise Refusal(
                f"{file.name} is over the limit of {size}. Keep only the columns {','.join(expected.header)}."
            )
        outputs = expected.read(file.name, content := read(file, expected.max_bytes))
    except Refusal as fault:
        return Reading(file.name, content, fault, content)
    return Reading(file.name, content, None, outputs[expected.method].tolist(), expected.is_sample(outputs))
