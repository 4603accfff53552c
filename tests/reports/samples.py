"""A small course and made-up results, for testing pages without grading anything."""

from grader.checks.sealed_score import GroupScore, SealedScore
from grader.grading.result import CheckResult, Result
from grader.intake.submission import Submission, Work
from tests.helpers import bare_course

# Planted in the staff-only fields of every result.
DETAIL, EXACT = "hidden_source_marker", 0.987654321


def small_course(root):
    (root / "assignments/means").mkdir(parents=True)
    (root / "course.toml").write_text('title = "Recommender systems"\n')
    (root / "assignments/means/assignment.toml").write_text(
        'title = "Means"\n[data]\nkind = "ratings"\n[subjects.Model]\npoints = 6\ntiers = ["GlobalMean"]\n'
    )
    return bare_course(root)


def check(name, outcome="passed", category="contract", subject="Model", message="", hint="", **fields):
    return CheckResult(
        id=f"{subject}.{name}",
        subject=subject,
        category=category,
        title=f"Title of {name}",
        outcome=outcome,
        points=2.0 * (outcome == "passed"),
        max_points=2.0,
        message=message,
        hint=hint,
        detail=DETAIL,
        **fields,
    )


def sealed(shown, exact=EXACT):
    return SealedScore(
        subject="Model",
        metric="RMSE",
        lower_is_better=True,
        overall=GroupScore(name="all", rows=903, shown=shown, exact=exact),
        groups=[
            GroupScore(name="warm", rows=900, shown=shown, exact=exact),
            GroupScore(name="both_new", rows=3, shown=None, exact=exact),
        ],
    )


def result(*checks, shown=None, **fields):
    return Result(checks=list(checks), sealed=[sealed(shown)] if shown else [], **fields)


def hand_in(book, student, verdicts, when=None, split="quiz"):
    work = Work(files={"means.py": f"# by {student}".encode()}, entry="means.py")
    attempt = book.add_attempt("means", Submission(student=student, work=work, submitted_at=when))
    book.record(attempt, split, verdicts, "fingerprint", "{}")
    return attempt
