"""Find the forbidden imports that a definition uses, before any of the submission has run."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from .names import bound_name
from .outline import Outline, Statement

_DYNAMIC_IMPORTS = {"import_module", "__import__"}


def is_forbidden(module: str, forbidden: Iterable[str]) -> bool:
    return any(module == banned or module.startswith(banned + ".") for banned in forbidden)


def used_by(outline: Outline, wanted: Iterable[str], forbidden: list[str], seen: tuple[Path, ...] = ()) -> str:
    """The first forbidden use among the statements that `wanted` needs, helper modules included; else ""."""
    statements = [outline.statements[index] for index in outline.needed(wanted, with_setup=False)]
    if found := used_in(outline, statements, forbidden):
        return found
    nodes = [node for s in statements if isinstance(s.node, ast.stmt) for node in ast.walk(s.node)]
    mentioned = {getattr(node, field, "") for node in nodes for field in ("id", "attr", "name")} - {None}
    read = {name for s in statements for name in s.names.reads | s.names.reads_later}
    unexplained = {name for name in read if not outline.binders(name)}
    stars = [statement for statement in outline.statements if "*" in statement.names.binds]
    for statement in (*statements, *stars):
        for module, line in _imported(statement):
            if module.endswith(".*") and is_forbidden(module, forbidden) and unexplained & _exports(module[:-2]):
                return f"{module[:-2]} at {statement.unit.quote(line)}"
            helper = outline.path.with_name(module.partition(".")[0] + ".py")
            is_new = helper.is_file() and helper not in (*seen, outline.path)
            if is_new and (found := used_by(Outline(helper), mentioned, forbidden, (*seen, outline.path))):
                return found
    return ""


def used_in(outline: Outline, statements: Iterable[Statement], forbidden: list[str]) -> str:
    """The first of `statements` to import a forbidden module or to reach into one; else ""."""
    modules = {
        bound_name(alias): alias.name if alias.asname else bound_name(alias)
        for statement in outline.statements
        for node in statement.names.imports
        if isinstance(node, ast.Import)
        for alias in node.names
    }
    statements = list(statements)
    for statement in statements:
        for module, line in (*_imported(statement), *_reached(statement, modules)):
            if is_forbidden(module, forbidden) and not _shares_root(statement, statements):
                return f"{module} at {statement.unit.quote(line)}"
    return ""


def _shares_root(statement: Statement, statements: list[Statement]) -> bool:
    """`import a.b` binds `a`, which a definition may need for `a.c` alone. Only reaching `a.b` is then a use."""
    node = statement.node
    return (
        isinstance(node, ast.Import) and not node.names[0].asname and len(statements) > 1 and "." in node.names[0].name
    )


def _imported(statement: Statement) -> Iterator[tuple[str, int]]:
    for node in statement.names.imports:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
        yield from ((prefix + alias.name, node.lineno) for alias in node.names)


def _reached(statement: Statement, modules: dict[str, str]) -> Iterator[tuple[str, int]]:
    for node in ast.walk(statement.node) if isinstance(statement.node, ast.stmt) else ():
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in modules:
            yield f"{modules[node.value.id]}.{node.attr}", node.lineno
        elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            if getattr(node.func, "attr", getattr(node.func, "id", "")) in _DYNAMIC_IMPORTS:
                yield str(node.args[0].value), node.lineno


def _exports(module: str) -> set[str]:
    try:
        return set(dir(__import__(module, fromlist=["*"])))
    except ImportError:
        return set()
