import pytest

from grader.gradebook.marks import class_marks
from grader.gradebook.store import Gradebook
from grader.intake.submission import Submission, Work
from grader.reports.class_report import ClassReport, report_page
from tests.helpers import graded, reference_with, variant
from tests.reports.samples import DETAIL, check, hand_in, result, small_course


def wrong(subject, hint, message="Wrong."):
    return check("values", "failed", "correctness", subject, message, hint)


def grade_class(book):
    hand_in(
        book, "id_one", result(wrong("A", "Mean of means."), wrong("B", "Mean of means.", "Longer text."), shown=1.3)
    )
    hand_in(book, "id_two", result(check("values", subject="A"), wrong("B", "Mean of means.", "<b>"), shown=1.1))
    hand_in(book, "id_three", result(check("values", subject="A"), wrong("B", "Off by one."), shown=1.2))
    hand_in(book, "id_four", result(check("values", subject="A"), check("values", subject="B"), shown=1.0))
    hand_in(book, "id_five", result(check("values", "grader_error", subject="A"), wrong("B", "Off by one.")))


def test_the_figures_and_causes(tmp_path):
    with Gradebook(small_course(tmp_path)) as book:
        grade_class(book)
        report = ClassReport(book, class_marks(book, "means", "quiz"))
    assert (report.students, report.median, report.mean) == (5, 2, 2)
    assert report.histogram == [1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1]
    assert [(cause.example.hint, list(cause.students), cause.points_lost) for cause in report.causes] == [
        ("Mean of means.", ["id_one", "id_two"], 6),
        ("Off by one.", ["id_three"], 2),
    ]
    assert report.spreads["Model"]["warm"].best_median_worst == (1.0, 1.1, 1.3)
    assert report.spreads["Model"]["both_new"].figures == []


def test_the_command_writes_one_file_that_is_safe_to_show_the_class(tmp_path, grader_cli):
    course = small_course(tmp_path)
    refused = grader_cli("report", "means", cwd=tmp_path)
    assert refused.returncode == 2 and "grader grade means" in refused.stderr
    with Gradebook(course) as book:
        grade_class(book)
    assert grader_cli("report", "means", cwd=tmp_path).returncode == 0
    page = (tmp_path / "exports/means-quiz-report.html").read_text("utf-8")
    assert "Mean of means." in page and "&lt;b&gt;" in page and "Grader error: 1" in page
    assert [text for text in (DETAIL, "0.98", "id_one", "src=", "https:", "<script") if text in page] == []


def test_one_mistake_fills_one_card_and_unrelated_sealed_crashes_do_not_share_one(course, pool):
    assignment = course.assignment("baselines")

    def on_many_rows(line):
        return reference_with(
            assignment, ("return np.repeat(", f"if len(X) > 9000:\n            {line}\n        return np.repeat(")
        )

    no_fallback = reference_with(assignment, ("averages.get(key, fallback)", "averages[key]"))
    sources = [
        variant(assignment, "pandas_swapped_weights"),
        on_many_rows("{}['rows']"),
        on_many_rows("vars(self)['mean']"),
        no_fallback,
    ]
    with Gradebook(course) as book:
        for number, source in enumerate(sources):
            attempt = book.add_attempt(
                "baselines", Submission(student=f"s{number}", work=Work(files={"a.py": b"%d" % number}, entry="a.py"))
            )
            book.record(attempt, "quiz", graded(assignment, pool, source), "", "{}")
        marks = class_marks(book, "baselines", "quiz")
        causes, page = ClassReport(book, marks).causes, report_page(book, assignment, "quiz", marks)
    assert [(cause.example.id, list(cause.students)) for cause in causes if len(cause.students) > 1] == []
    for mark in marks:
        own = [cause for cause in causes if mark.student in cause.students]
        assert sum(cause.points_lost for cause in own) == pytest.approx(20 - mark.score)
        assert len([cause for cause in own if "swapped" in cause.example.hint]) == (mark.student == "s0")
        assert len([cause for cause in own if cause.example.sealed_place]) == (mark.student in ("s1", "s2"))
    assert "vars(self)" not in page
