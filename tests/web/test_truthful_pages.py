"""In Chromium: no page moves a mark by surprise, shows it other than it is, or stops its visitor."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from grader.course.folder import Course
from grader.errors import UsageError
from grader.gradebook import lateness
from grader.gradebook.by_hand import mark_part
from grader.gradebook.lateness import LatePolicy, Schedule
from grader.gradebook.roster import import_roster
from grader.gradebook.states import set_state
from grader.gradebook.store import Gradebook
from grader.gradebook.uploads import daily_limit, set_daily_limit
from grader.intake.submission import Submission, Work
from grader.web import grading_queue
from grader.workflows import regrading
from tests.reports.samples import check, hand_in, result
from tests.web.harness import ScriptedMarker, press, until, upload


@pytest.fixture
def book(stopped_site):
    with Gradebook(stopped_site.course) as book:
        yield book


@pytest.fixture
def visit(site, open_page):
    pages = {}

    def visited(who, address):
        page = pages[who] = pages.get(who) or open_page(site, who)
        page.goto(site.address + address)
        return page

    return visited


def says(page, *texts):
    for text in texts:
        expect(page.locator("main")).to_contain_text(text)


def on_time_then_overdue(site, book, who, source):
    site.hand_in(who, source)
    book.db.execute("UPDATE attempts SET submitted_at = '2001-01-01T00:00:00.000000+00:00'")
    lateness.set_due(book, "means", "2001-03-04 23:59 America/New_York")
    lateness.set_late_policy(book, "means", LatePolicy(10, cap=10))


def test_a_wrong_file_is_refused_beside_the_mark_that_it_leaves_alone(site, visit):
    site.hand_in("s1", "quiz=1.2")
    upload(page := visit("s1", "/assignments/means"), b"print('last week')", "lab.py")
    expect(page.get_by_role("alert")).to_contain_text("lab.py has no code for anything that this assignment asks for")
    says(page, "4 / 4", "9 of 10 uploads left")


def test_a_late_upload_is_warned_of_before_and_noted_afterwards(site, book, visit):
    on_time_then_overdue(site, book, "s1", "quiz=1.2")
    says(visit("s1", "/"), "past due")
    page = visit("s1", "/assignments/means")
    says(page, "past due", "and loses 10%. It will count in place of your present attempt")
    upload(page, "quiz=1.1")
    says(page, "3.6 / 4", "Attempt 1 is worth more")
    assert site.terminal("s1").get("/attempts/2").json()["attempt_worth_more"] == 1
    says(visit("s1", "/"), "Attempt 1 is worth more")
    press(page := visit("s1", "/assignments/means"), "Make attempt 1 count")
    says(page, "Attempt 1 counts now.", "The attempt that you chose counts")
    assert "worth more" not in page.inner_text("main")


def test_the_warning_appears_on_a_page_that_is_open_when_the_due_date_passes(site, book, open_page):
    lateness.set_due(book, "means", datetime.now(UTC) + timedelta(hours=1))
    (page := open_page(site, "s1")).clock.install()
    page.goto(f"{site.address}/assignments/means")
    page.clock.fast_forward("55:00")
    expect(page.get_by_text("The due date has passed")).to_be_hidden()
    page.clock.fast_forward("07:00")
    expect(page.get_by_text("The due date has passed")).to_be_visible()


def test_a_form_changes_only_what_was_edited_and_overwrites_nothing_unseen(site, book, visit):
    page = visit("ta", "/staff/means/manage")
    on_time_then_overdue(site, book, "s1", "quiz=1.2")
    page.get_by_label("Uploads per student").fill("3")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved. No total moved.")
    schedule = Schedule(book, "means")
    assert (schedule.due.year, schedule.policy, daily_limit(book, "means")) == (2001, LatePolicy(10, cap=10), 3)

    set_daily_limit(book, "means", 5)
    page.get_by_label("Uploads per student").fill("4")
    page.get_by_label("Due date").fill("2000-03-04 23:59")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("changed “3” to “5”")
    assert (daily_limit(book, "means"), Schedule(book, "means").due.year) == (5, 2001)
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("s1: 4 / 4 -> 3.6 / 4")
    page.get_by_label("Due date").fill("")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("A late penalty needs a due date")

    page = visit("ta", "/staff/means/student?id=s1")
    site.terminal("ta").post("/staff/means/override?id=s1", data={"total": "1", "reason": "Copied"})
    page.get_by_label("Total", exact=True).fill("2")
    page.get_by_label("Reason, which").fill("Appeal")
    press(page, "Override")
    says(page, "It is now “1 (Copied)”", "1 / 4")


def test_the_place_of_a_due_date_is_kept_and_is_the_only_zone(site, book, visit):
    page = visit("ta", "/staff/means/manage")
    page.get_by_label("Due date").fill("2031-03-04 23:59 America/New_York")
    page.get_by_label("Uploads per student").fill("1")
    press(page, "Save")
    page.get_by_label("Due date").fill(page.get_by_label("Due date").input_value().replace("03-04", "03-14"))
    press(page, "Save")
    assert Schedule(book, "means").due == datetime(2031, 3, 15, 3, 59, tzinfo=UTC)
    page.get_by_label("Student's id").fill("s1")
    page.get_by_label("Until").fill("2031-12-01 12:00 UTC")
    press(page, "Give the extension")
    says(page, "extension until 2031-12-01 07:00 America/New_York")
    attempt = site.hand_in("s1", "quiz=1.2")
    texts = [site.upload("s1", "quiz=1.1").json()["error"]]
    assert "the one upload allowed" in texts[0]
    texts += [visit("s1", address).inner_text("main") for address in ("/", "/assignments/means", attempt)]
    texts += [visit("ta", f"/staff/means{one}").inner_text("main") for one in ("", "/manage", "/student?id=s1")]
    assert all("America/New_York" in text and "UTC" not in text and "-04:00" not in text for text in texts)


def test_a_refused_form_keeps_what_was_typed_and_names_no_flag(site, visit):
    page = visit("ta", "/staff/means/student?id=s1")
    page.get_by_label("Total", exact=True).fill("180")
    page.get_by_label("Reason, which").fill('A "long" reason')
    press(page, "Override")
    expect(page.get_by_role("alert")).to_have_text(
        "180 is above the maximum of 4. Correct it, or allow it with “Extra credit”."
    )
    expect(page.get_by_label("Reason, which")).to_have_value('A "long" reason')
    expect(page.get_by_label("Reason, for the log")).to_have_value("")
    page.get_by_label("Total", exact=True).fill("3")
    press(page, "Override")
    expect(page.get_by_role("status")).to_have_text("The override was saved. The total is 3 of 4.")
    says(visit("s1", "/assignments/means"), "3 / 4", 'A "long" reason')


def test_a_late_penalty_shows_while_hand_marks_are_awaited(site, book, visit):
    on_time_then_overdue(site, book, "s1", "quiz=1.2")
    site.hand_in("s2", "quiz=1.2")
    mark_part(book, "means", "Essay", 5, {"s3": (4, "Handed in on paper.")})
    site.terminal("ta").post("/staff/means/publish")
    page = visit("s2", "/assignments/means")
    expect(page.locator(".mine")).to_contain_text("0.4 late")
    says(page, "3.6 / 9 so far")
    says(visit("s3", "/assignments/means"), "Handed in on paper.", "4 / 5")


def test_ranks_and_exports_wait_for_final_grading(site, visit):
    for who in ("s1", "s2"):
        site.hand_in(who, "quiz=1.2 test=1.3")
    site.may_grade.clear()
    site.terminal("ta").post("/staff/means/close", data={"confirm": "means"})
    board, manage = visit("s1", "/assignments/means/leaderboard"), visit("ta", "/staff/means/manage")
    for page in (board, manage):
        says(page, "Final grading is running, with 2 attempts to go")
    assert not board.locator("table").count() and not manage.get_by_role("link", name="CSV").count()
    assert site.terminal("ta").get("/staff/means/export/csv").status_code == 409
    site.may_grade.set()
    expect(board.locator("main")).to_contain_text("ranked 1 of 2", timeout=30_000)
    manage.get_by_text("Left out of the feedback pages: 3 students").click()
    says(manage, "Student 3 s3: not submitted")


def test_after_closing_pages_show_the_final_mark_the_due_date_and_extensions(site, book, visit):
    lateness.set_due(book, "means", "2001-03-04 23:59 Asia/Tokyo")
    for who, until_ in (("s1", "2001-03-09 12:00"), ("s2", "2999-01-01 12:00")):
        site.terminal("ta").post(f"/staff/means/extension?id={who}", data={"until": until_})
    earlier = hand_in(book, "s1", result(check("a")), datetime(2001, 3, 1, tzinfo=UTC))
    final = hand_in(book, "s1", result(check("a", "failed")), datetime(2001, 3, 2, tzinfo=UTC), "test")
    book.choose(final, by_staff=True)
    set_state(book, "means", "closed")
    says(visit("s1", "/assignments/means"), "not published yet")
    set_state(book, "means", "final")
    page = visit("s1", "/assignments/means")
    says(page, "It was due 2001-03-09 12:00 Asia/Tokyo", "You have an extension", "that the course staff chose")
    press(page, "Attempt 2")
    says(page, "Final: test half", "What lost points")
    assert "Fix this" not in page.inner_text("main")
    upload(page := visit("s2", "/assignments/means"), "quiz=1.2")
    says(page, "Provisional")
    says(visit("ta", "/staff/means"), "extension until 2999-01-01 12:00 Asia/Tokyo")
    press(page := visit("ta", f"/staff/means/student?id=s1&attempt={earlier.id}"), "Show the quiz half")
    expect(page.locator(".mine")).to_contain_text("Attempt 1")
    press(page, "Make it count")
    assert book.counting("means")["s1"] == earlier
    (page := visit("ta", "/staff/means/manage")).get_by_label("Reason, for the log").focus()
    press(page, "Reopen")
    says(visit("ta", "/staff/means/manage"), "State: open; was final")


def test_a_broken_check_is_explained_and_the_page_follows_the_repair(stopped_site, open_page, monkeypatch):
    sweeps, names = [], Course.assignment_names

    def counted(course):
        sweeps.extend([1] * threading.current_thread().name.endswith("(_sweep)"))
        return names(course)

    def gradings_after_three_more_sweeps():
        wanted = len(sweeps) + 4
        until(lambda: len(sweeps) >= wanted)
        site.settle()
        return len(site.graded)

    monkeypatch.setattr(grading_queue, "_SWEEP_SECONDS", 0.1)
    monkeypatch.setattr(Course, "assignment_names", counted)
    with stopped_site.running() as site:
        attempt, mark = site.hand_in("s1", "leak=grader_error"), ScriptedMarker.mark
        # A sweep that began before the first result was stored may queue the work once more, but no later one does.
        assert 0 < gradings_after_three_more_sweeps() == gradings_after_three_more_sweeps()
        (page := open_page(site, "s1")).clock.install()
        page.goto(site.address + attempt)
        says(page, "One of the course's own checks broke")

        def mended(self, book, attempts):
            book.record(attempts[0], "quiz", result(check("leak")), "mended", "mended")
            return mark(self, book, [])

        monkeypatch.setattr(ScriptedMarker, "mark", mended)
        monkeypatch.setattr(ScriptedMarker, "versions", "mended")
        until(lambda: site.terminal("s1").get(attempt).json()["score"])
        page.clock.fast_forward(11_000)
        says(page, "Every check passed")


def test_work_from_a_download_can_be_graded_again(site, book, visit):
    for who in ("s1", "s2"):
        work = Work(files={"means.py": b"quiz=1.2"}, entry="means.py")
        attempt = book.add_attempt("means", Submission(student=who, work=work))
    book.record(attempt, "quiz", result(check("a", "grader_error")), "scripted", "{}")
    press(visit("ta", "/staff/means"), "Grade it again")
    site.settle()
    says(visit("ta", "/staff/means"), "2 graded")


def test_a_double_click_and_another_file_name_cost_no_upload(site, book, visit):
    page = visit("s1", "/assignments/means")
    page.locator("[type=file]").set_input_files({"name": "means.py", "mimeType": "text/plain", "buffer": b"Model = 1"})
    page.get_by_role("button", name="Upload and grade").dblclick()
    says(page, "Attempt 1 received")
    upload(page := visit("s1", "/assignments/means"), b"Model = 1")
    says(page, "Attempt 1 received")
    assert "already handed in" not in page.inner_text("main")
    book.db.execute("UPDATE attempts SET submitted_at = ?", [(datetime.now(UTC) - timedelta(hours=1)).isoformat()])
    upload(page := visit("s1", "/assignments/means"), b"Model = 1", "means (2).py")
    says(page, "You had already handed in")
    says(visit("s1", "/assignments/means"), "9 of 10 uploads left")


def test_signing_in_leads_to_the_page_asked_for_and_a_forms_address_to_its_page(site, browser):
    (page := browser.new_page()).goto(f"{site.address}/assignments/means/leaderboard?split=quiz")
    for token in ("wrong", site.tokens["s1"]):
        page.get_by_label("Your personal token").fill(token)
        press(page, "Sign in")
    assert page.url == f"{site.address}/assignments/means/leaderboard?split=quiz"
    for address, shown in (("/sign-in", "/"), ("/assignments/means/upload", "/assignments/means")):
        assert page.goto(site.address + address).ok and page.url == site.address + shown
    for elsewhere in ("//elsewhere.invalid", "/\\elsewhere.invalid", "https://elsewhere.invalid", "/\t/x.invalid"):
        assert (
            site.client().post("/sign-in", data={"token": site.tokens["s1"], "next": elsewhere}).headers["location"]
            == "/"
        )


def test_people_are_found_sorted_and_named_as_staff_expect(site, book, visit):
    rows = "s1,Zoë Brandt,zb@example.edu,zb1\ns2,José Ruiz,jr@example.edu,kestrel\ns3,Émile Søby,es@example.edu,es3\n"
    (roster := site.course.root / "class.csv").write_text(f"id,name,email,username\n{rows}", "utf-8")
    for who in ("s1", "s2", "s4"):
        site.hand_in(who, "quiz=1.2")
    site.hand_in("s3", "leak=failed")
    import_roster(book, roster, replace=True)
    for search, name in (
        ("jose", "José"),
        ("ruiz JOSÉ", "José"),
        ("jr@example", "José"),
        ("kestrel", "José"),
        ("soby", "Émile"),
    ):
        expect(visit("ta", f"/staff/means?find={search}").locator("tbody th")).to_contain_text(name)
    names = visit("ta", "/staff/means?sort=name").locator("tbody th").all_inner_texts()
    assert [name.split()[0] for name in names] == ["Émile", "José", "Student", "Zoë"]
    board = visit("ta", "/assignments/means/leaderboard").inner_text("table")
    assert "José Ruiz" in board and "s4" not in board
    (page := visit("ta", "/staff/means/report")).get_by_text("Who", exact=True).click()
    expect(page.get_by_role("link", name="Émile Søby s3")).to_be_visible()


def test_the_log_and_unknown_times_are_put_in_words(site, book, visit):
    book.log("means", "test half opened", f'{{"checks":"{"ab" * 32}","numpy":"2.1"}}')
    says(visit("ta", "/staff/means/manage"), "Test half opened: checks abababab, numpy 2.1")
    on_time_then_overdue(site, book, "s1", "quiz=1.2")
    hand_in(book, "s1", result(check("a")))
    text = visit("s1", "/assignments/means").inner_text(".mine")
    assert "at an unknown time" in text and "time unknown" not in text


@pytest.mark.parametrize("fails_after_marking", [False, True])
def test_a_regrade_that_stops_says_whether_marks_had_moved(site, book, visit, monkeypatch, fails_after_marking):
    def fail(*_):
        raise UsageError("The disk is full.")

    work = Work(files={"means.py": b"quiz=1.2"}, entry="means.py")
    attempt = book.add_attempt("means", Submission(student="s1", work=work))
    book.record(attempt, "quiz", result(check("load"), check("leak", "failed")), "scripted", "{}")
    press(page := visit("ta", "/staff/means/regrade"), "Preview a regrade")
    says(page, "1 of 1 provisional mark would move")
    monkeypatch.setattr(regrading, "write_pages" if fails_after_marking else "apply", fail)
    page.get_by_role("button", name="Apply the regrade").click()
    says(page, "The disk is full.", "after new marks took effect" if fails_after_marking else "no mark moved")
    assert book.standing(attempt, "quiz").score == (4 if fails_after_marking else 2)
