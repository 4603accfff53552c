"""Run real commands on chosen cores, and measure their whole process trees. Linux only."""

import compileall
import os
import platform
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import grader
from grader.course.folder import Assignment
from grader.gradebook.store import Gradebook
from grader.grading.result import Result
from grader.sandbox.fork_client import ONE_THREAD
from grader.workflows.setup import init_course

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORES = sorted(os.sched_getaffinity(0))
_ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
    **ONE_THREAD,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    # Plugins that happen to be installed here would slow plain pytest down.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}
_SECONDS_BETWEEN_SAMPLES = 0.25


@dataclass(frozen=True)
class Command:
    words: Sequence[object]
    folder: Path
    exit_codes: tuple[int, ...] = (0,)

    def run(self) -> None:
        words = list(map(str, self.words))
        done = subprocess.run(
            words, cwd=self.folder, env=_ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode not in self.exit_codes:
            sys.exit(f"`{' '.join(words)}` exited with {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    # Summed over the tree, with a page that n processes share counted 1/n in each.
    peak_mb: float


def measure(*commands: Command, cores: int = 1) -> Cost:
    """Run the commands, as many at a time as there are cores."""
    if cores > len(CORES):
        sys.exit(f"This needs {cores} cores, and only {len(CORES)} can be used.")
    finished, samples = threading.Event(), [0.0]

    def watch() -> None:
        os.sched_setaffinity(0, CORES[cores:] or CORES)
        while not finished.wait(_SECONDS_BETWEEN_SAMPLES):
            samples.append(_tree_mb())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    cpu_before, start = _children_cpu(), time.perf_counter()
    # A thread's cores pass to the processes that it starts.
    with ThreadPoolExecutor(cores, initializer=os.sched_setaffinity, initargs=(0, CORES[:cores])) as threads:
        list(threads.map(Command.run, commands))
    seconds = time.perf_counter() - start
    finished.set()
    watcher.join()
    return Cost(seconds, _children_cpu() - cpu_before, max(samples))


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _tree_mb() -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def grader_command(folder: Path, *words: object) -> Command:
    return Command(["grader", *words], folder)


def begin() -> None:
    """Compile the grader, as installing it would, and say what is being measured on."""
    compileall.compile_dir(Path(grader.__file__).parent, quiet=1)
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = models[0].partition(": ")[2] if models else platform.machine()
    print(f"{processor}, {len(CORES)} cores, load {os.getloadavg()[0]:.1f}; Python {platform.python_version()}")
    print(f"Data: {'real' if (SHARED / 'data').is_dir() else 'generated'}\n", flush=True)


def seal_data(assignment: Assignment) -> None:
    """The Netflix subset or the housing table; generated data where those are absent."""
    is_housing = assignment.name == "regression"
    folder = SHARED / "data" / ("housing" if is_housing else "netflix")
    columns = "--target MedHouseVal" if is_housing else "--user user_id --item movie_id --target rating"
    real = [folder / "train.csv", "--test", folder / "test.csv", *columns.split()]
    grader_command(
        assignment.course.root, "data", assignment.name, *(real if folder.is_dir() else ["--generate"])
    ).run()


def bundled(folder: Path, name: str = "baselines") -> Assignment:
    """A bundled assignment in a new course."""
    assignment = init_course(folder).assignment(name)
    seal_data(assignment)
    return assignment


def grade_afresh(assignment: Assignment, path: Path, cores: int = 1) -> tuple[Cost, dict[str, Result]]:
    """Run `grader grade` with no stored result to reuse."""
    for stored in assignment.course.private.glob("gradebook.*"):
        stored.unlink()
    shutil.rmtree(assignment.course.private / "handed-in", ignore_errors=True)
    cost = measure(grader_command(assignment.course.root, "grade", assignment.name, path), cores=cores)
    with Gradebook(assignment.course) as book:
        found = {name: book.result(attempt, "quiz") for name, attempt in book.counting(assignment.name).items()}
    results = {name: result for name, result in found.items() if result and result.score is not None}
    if not results or len(results) < len(found):
        sys.exit(f"No mark for: {', '.join(found.keys() - results.keys()) or 'anybody'}")
    return cost, results


def median_seconds(run) -> float:
    """Of three runs. One before them, which pays for imports and for the reference's answers, is left out."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def show(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As a Markdown table."""
    cells = [[f"{c:.{3 if c < 10 else 1}f}" if isinstance(c, float) else str(c) for c in r] for r in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in [cells[0], ["-" * width for width in widths], *cells[1:]]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)
