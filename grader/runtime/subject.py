"""The stand-in for a student's class or function, and what an assignment asks of it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, TypeVarTuple

from scipy.sparse import csr_matrix

from .cases import Case
from .mends import Mends
from .notebook.results import value_in
from .notebook.runs import NotebookRuns
from .rpc import operations
from .rpc.proxy import Process, Proxy
from .rpc.server import Handle
from .rpc.submission import LoadPlan

_Args = TypeVarTuple("_Args")
_T = TypeVar("_T")
_KEPT_CALLS = 12


class Method(NamedTuple):
    # Its arguments: the query, the query after `transform`, the query's users and a number of items, the training rows
    # with their targets, or nothing.
    takes: Literal["query", "transformed", "users", "training", "nothing"]
    # What it returns for each row: one number, one of the training labels, several numbers, or anything at all.
    # "whole" is for a result that is not by row.
    returns: Literal["number", "label", "numbers", "anything", "whole"] = "whole"


class Forward(NamedTuple):
    """One call of a torch module. Each array among its arguments arrives as a tensor."""

    args: tuple[Any, ...]
    # The shape of each tensor in the result, by its place in that result.
    shapes: dict[str, tuple[int, ...]]
    # Whether it has a single row, where other calls have several.
    is_one_row: bool


class Predicts(NamedTuple):
    # The data file that has a row for each prediction.
    file: str
    are_labels: bool
    # How many numbers each prediction is, or 0 for a single value.
    width: int


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What an assignment asks of one class, function or result, as data that a release can carry."""

    name: str
    is_class: bool = False
    args: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 1e-4
    # A result is what a whole run leaves behind. The others are definitions, which are loaded alone.
    is_result: bool = False
    predicts: Predicts | None = None
    # For a result that students hand in as a file, which nothing has to run: the name of that file.
    file: str = ""
    # The results that the same experiments judge, this one included.
    shares_runs_with: tuple[str, ...] = ()
    # For a torch module: its constructor's arguments, some calls, and whether it is free of chance in eval mode.
    argument_order: tuple[str, ...] = ()
    forwards: tuple[Forward, ...] = ()
    is_steady: bool = True
    # The rest is for estimators. These are the names of the contract rules that apply.
    rules: tuple[str, ...] = ()
    # scikit-learn's word for its kind, and the mixin that declares it.
    estimator_type: str = ""
    mixin: str = ""
    # The methods that are called on a fitted model.
    methods: dict[str, Method] = field(default_factory=dict)
    # The methods, such as `fit_transform`, that fit a model and return a result for each training row.
    fitters: dict[str, Method] = field(default_factory=dict)
    # The methods that must raise NotFittedError before fit.
    guarded_methods: tuple[str, ...] = ()
    # An unsupervised model is fitted without y. It must still accept one if the reference does.
    supervised: bool = True
    accepts_y: bool = True
    sparse: bool = False
    # Whether `predict` may give a column, because the reference is a skorch net that does.
    allows_column: bool = False
    # The hyperparameters that the handout states, with their defaults. Those in `args` need no default.
    defaults: dict[str, Any] = field(default_factory=dict)
    # In a model of the student's own design, each needs a default but may have any.
    defaults_are_free: bool = False
    settings: tuple[dict[str, Any], ...] = ()
    # Those of `settings` that clearly change the results. Stated only where the values themselves are free.
    effective_settings: tuple[dict[str, Any], ...] = ()
    # Each fitted attribute, with the column of X whose ids index it, if any.
    fitted: dict[str, int | None] = field(default_factory=dict)
    # What to know about the data when sizing a table for it.
    size_hint: str = ""
    # The experiments are about the first of them.
    cases: tuple[Case, ...] = ()
    # For a model that may be costly: how many fits on examples a right one gets. With 0, any number.
    fit_limit: int = 0

    @property
    def row_methods(self) -> list[str]:
        """The methods that give a result for each row of a query."""
        asked = {name: method for name, method in self.methods.items() if method.takes in ("query", "users")}
        return [name for name, method in asked.items() if method.returns != "whole"]

    def given(self, X: Any) -> Any:
        """X in the form that the model gets it."""
        return csr_matrix(X) if self.sparse else X

    def training(self, case: Case) -> tuple[Any, ...]:
        """The arguments of `fit`."""
        return (self.given(case.X), case.y) if self.supervised else (self.given(case.X),)


