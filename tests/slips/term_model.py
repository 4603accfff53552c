"""What a term should come to: who handed in what, which work counts, and the score that it gets."""

import re
from dataclasses import dataclass, field

STUDENTS = ("s1", "s2", "s3", "s4")
TEAM = ("s1", "s2")


def score(source, versions, split):
    """Scripted, and different for other work, other checks, other data and the other half."""
    drift = int(versions["checks"][:2], 16) + int(versions["data"][:2], 16)
    return round(int(re.search(r"return (\d)", source)[1]) + (split == "test") + drift / 100, 2)


@dataclass
class Model:
    state: str = "open"
    roster: tuple = STUDENTS[:3]
    has_teams: bool = False
    # By student: (when, source, whether it was uploaded) for all that was acknowledged.
    work: dict = field(default_factory=lambda: {student: [] for student in STUDENTS})
    # By student: earlier work that they uploaded once more, which counts until newer work arrives.
    resent: dict = field(default_factory=dict)
    extended: set = field(default_factory=set)
    overrides: dict = field(default_factory=dict)
    tokens: dict = field(default_factory=dict)
    downloads: list = field(default_factory=list)
    is_broken: bool = False

    def add(self, student, when, source, is_upload):
        self.work[student].append((when, source, is_upload))
        self.resent.pop(student, None)

    def counting(self, student):
        return self.resent.get(student) or max(self.work[student], default=(0, None))[1]

    def is_open_to(self, student):
        return self.state == "open" or student in self.extended
