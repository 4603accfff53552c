"""A function, whose results must equal the reference's."""

import inspect
from collections.abc import Iterator

import numpy as np

from grader.checks.check import Check
from grader.runtime.subject import Subject
from grader.tasks.task import Task


class FunctionTask(Task):
    def recognises_reference(self) -> bool:
        return not inspect.isclass(self.definition)

    def checks(self) -> Iterator[Check]:
        if self.config.examples:
            yield self.check("values", "correctness", self._right_values)

    def _right_values(self, subject: Subject) -> None:
        """It gives the right values"""
        for args in self.config.examples:
            self.agreement.returns(subject, *(np.array(arg) if isinstance(arg, list) else arg for arg in args))

    def handout(self) -> str:
        return ""
