"""A score on the sealed split, as results store it. This module imports nothing heavy."""

import msgspec


class GroupScore(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    rows: int
    # Rounded so that no one label shows. None for a group too small to show at all.
    shown: float | None
    # Staff only.
    exact: float | None
    # What `shown` is rounded to.
    step: float | None = None


class SealedScore(msgspec.Struct, frozen=True, kw_only=True):
    """One subject's finite score on one half of the sealed split."""

    subject: str
    metric: str
    lower_is_better: bool
    overall: GroupScore
    groups: list[GroupScore] = []
