"""A test cell in nbgrader's format. It earns its points if it raises nothing, or the number that it ends with."""

import re
from collections.abc import Iterator
from functools import cached_property

from grader.checks.check import Check
from grader.course.notebook import grade_id
from grader.runtime.faults import ForbiddenImport, Mistake
from grader.runtime.subject import Spec, Subject
from grader.tasks.task import Task

_AUTOTEST = re.compile(r"^\W*(HASHED\s+)?AUTOTEST\b", re.MULTILINE)


class NotebookTestTask(Task):
    @cached_property
    def spec(self) -> Spec:
        return Spec(name=self.name, is_result=True)

    def prerequisites(self) -> list[Check]:
        if not self.context.assignment.config.forbidden:
            return []
        return [self.check("imports", "rules", _imports, if_reference_fails="ignore")]

    def checks(self) -> Iterator[Check]:
        notebook = self.context.assignment.notebook
        if not notebook or not (cells := [cell for cell in notebook.having("test") if grade_id(cell) == self.name]):
            raise self.error("kind", "the reference has no such test cell", "Remove this table: test cells need none.")
        if uses_autotest(cells[0].text):
            raise self.error("", "AUTOTEST lines are not supported", "Write assertions, or name it under [by_hand].")
        yield self.check("passes", "correctness", self._passes)

    def _passes(self, subject: Subject) -> None:
        """The test cell passes"""
        tests = self.context.notebook_tests
        if not (failure := tests.failures(subject.runs, with_hidden=True).get(self.name)):
            return
        if failure.points is not None:
            message, credit = failure.message.partition("\n")[0], failure.points / tests.notebook.points[self.name]
            hint = "This test gives points for each case that is right. Read the task again for a case that you missed."
            raise Mistake(message, hint, credit=credit + 1e-9, confirmed=True, detail=failure.message)
        if (visible := tests.failures(subject.runs, with_hidden=False).get(self.name)) and visible.points is None:
            hint = "Restart, run every cell down to this test, and start from its error."
            raise Mistake(visible.message, hint, confirmed=True, detail=failure.message)
        raise Mistake(
            f"The visible tests pass, and a hidden one does not ({failure.kind}).",
            "Read the task again, and try inputs that the visible tests leave out: empty, tiny, large, tied or wrong.",
            confirmed=True,
            detail=failure.message,
        )

    def handout(self) -> str:
        return ""


def uses_autotest(text: str) -> bool:
    return bool(_AUTOTEST.search(text))


def _imports(subject: Subject) -> None:
    """It uses no forbidden import"""
    if use := subject.processes.plan.forbidden.get(""):
        raise ForbiddenImport(use, "The notebook")
