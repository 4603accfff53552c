"""Find the forbidden imports that a definition uses, before any of the submission has run."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from .name_usage import DEFINITIONS, bound_name, last_name
from .slicer import Slicer, Statement

_DYNAMIC_IMPORTS = {"import_module", "__import__"}
_MAX_HELPERS = 200


def is_forbidden(module: str, forbidden: Iterable[str]) -> bool:
    return any(module == banned or module.startswith(banned + ".") for banned in forbidden)


def used_by(slicer: Slicer, wanted: Iterable[str], forbidden: list[str]) -> str:
    """The first forbidden use among the statements that `wanted` needs, helper modules included; else ""."""
    pending = [(slicer, set(wanted))]
    asked: dict[Path, set[str]] = {}
    while pending:
        file, names = pending.pop()
        statements = [file.statements[index] for index in file.needed(names, with_setup=False)]
        read = names.union(*(s.names.reads | s.names.reads_later for s in statements))
        if found := _first(file, statements, forbidden, read):
            return found
        unbound = {name for name in read if not file.binders(name)}
        stars = [statement for statement in file.statements if "*" in statement.names.binds]
        for star in stars:
            # A star import also replaces what came before it, such as the starter's stub.
            later = set(file.statements[file.statements.index(star) + 1 :])
            replaced = {name for name in read if later.isdisjoint(file.binders(name))}
            for module, line, _ in _imported(star):
                if used := replaced.intersection(_star_names(module, forbidden)):
                    return _finding(module, star.unit.quote(line), statements, used)
        mentioned = unbound | {_member(node) for statement in statements for node in _nodes(statement)}
        for helper in _helpers(slicer, file, [*statements, *stars]):
            if not mentioned <= asked.setdefault(helper.path, set()):
                asked[helper.path] |= mentioned
                pending.append((helper, {name for name in mentioned if helper.binders(name) or name in unbound}))
    return ""


def used_in(slicer: Slicer, statements: Iterable[Statement], forbidden: list[str]) -> str:
    """The first of `statements`, or of the helpers that they import, to import a forbidden module; else ""."""
    pending, seen = [(slicer, list(statements))], {slicer.path}
    while pending:
        file, own = pending.pop()
        if found := _first(file, own, forbidden, None):
            return found
        for helper in _helpers(slicer, file, own):
            if helper.path not in seen and len(seen) < _MAX_HELPERS:
                seen.add(helper.path)
                pending.append((helper, [*helper.statements, *helper.guarded]))
    return ""


def _first(slicer: Slicer, statements: list[Statement], forbidden: list[str], read: set[str] | None) -> str:
    """The first forbidden use, or "". Given `read`, a top-level import counts only if its name is among those."""
    for statement in statements:
        for module, line, name in _imported(statement, read):
            if is_forbidden(module, forbidden):
                return _finding(module, statement.unit.quote(line), statements if read else [], {name})
        for module, line in _reached(slicer, statement, forbidden):
            if is_forbidden(module, forbidden):
                return f"{module} at {statement.unit.quote(line)}"
    return ""


def _finding(module: str, place: str, users: list[Statement], names: set[str]) -> str:
    """Quote an import, and the first line of `users` that reads one of the `names` that it binds."""
    found = f"{module.removesuffix('.*')} at {place}"
    for user in users:
        is_reader = names & (user.names.reads | user.names.reads_later) or user.names.imports
        lines = [node.lineno for node in _nodes(user) if isinstance(node, ast.Name) and node.id in names]
        if is_reader and lines:
            return f"{found}\nIt is used at {user.unit.quote(min(lines))}"
    return found


def _imported(statement: Statement, read: set[str] | None = None) -> Iterator[tuple[str, int, str]]:
    """The module, the line and the bound name of each import."""
    for node in statement.names.imports:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
        for alias in node.names:
            name = bound_name(alias)
            # `import a.b` binds `a`, which may be needed for `a.c` alone. Only reaching `a.b` is then a use.
            is_whole = alias.asname or "." not in alias.name
            is_global = name in statement.names.binds and not isinstance(statement.node, DEFINITIONS)
            if read is None or not is_global or (is_whole and name in read | statement.names.reads):
                yield prefix + alias.name, node.lineno, name


def _reached(slicer: Slicer, statement: Statement, forbidden: list[str]) -> Iterator[tuple[str, int]]:
    """Modules that are reached through their package, or named in a string."""
    if not any(banned.rpartition(".")[2] in statement.unit.text for banned in forbidden):
        return
    for node in _nodes(statement):
        match node:
            case ast.Attribute(ast.Name(name), str(member)) | ast.Call(
                ast.Name("getattr"), [ast.Name(name), ast.Constant(str(member)), *_]
            ):
                yield from (
                    (f"{module}.{member}", node.lineno) for module in _modules(slicer, statement, name, forbidden)
                )
            case ast.Call(callee, [module_name, *rest]) if last_name(callee) in _DYNAMIC_IMPORTS:
                module = _text(module_name)
                yield (_text(rest[0]) if rest and module.startswith(".") else "") + module, node.lineno
            case ast.Subscript(table, key) if last_name(table) == "modules":
                yield _text(key), node.lineno


def _text(node: ast.expr) -> str:
    """The strings of an expression such as `"a." + "b"`, joined. Computed names are caught in the sandbox."""
    parts = [part for part in ast.walk(node) if isinstance(part, ast.Constant) and isinstance(part.value, str)]
    return "".join(str(part.value) for part in sorted(parts, key=lambda part: (part.lineno, part.col_offset)))


def _modules(slicer: Slicer, statement: Statement, name: str, forbidden: list[str]) -> Iterator[str]:
    """What `name` may have been imported as."""
    is_free = name in statement.names.reads | statement.names.reads_later
    sources = (slicer.binders(name) or slicer.binders("*")) if is_free else []
    for node in (node for source in (statement, *sources) for node in source.names.imports):
        for alias in node.names:
            if bound_name(alias) in (name, "*") and isinstance(node, ast.ImportFrom):
                # `from sklearn import *` brings in `metrics`.
                if not is_forbidden(node.module or "", forbidden):
                    yield f"{node.module}.{alias.name.replace('*', name)}"
            elif bound_name(alias) == name:
                yield alias.name if alias.asname else name


def _star_names(module: str, forbidden: list[str]) -> Iterable[str]:
    """The names that importing `module` binds, if it is a forbidden one that ends in `.*`."""
    package = module.removesuffix(".*")
    if package != module and is_forbidden(package, forbidden):
        with suppress(ImportError):
            imported = import_module(package)
            return getattr(imported, "__all__", dir(imported))
    return ()


def _helpers(entry: Slicer, importer: Slicer, statements: list[Statement]) -> Iterator[Slicer]:
    modules = {module.removesuffix(".*") for statement in statements for module, *_ in _imported(statement)}
    prefixes = {module.rsplit(".", cut)[0] for module in modules for cut in range(module.count(".") + 1)}
    for module in sorted(prefixes):
        if path := entry.helper(module) or entry.helper(module, importer.path.parent):
            cell = entry.written.get(module)
            with suppress(ValueError, SyntaxError, LookupError):  # An unreadable helper fails when it is imported.
                yield Slicer(path, [cell] if cell else None)


def _nodes(statement: Statement) -> Iterable[ast.AST]:
    return ast.walk(statement.node) if isinstance(statement.node, ast.stmt) else ()


def _member(node: ast.AST) -> str:
    """A name that `node` may take from another module."""
    return node.name if isinstance(node, ast.alias) else getattr(node, "attr", "")
