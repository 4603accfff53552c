"""Compare what a function returns with what the reference returns."""

import pickle
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from grader.checks.alignment import aligned
from grader.checks.reference import Reference, diagnose
from grader.runtime.compare import Difference, NotComparable, difference, size_of
from grader.runtime.display import show_call, show_difference
from grader.runtime.faults import Crash, Mistake
from grader.runtime.pytorch.library import as_numpy, is_tensor
from grader.runtime.rpc import operations
from grader.runtime.rpc.proxy import described
from grader.runtime.rpc.tensor_links import linked
from grader.runtime.snippets import snippet
from grader.runtime.subject import Spec, Subject

HINT = "Paste the code below, work the example by hand from the handout, and compare the two step by step."
# A result that should be zero keeps an error of about this share of the arguments' size.
_CANCELLATION = 1e-6

View = Callable[[Any], Any]


class CallAgreement:
    """The reference's answers for one function, computed once for the whole batch."""

    def __init__(self, reference: Reference, spec: Spec, up_to: str | None, *, watches_arguments: bool) -> None:
        """With `watches_arguments`, `agrees` also fails a function that changes its arguments."""
        self._watches_arguments = watches_arguments
        self._reference, self._spec, self._up_to = reference, spec, up_to
        self._subject = reference.subject(spec)
        self._expected: dict[bytes, tuple[Any, list[int]]] = {}

    def expected(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, list[int]]:
        """The reference's result, and the positions of the arguments that it changed. Raises Crash if it fails."""
        key = pickle.dumps([list(map(_identity, args)), {name: _identity(value) for name, value in kwargs.items()}])
        if key not in self._expected:
            with linked(None):
                self._expected[key] = watched_call(self._subject, args, kwargs)
        return self._expected[key]

    def difference(self, got: Any, wanted: Any, args: tuple[Any, ...] = ()) -> Difference | None:
        if self._up_to:
            ours, theirs = _parts(got), _parts(wanted)
            if ours.keys() == theirs.keys():
                changed = aligned(ours, theirs, self._up_to, self._spec.tolerance)
                wanted = (
                    changed[None]
                    if None in changed
                    else changed
                    if isinstance(wanted, dict)
                    else tuple(changed.values())
                )
        sizes = [size_of(arg) for arg in map(as_numpy, args) if isinstance(arg, np.ndarray) and arg.dtype.kind == "f"]
        return difference(got, wanted, self._spec.tolerance, _CANCELLATION * min(sizes, default=0.0))

    def agrees(self, subject: Subject, *args: Any, view: View | None = None, **kwargs: Any) -> Any:
        """Call the function and the reference alike, and fail unless `view` of their results agree."""
        # With links, the reference's call could change the very weights that the student's call then gets.
        with linked(None):
            got, changed = self.compare(subject, args, kwargs, view)
        if self._watches_arguments:
            self.require_unchanged(subject, args, kwargs, changed)
        return got

    def compare(
        self,
        subject: Subject,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        view: View | None = None,
        mend: Any = None,
    ) -> tuple[Any, list[int]]:
        """`mend(got, wanted)` may put the result into the right form first."""
        look: View = view or (lambda result: result)
        try:
            wanted = described(look(self.expected(args, kwargs)[0]))
        except Mistake as mistake:
            raise RuntimeError(f"the reference fails: {mistake.message}") from None
        call = show_call(subject.name, args, kwargs)
        try:
            result, changed = watched_call(subject, args, kwargs)
        except Crash as crash:
            raise Crash(crash.error, call, code=call_code(subject.name, args, kwargs)) from None
        seen = look(result)
        got = mend(described(seen), wanted) if mend else described(seen)
        try:
            found = self.difference(got, wanted, args)
        except NotComparable as error:
            remedy = "Return plain values, or pass `view=` to `agrees` to pick them out."
            raise RuntimeError(f"the reference returns {error}, which cannot be compared. {remedy}") from None
        if found:

            def behaves_alike(variant: Subject) -> bool:
                return not self.difference(got, described(look(variant(*args, **kwargs))), args)

            said = show_difference("result", found)
            code = call_code(subject.name, args, kwargs, f"# {said}")
            raise Mistake(f"We called {call}.\nThe {said}", diagnose(self._known_mistakes, behaves_alike), code=code)
        return seen, changed

    def require_unchanged(
        self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any], changed: list[int]
    ) -> None:
        # An estimator is not data. A hidden check says whether it may be fitted.
        given = [*args, *kwargs.values()]
        for place in set(changed) - set(self.expected(args, kwargs)[1]):
            if not hasattr(given[place], "fit"):
                shown = f"args[{place}]" if place < len(args) else f"kwargs[{list(kwargs)[place - len(args)]!r}]"
                raise Mistake(
                    f"{show_call(subject.name, args, kwargs)} changed its argument number {place + 1}.",
                    "Start the function by copying that argument, as in `X = X.copy()`. Operations such as `-=`,"
                    " `.sort()` and `a[mask] = ...` write into the caller's array.",
                    code=call_code(
                        subject.name, args, kwargs, f"print({shown})  # This should be as it was set above."
                    ),
                )

    @cached_property
    def _known_mistakes(self) -> list[tuple[Subject, str]]:
        return self._reference.known_mistakes(self._spec)


def watched_call(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, list[int]]:
    if subject.spec.is_class:
        return subject(*args, **kwargs), []
    call: list[Any] = [args, kwargs]
    subject.calls.append(call)
    result, changed = subject.ask(
        operations.call_watching_arguments,
        subject.handle,
        subject.mends.completed(args, kwargs),
        subject.mends.renamed(kwargs),
    )
    call.append(result)
    return result, changed


def call_code(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], *more: str) -> str:
    values = {"args": args} | ({"kwargs": kwargs} if kwargs else {})
    return snippet(values, f"result = {name}(*args{', **kwargs' * bool(kwargs)})", "print(result)", *more)


def _identity(arg: Any) -> Any:
    """An estimator or a function that is written in a hidden check cannot be pickled by name."""
    if is_tensor(arg):
        return str(arg.dtype), arg.requires_grad, as_numpy(arg)
    if hasattr(arg, "get_params"):
        return type(arg).__qualname__, repr(sorted(arg.get_params().items()))
    return cloudpickle.dumps(arg) if callable(arg) else arg


def _parts(result: Any) -> dict[Any, Any]:
    return (
        result if isinstance(result, dict) else dict(enumerate(result)) if isinstance(result, tuple) else {None: result}
    )
