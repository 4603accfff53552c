"""Default data, drawn from the course's secret, so that its sealed labels exist nowhere else."""

from functools import partial

import numpy as np

from grader.course.folder import Assignment
from grader.datasets.dataset import GENERATED, Dataset
from grader.datasets.kinds import data_kind
from grader.datasets.split import choose_sealed, make_dataset


def generate(assignment: Assignment) -> Dataset:
    kind, rng = data_kind(assignment), np.random.default_rng(assignment.course.seed("generated data", assignment.name))
    rows, sealed = kind.generate(rng, partial(choose_sealed, assignment))
    return make_dataset(assignment, rows.take(~sealed), rows.take(sealed), kind.target, GENERATED)
