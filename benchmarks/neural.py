"""Grade neural recommenders on the Netflix data, twice with one job and once with two, and compare the marks.

python -m benchmarks.neural

It needs torch and skorch. It also gives the time for one submission beside the time for one fit on all training rows.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import SHARED, Command, begin, measure, median_seconds, show
from grader.course.folder import Assignment
from grader.gradebook.store import Gradebook
from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work
from grader.workflows.setup import init_course

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
NETFLIX = SHARED / "data/netflix"
# Each student's edit of the reference. Those who seed nothing, or earn part of the sealed score, show any drift.
STUDENTS = {
    "reference": ("", ""),
    "other_seed": ("random_state=0", "random_state=5"),
    "unseeded": ("torch.manual_seed(self.random_state)", "pass"),
    "undertrained": ("lr=0.01", "lr=0.001"),
}


def grader(assignment: Assignment, *words: object) -> Command:
    """The `grader` on the path may belong to an environment without torch."""
    return Command([sys.executable, "-m", "grader", *words], assignment.course.root)


def grade_class(assignment: Assignment, inbox: Path, jobs: int) -> tuple[float, dict[str, object], list[float]]:
    """The seconds that it took, all that each student is told, and the totals."""
    for stored in assignment.course.private.glob("gradebook.*"):
        stored.unlink()
    for stored in assignment.data_dir.glob("thresholds-*.json"):
        stored.unlink()
    cost = measure(grader(assignment, "grade", assignment.name, inbox, "--jobs", jobs), cores=jobs)
    with Gradebook(assignment.course) as book:
        results = {name: book.result(attempt, "quiz") for name, attempt in book.counting(assignment.name).items()}
    told = {
        name: ([(check.id, check.outcome, check.points, check.message) for check in result.checks], result.sealed)
        for name, result in results.items()
    }
    return cost.seconds, told, [results[name].score for name in STUDENTS]


def main() -> int:
    if not NETFLIX.is_dir():
        sys.exit(f"The Netflix data is not in {NETFLIX}.")
    begin()
    with tempfile.TemporaryDirectory() as root:
        course = init_course(Path(root, "course"))
        shutil.copytree(EXAMPLES, course.root, dirs_exist_ok=True)
        assignment = course.assignment("neural")
        columns = ["--user", "user_id", "--item", "movie_id", "--target", "rating"]
        grader(assignment, "data", "neural", NETFLIX / "train.csv", "--test", NETFLIX / "test.csv", *columns).run()
        source, inbox = assignment.reference_path.read_text(), Path(root, "inbox")
        for name, (old, new) in STUDENTS.items():
            assert old in source
            (inbox / name).mkdir(parents=True)
            (inbox / name / "neural.py").write_text(source.replace(old, new, 1))
        runs = [(jobs, *grade_class(assignment, inbox, jobs)) for jobs in (1, 1, 2)]
        rows = [[jobs, seconds, *totals, told == runs[0][2]] for jobs, seconds, told, totals in runs]
        show(["--jobs", "seconds, with start and thresholds", *STUDENTS, "same as the first"], rows)

        job = describe_job(assignment, "quiz", confine=True)
        work = Work(files={"neural.py": source.encode()}, entry="neural.py")
        grading = median_seconds(lambda: worker.grade(job, work))
        suite = worker.grader_for(job).suite
        X, y = suite.training_rows
        fitting = median_seconds(lambda: suite.reference.module.NeuralRecommender().fit(X, y))
        worker.shut_down()
        show(["one submission, s", f"one fit on {len(y):,} rows, s", "ratio"], [[grading, fitting, grading / fitting]])
    return int(not all(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
