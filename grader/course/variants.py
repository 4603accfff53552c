"""Solutions whose marks are known, right or wrong, against which the checks are verified.

A variant is listed in `variants.toml`. A pin is a real submission, kept under `solutions/NAME/pinned/`.
"""

import re
from pathlib import Path

import msgspec

from grader.course.config import config_error, read_toml
from grader.course.files import Files, read_files, write_files
from grader.course.folder import Assignment, Split
from grader.course.notebook import as_text, read_notebook
from grader.errors import UsageError

PIN_FORMAT = 1


class Variant(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Either `edits` to the reference, each [old, new], or a whole `file`. With no `fails` it is known to be right."""

    edits: list[tuple[str, str]] = []
    # The edits apply from this text onwards, for example "class ItemMeanRS".
    after: str = ""
    file: str = ""
    # The model in anchors.py that makes its files of predictions, if not that of the top tier.
    anchor: str = ""
    # Patterns of the ids of the checks that it must lose, and that it may lose depending on the data.
    fails: list[str] = []
    may_fail: list[str] = []
    # Shown to a student whose results equal this variant's.
    hint: str = ""


class Variants(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    variants: dict[str, Variant] = {}


def variants_path(assignment: Assignment) -> Path:
    return assignment.solution_dir / "variants.toml"


def read_variants(assignment: Assignment) -> Variants:
    path = variants_path(assignment)
    try:
        return msgspec.convert(read_toml(path), Variants)
    except msgspec.ValidationError as error:
        raise UsageError(
            f"{path}: {error}. A [variants.NAME] table takes: {', '.join(Variant.__struct_fields__)}."
        ) from None


def variant_source(assignment: Assignment, name: str, variant: Variant) -> str:
    path = assignment.solution_dir / variant.file if variant.file else assignment.reference_path
    if not path.is_file():
        raise config_error(
            variants_path(assignment), f"variants.{name}.file", f"{path} is missing", "Correct the path."
        )
    source = as_text(read_notebook(path).solved) if path.suffix == ".ipynb" else path.read_text("utf-8-sig")
    return edited(assignment, name, variant, source, path.name)


def edited(assignment: Assignment, name: str, variant: Variant, source: str, file_name: str) -> str:
    listed_in = variants_path(assignment)
    for old, new in variant.edits:
        start = source.find(variant.after)
        if start < 0 or (found := source.find(old, start)) < 0:
            cause = f"{variant.after if start < 0 else old!r} is not in {file_name}"
            raise config_error(listed_in, f"variants.{name}", cause, "Bring the edit up to date with that file.")
        source = source[:found] + new + source[found + len(old) :]
    return source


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
