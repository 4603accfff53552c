"""Read and validate `assignment.toml`."""

import difflib
import re
import tomllib
import typing
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from grader.errors import UsageError

RMSE = "neg_root_mean_squared_error"
TRAINING_FILE, HOLDOUT_FILE, QUERY_FILE = "data/train.csv", "data/holdout.csv", "data/query.csv"
# The `kind` of a subject that is a file of predictions, and not code.
PREDICTION_FILE = "file"

# Limits on a submission that no assignment needs to change.
MAX_THREADS = 64
MAX_SCRATCH_MB = 256
MAX_FILE_MB = 64

Category = Literal["load", "rules", "contract", "correctness", "leakage", "rmse"]
SplitKind = Literal["pair", "user", "item", "group", "stratified", "time"]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class ConfigTable(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Data(ConfigTable, frozen=True):
    # A name in `datasets.kinds.DATA_KINDS`.
    kind: str
    frame: bool = False
    sparse: bool = False
    split: SplitKind = "pair"
    metric: str = ""
    min_rows: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 1
    # The share of the released rows that goes to data/holdout.csv, and the number of folds in data/train.csv.
    holdout: Annotated[float, msgspec.Meta(ge=0, le=0.9)] = 0.0
    folds: Annotated[int, msgspec.Meta(ge=0, le=20)] = 0


class Limits(ConfigTable, frozen=True):
    seconds: Positive = 10.0
    load_seconds: Positive = 20.0
    memory_mb: Annotated[int, msgspec.Meta(ge=64, le=1_000_000)] = 2048

    @property
    def total_seconds(self) -> float:
        """What one definition may spend on examples. That lets each fit of a right model take all of `seconds`."""
        return 12 * self.seconds

    @property
    def run_seconds(self) -> float:
        """What one whole run of a notebook may take."""
        return 6 * self.seconds


class Weights(ConfigTable, frozen=True):
    """How a subject's points are shared between the categories that apply to it."""

    contract: Amount = 3.0
    correctness: Amount = 4.0
    leakage: Amount = 2.0
    rmse: Amount = 1.0


EARNING_CATEGORIES = Weights.__struct_fields__


class SubjectConfig(ConfigTable, frozen=True):
    """The keys that any [subjects.NAME] may have. A kind of task adds its own in a subclass."""

    # A name in `tasks.TASKS`. By default the reference decides.
    kind: str = ""
    points: Amount = 0.0
    args: dict[str, Any] = {}
    settings: list[dict[str, Any]] = []
    fitted: list[str] = []
    examples: list[list[Any]] = []
    builtin: bool = True
    match: bool = True
    tolerance: Positive = 1e-4
    up_to: Literal["sign", "relabelling"] | None = None
    skip_rules: list[str] = []
    avoid: list[str] = []
    sealed: bool = True
    metric: str = ""
    margin: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.002
    tiers: list[str] = []


class Config(ConfigTable, frozen=True, dict=True):
    title: str
    subjects: dict[str, SubjectConfig] = {}
    data: Data | None = None
    limits: Limits = Limits()
    weights: Weights = Weights()
    libraries: list[str] = []
    forbidden: list[str] = []
    release: list[str] = []
    # Whether an upload counts for its sender's group. By default it does if groups were imported for this assignment.
    group_work: bool | None = None
    # The points of each part that staff mark by hand.
    by_hand: dict[str, Positive] = {}

    @cached_property
    def own_keys(self) -> dict[str, dict[str, Any]]:
        """By subject, the keys beyond SubjectConfig's. The task that its `kind` names checks them."""
        return {}


def read_toml(path: Path) -> dict[str, Any]:
    """A file that does not exist is empty."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct it and save it as UTF-8.") from None


def read_config(path: Path) -> Config:
    document = read_toml(path)
    subjects, own_keys = document.get("subjects"), {}
    # One by one first, because msgspec's message would leave out which subject is meant.
    for name, table in subjects.items() if isinstance(subjects, dict) else ():
        if isinstance(table, dict) and "kind" in table:
            own_keys[name] = {key: table.pop(key) for key in table.keys() - SubjectConfig.__struct_fields__}
        convert_table(table, SubjectConfig, path, f"subjects.{name}")
    config = convert_table(document, Config, path, "")
    config.own_keys.update(own_keys)
    return config


def config_error(path: Path, key: str, cause: str, remedy: str) -> UsageError:
    return UsageError(f"{path}, key `{key}`: {cause}. {remedy}")


_T = typing.TypeVar("_T", bound=ConfigTable)
_IN_WORDS = {
    "float": "a number",
    "int": "a whole number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": "a list in [brackets]",
    "object": "a table",
}
_SECTIONS: dict[str, type[ConfigTable]] = {"data": Data, "limits": Limits, "weights": Weights}


def convert_table(table: object, kind: type[_T], path: Path, prefix: str) -> _T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
    parts = [part for part in place.rstrip("`").split(".") if part]
    owner = _SECTIONS.get(parts[0], kind) if parts else kind
    if named := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", cause):
        parts.append(named[2])
    if named and named[1] == "missing required":
        cause, remedy = "it is missing", "Add it."
    elif named:
        close = difflib.get_close_matches(named[2], owner.__struct_fields__, 1)
        cause = "there is no such key"
        remedy = f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(owner.__struct_fields__)}."
        remedy += " A key that only one kind of task has needs `kind` beside it." * (
            owner is SubjectConfig and not close
        )
    elif cause.startswith("Invalid enum value"):
        choices = re.findall(r"'(\w+)'", str(typing.get_type_hints(owner)[parts[-1]]))
        cause, remedy = cause.replace("Invalid enum value", "unknown value"), f"Use one of: {', '.join(choices)}."
    else:
        cause = re.sub(r"`(\w+)`", lambda kind: _IN_WORDS.get(kind[1], kind[0]), cause.replace("Expected", "expected"))
        remedy = "Give it such a value."
    raise config_error(path, ".".join(filter(None, [prefix, *parts])), cause, remedy)
