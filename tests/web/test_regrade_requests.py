from types import SimpleNamespace

from playwright.sync_api import expect

from grader.gradebook.marks import class_marks
from grader.gradebook.roster import import_roster
from grader.gradebook.score_moves import replace_versions
from grader.gradebook.store import Gradebook, read_log
from grader.gradebook.teams import declare_teams
from grader.workflows.regrading import preview
from tests.reports.samples import check, result
from tests.web.harness import press
from tests.web.written import give, hand_in, points


def ask(site, who, topic, text="Please look again."):
    return site.terminal(who).post("/assignments/means/ask", data={"topic": topic, "text": text})


def reply(site, number, text="Agreed.", by="ta", **fields):
    return site.terminal(by).post(f"/staff/means/reply?number={number}", data={"reply": text, **fields})


def totals(site, split="quiz"):
    with Gradebook(site.course) as book:
        return [mark.total for mark in class_marks(book, "means", split) if mark.attempt]


def test_a_student_asks_about_an_answer_and_staff_reply_and_adjust(essays, open_page):
    attempt = hand_in(essays, "s1", "It is convex.")
    hand_in(essays, "s2", "It is convex.")
    give(essays, attempt, "No credit")
    assert ask(essays, "s1", "part why").status_code == 400
    essays.terminal("ta").post("/staff/means/publish")
    (student := open_page(essays, "s1")).goto(f"{essays.address}/attempts/{attempt}")
    press(student, "ask for a regrade")
    student.get_by_label("Why its mark").fill("Convexity <b>is</b> half of it.")
    press(student, "Send the request")

    staff = open_page(essays, "ta")
    for label in ("1 regrade request to answer", "why"):
        press(staff, label)
    expect(staff.locator("main")).to_contain_text("Convexity <b>is</b> half of it.")
    expect(staff.get_by_label("The answer")).to_contain_text("It is convex.")
    staff.get_by_label("The mark, out of 5").fill("2")
    staff.get_by_label("Reply").fill("So it is.")
    press(staff, "Send the reply")
    student.reload()
    expect(student.locator("article")).to_contain_text("So it is.")
    assert points(essays) == {"s1": 2, "s2": 0}
    assert "No credit" not in essays.browser("s1").get("/assignments/means").text
    with Gradebook(essays.course) as book:
        logged = [(entry.actor, entry.kind) for entry in read_log(book, "means", "s1")[-3:]]
    assert logged == [("s1", "regrade request"), ("ta", "hand mark"), ("ta", "regrade reply")]


def test_points_given_back_hold_on_both_halves_and_are_never_counted_twice(site):
    site.hand_in("s1", "leak=failed")
    site.terminal("ta").post(
        "/staff/means/settings", data={"due": "2001-01-01 00:00 UTC", "percent": "50", "cap": "50"}
    )
    ask(site, "s1", "check Model.leak")
    assert "since 2 were lost" in reply(site, 1, points="2.5").json()["error"]
    reply(site, 1, points="1.5")
    site.close()
    assert totals(site) == totals(site, "test") == [1.75]
    with Gradebook(site.course) as book:
        book.record(site.attempts()[0], "test", result(check("load"), check("leak")), "mended", "{}")
    assert totals(site, "test") == [2]
    assert "no longer costs" not in site.terminal("ta").get("/staff/means/request?number=1").text
    reply(site, 1, "On second thoughts, no.", points="0")
    assert totals(site) == [1]


def test_a_team_shares_the_outcome_but_others_with_the_same_work_do_not(site):
    (teams := site.course.root / "teams.csv").write_text("id,group\ns1,Owls\ns2,Owls\n")
    with Gradebook(site.course) as book:
        import_roster(book, teams, "means")
        declare_teams(book, site.course.assignment("means"))
    for who in ("s1", "s3"):
        site.hand_in(who, "leak=failed")
    site.settle()
    ask(site, "s2", "check Model.leak")
    assert "waiting already" in ask(site, "s1", "check Model.leak", "Me too.").json()["error"]
    reply(site, 1, points="2")
    assert totals(site) == [4, 4, 2]
    seen = ["Agreed." in site.browser(who).get("/assignments/means/requests").text for who in ("s1", "s2", "s3")]
    assert seen == [True, True, False]

    staff = site.browser("ta")
    site.terminal("ta").post("/staff/means/settings", data={"due": "2001-01-01 00:00 UTC"})
    extension = {"form_key": staff.form_key, "student": "s1", "until": "2999-01-01 00:00 UTC"}
    assert "not hold for the rest of their team: s2" in staff.post("/staff/means/extend", data=extension).text
    site.close()
    assert "will not count for them" in site.browser("s1").get("/assignments/means").text


def test_a_regrade_names_a_move_in_the_points_that_were_given_back(site):
    site.hand_in("s1", "leak=failed")
    ask(site, "s1", "check Model.leak")
    reply(site, 1, points="2")
    renamed = result(check("load"), check("another_name", "failed"))
    with Gradebook(site.course) as book:
        (attempt,) = book.attempts("means")
        book.record(attempt, "quiz", renamed, "new", '{"checks": "new"}')
        marker = SimpleNamespace(
            assignment=site.course.assignment("means"), split="quiz", mark=lambda *_, **__: [(attempt, renamed)]
        )
        (change,) = preview(book, marker, [attempt])
        assert (change.before, change.after, change.checks[-1]) == (4, 2, "Given back by staff: 2 -> 0")
        replace_versions(book, "means", "quiz", '{"checks": "new"}', "the checks changed")
        assert read_log(book, "means", "s1")[-2].detail == "quiz: 4.0 to 2.0"


def test_requests_are_private_and_come_one_at_a_time(site):
    site.hand_in("s1", "leak=failed")
    assert "Choose a check" in ask(site, "s1", "check Model.load").json()["error"]
    assert "Say why" in ask(site, "s1", "check Model.leak", " ").json()["error"]
    assert [ask(site, "s1", "check Model.leak", text).status_code for text in ("A secret", "A secret", "More")] == [
        303,
        303,
        400,
    ]
    assert "A secret" not in site.browser("s2").get("/assignments/means/requests").text
    assert "Write a reply" in reply(site, 1, "", points="2").json()["error"] and totals(site) == [2]
    reply(site, 1, "No.", was="")
    assert "“No.”" in reply(site, 1, "Yes.", by="ta", was="", points="2").json()["error"] and totals(site) == [2]
    assert ask(site, "s1", "check Model.leak", "More").status_code == 303
    assert site.terminal("ta").get("/staff/means/request?number=3").status_code == 404
