"""A course with made-up results, for testing marks and exports without grading anything."""

from datetime import datetime

from typer.testing import CliRunner

from grader.cli.main import build_app
from grader.gradebook.marks import class_marks
from grader.gradebook.store import timestamp
from grader.grading.result import CheckResult, Result
from grader.intake.submission import Submission, Work
from tests.helpers import bare_course

DUE = "2031-03-04 23:59 Asia/Hong_Kong"


def small_course(root):
    (root / "assignments/means").mkdir(parents=True)
    (root / "course.toml").write_text('title = "Recommenders"\n')
    (root / "assignments/means/assignment.toml").write_text('title = "Ratings 1"\n[subjects.Model]\npoints = 20\n')
    return bare_course(root)


def result(score, maximum=20):
    """None stands for a grader error."""
    shared = {"subject": "Model", "category": "contract", "title": "A check", "detail": "staff_only_marker"}
    earned = score or 0
    return Result(
        checks=[
            CheckResult(id="Model.first", outcome="passed", points=earned, max_points=earned, **shared),
            CheckResult(
                id="Model.second",
                outcome="grader_error" if score is None else "failed",
                points=0,
                max_points=round(maximum - earned, 2),
                message="fit returned None.",
                hint="Return self.",
                **shared,
            ),
        ]
    )


def hand_in(book, student, score=20, when=None, *, split="test", problem="", **submission):
    work = Work(problem=problem) if problem else Work(files={"means.py": f"# {score}".encode()}, entry="means.py")
    when = when and datetime.fromisoformat(when)
    attempt = book.add_attempt("means", Submission(student=student, work=work, submitted_at=when, **submission))
    book.record(attempt, split, result(0 if problem else score), "fingerprint", "{}")
    if split == "test":
        book.put("states", ("final", timestamp()), assignment="means")
    return attempt


def mark(book, student, split="test"):
    (only,) = class_marks(book, "means", split, student)
    return only


def totals(book, split="test"):
    return {one.student: one.total for one in class_marks(book, "means", split)}


def run(*arguments):
    """What a command prints, run in this process and in the working directory. A UsageError is raised."""
    outcome = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome
