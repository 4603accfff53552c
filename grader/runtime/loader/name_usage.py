"""Work out which global names a statement reads, binds and changes, without running it."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)

_CHANGES_RECEIVER = re.compile(
    r"append|extend|insert|update|pop|popitem|remove|discard|clear|sort|reverse|fill|partial_fit"
    r"|(set|add|fit|load|register).*"
)
_ONLY_LOOKS = re.compile(
    r"debug|info|warning|error|exception|critical|log|write|show|plot|hist|head|describe|predict|score|to_.*"
)
_TAKES_LONG = re.compile(r"(partial_)?fit.*|sleep|input|cross_val.*|.*_curve")
_CHANGES_ARGUMENT = {"setattr", "delattr", "shuffle", "at", "copyto", "put", "fill_diagonal", "heapify", "heappush"}
_REFLECTION = {"globals", "eval", "exec", "modules", "__subclasses__", "__init_subclass__", "get_type_hints"}


class Call(NamedTuple):
    """A call of a plain name, with the name at the root of each argument, by position or keyword."""

    callee: str
    handed: dict[int | str | None, str]


@dataclass
class NameUsage:
    """What one scope does with names. For a top-level statement, these are the module's globals."""

    # Read before the scope itself has bound them.
    reads: set[str] = field(default_factory=set)
    # Read by function bodies, so only when something calls them.
    reads_later: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    # Assigned into, as in `a.b = 1` and `a[0] += 1`.
    changes: set[str] = field(default_factory=set)
    # Receivers of a method that may change them.
    receivers: set[str] = field(default_factory=set)
    # Calls whose result is thrown away, as (root name, last name).
    commands: set[tuple[str, str]] = field(default_factory=set)
    calls: list[Call] = field(default_factory=list)
    # A name, and the names whose objects it may share.
    aliases: dict[str, set[str]] = field(default_factory=dict)
    # Names whose objects are stored in a new value, so that a later change to them changes that value too.
    holds: set[str] = field(default_factory=set)
    declared_global: set[str] = field(default_factory=set)
    imports: list[ast.Import | ast.ImportFrom] = field(default_factory=list)
    functions: dict[str, "Function"] = field(default_factory=dict)
    takes_long: bool = False
    # It reads or binds names in ways that its text does not show, as with `globals()` or `exec`.
    reads_unseen: bool = False
    binds_unseen: bool = False


@dataclass(frozen=True)
class Function:
    body: NameUsage
    parameters: list[str]

    @property
    def local(self) -> set[str]:
        return (self.body.binds | set(self.parameters)) - self.body.declared_global

    def arguments(self, call: Call, parameters: set[str]) -> set[str]:
        """The names that `call` hands to any of `parameters`."""
        last = len(self.parameters) - 1
        return {
            name
            for key, name in call.handed.items()
            if last >= 0 and (self.parameters[min(key, last)] if isinstance(key, int) else key) in parameters
        }


def root_name(node: ast.AST) -> str | None:
    """`a` for `a.b[c].d`; None where the chain starts with a call or a literal."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Starred)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def last_name(node: ast.AST) -> str:
    """`d` for `a.b[c].d`, and for `d`."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def scan(statements: Iterable[ast.AST]) -> NameUsage:
    names = NameUsage()
    _scan_block(statements, names, set())
    return names


def _scan_block(statements: Iterable[ast.AST], names: NameUsage, bound: set[str]) -> None:
    """Scan statements in order. `bound` collects the names that they surely bind, which later ones read locally."""
    for node in statements:
        if isinstance(node, (ast.For, ast.AsyncFor)):
            names.takes_long = True
            _note_aliases([node.target], node.iter, names)
            _scan_block(node.body, names, bound | _scan_parts([node.target, node.iter], names, bound))
            _scan_block(node.orelse, names, set(bound))
        elif isinstance(node, (ast.With, ast.AsyncWith)):
            _scan_block(node.body, names, bound | _scan_parts(node.items, names, bound))
        elif isinstance(node, (ast.If, ast.While)):
            names.takes_long |= isinstance(node, ast.While)
            _scan_parts([node.test], names, bound)
            for block in (node.body, node.orelse):
                _scan_block(block, names, set(bound))
        elif isinstance(node, ast.Try):
            for block in (node.body + node.orelse, node.finalbody):
                _scan_block(block, names, set(bound))
            _scan_parts(node.handlers, names, bound)
        else:
            stored = _scan_parts([node], names, bound)
            if isinstance(node, (ast.Assign, *DEFINITIONS, *IMPORTS)):
                bound |= stored


def _scan_parts(nodes: Iterable[ast.AST], names: NameUsage, bound: set[str]) -> set[str]:
    """Note in `names` what the nodes do, and return the names that they bind."""
    earlier, names.binds = names.binds, set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                names.binds.add(node.id)
            elif node.id not in bound:
                names.reads.add(node.id)
                names.reads_unseen |= node.id in _REFLECTION
        elif isinstance(node, (ast.Attribute, ast.Subscript)):
            if not isinstance(node.ctx, ast.Load):
                names.changes.update(filter(None, [root_name(node)]))
                names.binds_unseen |= _is_globals(node.value)
            names.reads_unseen |= last_name(node) in _REFLECTION
            pending += (node.value, node.slice) if isinstance(node, ast.Subscript) else (node.value,)
        elif isinstance(node, ast.Call):
            _note_call(node, names)
            pending += (node.func, *node.args, *(keyword.value for keyword in node.keywords))
        elif isinstance(node, (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)):
            variables = _scan_parts([generator.target for generator in node.generators], NameUsage(), set())
            _scan_parts(ast.iter_child_nodes(node), names, bound | variables)
            names.binds -= variables
            pending.append(node.generators[0].iter)
        elif not isinstance(node, ast.Constant):
            pending += _visit(node, names, bound)
    stored = names.binds
    earlier |= stored
    names.binds = earlier
    return stored


