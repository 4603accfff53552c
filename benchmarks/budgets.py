"""Measure the grader against its own budgets.

uv run python -m benchmarks.budgets {overhead,scaling,data,commands} [--help]
"""

import argparse
import csv
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd

from benchmarks.measuring import CORES, SHARED, Command, begin, bundled, grade_afresh, grader_command, measure, show
from benchmarks.submissions import student, write_class
from grader.workflows.setup import init_course


def overhead(folder: Path, options: argparse.Namespace) -> None:
    """CPU beyond the student's own code, over the labelled corpus."""
    corpus = SHARED / "corpus"
    if not corpus.is_dir():
        sys.exit("The labelled corpus is not beside the checkout.")
    with (corpus / "labels.csv").open(encoding="utf-8", newline="") as file:
        labels = list(csv.DictReader(file))
    rows = []
    for name in options.assignments or sorted({label["assignment"] for label in labels}):
        assignment = bundled(folder / name, name)
        # One submission, so that whatever is done once, on first use, counts as start-up too.
        runs = [grade_afresh(assignment, assignment.reference_path) for _ in range(3)]
        start_up = min(cost.cpu_seconds for cost, _ in runs)
        for verdict in ("correct", "faulty"):
            cases = [row["case"] for row in labels if (row["assignment"], row["verdict"]) == (name, verdict)]
            cases, inbox = cases[: options.most], folder / f"{name}-{verdict}"
            (inbox / "0").mkdir(parents=True)
            shutil.copy(assignment.reference_path, inbox / "0")
            for case in cases:
                shutil.copytree(corpus / name / case, inbox / case)
            cost, results = grade_afresh(assignment, inbox)
            each = (cost.cpu_seconds - start_up) / len(cases)
            own = fmean(results[case].student_seconds for case in cases)
            rows.append([name, verdict, len(cases), start_up, each, own, each - own])
    show(["assignment", "submissions", "count", "start-up", "each", "of it student code", "beyond it"], rows)
    print(
        "CPU seconds of the whole process tree. Start-up is a run on the reference alone, and is left out of the rest."
    )
    print("A call that is stopped reports no time, so its time counts as the grader's.")


def scaling(folder: Path, options: argparse.Namespace) -> None:
    """A small class against a large one, one core against two, and a re-run with nothing changed."""
    assignment = bundled(folder / "course")
    small, large = (write_class(folder / name, getattr(options, name)) for name in ("small", "large"))
    grade_afresh(assignment, assignment.reference_path)
    one, _ = grade_afresh(assignment, small)
    two, _ = grade_afresh(assignment, small, cores=2)
    again = measure(grader_command(assignment.course.root, "grade", assignment.name, small), cores=2)
    many, _ = grade_afresh(assignment, large, cores=2)
    runs = {
        f"{options.small} on one core": one,
        f"{options.small} on two cores": two,
        f"{options.small} again, unchanged": again,
        f"{options.large} on two cores": many,
    }
    rows = [[label, cost.seconds, cost.cpu_seconds, round(cost.peak_mb) or ""] for label, cost in runs.items()]
    show(["submissions to `baselines`", "seconds", "CPU seconds", "peak MB"], rows)
    print(f"Two cores are {one.seconds / two.seconds:.2f} times as fast as one.")
    print(f"The re-run takes {again.seconds / two.seconds:.1%} of the first run on two cores.")
    print(
        f"{options.large} take {many.seconds / two.seconds:.1f} times as long as {options.small}, "
        f"in {many.peak_mb / two.peak_mb:.2f} times the memory."
    )


