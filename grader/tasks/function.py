"""A function, whose results must equal the reference's."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from grader.checks.calls import HINT, call_code, watched_call
from grader.checks.check import Check, is_leakage
from grader.checks.form_slips import describe_form, form_hint, form_slips, in_form_of
from grader.checks.leakage import forgets_earlier_calls
from grader.checks.shells import function_does_something
from grader.checks.variations import Arguments, variations
from grader.runtime.compare import NotComparable, as_array
from grader.runtime.contract.fitting import moved
from grader.runtime.display import show_call, show_place
from grader.runtime.faults import Crash, Mistake
from grader.runtime.pytorch.library import as_numpy, is_tensor
from grader.runtime.rpc import operations
from grader.runtime.rpc.proxy import described
from grader.runtime.subject import Subject
from grader.tasks.hyperparameters import is_plain, other_values
from grader.tasks.task import Task

# A key in `Subject.cache`. After the check of values, it holds the example that failed, if any.
_LATEST_EXAMPLE = "latest example"
_MAX_EARLIER_CALLS = 8


class FunctionTask(Task):
    def recognises_reference(self) -> bool:
        return not inspect.isclass(self.definition)

    def checks(self) -> Iterator[Check]:
        if self.config.examples and self._examples:
            conventions = self.check("conventions", "correctness", self._keeps_conventions)
            yield self.check(
                "values",
                "correctness",
                self._right_values,
                share=5,
                hint=HINT,
                forfeits=lambda other: other.id == conventions.id,
            )
            yield conventions

    def closing_checks(self) -> list[Check]:
        run = partial(function_does_something, self.calls)
        checks = [
            self.check("does_something", "correctness", run, if_reference_fails="ignore", forfeits=lambda _: True)
        ]
        if self.config.examples:
            fields = {"if_reference_fails": "ignore", "fails_on_crash": False, "forfeits": is_leakage}
            checks.append(self.check("forgets_earlier_calls", "leakage", self._forgets_earlier_calls, "", **fields))
        return checks

    def _forgets_earlier_calls(self, subject: Subject) -> None:
        """No earlier call has any effect"""
        args = subject.cache.get(_LATEST_EXAMPLE, self._examples[0])
        with suppress(Crash):  # The check of values charges for that.
            if self.calls.difference(described(subject(*args)), self._expected(args), args):
                for earlier in [one for one in self._examples if one is not args][:_MAX_EARLIER_CALLS]:
                    forgets_earlier_calls(subject, earlier, args)

    @cached_property
    def _optional(self) -> dict[int, inspect.Parameter]:
        """By position, the parameters that the starter gives a default."""
        if not self.context.reference.is_in_starter(self.definition):
            return {}
        parameters = enumerate(inspect.signature(self.definition).parameters.values())
        found = {n: p for n, p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD and p.default is not p.empty}
        return found if all(is_plain(p.default) for p in found.values()) else {}

    def _with_other_options(self, given: list[Arguments]) -> Iterator[Arguments]:
        """If no example leaves an option at its default, or none passes it, an example that does."""
        if not self._optional:
            return
        shortest = min(given, key=len)
        if len(shortest) > min(self._optional) and self._runs(shortest, bare := shortest[: min(self._optional)]):
            yield bare
        for place, parameter in self._optional.items():
            if place >= max(map(len, given)) and type(parameter.default) in (bool, int, float):
                values = list(islice(other_values(self.context.reference, "", parameter.default, 0, False), 1))
                changed = (
                    (one, (*one, *(self._optional[n].default for n in range(len(one), place)), *values))
                    for one in given
                )
                # A switch must also be right where it makes no difference.
                is_usable = self._runs if isinstance(parameter.default, bool) else self._is_usable
                yield from (other for one, other in changed if is_usable(one, other))

    def _runs(self, *examples: Arguments) -> bool:
        try:
            before, after = map(self._expected, examples)
        except Crash:
            return False
        return _count_gaps(after) <= _count_gaps(before)

    def _mend_signature(self, subject: Subject) -> None:
        theirs = described(subject.ask(operations.positional_parameters, subject.handle)) if self._optional else []
        wanted = {place: p for place, p in self._optional.items() if place < len(theirs)}
        if any(moved(theirs[place][1:], (True, p.default), 1e-12) for place, p in wanted.items()):
            subject.mends.last_arguments = {place: p.default for place, p in wanted.items()}
        subject.mends.defaults = {
            p.name: p.default
            for place, p in wanted.items()
            if type(theirs[place][2]) is type(p.default) and moved(theirs[place][2], p.default, 1e-12)
        }
        names = [name for name, *_ in theirs]
        subject.mends.names = {p.name: names[place] for place, p in wanted.items() if p.name not in names}

    def _require_defaults(self, subject: Subject, args: Arguments) -> None:
        """A default of another type is a slip only if it shows: `k=None` may well stand for the handout's value."""
        if (completed := subject.mends.completed(args, {})) is args:
            return
        mended = described(subject(*completed))
        with suppress(Crash):
            if not moved(described(subject.ask(operations.call, subject.handle, args, {})), mended):
                return
        written = ", ".join(f"{p.name}={p.default!r}" for p in self._optional.values())
        raise Mistake(
            f"{show_call(self.name, args)} does not give what it gives with {written}. We worked around this.",
            f"Write `{written}` in its signature.",
            code=self._signature_code,
        )

    @cached_property
    def _examples(self) -> list[Arguments]:
        """The author's examples, and a variation of each that is drawn from the secret."""
        evaluate, key = self.context.reference.evaluate, f"subjects.{self.name}.examples"
        given = [
            tuple(_as_argument(arg) if isinstance(arg, list) else evaluate(arg, key) for arg in one)
            for one in self.config.examples
        ]
        for example in given:
            try:
                self.calls.difference(expected := self._expected(example), expected)
            except Crash as crash:
                raise self.error(
                    "examples", f"{show_call(self.name, example)} raised {crash.error.text}", "Correct it."
                ) from None
            except NotComparable as error:
                remedy = "Return plain values, or use `agrees(..., view=...)` in a hidden check."
                raise self.error(
                    "examples", f"the reference returns {error}, which cannot be compared", remedy
                ) from None
        given += list(self._with_other_options(given))
        rng = np.random.default_rng(self.context.seed(f"variations of {self.name}"))
        varied = (filter(partial(self._is_usable, example), _variations(example, given, rng)) for example in given)
        return [*given, *(one for usable in varied for one in islice(usable, 1))]

    def _expected(self, args: Arguments) -> Any:
        with self.context.reference.time_limit():
            return described(self.calls.expected(args, {})[0])

    def _is_usable(self, example: Arguments, varied: Arguments) -> bool:
        """Whether the reference gives another result for it, which is as finite and does not hang on rounding."""
        with suppress(Crash):
            before, after = self._expected(example), self._expected(varied)
            if self.calls.difference(after, before) and _count_gaps(after) <= _count_gaps(before):
                return not any(
                    self.calls.difference(self._expected(_jittered(varied, way)), after, varied) for way in (1, -1)
                )
        return False

    def _right_values(self, subject: Subject) -> None:
        """It gives the right values"""
        self._mend_signature(subject)
        for args in self._examples:
            subject.cache[_LATEST_EXAMPLE] = args
            self.calls.compare(subject, args, {}, mend=in_form_of)
        del subject.cache[_LATEST_EXAMPLE]

    def _keeps_conventions(self, subject: Subject) -> None:
        """It has the stated options, leaves its arguments alone, and returns the stated shape"""
        for name, own in subject.mends.names.items():
            message, hint = f"Its option `{name}` is called `{own}`.", f"Rename `{own}` to `{name}` everywhere in it."
            raise Mistake(message, hint, code=self._signature_code)
        for name, default in subject.mends.defaults.items():
            message, hint = f"`{name}` should default to {default!r}.", f"Write `{name}={default!r}` in its signature."
            raise Mistake(message, hint, code=self._signature_code)
        for args in self._examples:
            with suppress(Crash):  # The check of values charges for that.
                self._require_defaults(subject, args)
                got, changed = watched_call(subject, args, {})
                self.calls.require_unchanged(subject, args, {}, changed)
                for path, part, wanted in form_slips(got, self._expected(args)):
                    place = show_place("result", path)
                    said = f"`{place}` should be {describe_form(wanted)}"
                    raise Mistake(
                        f"We called {show_call(self.name, args)}.\nThe {said}. It is {describe_form(part)}.",
                        form_hint(part, wanted),
                        code=call_code(self.name, args, {}, f"print(type({place}), np.shape({place}))  # {said}."),
                    )

    @property
    def _signature_code(self) -> str:
        return f"import inspect\n\nprint(inspect.signature({self.name}))"

    def handout(self) -> str:
        if not self.config.examples:
            return ""
        alone = " It must leave its arguments as they are." * self._leaves_arguments()
        keep = " Keep the names and defaults of its options." * bool(self._optional)
        return f"`{self.name}` earns its points if every result is right, whatever was called before.{alone}{keep}"

    def _leaves_arguments(self) -> bool:
        return not any(self.calls.expected(args, {})[1] for args in self._examples)


