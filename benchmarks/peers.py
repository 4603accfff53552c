"""Grade the same submissions with the same checks in this grader, nbgrader, Otter and plain pytest.

    uv run --group benchmark python -m benchmarks.peers

Exits 1 if any tool's verdict on any check differs from the one that the submission was built to get.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import Cost, begin, bundled, grade_afresh, measure, show
from benchmarks.submissions import FAULTY_EVERY, mixed, student, write_class
from benchmarks.tools import PEERS, make_assignment, make_support
from grader.course.folder import Assignment
from grader.grading.result import Result

_COUNTS = {"grader": 200, "nbgrader": 24, "otter": 8, "pytest": 24, "baselines": 100}
_DISTRIBUTIONS = {"otter": "otter-grader"}


@dataclass(frozen=True)
class Row:
    label: str
    count: int
    # Per submission per core.
    seconds: float
    peak_mb: float
    is_right: bool
    student_seconds: float | None = None


class Benchmark:
    def __init__(self, folder: Path, cores: int, class_size: int) -> None:
        self._folder, self._cores, self._class_size = folder, cores, class_size
        self._assignment = make_assignment(folder / "course")
        self._check_ids = make_support(folder / "support", self._assignment)

    def grader(self, count: int) -> Row:
        cost, results = self._ours(self._assignment, count, faults=True)
        passed = {
            name: {check.id for check in result.checks if check.points and check.outcome == "passed"}
            for name, result in results.items()
        }
        return self._our_row("this grader", cost, results, self._is_right(passed, count))

    def baselines(self, count: int) -> Row:
        assignment = bundled(self._folder / "bundled")
        first, results = self._ours(assignment, count, faults=False)
        second, again = grade_afresh(assignment, self._folder / "baselines", self._cores)
        is_right = len(results) == count and all(
            result.score == result.max_score and (result.checks, result.sealed) == (again[n].checks, again[n].sealed)
            for n, result in results.items()
        )
        label = f"this grader, all {len(results[student(0)].checks)} checks of `baselines`, slower of two runs"
        return self._our_row(label, max(first, second, key=lambda cost: cost.seconds), results, is_right)

    def _ours(self, assignment: Assignment, count: int, *, faults: bool) -> tuple[Cost, dict[str, Result]]:
        inbox = write_class(self._folder / assignment.name, count, faults=faults, file=assignment.work_file)
        grade_afresh(assignment, inbox / student(0) / assignment.work_file)
        return grade_afresh(assignment, inbox, self._cores)

    def _our_row(self, label: str, cost: Cost, results: dict[str, Result], is_right: bool) -> Row:
        is_confined = all(result.sandbox not in ("", "none") for result in results.values())
        floor = fmean(result.student_seconds for result in results.values())
        seconds = cost.seconds * self._cores / len(results)
        return Row(label, len(results), seconds, cost.peak_mb, is_right and is_confined, floor)

    def peer(self, tool: str, count: int) -> Row:
        count += -count % self._cores  # An idle core would count against the peer.
        self._run_peer(tool, "warm-up", 1)  # Compiles whatever bytecode is missing.
        cost, passed = self._run_peer(tool, "class", count)
        seconds = cost.seconds * self._cores / count
        if PEERS[tool].has_start_up and self._cores < count < self._class_size:
            few, _ = self._run_peer(tool, "start-up", self._cores)
            each_more = (cost.seconds - few.seconds) / (count - self._cores)
            seconds = (cost.seconds + each_more * (self._class_size - count)) * self._cores / self._class_size
        label = f"{tool} {version(_DISTRIBUTIONS.get(tool, tool))}"
        return Row(label, count, seconds, cost.peak_mb, self._is_right(passed, count))

    def _run_peer(self, tool: str, purpose: str, count: int) -> tuple[Cost, dict[str, set[str]]]:
        folder, support = self._folder / tool / purpose, self._folder / "support"
        shares = [
            PEERS[tool](folder / str(core), support, self._check_ids, range(core, count, self._cores))
            for core in range(min(self._cores, count))
        ]
        cost = measure(*(command for share in shares for command in share.set_up()), cores=self._cores)
        return cost, {name: share.passed(name) for share in shares for name in share.sources}

    def _is_right(self, passed: dict[str, set[str]], count: int) -> bool:
        expected = {student(number): set(self._check_ids) - mixed(number)[1] for number in range(count)}
        for name, checks in expected.items():
            if differing := checks ^ passed.get(name, set()):
                print(f"{name}: unexpected verdict on {', '.join(sorted(differing))}", file=sys.stderr)
        return passed == expected


def report(rows: dict[str, Row], class_size: int) -> None:
    peers = [tool for tool in PEERS if tool in rows]
    header = ["tool", "graded", "s per submission per core", "of it student code", "peak MB", "marks"]
    table = [
        [
            *(row.label, row.count, row.seconds, row.student_seconds or "", round(row.peak_mb)),
            "agree" if row.is_right else "DIFFER",
            *(f"{rows[tool].seconds / row.seconds:.1f}" for tool in peers),
        ]
        for row in rows.values()
    ]
    show([*header, *(f"times as fast as {tool}" for tool in peers)], table)
    print(
        f"Wall time. One submission in {FAULTY_EVERY} is faulty; for `baselines`, none. This grader's time includes "
        "its start-up, sandbox, gradebook and feedback pages.\nA peer that graded fewer took the first of the same "
        f"submissions. nbgrader's start-up is spread over {class_size}; Otter and pytest start once per submission."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    defaults = " ".join(f"{tool}={count}" for tool, count in _COUNTS.items())
    parser.add_argument("tools", nargs="*", metavar="TOOL[=SUBMISSIONS]", help=f"default: {defaults}")
    parser.add_argument("--cores", type=int, default=1, help="for every tool (default: 1)")
    options = parser.parse_args()
    counts = {}
    for word in options.tools or _COUNTS:
        tool, _, count = word.partition("=")
        if tool not in _COUNTS or (count and not (count.isdecimal() and int(count))):
            parser.error(f"{word} is not in the form of: {defaults}")
        counts[tool] = int(count or _COUNTS[tool])
    begin()
    class_size = max(_COUNTS["grader"], *counts.values())
    rows = {}
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        benchmark = Benchmark(Path(folder), options.cores, class_size)
        for tool, size in counts.items():
            rows[tool] = benchmark.peer(tool, size) if tool in PEERS else getattr(benchmark, tool)(size)
            print(f"{tool}: {rows[tool].seconds:.3f} s", file=sys.stderr, flush=True)
    report(rows, class_size)
    return int(not all(row.is_right for row in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
