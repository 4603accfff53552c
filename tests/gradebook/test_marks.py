from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.errors import UsageError
from grader.gradebook import lateness
from grader.gradebook.by_hand import mark_part, remove_part
from grader.gradebook.lateness import LatePolicy
from grader.gradebook.overrides import override
from grader.gradebook.receiving import mark_untimed
from grader.gradebook.store import Gradebook, read_log
from grader.gradebook.times import show_time, zoned
from tests.gradebook.marked import DUE, hand_in, mark, result, small_course, totals


@pytest.fixture
def book(tmp_path):
    with Gradebook(small_course(tmp_path)) as book:
        lateness.set_due(book, "means", DUE)
        lateness.set_late_policy(book, "means", LatePolicy(10, 12, 50))
        yield book


@pytest.mark.parametrize(
    ("when", "total"),
    [
        ("2031-03-04T15:59:00Z", 17.5),
        ("2031-03-04T15:59:59.9Z", 17.5),
        ("2031-03-04T16:00:00Z", 15.75),
        ("2031-03-05T11:59:30+08:00", 15.75),
        ("2031-03-05T12:00:00+08:00", 14.0),
        ("2031-04-01T00:00:00Z", 8.75),
        (None, 17.5),
    ],
)
def test_each_started_period_costs_up_to_the_cap(book, when, total):
    hand_in(book, "ona", 17.5, when)
    assert (mark(book, "ona").total, mark(book, "ona").score) == (total, 17.5)


def test_grace_forgives_only_work_inside_it(book):
    lateness.set_late_policy(book, "means", LatePolicy(10, 12, 50, grace_minutes=15))
    hand_in(book, "inside", 20, "2031-03-05T00:14:59+08:00")
    hand_in(book, "outside", 20, "2031-03-05T00:15:00+08:00")
    assert totals(book) == {"inside": 20, "outside": 18}
    assert mark(book, "outside").status == "graded, handed in 16 min late, 10% off"


def test_a_penalty_on_the_maximum_stops_at_zero(book):
    lateness.set_late_policy(book, "means", LatePolicy(25, of_maximum=True))
    hand_in(book, "high", 12, "2031-03-05T00:00:00Z")
    hand_in(book, "low", 3, "2031-03-05T00:00:00Z")
    assert totals(book) == {"high": 7, "low": 0}


@settings(derandomize=True, database=None, max_examples=200)
@given(st.integers(0, 10_000), st.integers(1, 1000))
def test_a_penalty_is_whole_hundredths_in_the_students_favour(hundredths, per_mille):
    late_by = zoned(DUE) - zoned("2031-03-04 23:00 +08:00")
    assert LatePolicy(per_mille / 10).penalty(late_by, hundredths / 100, 100) == hundredths * per_mille // 1000 / 100


def test_moving_the_due_date_recomputes_lateness(book):
    hand_in(book, "ona", 20, "2031-03-05T20:00:00+08:00")
    assert totals(book) == {"ona": 16}
    lateness.set_due(book, "means", "2031-03-05 21:00 +08:00")
    assert totals(book) == {"ona": 20}


def test_an_extension_is_personal_and_never_earlier_than_the_class(book):
    for student in ("ona", "teo"):
        hand_in(book, student, 20, "2031-03-06T08:00:00+08:00")
    lateness.set_extension(book, "means", "ona", lateness.Extension(zoned("2031-03-05 23:59 +08:00"), "ill"))
    assert totals(book) == {"ona": 18, "teo": 14}
    lateness.set_due(book, "means", "2031-03-09 12:00 UTC")
    assert lateness.Schedule(book, "means").due_for("ona") == datetime(2031, 3, 9, 12, tzinfo=UTC)
    with pytest.raises(UsageError, match="not after the due date"):
        lateness.set_extension(book, "means", "teo", lateness.Extension(zoned(DUE)))


def test_late_with_no_time_has_no_total_until_staff_decide(book):
    for student in ("stated", "waived", "extended"):
        hand_in(book, student, flagged_late=True)
    assert set(totals(book).values()) == {None}
    lateness.state_submission_time(book, "means", "stated", "2031-03-05 13:00 +08:00")
    lateness.set_extension(book, "means", "waived", lateness.Extension(None))
    lateness.set_extension(book, "means", "extended", lateness.Extension(zoned("2031-03-06 13:00 +08:00")))
    assert totals(book) == {"stated": 16, "waived": 20, "extended": None}
    lateness.set_extension(book, "means", "waived", None)
    hand_in(book, "stated", 19, flagged_late=True)
    assert set(totals(book).values()) == {None}


