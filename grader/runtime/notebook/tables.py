"""The data files that lie beside a piece of work while it runs."""

import io
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

TRAIN, HOLDOUT, FOLD = "data/train.csv", "data/holdout.csv", "fold"


class Columns(NamedTuple):
    """The part that each column plays. All others are features."""

    target: str
    has_classes: bool
    ids: list[str]
    has_folds: bool


# Compared by identity, so that a run on the same tables can be looked up cheaply.
@dataclass(frozen=True, eq=False)
class Tables:
    train: Any
    holdout: Any | None
    columns: Columns

    @classmethod
    def read(cls, folder: Path, columns: Columns) -> "Tables":
        train, holdout = (pd.read_csv(path) if (path := folder / name).exists() else None for name in (TRAIN, HOLDOUT))
        return cls(train, holdout, columns)

    @property
    def frames(self) -> dict[str, Any]:
        """By the path of its file."""
        return {TRAIN: self.train} | ({} if self.holdout is None else {HOLDOUT: self.holdout})

    @property
    def features(self) -> list[str]:
        """Without the ids."""
        others = {self.columns.target, *self.columns.ids, *([FOLD] if self.columns.has_folds else [])}
        return [name for name in self.train if name not in others]

    @cached_property
    def classes(self) -> dict[Any, Any]:
        """Each class, by itself and by what pandas makes of its text, as it makes True of "True"."""
        own = self.train[self.columns.target].drop_duplicates()
        read = pd.read_csv(io.StringIO(own.to_csv(index=False)), skip_blank_lines=False).iloc[:, 0]
        return dict(zip(read.tolist() + own.tolist(), own.tolist() * 2, strict=True))

    def with_frame(self, file: str, frame: Any) -> "Tables":
        frame = frame.reset_index(drop=True)
        return replace(self, train=frame) if file == TRAIN else replace(self, holdout=frame)

    def files(self) -> dict[str, bytes]:
        return {name: frame.to_csv(index=False, lineterminator="\n").encode() for name, frame in self.frames.items()}
