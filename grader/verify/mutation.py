"""Mutation testing: every small change to the reference should lose a mark, or be marked equivalent with a reason."""

import ast
import copy
import difflib
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from grader.course.config import read_toml
from grader.course.folder import Assignment
from grader.course.markers import cut
from grader.course.starter import reference_source
from grader.errors import UsageError
from grader.grading.batch import CourseCodeGrader

_EQUIVALENTS = "equivalent.toml"
_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
_OPPOSITES = [("mean", "sum"), ("min", "max"), ("argmin", "argmax"), ("std", "var"), ("zeros", "ones"), ("any", "all")]
_OTHER_FUNCTION = {one: other for pair in _OPPOSITES for one, other in (pair, pair[::-1])} | {"sqrt": "abs"}
# Calls whose loss leaves working code.
_DROPPABLE = {"clone", "sqrt", "abs", "sorted", "sort", "unique", "deepcopy", "copy", "log", "exp"}


@dataclass(frozen=True)
class Mutant:
    # It stays the same when other parts of the file change.
    id: str
    source: str
    diff: str


def mutants_of(assignment: Assignment) -> list[Mutant]:
    """Small changes to the solution lines of the reference, of the kinds that students' slips are."""
    source, path = reference_source(assignment), assignment.reference_path
    try:
        solution_lines, tree = cut(source, path, may_lack_markers=not source).solution_lines, ast.parse(source)
    except SyntaxError as error:
        raise UsageError(f"{path}, line {error.lineno}: {error.msg}. Correct it.") from None
    lines = source.split("\n")
    found: dict[str, Mutant] = {}
    seen: Counter[str] = Counter()
    for top in tree.body:
        siblings = _siblings(top)
        # `zip(strict=True)` only guards against a bug, so changing it proves nothing.
        guards = [node.value for node in ast.walk(top) if isinstance(node, ast.keyword) and node.arg == "strict"]
        for node in ast.walk(top):
            if getattr(node, "lineno", 0) not in solution_lines or node in guards:
                continue
            for replacement in _alternatives(node, siblings):
                changed = _spliced(lines, node, replacement)
                key = f"{getattr(top, 'name', '')}:{ast.unparse(node)}:{replacement}"
                seen[key] += 1
                digest = hashlib.sha256(f"{key}:{seen[key]}".encode()).hexdigest()
                label = f"{getattr(top, 'name', 'module')}-{digest[:6]}"
                diff = difflib.unified_diff(lines, changed, path.name, label, lineterm="", n=1)
                found.setdefault("\n".join(changed), Mutant(label, "\n".join(changed), "\n".join(diff)))
    return [mutant for text, mutant in found.items() if text != source]


def _siblings(top: ast.stmt) -> dict[str, str]:
    """Names unpacked side by side, such as the two sides of a fold, are the ones that get mixed up."""
    found: dict[str, str] = {}
    for node in ast.walk(top):
        if isinstance(node, ast.Tuple) and isinstance(node.ctx, ast.Store):
            names = [part.id for part in node.elts if isinstance(part, ast.Name) and part.id != "_"]
            found |= dict(zip(names, names[1:] + names[:1], strict=True)) if len(names) > 1 else {}
    return found


