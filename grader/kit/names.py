"""Work out which global names a statement reads, binds and changes, without running it."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_CHANGES_RECEIVER = re.compile(
    r"append|extend|insert|update|pop|popitem|remove|discard|clear|sort|reverse|fill|partial_fit"
    r"|(set|add|fit|load|register).*"
)
_LOGS = re.compile(r"debug|info|warning|error|exception|critical|log|write|show|plot|hist|head|describe|predict|score")
_CHANGES_ARGUMENT = {"setattr", "delattr", "shuffle", "at", "copyto", "put", "fill_diagonal", "heapify", "heappush"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Names:
    """What one scope does with names. For a top-level statement, these are the module's globals."""

    reads: set[str] = field(default_factory=set)
    # Read by function bodies, so only when something calls them.
    reads_later: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    # Method calls whose result is thrown away, as (root name, method): they may change the root.
    commands: set[tuple[str, str]] = field(default_factory=set)
    # Plain functions called, with the names handed to each.
    calls: dict[str, set[str]] = field(default_factory=dict)
    # A name, and the names whose objects it may share.
    aliases: dict[str, set[str]] = field(default_factory=dict)
    declared_global: set[str] = field(default_factory=set)
    imports: list[ast.Import | ast.ImportFrom] = field(default_factory=list)
    functions: dict[str, "Function"] = field(default_factory=dict)


@dataclass(frozen=True)
class Function:
    body: Names
    parameters: set[str]

    @property
    def local(self) -> set[str]:
        return (self.body.binds | self.parameters) - self.body.declared_global


def root_name(node: ast.AST) -> str | None:
    """`a` for `a.b[c].d`; None where the chain starts with a call or a literal."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Starred)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def changed_by_commands(names: Names) -> set[str]:
    return {root for root, method in names.commands if not _LOGS.fullmatch(method)}


def scan(nodes: Iterable[ast.AST]) -> Names:
    names = Names()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            (names.reads if isinstance(node.ctx, ast.Load) else names.binds).add(node.id)
        elif isinstance(node, (ast.Attribute, ast.Subscript)):
            if not isinstance(node.ctx, ast.Load) and (root := root_name(node)):
                names.changes.add(root)
            pending += (node.value, node.slice) if isinstance(node, ast.Subscript) else (node.value,)
        elif isinstance(node, ast.Call):
            _note_call(node, names)
            pending += (node.func, *node.args, *(keyword.value for keyword in node.keywords))
        elif not isinstance(node, ast.Constant):
            pending += _visit(node, names)
    return names


def _note_call(node: ast.Call, names: Names) -> None:
    callee = node.func
    if isinstance(callee, ast.Name):
        handed = [*node.args, *(keyword.value for keyword in node.keywords)]
        names.calls.setdefault(callee.id, set()).update(filter(None, map(root_name, handed)))
    elif isinstance(callee, ast.Attribute) and _CHANGES_RECEIVER.fullmatch(callee.attr):
        names.changes.update(f"{root}()" for root in [root_name(callee)] if root)
    verb = callee.id if isinstance(callee, ast.Name) else getattr(callee, "attr", "")
    if verb in _CHANGES_ARGUMENT and node.args and (root := root_name(node.args[0])):
        names.changes.add(root)


def _visit(node: ast.AST, names: Names) -> Iterable[ast.AST]:
    """Note what `node` itself does, and return its parts that run in the same scope."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        return _visit_function(node, names)
    if isinstance(node, ast.ClassDef):
        body = scan(node.body)
        _absorb(names, body, hidden=set())
        names.binds.add(node.name)
        return [*node.bases, *node.keywords, *_as_calls(node.decorator_list, names)]
    if isinstance(node, _COMPREHENSIONS):
        inner = scan(ast.iter_child_nodes(node))
        variables = scan(generator.target for generator in node.generators).binds
        _absorb(names, inner, hidden=variables)
        names.binds |= inner.binds - variables
        return [node.generators[0].iter]
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        names.imports.append(node)
        names.binds.update(map(bound_name, node.names))
        return []
    if isinstance(node, ast.Global):
        names.declared_global.update(node.names)
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        names.reads.add(node.target.id)
        names.changes.add(node.target.id)
    elif isinstance(node, ast.Assign):
        _note_aliases(node.targets, node.value, names)
    elif isinstance(node, ast.For):
        _note_aliases([node.target], node.iter, names)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        callee = node.value.func
        if root := root_name(callee):
            names.commands.add((root, getattr(callee, "attr", root)))
    elif isinstance(node, (ast.ExceptHandler, ast.MatchAs, ast.MatchStar)) and node.name:
        names.binds.add(node.name)
    return ast.iter_child_nodes(node)


def _visit_function(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, names: Names) -> list[ast.AST]:
    given = node.args
    arguments = [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, [given.vararg, given.kwarg])]
    function = Function(scan([node.body] if isinstance(node, ast.Lambda) else node.body), {a.arg for a in arguments})
    names.reads_later |= (function.body.reads | function.body.reads_later) - function.local
    names.imports += function.body.imports
    outside = [*given.defaults, *given.kw_defaults, *(argument.annotation for argument in arguments)]
    if not isinstance(node, ast.Lambda):
        names.binds.add(node.name)
        names.functions[node.name] = function
        outside += [node.returns, *_as_calls(node.decorator_list, names)]
    return [part for part in outside if part]


def _as_calls(decorators: list[ast.expr], names: Names) -> list[ast.expr]:
    for decorator in decorators:
        if isinstance(decorator, ast.Name):
            names.calls.setdefault(decorator.id, set())
    return decorators


def _absorb(names: Names, inner: Names, hidden: set[str]) -> None:
    names.reads |= inner.reads - hidden
    names.reads_later |= inner.reads_later - hidden
    names.changes |= inner.changes - hidden
    names.imports += inner.imports
    for callee, handed in inner.calls.items():
        names.calls.setdefault(callee, set()).update(handed - hidden)


def _note_aliases(targets: list[ast.expr], value: ast.expr, names: Names) -> None:
    parts = value.elts if isinstance(value, (ast.Tuple, ast.List)) else [value]
    if shared := set(filter(None, map(root_name, parts))):
        for target in targets:
            if isinstance(target, ast.Name):
                names.aliases.setdefault(target.id, set()).update(shared)
