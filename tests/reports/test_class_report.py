from grader.gradebook.marks import class_marks
from grader.gradebook.store import Gradebook
from grader.reports.class_report import ClassReport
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