def test_a_time_that_could_not_be_read_is_not_taken_as_on_time(book):
    mark_untimed(book, hand_in(book, "ona"))
    assert (mark(book, "ona").total, mark(book, "ona").state) == (None, "time needed")
    lateness.state_submission_time(book, "means", "ona", DUE)
    assert totals(book) == {"ona": 20}


def test_late_work_shows_as_late_without_a_policy(book):
    lateness.set_due(book, "means", None)
    hand_in(book, "ona", flagged_late=True)
    assert (mark(book, "ona").total, mark(book, "ona").status) == (
        20,
        "graded, handed in late by an unknown time, no penalty",
    )


def test_no_mark_is_never_a_zero(book):
    hand_in(book, "pdf", problem="Only report.pdf was handed in.")
    hand_in(book, "crash", None)
    hand_in(book, "quiz", split="quiz")
    hand_in(book, "zero", 0)
    assert {who: (mark(book, who).total, mark(book, who).status) for who in [*totals(book), "absent"]} == {
        "pdf": (None, "ungradable: Only report.pdf was handed in."),
        "crash": (None, "grader error"),
        "quiz": (None, "not graded"),
        "zero": (0, "graded"),
        "absent": (None, "not submitted"),
    }
    assert mark(book, "absent").max_total == 20


def test_previews_and_grader_errors_do_not_displace_a_mark(book):
    attempt = hand_in(book, "ona", 12)
    book.record(attempt, "test", result(14), "second", "{}")
    book.record(attempt, "test", result(3), "preview", "{}", applied=False)
    book.record(attempt, "test", result(None), "broken", "{}")
    assert mark(book, "ona").total == 14
    assert mark(book, "ona").result == book.result(attempt, "test")


def test_decisions_survive_a_regrade_and_are_logged(book):
    late = hand_in(book, "ona", 10, "2031-03-05T01:00:00+08:00")
    other = hand_in(book, "teo", 10)
    book.actor = "ta"
    mark_part(book, "means", "Essay", 5, {"ona": (4.5, "Clear.")})
    assert mark(book, "teo").status == "awaiting hand marks: Essay"
    book.actor = "lecturer"
    override(book, "means", "teo", 21, "appeal")
    for attempt in (late, other):
        book.record(attempt, "test", result(15.5), "regraded", "{}")
    assert totals(book) == {"ona": 18, "teo": 21}
    assert mark(book, "ona").max_total == 25
    book.actor = "lecturer"
    override(book, "means", "teo", None)
    book.actor = "ta"
    remove_part(book, "means", "Essay")
    assert totals(book) == {"ona": 13.95, "teo": 15.5}
    assert [(entry.actor, entry.student, entry.detail) for entry in read_log(book)[2:]] == [
        ("ta", "", "Essay, out of 5"),
        ("ta", "ona", "Essay: 4.5 of 5 (Clear.)"),
        ("lecturer", "teo", "21 (appeal)"),
        ("lecturer", "teo", "removed; was 21 (appeal)"),
        ("ta", "", "removed; was Essay, out of 5"),
    ]


@pytest.mark.parametrize(
    ("total", "reason", "cause"),
    [(10, " ", "reason"), (-1, "x", "0 or more"), (float("nan"), "x", "0 or more"), (200, "x", "maximum of 20")],
)
def test_an_unlikely_override_is_refused(book, total, reason, cause):
    hand_in(book, "ona", 12)
    with pytest.raises(UsageError, match=cause):
        override(book, "means", "ona", total, reason)
    assert totals(book) == {"ona": 12}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (DUE, DUE),
        ("2031-07-04 9:05 America/New_York", "2031-07-04 09:05 America/New_York"),
        ("2031-03-04T23:59:59Z", "2031-03-04 23:59:59 UTC"),
        ("2031-03-04 12:00:00 +0800", "2031-03-04 12:00 +08:00"),
    ],
)
def test_times_keep_their_zone(text, shown):
    assert show_time(zoned(text)) == shown
    assert zoned(shown) == zoned(text)


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("2031-03-04 23:59", "no time zone"),
        (datetime(2031, 3, 4), "no time zone"),
        ("2031-03-04 UTC", "24-hour time"),
        ("2031-03-04 23:59 EST", "not a time zone"),
        ("2031-03-04 23:59 ../../etc/passwd", "not a time zone"),
        ("2031-02-30 23:59 UTC", "not a real time"),
        ("2031-11-02 01:30 America/New_York", "skip or repeat"),
        ("2031-03-09 02:30 America/New_York", "skip or repeat"),
    ],
)
def test_an_unclear_due_date_is_refused(book, time, cause):
    with pytest.raises(UsageError, match=cause):
        lateness.set_due(book, "means", time)
    assert lateness.Schedule(book, "means").due_for("ona") == zoned(DUE)