def _is_globals(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) in ("globals", "locals", "vars") and not node.args


def _note_call(node: ast.Call, names: NameUsage) -> None:
    callee, verb = node.func, last_name(node.func)
    given: dict[int | str | None, ast.expr] = {**dict(enumerate(node.args)), **{k.arg: k.value for k in node.keywords}}
    handed = {key: root for key, value in given.items() if (root := root_name(value))}
    if isinstance(callee, ast.Name):
        names.calls.append(Call(verb, handed))
        names.binds_unseen |= verb == "exec"
    elif isinstance(callee, ast.Attribute) and _CHANGES_RECEIVER.fullmatch(verb):
        names.receivers.update(filter(None, [root_name(callee)]))
        names.binds_unseen |= _is_globals(callee.value)
    names.changes.update(filter(None, [handed.get("out"), handed.get(0) if verb in _CHANGES_ARGUMENT else None]))
    names.takes_long |= bool(_TAKES_LONG.fullmatch(verb))
    if verb[:1].isupper() or verb == "partial":
        names.holds.update(value.id for value in (callee, *given.values()) if isinstance(value, ast.Name))


def _visit(node: ast.AST, names: NameUsage, bound: set[str]) -> Iterable[ast.AST]:
    """Note what `node` itself does, and return its parts that run in the same scope."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        return _visit_function(node, names)
    if isinstance(node, ast.ClassDef):
        # The body runs at once, but what it binds belongs to the class.
        outer = names.binds, names.aliases, names.functions
        names.binds, names.aliases, names.functions = set(), {}, {}
        _scan_block(node.body, names, set(bound))
        names.binds, names.aliases, names.functions = outer
        names.holds.update(filter(None, map(root_name, node.bases)))
        return [*node.bases, *node.keywords, *_define(node, names)]
    if isinstance(node, IMPORTS):
        names.imports.append(node)
        names.binds.update(map(bound_name, node.names))
        return []
    if isinstance(node, ast.Global):
        names.declared_global.update(node.names)
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        names.reads |= {node.target.id} - bound
        names.changes.add(node.target.id)
    elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
        _note_aliases(node.targets if isinstance(node, ast.Assign) else [node.target], node.value, names)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and (root := root_name(node.value.func)):
        verb = last_name(node.value.func)
        names.commands.add((root, verb))
        if isinstance(node.value.func, ast.Attribute) and not _ONLY_LOOKS.fullmatch(verb):
            names.receivers.add(root)
    elif isinstance(node, (ast.ExceptHandler, ast.MatchAs, ast.MatchStar)) and node.name:
        names.binds.add(node.name)
    return ast.iter_child_nodes(node)


def _visit_function(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, names: NameUsage) -> list[ast.AST]:
    given = node.args
    arguments = [a for a in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if a]
    body = scan([node.body] if isinstance(node, ast.Lambda) else node.body)
    for inner in body.functions.values():  # A decorator with arguments acts through the function that it returns.
        body.changes |= inner.body.changes - inner.local
        body.receivers |= inner.body.receivers - inner.local
    function = Function(body, [argument.arg for argument in arguments])
    names.reads_later |= (body.reads | body.reads_later) - function.local
    names.reads_unseen |= body.reads_unseen or getattr(node, "name", "") in _REFLECTION
    names.imports += body.imports
    defaults = [default for default in (*given.defaults, *given.kw_defaults) if default]
    names.holds.update(name for default in defaults for name in _shared(default))
    if isinstance(node, ast.Lambda):
        return [*defaults]
    names.functions[node.name] = function
    annotations = filter(None, [node.returns, *(argument.annotation for argument in arguments)])
    return [*defaults, *annotations, *_define(node, names)]


def _define(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, names: NameUsage) -> list[ast.expr]:
    """Bind the name, and return each decorator as a call, so that its side effects are followed."""
    names.binds.add(node.name)
    return [ast.Call(decorator, [], []) for decorator in node.decorator_list]


def _note_aliases(targets: list[ast.expr], value: ast.expr, names: NameUsage) -> None:
    if shared := set(_shared(value)):
        names.holds |= shared if not isinstance(value, (ast.Subscript, ast.Attribute)) else set()
        for name in (name for target in targets for name in _shared(target)):
            names.aliases.setdefault(name, set()).update(shared)


def _shared(value: ast.AST) -> Iterator[str]:
    """The names whose objects, or parts of them, `value` is made of."""
    if isinstance(value, (ast.Tuple, ast.List, ast.Dict)):
        for part in value.values if isinstance(value, ast.Dict) else value.elts:
            yield from _shared(part)
    elif isinstance(value, ast.Call) and last_name(value.func) in ("items", "values"):
        yield from _shared(value.func)
    elif root := root_name(value):
        yield root
