"""A contest: students hand in a file of predictions for the sealed rows, and no code is run."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from grader.checks.check import Check
from grader.checks.context import CheckContext
from grader.checks.query_split import QuerySplit
from grader.checks.sealed_split import SealedSplit
from grader.checks.thresholds import SPLITS, Thresholds, thresholds, with_seed
from grader.course.config import QUERY_FILE
from grader.course.files import Files
from grader.course.folder import Split
from grader.datasets.metric import Outputs
from grader.intake.files import Refusal
from grader.intake.prediction_file import PredictionFile
from grader.runtime.faults import Mistake
from grader.runtime.subject import Spec, Subject
from grader.tasks.task import Task

_PREDICTIONS = "predictions"


class PredictionFileTask(Task):
    def __init__(self, context: CheckContext, name: str) -> None:
        super().__init__(context, name)
        if not context.assignment.config.data:
            raise self.error("", "a file of predictions needs data", 'Add a [data] table, such as kind = "ratings".')
        if not (self.config.tiers and self.config.sealed):
            raise self.error("tiers", "only tiers can earn a file its points", "Name the models, from anchors.py.")
        self._file = PredictionFile(context.assignment, name, context.dataset)
        self._halves = {
            split: QuerySplit(context.assignment, context.dataset, split, self._file.metric) for split in SPLITS
        }

    @cached_property
    def spec(self) -> Spec:
        return Spec(name=self.name, is_result=True, file=self._file.name)

    def prerequisites(self) -> list[Check]:
        return [self.check("load", "load", self._can_be_read, if_reference_fails="ignore")]

    def checks(self) -> Iterator[Check]:
        return self.sealed_checks(self._sealed_predictions)

    def _can_be_read(self, subject: Subject) -> None:
        """It has a prediction for each row of the query"""
        file, hint = self._file, f"sample_{self._file.name} shows the form. `pytest` in the release checks your file."
        if subject.handed_in is None:
            raise Mistake(f"{file.name} was not handed in.", "Hand it in with the rest of your work, in one zip.")
        try:
            subject.cache[_PREDICTIONS] = outputs = file.read(file.name, subject.handed_in)
        except Refusal as refusal:
            raise Mistake(str(refusal), hint) from None
        if file.is_sample(outputs):
            raise Mistake(f"These are the made-up predictions of sample_{file.name}.", "Put your own in their place.")
        quiz = self._halves["quiz"]
        if self.context.split == "quiz" and (tame := quiz.clipped(outputs)) is not outputs:
            subject.notes.append(self._clipping_note(outputs[file.method], tame[file.method]))

    def _clipping_note(self, given: np.ndarray, tame: np.ndarray) -> str:
        rows = np.flatnonzero((given != tame).reshape(len(given), -1).any(axis=1))
        what, remedy = "far outside the range of the training targets", "clip them to that range"
        if given.ndim == 2:
            what, remedy = "that are all but certain", "keep them away from 0 and 1 unless you are that sure"
        return (
            f"Predictions {what}: {len(rows):,}, such as that for the id {self._file.query.ids[rows[0]]}. The quiz half"
            f" is judged with those made milder. The final mark counts them in full, so {remedy}."
        )

    def _sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        places = self._file.query.places[half.split]
        return {method: values[places] for method, values in subject.cache[_PREDICTIONS].items()}

    def sealed_split(self, split: Split) -> SealedSplit:
        return self._halves[split]

    @cached_property
    def thresholds(self) -> Thresholds:
        return thresholds(self.context.assignment, self.name, self.sealed_split, self._tier_predictions)

    def _tier_predictions(self, tier: str, seed: int | None) -> dict[Split, Outputs]:
        model, quiz = self.context.reference.anchor(self.name, tier), self._halves["quiz"]
        if not with_seed(model, seed):
            return {}
        model.fit(quiz.X.copy(), quiz.y.copy())
        return {split: half.predictions_of(model) for split, half in self._halves.items()}

    def known_files(self, anchor: str | None) -> Files:
        if anchor is None:
            return {self._file.name: self._file.write(self._file.sample())}
        quiz, test = self._tier_predictions(anchor or self.config.tiers[-1], None).values()
        return {
            self._file.name: self._file.write({name: self._file.query.mixed(quiz[name], test[name]) for name in quiz})
        }

    def handout(self) -> str:
        file = self._file
        return (
            f"`{file.name}` starts with the line `{','.join(file.header)}`. Then it has one line for each of the"
            f" {len(file.query.ids):,} rows of `{QUERY_FILE}`, in any order: that row's `id`, and {file.form}."
            f" `sample_{file.name}` shows the form. Each model that you match earns an equal share of its points:"
            f" {', '.join(self.config.tiers)}."
        )