def _alternatives(node: ast.AST, siblings: dict[str, str]) -> Iterator[str]:
    def changed(**fields: Any) -> str:
        variant = copy.copy(node)
        vars(variant).update(fields)
        return ast.unparse(variant) if isinstance(node, ast.stmt) else f"({ast.unparse(variant)})"

    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op):
            yield from (changed(op=other()) for other in _OPERATORS.get(type(op), ()))
            if isinstance(node, ast.BinOp) and isinstance(op, (ast.Add, ast.Sub)):
                yield from (f"({ast.unparse(side)})" for side in (node.left, node.right))
        case ast.Compare(ops=[comparison]):
            yield from (changed(ops=[other()]) for other in _OPERATORS.get(type(comparison), ()))
        case ast.UnaryOp(operand=operand):
            yield f"({ast.unparse(operand)})"
        case ast.IfExp(body=body, orelse=orelse):
            yield from (f"({ast.unparse(branch)})" for branch in (body, orelse))
        case ast.If(test=test):
            yield changed(test=ast.UnaryOp(ast.Not(), test)).replace("\n", "\n" + " " * node.col_offset)
        case ast.Constant(value=bool(value)):
            yield repr(not value)
        case ast.Constant(value=int(number) | float(number)):
            half = number // 2 if isinstance(number, int) else number / 2
            yield repr(1 - number if number in (0, 1) else half)
        case ast.Name(id=name, ctx=ast.Load()) if name in siblings:
            yield siblings[name]
        case ast.Subscript(value=whole, slice=ast.Name(), ctx=ast.Load()):
            yield ast.unparse(whole)
        case ast.Call():
            yield from _other_calls(node)
        case ast.Return(value=ast.expr()):
            yield "return None"
        case ast.Expr(value=ast.Call()) | ast.Assign(targets=[ast.Attribute() | ast.Subscript()]):
            yield "pass"


def _other_calls(call: ast.Call) -> Iterator[str]:
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    if isinstance(call.func, ast.Attribute) and name in _OTHER_FUNCTION:
        yield ast.unparse(ast.Call(ast.Attribute(call.func.value, _OTHER_FUNCTION[name]), call.args, call.keywords))
    if name in _DROPPABLE and len(call.args) == 1 and not call.keywords:
        yield f"({ast.unparse(call.args[0])})"
    if name in ("default_rng", "RandomState"):
        yield from (f"{ast.unparse(call.func)}({seed})" for seed in ("", "0"))


def _spliced(lines: list[str], node: Any, replacement: str) -> list[str]:
    first, last = node.lineno - 1, node.end_lineno - 1
    before = lines[first].encode()[: node.col_offset].decode()
    after = lines[last].encode()[node.end_col_offset :].decode()
    if lines[first][node.col_offset :].startswith("elif"):
        replacement = "el" + replacement
    return [*lines[:first], *(before + replacement + after).split("\n"), *lines[last + 1 :]]


def try_mutants(course_code: CourseCodeGrader, chosen: list[Mutant]) -> Iterator[tuple[Mutant, bool]]:
    """Each mutant, and whether the checks killed it."""
    works = [(None, course_code.work_of(reference_source(course_code.assignment)))]
    if any(result.score != result.max_score for _, result in course_code.grade(works)):
        raise UsageError("The reference itself loses marks, so every mutant would seem killed. Run `grader verify`.")
    for mutant, result in course_code.grade(((m, course_code.work_of(m.source)) for m in chosen), fail_fast=True):
        yield mutant, any(check.outcome in ("failed", "blocked") for check in result.checks)


def read_equivalents(assignment: Assignment) -> dict[str, str]:
    path = assignment.solution_dir / _EQUIVALENTS
    try:
        return msgspec.convert(read_toml(path), dict[str, str])
    except msgspec.ValidationError as error:
        raise UsageError(f'{path}: {error}. Each line reads MUTANT = "reason".') from None


def mark_equivalent(assignment: Assignment, mutant: str, reason: str) -> None:
    known = {one.id for one in mutants_of(assignment)}
    if mutant not in known:
        raise UsageError(f"{assignment.name} has no mutant {mutant!r}. Copy the id from `grader mutate`.")
    if not reason.strip():
        raise UsageError("Say with --reason why no check should tell this mutant from the reference.")
    marked = read_equivalents(assignment) | {mutant: reason}
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    lines = [f"{quoted(name)} = {quoted(why)}\n" for name, why in sorted(marked.items())]
    (assignment.solution_dir / _EQUIVALENTS).write_text("".join(lines), "utf-8")
