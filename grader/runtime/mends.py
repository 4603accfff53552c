"""How one student's class or function departs from the conventions, so that checks can work around that.

One contract rule charges for each departure. All other checks then judge the mathematics as if it had been mended.
"""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Mends:
    # The student's name for each hyperparameter that the handout calls otherwise.
    names: dict[str, str] = field(default_factory=dict)
    # The handout's default, for each hyperparameter that has another default or none.
    defaults: dict[str, Any] = field(default_factory=dict)
    # For a function: the handout's values for its last arguments, by position, if its own signature has others.
    last_arguments: dict[int, Any] = field(default_factory=dict)
    # Hyperparameters of the handout that the class does not take.
    missing: set[str] = field(default_factory=set)
    # Methods that return a column where a flat array is wanted.
    columns: set[str] = field(default_factory=set)
    # Methods that are missing or crash, while others work.
    broken: set[str] = field(default_factory=set)

    def completed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """A function's arguments, with the handout's defaults filled in."""
        while not kwargs and len(args) in self.last_arguments:
            args = (*args, self.last_arguments[len(args)])
        return args

    def renamed(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {self.names.get(name, name): value for name, value in settings.items() if name not in self.missing}
