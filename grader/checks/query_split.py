"""One half of the sealed split, when students hold its rows mixed with the other half's."""

from collections.abc import Callable

from grader.checks.sealed_split import ALL, SealedSplit
from grader.course.folder import Assignment, Split
from grader.datasets.dataset import Dataset, Rows
from grader.datasets.metric import Metric, Outputs


class QuerySplit(SealedSplit):
    """Nothing that is shown for it depends on whether some one row is a quiz row, beyond the rounded score."""

    def __init__(self, assignment: Assignment, dataset: Dataset, split: Split, metric: Metric) -> None:
        super().__init__(assignment, dataset, split, metric)
        # The size of a small group, such as the new users, would show which half its rows are in.
        self.groups = {ALL: self.groups[ALL]}

    def _disguiser(self, assignment: Assignment, dataset: Dataset) -> Callable[[Rows], Rows]:
        """The tiers' models get the ids that students have."""
        return lambda rows: rows

    def judged_score(self, outputs: Outputs) -> float:
        """One wild prediction would fail every tier just if its row is a quiz row, so there it is clipped."""
        return super().judged_score(self.clipped(outputs) if self.split == "quiz" else outputs)
