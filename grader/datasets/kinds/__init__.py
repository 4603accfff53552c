"""The kinds of data that `kind` under [data] can name. Each has one file here, and one line in the table below."""

from grader.course.config import config_error
from grader.course.folder import Assignment
from grader.datasets.kinds.classification import Classification
from grader.datasets.kinds.kind import DataKind
from grader.datasets.kinds.ratings import Ratings
from grader.datasets.kinds.regression import Regression

DATA_KINDS: dict[str, type[DataKind]] = {
    "ratings": Ratings,
    "regression": Regression,
    "classification": Classification,
}


def data_kind(assignment: Assignment) -> DataKind:
    data = assignment.config.data
    assert data, "callers have asked `data_settings` first"
    if data.kind not in DATA_KINDS:
        remedy = f"Use one of: {', '.join(DATA_KINDS)}."
        raise config_error(assignment.config_path, "data.kind", f"unknown value {data.kind!r}", remedy)
    kind = DATA_KINDS[data.kind](data)
    if data.split in ("user", "item") and data.split not in kind.id_columns:
        cause = "only ratings have users and items"
        raise config_error(assignment.config_path, "data.split", cause, 'For a table, use "group".')
    if data.sparse and (data.frame or kind.id_columns):
        cause = "only a table of numbers can be a sparse matrix"
        raise config_error(assignment.config_path, "data.sparse", cause, "Remove it, or remove `frame`.")
    return kind
