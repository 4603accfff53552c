"""Make the interpreter that a submission meets repeatable and forgiving. None of this is a defence."""

import builtins
import concurrent.futures
import importlib
import io
import multiprocessing
import multiprocessing.pool
import os
import random
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

import threadpoolctl

from grader.runtime.loader.forbidden import is_forbidden
from grader.runtime.rpc.server import seed_generators
from grader.runtime.rpc.submission import LoadedFile

_KEPT_OUTPUT = 500
_EPOCH = 1_900_000_000


class Output(io.TextIOWrapper):
    """Keeps the end of what was printed and drops the rest, so printing costs neither memory nor disk."""

    def __init__(self) -> None:
        super().__init__(io.BufferedWriter(io.FileIO(1, "w", closefd=False)), encoding="utf-8")
        self.tail = ""

    def write(self, text: str) -> int:
        self.tail = (self.tail + text[-_KEPT_OUTPUT:])[-_KEPT_OUTPUT:]
        return len(text)


class SeededRandomness:
    """Every source of randomness follows one seed: so unseeded code gets the same marks twice, and can be exposed."""

    def __init__(self) -> None:
        self._seed, self._draws, self._since = 0, 0, time.perf_counter()
        original_seed = random.Random.seed

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            original_seed(generator, self._entropy(16) if a is None else a, version)

        random.Random.seed = seed  # type: ignore[method-assign,assignment]
        random.seed = random._inst.seed
        os.urandom = random._urandom = self._entropy  # type: ignore[attr-defined]
        time.time = lambda: _EPOCH + 1009 * self._seed + time.perf_counter() - self._since

    def _entropy(self, size: int) -> bytes:
        self._draws += 1
        return random.Random(self._seed << 32 | self._draws).randbytes(size)

    def reseed(self, seed: int) -> None:
        self._seed, self._draws, self._since = seed, 0, time.perf_counter()
        seed_generators(seed)


def run_pools_in_threads() -> None:
    """A submission cannot start processes, but asking for a pool of them should cost it nothing."""
    context = multiprocessing.context.BaseContext
    context.Lock = lambda _: threading.Lock()  # type: ignore[method-assign,assignment,return-value]
    context.Pool = lambda _, *args, **kwargs: multiprocessing.pool.ThreadPool(*args, **kwargs)  # type: ignore[method-assign]
    multiprocessing.Pool = multiprocessing.pool.ThreadPool  # type: ignore[assignment]
    concurrent.futures.ProcessPoolExecutor = concurrent.futures.ThreadPoolExecutor  # type: ignore[misc,assignment]
    os.cpu_count = lambda: 2


def remember_machine_facts() -> None:
    """scikit-learn asks about cores and thread pools through /proc and subprocesses, which a submission cannot use."""
    controllers = threadpoolctl.ThreadpoolController().lib_controllers
    threadpoolctl.ThreadpoolController._load_libraries = lambda self: self.lib_controllers.extend(controllers)
    for module in [module for name, module in sys.modules.items() if name.startswith(("joblib", "sklearn"))]:
        if getattr(vars(module).get("cpu_count"), "__module__", "").startswith("joblib"):
            vars(module)["cpu_count"] = lambda *_, **__: 1


def is_sandbox_refusal(error: BaseException) -> bool:
    """Whether one of those libraries was refused something all the same. The student cannot be blamed for that."""
    packages = [
        frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    innermost = next((name for name in reversed(packages) if name not in sys.stdlib_module_names), "")
    is_about_machine = str(getattr(error, "filename", "")).startswith(("/proc/", "/sys/"))
    return (
        isinstance(error, PermissionError) and is_about_machine and innermost in ("threadpoolctl", "joblib", "sklearn")
    )


def refuse_computed_imports(file: LoadedFile, banned: list[str]) -> None:
    """The loader sees import statements. This catches a forbidden name that is only put together at run time."""

    def guarded(importer: Callable[..., Any]) -> Callable[..., Any]:
        def load(name: str, *args: Any, **kwargs: Any) -> Any:
            # An import statement passes all five arguments.
            if len(args) < 4 and is_forbidden(name, banned):
                caller = sys._getframe(1)
                if unit := file.loader.units.get(caller.f_code.co_filename):
                    file.refused_import = f"{name} at {unit.quote(caller.f_lineno)}"
                    raise ImportError(f"{name} is forbidden in this assignment")
            return importer(name, *args, **kwargs)

        return load

    importlib.import_module = guarded(importlib.import_module)
    builtins.__import__ = guarded(builtins.__import__)