def _variations(example: Arguments, given: list[Arguments], rng: np.random.Generator) -> Iterator[Arguments]:
    """A tensor is varied as an array is."""
    arrays, *others = (tuple(map(as_numpy, one)) for one in (example, *given))
    for varied in variations(arrays, others, rng):
        yield tuple(old.new_tensor(new) if is_tensor(old) else new for old, new in zip(example, varied, strict=True))


def _as_argument(values: list[Any]) -> Any:
    """An array, unless its rows differ in length or it holds tables."""
    try:
        array = np.array(values)
    except ValueError:
        return values
    return values if array.dtype.hasobject else array


def _count_gaps(result: Any) -> int:
    if isinstance(result, (tuple, dict)):
        return sum(map(_count_gaps, result.values() if isinstance(result, dict) else result))
    array = as_array(result)
    return int(np.sum(~np.isfinite(array))) if array.dtype.kind == "f" else 0


def _jittered(args: Arguments, way: int) -> Arguments:
    """Equal values stay equal, so a tie that the author's example has is kept."""
    return tuple(
        arg * (1 + way * 1e-9 * np.sin(1e3 * arg))
        if isinstance(arg, np.ndarray) and arg.dtype.kind == "f" and not np.all(arg == np.rint(arg))
        else arg
        for arg in args
    )
