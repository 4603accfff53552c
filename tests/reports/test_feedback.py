from datetime import UTC, datetime

import pytest

from grader.course.folder import Course
from grader.gradebook.by_hand import mark_part
from grader.gradebook.lateness import LatePolicy, set_due, set_late_policy
from grader.gradebook.marks import class_marks
from grader.gradebook.overrides import override
from grader.gradebook.store import Gradebook
from grader.reports.faults import faults
from grader.reports.feedback import feedback_page, page_name
from tests.reports.samples import DETAIL, check, hand_in, result, small_course


@pytest.fixture
def book(tmp_path):
    with Gradebook(small_course(tmp_path)) as book:
        yield book


@pytest.fixture
def page(book, tmp_path):
    assignment = Course(tmp_path).assignment("means")
    return lambda student="s1": feedback_page(assignment, "quiz", class_marks(book, "means", "quiz", student)[0])


def test_staff_only_fields_stay_off_the_page(book, page):
    hand_in(book, "s1", result(check("a", "failed"), check("b", "grader_error"), check("c"), shown=1.25))
    assert "1.25" in page().partition("</style>")[2] and "too few rows" in page()
    assert DETAIL not in page() and "0.98" not in page()


def test_students_text_stays_text_and_keeps_its_layout(book, page):
    message = "We fitted on:\n    user  rating\n       0  <b>5</b>\nYou returned <script>."
    hand_in(book, "<i>", result(check("a", "failed", message=message, hint="<u> `<u>`"), notes=["<img src=x>"]))
    html = page("<i>")
    assert "<pre>user  rating\n   0  &lt;b&gt;5&lt;/b&gt;</pre>" in html
    assert "<code>&lt;u&gt;</code>" in html
    assert not any(tag in html for tag in ("<script", "<u>", "<img", "<i>"))


def test_a_grader_error_is_not_shown_as_a_zero(book, page):
    hand_in(book, "s1", result(check("a", "grader_error")))
    assert "No mark yet" in page() and "not your fault" in page() and "Fix this" not in page()


def test_the_total_is_explained(book, page):
    hand_in(book, "s1", result(check("a"), check("b")), when=datetime(2031, 3, 4, 17, 0, tzinfo=UTC))
    set_due(book, "means", "2031-03-05 00:00 +08:00")
    set_late_policy(book, "means", LatePolicy(10))
    mark_part(book, "means", "Essay", 6, {"s1": (5, "Say why.")})
    for text in ("8.1 <small>/ 10<", "1 h late", "\N{MINUS SIGN}0.9", "5 / 6", "Say why.", "2031-03-05 01:00 +08:00"):
        assert text in page()
    override(book, "means", "s1", 10, "Appeal upheld")
    assert "10 <small>/ 10<" in page() and "Appeal upheld" in page() and "1 h late" not in page()


def test_a_student_with_no_work_gets_a_page(page):
    assert "Nothing was handed in" in page()


def test_faults_are_merged_ordered_and_carry_what_they_block():
    found = faults(
        result(
            check("score", "failed", "rmse", message="Too high."),
            check("clone", "failed", message="Cannot be cloned."),
            check("fit", "failed", message="Crashed."),
            check("leak", "blocked", "leakage", blocked_by="Model.fit"),
            check("lone", "blocked", message="Out of time."),
            *(check("load", "failed", "load", subject, "No file.") for subject in "AB"),
            check("fit", "blocked", subject="B", message="B was not loaded."),
        )
    )
    assert [(fault.first.message, fault.subjects, len(fault.blocked), fault.cost) for fault in found] == [
        ("No file.", ["A", "B"], 1, 6),
        ("Crashed.", ["Model"], 1, 4),
        ("Cannot be cloned.", ["Model"], 0, 2),
        ("Too high.", ["Model"], 0, 2),
        ("Out of time.", ["Model"], 0, 2),
    ]


def test_one_crash_met_by_several_definitions_is_one_fault():
    crashes = [("A", "KeyError: 5", 15), ("B", "KeyError: 7", 15), ("C", "KeyError: 5", 16), ("D", "TypeError: x", 15)]
    checks = [
        check(
            "fit", "failed", subject=name, message=error, exception=error.partition(":")[0], place=f"m.py, line {line}"
        )
        for name, error, line in crashes
    ]
    assert [fault.subjects for fault in faults(result(*checks))] == [["A", "B"], ["C"], ["D"]]


def test_page_names_are_safe_and_distinct_even_where_case_is_ignored():
    ids = [
        "0042117",
        "42117",
        "ona",
        "Ona",
        "a/b",
        "a\\b",
        "a_b",
        "..",
        "",
        "con",
        "nul.x",
        "陳",
        "李",
        "x" * 999,
        "a\n",
    ]
    names = [page_name(student) for student in ids]
    assert len({name.lower() for name in names}) == len(ids)
    assert names[0] == "0042117.html"
    for name in names:
        assert name[0].isalnum() and name.isascii() and len(name) < 100 and not set(name) & set("/\\\n:")
        assert name.split(".")[0] not in ("con", "nul")
