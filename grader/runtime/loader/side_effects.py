"""Follow a file from the top, and say which objects each statement changes, also through the functions it calls."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from .name_usage import Function, NameUsage, bound_name

_CONFIGURES_ALL = re.compile(r".*seed.*|set_config|seterr|setrecursionlimit|filterwarnings|simplefilter|chdir")
_CONFIGURES_LIBRARY = re.compile(r"(set|register|config|init).*|basicConfig|append|insert|extend|update")
_IMMUTABLE = (ast.Constant, ast.UnaryOp, ast.BinOp, ast.Tuple, ast.unaryop, ast.operator, ast.Load)

_Object = tuple[int, str]


@dataclass
class SideEffect:
    changes: set[str] = field(default_factory=set)
    # Libraries that are seeded or set up.
    configures: set[str] = field(default_factory=set)
    # The statement can affect a definition that shares no name with it, as seeding a generator does.
    is_setup: bool = False
    takes_long: bool = False


class SideEffectTracker:
    def __init__(self, is_helper: Callable[[str], bool]) -> None:
        self._is_helper = is_helper
        self._functions: dict[str, Function] = {}
        self._libraries: set[str] = set()
        # An object is identified by the statement and the name that made it. For each name, `_reaches` has the objects
        # that a change through that name may alter, and `_shows` has those whose changes alter that name's value.
        self._reaches: dict[str, set[_Object]] = {}
        self._shows: dict[str, set[_Object]] = {}
        self._shown_by: dict[_Object, set[str]] = defaultdict(set)
        self._followed = 0
        # Globals that a function assigns.
        self._rebound: set[str] = set()

    def follow(self, node: object, names: NameUsage, replaced: set[str]) -> SideEffect:
        """The effect of the file's next statement."""
        self._note_bindings(node, names, replaced)
        effect = self._of_scope(names, set(), {})
        # A slow experiment that sets a seed does so for its own use, so it need not run as set-up.
        if effect.takes_long:
            effect.is_setup = False
        else:
            effect.changes |= effect.configures
        effect.is_setup |= names.binds_unseen or "*" in names.binds
        objects = {one for name in effect.changes for one in self._reaches.get(name, ())}
        # A constant reaches no object, and nothing can change it.
        effect.changes = {name for name in effect.changes if self._reaches.get(name, True) or name in self._rebound}
        effect.changes |= {name for one in objects for name in self._shown_by[one] if one in self._shows[name]}
        return effect

    def _note_bindings(self, node: object, names: NameUsage, replaced: set[str]) -> None:
        self._followed += 1
        self._functions.update(names.functions)
        self._rebound.update(name for function in names.functions.values() for name in function.body.declared_global)
        self._libraries -= replaced
        for imported in names.imports:
            if not (isinstance(imported, ast.ImportFrom) and self._is_helper(imported.module or "")):
                self._libraries |= names.binds.intersection(map(bound_name, imported.names))
        value = node.value if isinstance(node, (ast.Assign, ast.AnnAssign)) else None
        is_constant = value and all(isinstance(part, _IMMUTABLE) for part in ast.walk(value))
        held = {one for name in names.holds for one in self._shows.get(name, ())}
        reached = {
            name: {one for shared in names.aliases.get(name, ()) for one in self._reaches.get(shared, ())}
            for name in names.binds
        }
        for name in names.binds:
            if name in replaced and not isinstance(node, ast.AugAssign):
                self._reaches[name], self._shows[name] = set(), set()
            own = (
                set() if is_constant or (name not in replaced and self._reaches.get(name)) else {(self._followed, name)}
            )
            self._reaches.setdefault(name, set()).update(own, reached[name])
            self._shows.setdefault(name, set()).update(own, held)
            for one in own | held:
                self._shown_by[one].add(name)

    def _of_scope(self, names: NameUsage, local: set[str], known: dict[str, SideEffect]) -> SideEffect:
        """The effect of running a scope. `known` holds the functions met so far, so that each is followed once."""
        libraries = self._libraries - local
        # `np.append(...)` and `time.sleep(...)` change no library.
        effect = SideEffect(names.changes | (names.receivers - libraries), takes_long=names.takes_long)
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

    def _of_function(self, name: str, known: dict[str, SideEffect]) -> SideEffect:
        if name not in known:
            known[name] = SideEffect()  # For a function that calls itself.
            body = self._functions[name].body
            effect = known[name] = self._of_scope(body, self._functions[name].local, known)
            effect.changes |= {shared for changed in effect.changes for shared in body.aliases.get(changed, ())}
            effect.changes |= body.binds & body.declared_global
            effect.is_setup |= body.binds_unseen
        return known[name]
