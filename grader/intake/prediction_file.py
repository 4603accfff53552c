"""Read and write a file of predictions for the query.

Every row is held to the same rules, so a refusal never shows which half a row belongs to.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from grader.course.config import QUERY_FILE
from grader.course.files import Files
from grader.course.folder import Assignment
from grader.datasets import store
from grader.datasets.dataset import Dataset
from grader.datasets.metric import Metric, Outputs
from grader.datasets.query import ID, Query
from grader.errors import UsageError, listing
from grader.intake.files import MB, FaultyPredictions, Refusal
from grader.tabular.cell_parsing import name_key, parse_number
from grader.tabular.columns import Column, DataFile
from grader.tabular.in_memory import InMemory

_PREDICTION = "prediction"
_ID_NAMES, _PREDICTION_NAMES = (ID, "row id", "query id"), (_PREDICTION, "predictions", "pred", "y pred", "predicted")
_MAX_BYTES, _BYTES_PER_CELL = 250 * MB, 100
# Beyond this, a square overflows.
_MAX_VALUE = 1e100
# Probabilities may have been rounded to two decimals.
_ROUNDING = 0.005


class PredictionFile:
    def __init__(self, assignment: Assignment, subject: str, dataset: Dataset) -> None:
        self.name, self._dataset = f"{subject}.csv", dataset
        self.query, self.metric = Query(assignment, dataset), Metric(assignment, dataset.train.y, subject)
        classes, methods = self.metric.classes, self.metric.methods
        self._classes = [] if classes is None else classes.tolist()
        self._has_all_classes = methods[0] != "predict" and len(self._classes) > 2
        # A metric that only ranks the rows can take any score in place of a probability.
        self.method = (
            "predict_proba" if self._has_all_classes else methods[-1] if methods[0] != "predict" else "predict"
        )
        self.header = [ID, *(map(str, self._classes) if self._has_all_classes else [_PREDICTION])]
        # There is room for a copy of the query beside the predictions.
        features = dataset.quiz.X
        cells = len(self.query.ids) * (len(self.header) + features.shape[1] + 1)
        texts = 4 * int(features.select_dtypes(exclude="number").memory_usage(deep=True).sum())
        self.max_bytes = min((2 + (cells * _BYTES_PER_CELL + texts) // MB) * MB, _MAX_BYTES)

    @property
    def form(self) -> str:
        """What each line holds after its id, in words."""
        if self._has_all_classes:
            return "the probability of each class, which add up to 1"
        if self.method == "predict":
            return f"one of the labels {listing(list(map(str, self._classes)), 12)}" if self._classes else "one number"
        if self.method == "predict_proba":
            return f"the probability of the class {self._classes[1]}"
        return f"a probability, or any number that is higher the likelier the class {self._classes[1]} is"

    def read(self, name: str, content: bytes) -> Outputs:
        """The predictions in the query's order. Raises Refusal with the line of the first fault."""
        try:
            table = DataFile(InMemory(name, content, self.max_bytes), [_ID_NAMES, _PREDICTION_NAMES])
            ids, columns = self._columns(table)
        except UsageError as error:
            raise Refusal(str(error)) from None
        try:
            order = np.argsort(self._places(ids))
            return {self.method: self._values(columns)[order]}
        except UsageError as error:
            raise FaultyPredictions(str(error)) from None

    def _columns(self, table: DataFile) -> tuple[Column, list[Column]]:
        ids = table.column(*_ID_NAMES)
        if self._has_all_classes:
            columns = [table.column(name) for name in self.header[1:]]
        else:
            features = set(map(name_key, self._dataset.quiz.X))
            others = [one for one in table.columns if one is not ids and name_key(one.name) not in ("", *features)]
            names = [name for name in (*_PREDICTION_NAMES, self._dataset.target) if name_key(name) not in features]
            # A roster has an id and one other column too, but its ids are not the query's.
            has_our_ids = ids and (first := _as_number(next(ids.cells()))).is_integer() and int(first) in self.query.ids
            columns = [table.column(*names) or (others[0] if len(others) == 1 and has_our_ids else None)]
        if ids is None or None in columns:
            lacking = self.header[[ids, *columns].index(None)]
            raise UsageError(
                f"{table.path}, line {table.header_line}: there is no column `{lacking}`, only"
                f" {listing([repr(name[:40]) for name in table.header])}. Start the file with the line"
                f" `{','.join(self.header)}`."
            )
        return ids, [column for column in columns if column]

    def _places(self, column: Column) -> np.ndarray:
        """Where in the query each line's row stands."""
        ids = self.query.ids

        def place(cell: str) -> int:
            # A spreadsheet or NumPy may have written 123456 as 123,456 or as 1.23456e+05.
            for mark in ".,":
                with suppress(ValueError):
                    if (number := parse_number(cell, mark)) and number.is_integer() and int(number) in ids:
                        return int(number) - ids[0]
            raise ValueError(
                f"{cell[:40]!r} is not an id of {QUERY_FILE}, whose ids run from {ids[0]} to {ids[-1]}. Copy them from"
                " that file, in the latest release"
            )

        places = np.array([-1])
        with suppress(ValueError, OverflowError):  # Plain whole numbers are read ten times as fast in this way.
            places = np.fromiter(map(int, column.cells()), np.int64, column.file.size) - ids[0]
        if not 0 <= places.min() <= places.max() < len(ids):
            places = _parsed(column, place)
        if (counts := np.bincount(places, minlength=len(ids))).max() > 1:
            again = int(pd.Series(places).duplicated().argmax())
            earlier = column.file.line(int((places == places[again]).argmax()))
            problem = f"the id {ids[places[again]]} is on line {earlier} too (repeated ids: {(counts > 1).sum():,})"
            raise column.error(again, f"{problem}. Give each id one line")
        if len(missing := np.flatnonzero(counts == 0)):
            raise UsageError(
                f"{column.file.path} has no line for the id {ids[missing[0]]}, which is on line {missing[0] + 2} of"
                f" {QUERY_FILE} (missing ids: {len(missing):,} of {len(ids):,}). Give every row of that file a line."
            )
        return places

    def _values(self, columns: list[Column]) -> np.ndarray:
        if self.method == "predict" and self.metric.classes is not None:
            return np.asarray(self.metric.classes[_parsed(columns[0], self._class_number)])
        values = np.column_stack([self._numbers(column) for column in columns])
        if self._has_all_classes:
            if (off := np.abs(values.sum(axis=1) - 1) > _ROUNDING * len(columns)).any():
                problem = f"this line's probabilities add up to {values[off.argmax()].sum():g}. Make that 1"
                raise columns[-1].error(int(off.argmax()), problem)
        else:
            values = np.column_stack([1 - values, values]) if self.method == "predict_proba" else values[:, 0]
        rows = values.reshape(len(values), -1)
        for row in (int(rows.min(axis=1).argmin()), int(rows.max(axis=1).argmax())):
            if not self.metric.takes(self.method, values[row]):
                remedy = "Keep probabilities away from 0 and 1" if self._classes else "Clip it to the targets' range"
                raise columns[-1].error(row, f"with this prediction there is no {self.metric.label}. {remedy}")
        return values

    def _numbers(self, column: Column) -> np.ndarray:
        values = column.numbers(are_small=bool(self._classes or np.abs(self._dataset.train.y).max() < 500))
        if (gaps := np.isnan(values)).any():
            problem = f"there is no number (lines without one: {gaps.sum():,})"
            raise column.error(
                int(gaps.argmax()), f"{problem}. Give your model a fallback for values that it never saw"
            )
        is_probability = self.method == "predict_proba"
        if (outside := (values < 0) | (values > 1) if is_probability else np.abs(values) > _MAX_VALUE).any():
            problem = "is no probability. Give a number from 0 to 1" if is_probability else "is too large to be scored"
            raise column.error(int(outside.argmax()), f"{values[outside.argmax()]:g} {problem}")
        return values

    def _class_number(self, cell: str) -> int:
        """A spreadsheet may have turned True into TRUE, and pandas 1 into 1.0."""
        spellings: list[Callable[[str], object]] = [str, lambda text: text.strip().casefold(), _as_number]
        for spelling in spellings:
            found = [n for n, label in enumerate(self._classes) if spelling(str(label)) == spelling(cell)]
            if len(found) == 1:
                return found[0]
        raise ValueError(f"{cell[:40]!r} is not a label. Write {self.form}")

    def write(self, outputs: Outputs) -> bytes:
        """The file that holds a model's outputs, which are in the query's order."""
        ((method, values),) = outputs.items()
        if method == "predict_proba" and not self._has_all_classes:
            values = values[:, 1]
        table = pd.DataFrame(values, pd.Index(self.query.ids, name=ID), self.header[1:])
        return str(table.to_csv(lineterminator="\n")).encode()

    def sample(self) -> Outputs:
        """Predictions of the right form that no model would make, so that an untouched sample can be recognised."""
        count, classes = len(self.query.ids), self.metric.classes
        if classes is None:
            return {self.method: np.resize([self._dataset.train.y.min(), self._dataset.train.y.max()], count)}
        turns = np.arange(count) % len(classes)
        values = {"predict": classes[turns], "predict_proba": np.eye(len(classes))[turns], "decision_function": turns}
        return {self.method: values[self.method]}

    def is_sample(self, outputs: Outputs) -> bool:
        return bool(np.array_equal(outputs[self.method], self.sample()[self.method]))


def prediction_files(assignment: Assignment) -> tuple[PredictionFile, ...]:
    names = assignment.prediction_files
    dataset = store.load(assignment) if names else None
    return tuple(PredictionFile(assignment, subject, dataset) for subject in names if dataset)


def contest_files(assignment: Assignment) -> Files:
    """The query and the samples. Code that is graded finds them too, as it does at home."""
    if not (expected := prediction_files(assignment)):
        return {}
    query = expected[0].query.frame().to_csv(index=False, lineterminator="\n").encode()
    return {QUERY_FILE: query} | {f"sample_{file.name}": file.write(file.sample()) for file in expected}


def _parsed(column: Column, read: Callable[[str], int]) -> np.ndarray:
    return np.asarray(np.array(column.parse(read))[column.coded[0]])


def _as_number(text: str) -> float:
    """NaN, which equals nothing, for a text that is no number."""
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(text.casefold(), text.replace(",", ".")))
    return np.nan
