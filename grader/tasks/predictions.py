"""Predictions that a whole run leaves behind: for the holdout, or for each fold from the other folds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from grader.checks.check import Check, is_leakage
from grader.checks.reference import diagnose
from grader.checks.sealed_split import SealedSplit
from grader.checks.thresholds import REFERENCE, SPLITS, Thresholds, thresholds
from grader.course.config import config_error
from grader.course.folder import Split
from grader.datasets.metric import Outputs
from grader.datasets.released import OtherRows
from grader.runtime.compare import as_array, difference, flattened
from grader.runtime.display import show
from grader.runtime.faults import Mistake
from grader.runtime.notebook import leaks
from grader.runtime.notebook.results import is_flat, one_for_each_row, predictions_in
from grader.runtime.notebook.runs import Run
from grader.runtime.notebook.tables import FOLD, HOLDOUT, TRAIN, Tables
from grader.runtime.subject import Predicts, Spec, Subject
from grader.tasks.variable import TYPED_IN_HINT, ResultTask, describe_rows

# Predictions that agree this well with those for the same rows in another order need no closer look.
_CLEAR_AGREEMENT = 0.5
_SHELL_HINT = "The points for form and for not leaking are for predictions that a model has learned from the data."


class PredictionsTask(ResultTask):
    file, data_key = HOLDOUT, "holdout"

    @cached_property
    def tables(self) -> Tables:
        if not (tables := self.context.tables) or not getattr(self.context.data_kind.data, self.data_key):
            path, cause = self.context.assignment.config_path, f"{self.name} needs it, and it is missing"
            raise config_error(path, f"data.{self.data_key}", cause, "Add `holdout = 0.25` or `folds = 5` to [data].")
        return tables

    @cached_property
    def spec(self) -> Spec:
        """The reference shows whether classes are predicted as labels, or as probabilities."""
        tables, array = self.tables, as_array(flattened(self.expected))
        are_labels = tables.columns.has_classes and array.ndim == 1 and set(array.tolist()) <= tables.classes.keys()
        subjects = self.context.assignment.config.subjects
        return Spec(
            name=self.name,
            tolerance=self.config.tolerance,
            is_result=True,
            predicts=Predicts(self.file, are_labels, array.shape[1] if array.ndim == 2 else 0),
            shares_runs_with=tuple(name for name, other in subjects.items() if other.kind == self.config.kind),
        )

    @cached_property
    def _other_rows(self) -> OtherRows:
        if not (draw := next(self.draws(), None)):
            raise self.error("", "the reference cannot compute it on other rows", TYPED_IN_HINT)
        return draw[0]

    def checks(self) -> Iterator[Check]:
        try:
            self._predictions(self.context.reference.subject(self.spec))
        except Mistake as mistake:
            raise self.error("", f"in the reference, {mistake.message.rstrip('.')}", "Correct it.") from None
        _ = self._other_rows
        shape = self.check("one_for_each_row", "contract", one_for_each_row, share=2)
        order = self.check("row_order", "contract", self._in_row_order, share=2, needs=(shape.id,))
        checks = [
            self.check("flat", "contract", is_flat),
            order,
            self.check("other_rows", "contract", self._works_on_other_rows, share=2),
            *([self.check("values", "correctness", self._right_values, needs=(order.id,))] * self.config.match),
            self.check("no_leak", "leakage", leaks.does_not_leak, needs=(order.id,), forfeits=is_leakage),
            *self.sealed_checks(self._sealed_predictions),
        ]
        yield replace(shape, if_reference_fails="ignore")
        yield from (replace(one, needs=(shape.id, *one.needs), if_reference_fails="ignore") for one in checks)

    def closing_checks(self) -> list[Check]:
        fields: dict[str, Any] = {"if_reference_fails": "ignore", "forfeits": lambda other: ".tier_" not in other.id}
        needs = (f"{self.name}.one_for_each_row",)
        return [self.check("does_something", "correctness", self._does_something, needs=needs, **fields)]

    def _predictions(self, subject: Subject, tables: Tables | None = None) -> np.ndarray:
        run = subject.runs.on(tables) if tables else subject.runs.released
        return predictions_in(run, self.spec, tables or self.tables)

    def _in_row_order(self, subject: Subject) -> None:
        """Its predictions are in the order of the rows"""
        assert self.spec.predicts
        with suppress(Mistake):
            usual = self._predictions(subject)[self._other_rows.positions[self.file]]
            other = self._predictions(subject, self._other_rows.tables)
            if leaks.agreement(usual, other, self.spec.predicts.are_labels) >= _CLEAR_AGREEMENT:
                return
        leaks.in_row_order(subject)

    def _works_on_other_rows(self, subject: Subject) -> None:
        """It also works on other rows of the same form"""
        try:
            self._predictions(subject, self._other_rows.tables)
        except Mistake as mistake:
            message = f"We ran your work on {describe_rows(self._other_rows)}. {mistake.message}"
            raise Mistake(message, TYPED_IN_HINT, confirmed=True) from None

    def _right_values(self, subject: Subject) -> None:
        """It has the right values"""
        reference = self.context.reference.subject(self.spec)
        for tables in (None, self._other_rows.tables):
            try:
                got = self._predictions(subject, tables)
            except Mistake:
                continue  # The check on other rows charges for that.
            if found := difference(got, self._predictions(reference, tables), self.config.tolerance):
                count = 1 if found.rows is None else int(found.rows.sum())
                raise Mistake(
                    f"We ran your work on {describe_rows(self._other_rows)}. "
                    * bool(tables)
                    + f"The prediction for row {found.row} should be {show(found.wanted)}. It is {show(found.got)}."
                    f" {count:,} of the {len(got):,} rows differ.",
                    self._known_hint(got, tables) or "Compare each step with the model that the handout prescribes.",
                    confirmed=True,
                )

    def _known_hint(self, got: np.ndarray, tables: Tables | None) -> str:
        return diagnose(self.known_mistakes, lambda variant: not difference(got, self._predictions(variant, tables)))

    def _does_something(self, subject: Subject) -> None:
        """Its predictions are learned from the data"""
        got, frame = self._predictions(subject), self.tables.frames[self.file]
        wanted = self._predictions(self.context.reference.subject(self.spec))
        other = subject.runs.on(self._other_rows.tables).values.get(self.name)
        folds = frame[FOLD].to_numpy() if self.file == TRAIN else np.zeros(len(frame))
        if np.array_equal(as_array(subject.value), as_array(other)):
            message = f"`{self.name}` stayed the same when we ran your work on {describe_rows(self._other_rows)}."
        elif _is_constant(got, folds) and not _is_constant(wanted, folds):
            message = f"`{self.name}` has the same value for every row{' of a fold' * (self.file == TRAIN)}."
        elif copied := [name for name in self.tables.features if np.array_equal(got, frame[name].to_numpy())]:
            message = f"`{self.name}` is just the column `{copied[0]}`."
        else:
            return
        raise Mistake(message, _SHELL_HINT, confirmed=True)

    @cached_property
    def thresholds(self) -> Thresholds | None:
        if not self.config.sealed or self.file != HOLDOUT:
            return None
        return thresholds(self.context.assignment, self.name, self.sealed_split, self._tier_predictions)

    def sealed_split(self, split: Split) -> SealedSplit:
        return self.context.holdout_split(split, self.name if self.config.metric else "")

    def _sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        return self._outputs(subject.runs.on(self.context.sealed_holdout(half)), half)

    def _outputs(self, run: Run, half: SealedSplit) -> Outputs:
        assert self.spec.predicts
        try:
            array = predictions_in(run, self.spec, self.context.sealed_holdout(half))
        except Mistake as mistake:
            raise Mistake(
                f"With the sealed rows as {HOLDOUT}, `{self.name}` did not get one valid prediction for each row. The"
                " cause is withheld, because it could quote sealed rows.",
                "Try your work on a holdout with other rows, new ids or categories, and made-up labels.",
                confirmed=True,
                detail=mistake.message,
            ) from None
        if self.spec.predicts.are_labels or not self.tables.columns.has_classes:
            return {"predict": half.checked("predict", array, len(half))}
        return {"predict_proba": array if array.ndim == 2 else np.column_stack([1 - array, array])}

    def _tier_predictions(self, tier: str, seed: int | None) -> dict[Split, Outputs]:
        halves, reference = {split: self.sealed_split(split) for split in SPLITS}, self.context.reference
        if tier != REFERENCE:
            model = reference.anchor(self.name, tier).fit(halves["quiz"].X, halves["quiz"].y) if seed is None else None
            return {} if model is None else {split: half.predictions_of(model) for split, half in halves.items()}
        tables = {split: self.context.sealed_holdout(half) for split, half in halves.items()}
        runs = {split: reference.runs.again(tables[split], seed=seed or 0) for split in SPLITS}
        return {split: self._outputs(runs[split], half) for split, half in halves.items()}

    def handout(self) -> str:
        assert self.spec.predicts
        _, are_labels, width = self.spec.predicts
        each = "one of the class labels" if are_labels else f"{width} finite numbers" if width else "one finite number"
        if self.tables.columns.has_classes and not are_labels:
            classes = sorted(set(self.tables.classes.values()))
            if width == len(classes):
                each += f", for the classes {show(classes)} in that order,"
            elif len(classes) == 2 and not width:
                each += f", which is higher the likelier the class {show(classes[1])} is,"
        source = "that row's fold" if self.file == TRAIN else f"`{HOLDOUT}`"
        return (
            f"`{self.name}` has {each} for each row of `{self.file}`, in the file's order. A row's prediction must"
            f" depend on no target in {source}, and on no other row's features there."
        )


class OutOfFoldTask(PredictionsTask):
    file, data_key = TRAIN, "folds"


def _is_constant(array: np.ndarray, groups: np.ndarray) -> bool:
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return bool((array == array[first[group]]).all())
