"""Real submissions kept as regression cases, under `solutions/NAME/pinned/`, each with its agreed marks."""

import re
from pathlib import Path

import msgspec

from grader.course.files import Files, read_files, write_files
from grader.course.folder import Assignment, Split
from grader.errors import UsageError

PIN_FORMAT = 1


class Pin(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = PIN_FORMAT
    entry: str
    split: Split
    # The ids of the checks that it is agreed to lose. It must pass all the others.
    loses: list[str]
    reason: str = ""


def save_pin(assignment: Assignment, name: str, pin: Pin, files: Files) -> Path:
    if not re.fullmatch(r"\w[\w-]{0,80}", name):
        raise UsageError(f"{name!r} cannot name a pinned case. Use letters, digits, _ and -.")
    folder = assignment.solution_dir / "pinned" / name
    if folder.exists():
        raise UsageError(f"{folder} exists already. Choose another --name, or edit its marks.json.")
    write_files(folder / "work", files)
    (folder / "marks.json").write_bytes(msgspec.json.format(msgspec.json.encode(pin)) + b"\n")
    return folder


def read_pins(assignment: Assignment) -> dict[str, tuple[Pin, Files]]:
    pins = {}
    for path in sorted(assignment.solution_dir.glob("pinned/*/marks.json")):
        try:
            pin = msgspec.json.decode(path.read_text("utf-8-sig"), type=Pin)
        except (ValueError, msgspec.MsgspecError) as error:
            raise UsageError(f"{path} cannot be read: {error}. Correct it, or pin the submission again.") from None
        if pin.format != PIN_FORMAT:
            raise UsageError(f"{path} was written by a newer version of the grader. Upgrade the grader.")
        pins[path.parent.name] = pin, read_files(path.with_name("work"))
    return pins