class ProcessSet(Protocol):
    """The source of processes for one submission."""

    @property
    def plan(self) -> LoadPlan: ...

    @property
    def runs(self) -> NotebookRuns: ...

    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> AbstractContextManager[Process]: ...

    def shared(self, role: Literal["main", "control"]) -> Process: ...


class Subject:
    """The student's class or function under test. Call it as you would the real one."""

    def __init__(
        self,
        spec: Spec,
        processes: ProcessSet,
        process: Callable[[], Process] | None = None,
        parent: "Subject | None" = None,
    ) -> None:
        self.spec, self.name, self.processes = spec, spec.name, processes
        self.handle = Handle(spec.name)
        self._root: Subject = parent._root if parent else self
        self.mends: Mends = parent.mends if parent else Mends()
        self._fits = 0
        # The models that are kept in its process, under keys of `contract/fitting.py`.
        self.kept: dict[object, Any] = {}
        # Results that several checks share, each under a key of the module that stores it.
        self.cache: dict[object, Any] = {}
        # For a file: its content, if it was handed in.
        self.handed_in: bytes | None = None
        # Remarks for the student that cost nothing.
        self.notes: list[str] = []
        # An example that went wrong only after other fits in the same process.
        self.state_dependent_case: Case | None = None
        # The latest calls, each as its arguments, its keyword arguments and, once it has returned, its result.
        self.calls: deque[list[Any]] = deque(maxlen=_KEPT_CALLS)
        self._process = process or (lambda: processes.shared("main"))

    def __repr__(self) -> str:
        return self.name

    @property
    def runs(self) -> NotebookRuns:
        return self.processes.runs

    @property
    def value(self) -> Any:
        """For a result: its value when the whole notebook has run on the released data."""
        return value_in(self.runs.released, self.name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.with_global_seed(0, *args, **kwargs)

    def with_global_seed(self, seed: int, /, *args: Any, **kwargs: Any) -> Any:
        """Call it with the global random generators in another state, which seeded code does not notice."""
        call: list[Any] = [args, kwargs]
        self.calls.append(call)
        if not self.spec.is_class:
            mended = self.mends.completed(args, kwargs), self.mends.renamed(kwargs)
            call.append(self.ask(operations.call, self.handle, *mended, seed=seed))
            return call[-1]
        model = self._process().build(
            self.name, args, self.mends.renamed(kwargs) if args else self.settings(kwargs), seed
        )
        if isinstance(model, Proxy):
            model._mends = self.mends
        # The model itself is not kept, so that its process can free it.
        call.append(None)
        return model

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """The constructor's arguments, in the student's own names, for a model with these hyperparameters."""
        return self.mends.renamed(self.mends.defaults | self.spec.args | given)

    @property
    def working_methods(self) -> list[str]:
        """Those that give a result for each row, and do not simply crash."""
        return [name for name in self.spec.row_methods if name not in self.mends.broken]

    @property
    def observed_methods(self) -> list[str]:
        """The methods whose results the experiments compare."""
        asked = [name for name, method in self.spec.methods.items() if method.takes not in ("training", "nothing")]
        return [name for name in asked if name not in self.mends.broken]

    @property
    def process(self) -> Process:
        return self._process()

    def count_fit(self) -> None:
        self._root._fits += 1

    @property
    def fits(self) -> int:
        """How often the built-in checks have fitted it so far, in all processes."""
        return self._root._fits

    def ask(self, operation: Callable[[*_Args], _T], *args: *_Args, seed: int = 0) -> _T:
        return self._process().ask(operation, *args, seed=seed)

    @contextmanager
    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> Iterator["Subject"]:
        """The same subject in a new process and scratch folder, where nothing has happened yet."""
        with self.processes.fresh(swapped_data=swapped_data, load_seed=load_seed) as process:
            yield Subject(self.spec, self.processes, lambda: process, self)

    @property
    def control(self) -> "Subject":
        """The subject in a second, shared process with another history, other seeds and swapped data.

        If the two processes agree, none of those things affects the result. If they disagree, use `fresh` to find
        out which one does.
        """
        return Subject(self.spec, self.processes, partial(self.processes.shared, "control"), self)
