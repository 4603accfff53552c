"""Read `variants.toml`: known-right and known-wrong solutions."""

import tomllib
from pathlib import Path

import msgspec

from grader.course.config import config_error
from grader.course.folder import Assignment
from grader.errors import UsageError


class Variant(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Either `edits` to the reference, each [old, new], or a whole `file`. With no `fails` it is known to be right."""

    edits: list[tuple[str, str]] = []
    # The edits apply from this text onwards, for example "class ItemMeanRS".
    after: str = ""
    file: str = ""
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
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}, Variants)
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(
            f"{path}: {error}. A [variants.NAME] table takes: {', '.join(Variant.__struct_fields__)}."
        ) from None


def variant_source(assignment: Assignment, name: str, variant: Variant) -> str:
    path = assignment.solution_dir / variant.file if variant.file else assignment.reference_path
    if not path.is_file():
        raise config_error(
            variants_path(assignment), f"variants.{name}.file", f"{path} is missing", "Correct the path."
        )
    source = path.read_text("utf-8-sig")
    for old, new in variant.edits:
        start = source.find(variant.after)
        if start < 0 or (found := source.find(old, start)) < 0:
            absent = variant.after if start < 0 else old
            remedy = "Bring the edit up to date with that file."
            raise config_error(
                variants_path(assignment), f"variants.{name}", f"{absent!r} is not in {path.name}", remedy
            )
        source = source[:found] + new + source[found + len(old) :]
    return source
