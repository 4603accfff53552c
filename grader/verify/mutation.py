"""Mutation testing: every small change to the reference should lose a mark, or be marked equivalent with a reason."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from grader.course.folder import Assignment
from grader.course.starter import cut, reference_source
from grader.errors import UsageError
from grader.grading.batch import CourseCodeGrader
from grader.verify.mutants import Mutant, mutants


def mutants_of(assignment: Assignment) -> list[Mutant]:
    source, path = reference_source(assignment), assignment.reference_path
    try:
        return mutants(source, cut(source, path).solution_lines, path.name)
    except SyntaxError as error:
        raise UsageError(f"{path}, line {error.lineno}: {error.msg}. Correct it.") from None


def try_mutants(course_code: CourseCodeGrader, chosen: list[Mutant]) -> Iterator[tuple[Mutant, bool]]:
    """Each mutant, and whether the checks killed it."""
    works = [(None, course_code.work_of(reference_source(course_code.assignment)))]
    if any(result.score != result.max_score for _, result in course_code.grade(works)):
        raise UsageError("The reference itself loses marks, so every mutant would seem killed. Run `grader verify`.")
    for mutant, result in course_code.grade(((m, course_code.work_of(m.source)) for m in chosen), fail_fast=True):
        yield mutant, any(check.outcome in ("failed", "blocked") for check in result.checks)


def _equivalents_path(assignment: Assignment) -> Path:
    return assignment.solution_dir / "equivalent.toml"


def read_equivalents(assignment: Assignment) -> dict[str, str]:
    path = _equivalents_path(assignment)
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}, dict[str, str])
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f'{path}: {error}. Each line reads MUTANT = "reason".') from None


def mark_equivalent(assignment: Assignment, mutant: str, reason: str) -> None:
    known = {one.id for one in mutants_of(assignment)}
    if mutant not in known:
        raise UsageError(f"{assignment.name} has no mutant {mutant!r}. Copy the id from `grader mutate`.")
    if not reason.strip():
        raise UsageError("Say with --reason why no check should tell this mutant from the reference.")
    marked = read_equivalents(assignment) | {mutant: reason}
    lines = [
        f"{json.dumps(name, ensure_ascii=False)} = {json.dumps(why, ensure_ascii=False)}\n"
        for name, why in sorted(marked.items())
    ]
    _equivalents_path(assignment).write_text("".join(lines), "utf-8")
