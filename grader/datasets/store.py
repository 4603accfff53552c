"""Keep each assignment's data sets, and say which one is current. Asking for its digest imports nothing heavy."""

from pathlib import Path
from typing import Annotated

import msgspec

from grader.course.config import TRAINING_FILE, Data
from grader.course.folder import Assignment, write_atomically
from grader.database.connection import data_usage
from grader.datasets.dataset import GENERATED, Dataset
from grader.errors import UsageError

POINTER_FORMAT = 1


class SealedDataMissing(UsageError):
    """Data that was sealed is gone or damaged. None is generated in its place, because marks would change."""


class Pointer(msgspec.Struct, frozen=True):
    """Names the current data set, and the settings that it was made under."""

    format: int
    digest: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
    source: str
    kind: str
    frame: bool
    split: str


def data_settings(assignment: Assignment) -> Data:
    if assignment.config.data is None:
        raise UsageError(f"{assignment.name} uses no data. To give it some, add [data] to {assignment.config_path}.")
    return assignment.config.data


def current_digest(assignment: Assignment) -> str:
    """The digest of the current data set, or "" if the assignment uses no data.

    On first use this generates and seals the default data, unless grades or a release show that data was lost.
    """
    if (data := assignment.config.data) is None:
        return ""
    pointer = read_pointer(assignment)
    if pointer is None:
        return _seal_first(assignment)
    if not archive_path(assignment, pointer.digest).is_file():
        raise _missing(assignment, f"{archive_path(assignment, pointer.digest)} ({pointer.source}) is gone")
    reshaped = (pointer.kind, pointer.frame) != (data.kind, data.frame)
    outdated = (reshaped or pointer.split != data.split) and pointer.source == GENERATED
    if outdated and not data_usage(assignment).graded_students:
        from grader.datasets.making import generate

        return seal(assignment, generate(assignment))
    if reshaped:
        raise UsageError(
            f"The data of {assignment.name} was sealed with kind = {pointer.kind!r} and frame = "
            f"{str(pointer.frame).lower()}, and {assignment.config_path} now says otherwise. Change it back, or run "
            f"`grader data {assignment.name} FILE` or `grader data {assignment.name} --generate`."
        )
    return pointer.digest


def _seal_first(assignment: Assignment) -> str:
    from grader.datasets.making import generate

    gone = f"{pointer_path(assignment)} is gone or damaged"
    usage = data_usage(assignment)
    if usage.sealed_digest or usage.graded_students:
        raise _missing(assignment, f"{gone}, though the gradebook shows that there was data")
    if released_at(assignment):
        raise _missing(assignment, f"{gone}, though {assignment.release_dir} was built from data")
    dataset = generate(assignment)
    # The default's own file may be there already, from a run that was cut short or is under way.
    if any(path.stem != dataset.digest for path in assignment.data_dir.glob("*.npz")):
        raise _missing(assignment, gone)
    return seal(assignment, dataset)


def load(assignment: Assignment, digest: str = "") -> Dataset:
    """The current data set, or the earlier one with this digest."""
    from grader.datasets.archive import unpack

    data_settings(assignment)
    path = archive_path(assignment, digest or current_digest(assignment))
    if (dataset := unpack(path, assignment.course.data_key)) is None:
        raise _missing(assignment, f"{path} is damaged, or the course's secret has changed")
    return dataset


def load_earlier(assignment: Assignment, prefix: str) -> Dataset:
    """The kept data set whose digest starts with `prefix`."""
    kept = stored(assignment)
    found = [digest for digest in kept if prefix and digest.startswith(prefix.lower())]
    if len(found) != 1:
        choices = ", ".join(f"{digest[:12]} ({source})" for digest, source in kept.items()) or "none"
        raise UsageError(f"{prefix!r} does not name one data set of {assignment.name}. It has: {choices}.")
    dataset, data = load(assignment, found[0]), data_settings(assignment)
    if (dataset.kind, dataset.frame) != (data.kind, data.frame):
        raise UsageError(
            f"Data set {prefix} was made for another `kind` or `frame`. Change {assignment.config_path} back first."
        )
    return dataset


def stored(assignment: Assignment) -> dict[str, str]:
    """The source of every kept data set, by digest, oldest first."""
    from grader.datasets.archive import source_of

    paths = sorted(assignment.data_dir.glob("*.npz"), key=lambda path: path.stat().st_mtime)
    return {path.stem: source_of(path) for path in paths}


def last_digest(assignment: Assignment) -> str:
    """The digest last sealed, even if its data is gone. Empty if there is no record of one."""
    pointer = read_pointer(assignment)
    return pointer.digest if pointer else data_usage(assignment).sealed_digest


def released_at(assignment: Assignment) -> float | None:
    """When a release was last built. Starter files are ignored, because even a fresh clone of a course has them."""
    built = (assignment.release_dir / TRAINING_FILE, assignment.release_zip)
    return max((path.stat().st_mtime for path in built if path.exists()), default=None)


def seal(assignment: Assignment, dataset: Dataset) -> str:
    """Store a data set from `make_dataset`, make it the current one and return its digest. Earlier ones stay."""
    from grader.datasets.archive import pack

    data = data_settings(assignment)
    write_atomically(archive_path(assignment, dataset.digest), pack(dataset))
    pointer = Pointer(POINTER_FORMAT, dataset.digest, dataset.source, data.kind, data.frame, data.split)
    write_atomically(pointer_path(assignment), msgspec.json.encode(pointer))
    return dataset.digest


def archive_path(assignment: Assignment, digest: str) -> Path:
    return assignment.data_dir / f"{digest}.npz"


def pointer_path(assignment: Assignment) -> Path:
    return assignment.data_dir / "current.json"


def read_pointer(assignment: Assignment) -> Pointer | None:
    path = pointer_path(assignment)
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict)
        if content.get("format", POINTER_FORMAT) != POINTER_FORMAT:
            raise UsageError(f"{path} was written by a newer version of the grader. Upgrade the grader.")
        return msgspec.convert(content, Pointer)
    except (FileNotFoundError, ValueError, msgspec.MsgspecError):
        return None


def _missing(assignment: Assignment, cause: str) -> SealedDataMissing:
    command = f"grader data {assignment.name}"
    return SealedDataMissing(
        f"The sealed data of {assignment.name} cannot be used: {cause}. Recorded grades are untouched. Restore "
        f"{assignment.course.private} from a backup, or seal the data again: `{command} FILE` with the same files "
        f"and options, or `{command} --generate` for generated data."
    )