def data(folder: Path, options: argparse.Namespace) -> None:
    """`grader data` on a large file of generated ratings."""
    chance, rows = np.random.default_rng(0), options.ratings
    user_bias, item_bias = chance.normal(0, 0.4, rows // 100 + 50), chance.normal(0, 0.5, rows // 1000 + 50)
    users, items = (chance.integers(0, len(bias), rows) for bias in (user_bias, item_bias))
    ratings = np.rint(3.5 + user_bias[users] + item_bias[items] + chance.normal(0, 0.8, rows)).clip(1, 5).astype(int)
    path = folder / "ratings.csv"
    pd.DataFrame({"user_id": users, "item_id": items, "rating": ratings}).to_csv(path, index=False)
    course = init_course(folder / "course")
    table = []
    for name in options.assignments or ["baselines"]:
        cost = measure(grader_command(course.root, "data", name, path), cores=len(CORES))
        table.append([name, f"{rows:,}", cost.seconds, cost.cpu_seconds, round(cost.peak_mb)])
    show(["assignment", "ratings", "seconds", "CPU seconds", "peak MB"], table)


def commands(folder: Path, options: argparse.Namespace) -> None:
    """Every command but `serve`, which benchmarks.site times."""

    def seconds(place: Path, line: str) -> float:
        exit_codes = (0, 1) if line.startswith("mutate") else (0,)  # A surviving mutant does not spoil the timing.
        return measure(Command(["grader", *line.split()], place, exit_codes), cores=len(CORES)).seconds

    assignment = bundled(folder / "course")
    root = assignment.course.root
    grade_afresh(assignment, assignment.reference_path)
    rows: list[list[object]] = [
        ["--help (median of five)", median(seconds(folder, "--help") for _ in range(5))],
        ["grade, one submission", grade_afresh(assignment, assignment.reference_path, len(CORES))[0].seconds],
        ["init", seconds(folder, "init another")],
    ]
    rows += [[line, seconds(folder if line == "demo" else root, line)] for line in _ONCE if line not in options.skip]
    show(["command", "seconds"], rows)

    columns = []
    for size in (options.small, options.large):
        root = bundled(folder / f"course-{size}").course.root
        write_class(root / "inbox", size, faults=True)
        for name, header, rest in (("roster", "name", "Sample Student"), ("essay", "essay", "3")):
            lines = [f"student,{header}", *(f"{student(number)},{rest}" for number in range(size))]
            (root / f"{name}.csv").write_text("\n".join(lines))
        lines = ["Student,ID,SIS User ID,SIS Login ID,Section,baselines (1)", "Points Possible,,,,,20"]
        lines += [f"Sample Student,{number + 1},{student(number)},,A," for number in range(size)]
        (root / "canvas.csv").write_text("\n".join(lines))
        columns.append([seconds(root, line) for line in _BY_CLASS])
    header = ["command", *(f"seconds, {size} students" for size in (options.small, options.large))]
    show(header, list(zip(_BY_CLASS, *columns, strict=True)))


_ONCE = ("demo", "release baselines", "release", "data baselines", "verify baselines", "new extra", "mutate baselines")
# In order: the second `grade` finds nothing changed.
_BY_CLASS = (
    "roster roster.csv",
    "roster",
    "grade baselines inbox --final",
    "grade baselines inbox --final --json results.json",
    "due baselines 2031-03-04T23:59+08:00 --penalty 10",
    f"extend baselines {student(0)} --hours 24",
    "late baselines",
    f"override baselines {student(0)} 10 --reason appeal",
    "marks import baselines essay.csv --part essay=5",
    "marks show baselines",
    f"marks choose baselines {student(0)}",
    *(f"export baselines --format {kind}" for kind in ("csv", "json", "feedback", "nbgrader", "gradescope")),
    "marks remove baselines essay",
    "export baselines --format canvas --into canvas.csv",
    "regrade baselines --final",
    f"explain baselines {student(0)}",
    f"pin baselines {student(0)} --reason sample",
    "report baselines",
    "similarity baselines",
    "log",
    "tokens",
    f"revoke {student(0)}",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choices, parts = parser.add_subparsers(required=True), {}
    for run in (overhead, scaling, data, commands):
        parts[run] = choices.add_parser(
            run.__name__, help=run.__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
        )
        parts[run].set_defaults(run=run)
    parts[overhead].add_argument("assignments", nargs="*", help="all, if none is named")
    parts[overhead].add_argument("--most", type=int, help="submissions of each kind")
    parts[data].add_argument("assignments", nargs="*", help="baselines, if none is named")
    parts[data].add_argument("--ratings", type=int, default=10_000_000, help="rows in the file")
    parts[commands].add_argument("--skip", action="append", default=[], choices=_ONCE, help="leave a command out")
    for run, small, large in ((scaling, 500, 5000), (commands, 30, 1000)):
        parts[run].add_argument("--small", type=int, default=small, help="submissions")
        parts[run].add_argument("--large", type=int, default=large, help="submissions")
    options = parser.parse_args()
    begin()
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        options.run(Path(folder), options)


if __name__ == "__main__":
    main()
