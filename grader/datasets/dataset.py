"""A data set in memory. NumPy and pandas are named for typing alone, so that importing this is free."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from grader.course.folder import Split

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

GENERATED = "generated"
ID_COLUMNS = ("user_id", "item_id")
ID_LIMIT = 1_000_000
# No figure is shown for fewer rows than this.
MIN_HALF_ROWS = 50


@dataclass(frozen=True, eq=False)
class Rows:
    X: pd.DataFrame
    y: NDArray[Any]

    def __len__(self) -> int:
        return len(self.y)

    def take(self, chosen: NDArray[Any] | slice) -> Rows:
        """The rows at these positions, or under this mask, numbered from 0."""
        return Rows(self.X.iloc[chosen].reset_index(drop=True), self.y[chosen])


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Rows
    quiz: Rows
    test: Rows
    target: str
    digest: str
    source: str
    # The settings under [data] that it was made for.
    kind: str = "ratings"
    frame: bool = False
    # For each id column that was renumbered, the instructor's own id of 0, 1, 2 and so on.
    original_ids: dict[str, list[str]] = field(default_factory=dict, repr=False)

    def half(self, split: Split) -> Rows:
        return {"quiz": self.quiz, "test": self.test}[split]
