"""Follow a file from the top, and say which objects each statement changes, also through the functions it calls."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from .names import Function, Names, bound_name

_CONFIGURES_ALL = re.compile(r".*seed.*|set_config|seterr|setrecursionlimit|filterwarnings|simplefilter|chdir")
_CONFIGURES_LIBRARY = re.compile(r"(set|register|config|init).*|basicConfig|append|insert|extend|update")


@dataclass
class Effect:
    changes: set[str] = field(default_factory=set)
    # Libraries that are seeded or set up.
    configures: set[str] = field(default_factory=set)
    # It can matter to a definition that names nothing it touches.
    is_setup: bool = False
    takes_long: bool = False


class Effects:
    def __init__(self, is_helper: Callable[[str], bool]) -> None:
        self._is_helper = is_helper
        self._functions: dict[str, Function] = {}
        self._aliases: dict[str, set[str]] = {}
        self._libraries: set[str] = set()
        self._immutable: set[str] = set()

    def follow(self, node: object, names: Names, replaced: set[str]) -> Effect:
        """The effect of the file's next statement."""
        self._note_bindings(node, names, replaced)
        effect = self._of_scope(names, set(), {})
        # An experiment that seeds itself sets up nothing but itself.
        if effect.takes_long:
            effect.is_setup = False
        else:
            effect.changes |= effect.configures
        effect.is_setup |= names.binds_unseen or "*" in names.binds
        pending = list(effect.changes)
        while pending:
            shared = self._aliases.get(pending.pop(), set()) - effect.changes - self._libraries
            effect.changes |= shared
            pending += shared
        effect.changes -= self._immutable
        return effect

    def _note_bindings(self, node: object, names: Names, replaced: set[str]) -> None:
        for name in replaced:
            self._aliases.pop(name, None)
        self._aliases.update(names.aliases)
        self._functions.update(names.functions)
        self._libraries -= replaced
        self._immutable -= names.binds
        for imported in names.imports:
            if not (isinstance(imported, ast.ImportFrom) and self._is_helper(imported.module or "")):
                self._libraries |= names.binds.intersection(map(bound_name, imported.names))
        is_literal = isinstance(node, (ast.Assign, ast.AnnAssign)) and not names.reads
        if is_literal and isinstance(getattr(node, "value", None), (ast.Constant, ast.UnaryOp)):
            self._immutable |= names.binds

    def _of_scope(self, names: Names, local: set[str], known: dict[str, Effect]) -> Effect:
        """`known` holds the functions met so far, so that each is followed once."""
        libraries = self._libraries - local
        # `np.append(...)` and `time.sleep(...)` change no library.
        effect = Effect(names.changes | (names.receivers - libraries), takes_long=names.takes_long)
        for root, verb in names.commands:
            if root in libraries and (_CONFIGURES_ALL.fullmatch(verb) or _CONFIGURES_LIBRARY.fullmatch(verb)):
                effect.configures.add(root)
                effect.is_setup |= root == "sys" or bool(_CONFIGURES_ALL.fullmatch(verb))
        for call in names.calls:
            if call.callee not in local and (function := self._functions.get(call.callee)):
                inner = self._of_function(call.callee, known)
                effect.changes |= (inner.changes - function.local) | function.arguments(call, inner.changes)
                effect.configures |= inner.configures
                effect.is_setup |= inner.is_setup
                effect.takes_long |= inner.takes_long
        return effect

    def _of_function(self, name: str, known: dict[str, Effect]) -> Effect:
        if name not in known:
            known[name] = Effect()  # For a function that calls itself.
            body = self._functions[name].body
            effect = known[name] = self._of_scope(body, self._functions[name].local, known)
            effect.changes |= {shared for changed in effect.changes for shared in body.aliases.get(changed, ())}
            effect.changes |= body.binds & body.declared_global
            effect.is_setup |= body.binds_unseen
            self._immutable -= body.declared_global
        return known[name]
