"""Marking written answers: the screen in Chromium, and the rules behind it."""

import csv
import io
import json
import re
import zipfile

from playwright.sync_api import expect

from grader.gradebook.by_hand import mark_part
from grader.gradebook.marks import class_marks
from grader.gradebook.store import Gradebook, read_log
from grader.reports.feedback import write_pages
from grader.web import answer_queue
from tests.helpers import edit
from tests.web.harness import press
from tests.web.written import give, hand_in, items, png, points, shown

ANSWERS = ["Its derivative is zero.", "Because the loss is a parabola.", "I do not know.", "By symmetry of errors."]
LONG = "The squared loss is a parabola in the constant, so its only minimum {} where its slope is zero, at the mean."


def start_marking(site, open_page, who="ta", part="why"):
    (page := open_page(site, who)).goto(f"{site.address}/staff/means/marking")
    press(page, f"Mark {part}")
    return page


def on_screen(page):
    return page.locator("[data-answer] .work").inner_text().strip()


def keys(page, *pressed):
    """The last key leads to another screen."""
    page.evaluate("document.body.dataset.old = 1")
    for key in pressed:
        page.keyboard.press(key)
    page.wait_for_selector("body:not([data-old])")


def next_answer(site, who):
    page = site.browser(who).get("/staff/means/answer?part=why").text
    return (found := re.search(r'data-answer="(\d+)"', page)) and int(found[1])


def test_a_question_is_marked_with_two_keys_an_answer_and_no_names(essays, open_page):
    for number, answer in enumerate([*ANSWERS, ANSWERS[0], "YOUR ANSWER HERE"], 1):
        hand_in(essays, f"s{number}", answer)
    page, seen = start_marking(essays, open_page), []
    expect(page.get_by_label("Question")).to_contain_text("the best constant")
    expect(page.get_by_label("Model answer")).to_contain_text("The derivative earns 3")
    for _ in ANSWERS:
        assert not re.search(r"Student \d|\bs\d\b|MARK SCHEME", page.inner_text("main") + page.url)
        seen.append(on_screen(page))
        keys(page, "2" if "not know" in seen[-1] else "1", "Enter")
    assert sorted(seen) == sorted(ANSWERS)
    assert points(essays) == {"s1": 5, "s2": 5, "s3": 0, "s4": 5, "s5": 5}
    expect(page.get_by_label("why", exact=True)).to_contain_text("0 to mark · 1 blank, set aside")
    press(page, "Mark the blank ones")
    keys(page, "n")
    expect(page.get_by_label("The student's answer")).to_contain_text("Student 6")
    keys(page, "2", "Enter")
    assert points(essays)["s6"] == 0


def test_comments_new_items_skipping_and_going_back_need_no_mouse(essays, open_page):
    students = {answer: f"s{number}" for number, answer in enumerate(ANSWERS, 1)}
    for answer, who in students.items():
        hand_in(essays, who, answer)
    page = start_marking(essays, open_page)
    skipped = on_screen(page)
    keys(page, "s")
    first = on_screen(page)
    keys(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Choose a rubric item")
    page.keyboard.press("c")
    page.keyboard.type("See 1 and 2.\nBut fine.")
    keys(page, "Escape", "a", *"Vague", "Tab", "2", "Enter")
    assert on_screen(page) == first != skipped
    page.keyboard.press("p")
    page.keyboard.type("0,5")
    keys(page, "Escape", "n")
    expect(page.get_by_label("Points so far")).to_have_text("3.5")
    keys(page, "Enter")
    assert points(essays) == {students[first]: 3.5}
    keys(page, "b")
    assert on_screen(page) == first
    expect(page.get_by_label("Comment")).to_have_value("See 1 and 2.\nBut fine.")
    keys(page, "3", "2", "Enter")
    assert points(essays) == {students[first]: 0.5}
    page.go_back()
    expect(page.get_by_label("Points so far")).to_have_text("0.5")


def test_nearly_identical_answers_come_together_but_get_no_mark_unasked(essays, open_page):
    for number, words in enumerate(["lies", "is", "is not", "lies just"], 1):
        hand_in(essays, f"s{number}", LONG.format(words))
    hand_in(essays, "s5", ANSWERS[2])
    page = start_marking(essays, open_page)
    if on_screen(page) == ANSWERS[2]:
        keys(page, "s")
    expect(page.locator(".alike")).to_have_count(3)
    assert page.locator(".alike ins, .alike del").count() >= 3
    keys(page, "1", "Enter")
    assert len(points(essays)) == 1
    expect(page.get_by_label("An earlier mark")).to_contain_text("A nearly identical answer got 5")
    keys(page, "u")
    keys(page, "g", "Enter")
    assert points(essays) == dict.fromkeys(["s1", "s2", "s3", "s4"], 5)
    keys(page, "b")
    keys(page, "1", "2", "Enter")
    assert sorted(points(essays).values()) == [0, 0, 0, 5]


def test_answers_that_differ_in_their_pictures_do_not_pass_for_the_same(essays):
    for who, lowest in (("s1", 2), ("s2", 4)):
        attempt = hand_in(
            essays, who, f"![photo](data:image/png;base64,{png(lowest)})", shown("image/png", png(lowest))
        )
    for part in ("why", "plot"):
        give(essays, attempt, "Correct", part=part)
    why, plot = (essays.terminal("ta").get(f"/staff/means/answer?part={part}").text for part in ("why", "plot"))
    assert "nearly identical" not in why
    assert "tables or files differ" in plot and png(2) in plot and png(4) in plot


def test_marking_needs_no_script(essays, open_page):
    hand_in(essays, "s1", ANSWERS[0])
    (page := open_page(essays, "ta", java_script_enabled=False)).goto(f"{essays.address}/staff/means/answer?part=why")
    page.get_by_label("Correct").check()
    page.get_by_role("button", name="Save and go on").click()
    expect(page.get_by_role("status")).to_contain_text("Gave 5 of 5")


def test_a_students_markup_is_shown_but_runs_and_loads_nothing(essays, open_page):
    """`open_page` fails the test on any request to another address, and on any breach of the page's policy."""
    away = "http://127.0.0.1:9/x"
    inside = f'<script>top.ran=1</script><image href="{away}"/>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{inside}</svg>'
    markup = (
        f"$x^2$ <script>window.ran=1</script><img src=x onerror='window.ran=1'> ![]({away}) [a](javascript:ran=1)\n\n"
        f"<style>body{{display:none}}</style><iframe src='{away}'></iframe><link rel=stylesheet href='{away}'>"
        f"</div></section></form><input name=item data-key=1><meta http-equiv=refresh content='0;{away}'>"
    )
    outputs = [
        shown("image/svg+xml", svg),
        shown("image/png", png()),
        shown("text/html", f"<table><tr><td>7</table>{markup}"),
    ]
    attempt = hand_in(essays, "s1", markup, *outputs, shown("application/javascript", "window.ran=1"))
    staff, student = open_page(essays, "ta"), open_page(essays, "s1")
    for page, address in [
        (staff, "/staff/means/answer?part=why"),
        (staff, "/staff/means/answer?part=plot"),
        (staff, f"/staff/means/whole?attempt={attempt}"),
        (student, f"/attempts/{attempt}/answers"),
    ]:
        page.goto(essays.address + address, wait_until="load")
        assert page.evaluate("window.ran") is None
        assert not page.locator(
            ".work :is(script, style, iframe, link, meta, input, svg, [onerror], [href^=j])"
        ).count()
    assert student.locator(".work math msup").count() == student.locator(".work td").count() == 1
    assert student.locator(".work img[src]").evaluate_all("all => all.map(one => one.naturalWidth)") == [9, 400]
    expect(student.locator("main")).to_contain_text(f"was not loaded: {away}")


def test_two_markers_never_meet_the_same_answer_until_a_claim_ends(essays, monkeypatch):
    attempts = {hand_in(essays, f"s{number}", answer) for number, answer in enumerate(ANSWERS[:2], 1)}
    assert {next_answer(essays, "ta"), next_answer(essays, "tb")} == attempts
    assert next_answer(essays, "tb") is None
    later = answer_queue.time.monotonic() + answer_queue.CLAIM_SECONDS + 1
    monkeypatch.setattr(answer_queue, "time", type("Clock", (), {"monotonic": lambda: later}))
    assert next_answer(essays, "tb") in attempts


def test_a_mark_that_was_not_seen_is_not_overwritten(essays, open_page):
    attempt = hand_in(essays, "s1", ANSWERS[0])
    page = start_marking(essays, open_page)
    give(essays, attempt, "No credit", by="tb")
    keys(page, "1", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("tb marked this answer while you had it open: why: 0 of 5")
    assert points(essays) == {"s1": 0}
    keys(page, "Enter")
    assert points(essays) == {"s1": 5}


def test_a_group_mark_passes_over_whoever_was_marked_meanwhile(essays):
    first, second, _ = (hand_in(essays, who, LONG.format("is")) for who in ("s1", "s2", "s3"))
    near = hand_in(essays, "s4", LONG.format("lies"))
    screen = essays.terminal("ta").get(f"/staff/means/answer?part=why&attempt={first}").text
    give(essays, second, "No credit", by="tb", identical="")
    give(essays, near, "No credit", by="tb")
    give(essays, first, "Correct", alike=re.findall(r'name="alike" value="(\w+)"', screen)[0])
    assert points(essays) == {"s1": 5, "s2": 0, "s3": 5, "s4": 0}


def test_every_mark_follows_a_change_to_the_rubric(essays, open_page):
    attempts = [hand_in(essays, f"s{number}", answer) for number, answer in enumerate(ANSWERS, 1)]
    for text, effect, amount in (("Vague", "takes off", 1), ("Slope", "gives", 3), ("Convex", "takes off", "+2")):
        give(essays, attempts[0], add="yes", new_text=text, new_effect=effect, new_points=amount)
    for attempt, texts in zip(
        attempts, (["Vague"], ["Slope", "Vague"], ["Slope", "Convex"], ["No credit", "Vague"]), strict=True
    ):
        give(essays, attempt, *texts)
    assert list(points(essays).values()) == [4, 2, 5, 0]
    (page := open_page(essays, "ta")).goto(f"{essays.address}/staff/means/question?part=why")
    essays.terminal("tb").post(
        "/staff/means/rubric-item?part=why", data={"item": items(essays)["Vague"], "text": "Unclear"}
    )
    page.get_by_label("Item 3").get_by_label("Points").fill("1.5")
    page.get_by_label("Item 3").get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("Marks that moved with it: 2.")
    assert list(points(essays).values()) == [3.5, 1.5, 5, 0] and "Unclear" in items(essays)
    with Gradebook(essays.course) as book:
        assert read_log(book, "means", "s1")[-1].detail == "why: 3.5 of 5, as the rubric changed; was 4"


def test_a_mark_that_cannot_be_is_refused_with_its_cause(essays):
    attempt = hand_in(essays, "s1", ANSWERS[0])
    for texts, fields, cause in [
        (["Correct"], {"adjustment": "1"}, "makes 6 points"),
        ([], {"adjustment": "-1"}, "from 0 to 5"),
        ([], {"adjustment": "1e308"}, "from 0 to 5"),
        ([], {"adjustment": "nan"}, "Give a number"),
        ([], {"item": "99"}, "no longer there"),
        ([], {"new_text": "Huge", "new_points": "6"}, "0 to 5 points"),
        ([], {"new_points": "1"}, "Say what"),
    ]:
        assert cause in give(essays, attempt, *texts, **fields).json()["error"]
    assert points(essays) == {}


def test_a_mark_stays_with_the_answer_that_was_read(essays):
    run = [shown("text/plain", "<Line2D at 0x7f0011223344>"), shown("image/png", png())]
    first = hand_in(essays, "s1", ANSWERS[0], *run)
    give(essays, first, "Correct")
    give(essays, first, "Correct", part="plot")
    run[0] = shown("text/plain", "<Line2D at 0x7faabbccddee>")
    hand_in(essays, "s1", f"{ANSWERS[0]}  \r\n", *run, script="quiz=1.1")
    assert (points(essays), points(essays, "plot")) == ({"s1": 5}, {"s1": 2})
    changed = hand_in(essays, "s1", ANSWERS[0], shown("image/png", png(4)))
    assert (points(essays), points(essays, "plot")) == ({"s1": 5}, {})
    assert "plot (answer changed)" in essays.terminal("ta").get("/staff/means").text
    assert "earlier answer got 2" in essays.terminal("ta").get("/staff/means/answer?part=plot").text
    # The screen was opened before the next upload came in.
    hand_in(essays, "s1", ANSWERS[2], *run)
    give(essays, changed, "No credit", part="plot")
    assert (points(essays), points(essays, "plot")) == ({}, {"s1": 2})
    essays.terminal("s1").post(f"/attempts/{changed}/choose")
    assert (points(essays), points(essays, "plot")) == ({"s1": 5}, {"s1": 0})


def test_students_see_a_hand_mark_only_while_it_is_published_and_they_cannot_use_it(essays):
    attempt, staff = hand_in(essays, "s1", ANSWERS[0]), essays.terminal("ta")

    def seen():
        pages = [
            "/",
            "/assignments/means",
            "/assignments/means/requests",
            f"/attempts/{attempt}",
            f"/attempts/{attempt}/answers",
        ]
        text = "".join(client.get(page).text for client in clients for page in pages)
        return re.sub(r'data-show-in="\d+"', "", text)

    clients = essays.browser("s1"), essays.terminal("s1")
    before = seen()
    give(essays, attempt, "Correct", comment="Well put.")
    give(essays, attempt, "No credit", part="plot")
    assert seen() == before and "derivative earns" not in before
    staff.post("/staff/means/publish")
    assert "Well put." in seen() and "<b>9 / 11" in seen()
    staff.post("/staff/means/publish", data={"part": "why", "hide": "yes"})
    assert "Well put." not in seen() and "<b>4 / 11" in seen()
    staff.post("/staff/means/publish")
    staff.post("/staff/means/settings", data={"due": "2001-01-01 00:00 UTC"})
    staff.post("/staff/means/extension?id=s1", data={"until": "2999-01-01 00:00 UTC"})
    essays.close()
    assert "Well put." not in seen()
    staff.post("/staff/means/extension?id=s1", data={"remove": "yes"})
    assert "Well put." in seen()


def test_imported_marks_belong_to_answers_too(essays, grader_cli):
    def imported(rows):
        (essays.course.root / "marks.csv").write_text(f"id,why,Attendance / 1\n{rows}")
        return grader_cli("marks", "import", "means", "marks.csv", cwd=essays.course.root).stdout

    give(essays, hand_in(essays, "s1", ANSWERS[0]), "Correct")
    hand_in(essays, "s2", ANSWERS[1])
    assert "grader marks publish means" in imported("s1,5,1\ns2,3,0\ns3,4,1\ns4,0,0\n")
    assert points(essays) == {"s1": 5, "s2": 3, "s3": 4, "s4": 0}
    for who in ("s2", "s3", "s4"):
        hand_in(essays, who, ANSWERS[3])
    assert points(essays) == {"s1": 5, "s3": 4}
    assert points(essays, "Attendance") == {"s1": 1, "s2": 0, "s3": 1, "s4": 0}
    assert grader_cli("marks", "publish", "means", cwd=essays.course.root).returncode == 0
    assert "Correct" in essays.browser("s1").get("/assignments/means").text


def test_the_site_the_feedback_pages_and_every_export_show_the_same_totals(essays, grader_cli):
    staff, root = essays.terminal("ta"), essays.course.root
    staff.post("/staff/means/settings", data={"due": "2001-01-01 00:00 UTC", "percent": "12.5", "cap": "12.5"})
    staff.post("/staff/means/extension?id=s2", data={"waive": "yes"})
    attempts = [hand_in(essays, f"s{n}", ANSWERS[n], script="leak=failed") for n in (1, 2, 3)]
    essays.close()
    with Gradebook(essays.course) as book:
        folder = write_pages(essays.course.assignment("means"), "test", class_marks(book, "means", "test"))
    give(essays, attempts[0], add="yes", new_text="Vague", new_points="1")
    for attempt in attempts:
        give(essays, attempt, "Vague", adjustment="0.25")
    give(essays, attempts[0], "Correct", part="plot")
    staff.post("/staff/means/publish")
    essays.terminal("s1").post("/assignments/means/ask", data={"topic": "check Model.leak", "text": "Why?"})
    staff.post("/staff/means/reply?number=1", data={"reply": "Partly.", "points": "0.5"})
    staff.post("/staff/means/override?id=s3", data={"total": "7", "reason": "Appeal"})
    staff.post("/staff/means/rubric-item?part=why", data={"item": items(essays)["Vague"], "points": "1.33"})
    # s1 has 2 + 0.5 + 3.92 + 2, less an eighth. s2 is not late.
    expected = {"s1": 7.37, "s2": 7.92, "s3": 7}

    def exported(*options):
        done = grader_cli("export", "means", *options, cwd=root)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def headline(page):
        return float(re.search(r'class="score">\s*([\d.]+) <small>/ 11</small>', page)[1])

    def column(text, who, total):
        return {row[who]: float(row[total]) for row in csv.DictReader(io.StringIO(text)) if row[total] and row[who]}

    pages = zipfile.ZipFile(io.BytesIO(staff.get("/staff/means/export/feedback").content))
    for (who, total), attempt in zip(expected.items(), attempts, strict=True):
        student = essays.browser(who)
        views = [student.get(page).text for page in ("/assignments/means", f"/attempts/{attempt}")]
        views += [staff.get(f"/staff/means/student?id={who}").text, pages.read(f"{who}.html").decode()]
        assert {*map(headline, views), headline((folder / f"{who}.html").read_text())} == {total}
        assert f"<b>{total:g} / 11" in student.get("/").text and f">{total:g} / 11<" in staff.get("/staff/means").text
        assert re.search(rf"{who} .* {total:.2f} +11.00", grader_cli("marks", "show", "means", cwd=root).stdout)
    for text in (exported(), staff.get("/staff/means/export/csv").text):
        assert column(text, "student", "total") == expected
    for text in (exported("--format=json"), staff.get("/staff/means/export/json").text):
        assert {one["student"]: one["total"] for one in json.loads(text)["submissions"]} == expected
    canvas = "Student,ID,SIS User ID,SIS Login ID,Section,Means (1)\nPoints Possible,,,,,11\n"
    moodle = "Identifier,Full name,ID number,Status,Grade,Maximum Grade,Grade can be changed,Last modified (grade)\n"
    for platform, header, row, who, total in [
        (
            "blackboard",
            "Username,Means [Total Pts: 11 Score] |7\n",
            "s{n},\n",
            "Username",
            "Means [Total Pts: 11 Score] |7",
        ),
        ("canvas", canvas, "Student {n},10{n},s{n},,A,\n", "SIS User ID", "Means (1)"),
        (
            "moodle",
            moodle,
            "Participant 20{n},Student {n},s{n},Submitted for grading,,11.00,Yes,-\n",
            "ID number",
            "Grade",
        ),
    ]:
        (root / "theirs.csv").write_text(header + "".join(row.format(n=n) for n in (1, 2, 3)))
        assert column(exported(f"--format={platform}", "--into=theirs.csv", "--output=-"), who, total) == expected
    exported("--format=nbgrader")
    from nbgrader.api import Gradebook as Theirs

    with Theirs(f"sqlite:///{root}/exports/gradebook.db") as theirs:
        found = {who: theirs.find_submission("means", who) for who in expected}
        assert {who: one.score - one.late_submission_penalty for who, one in found.items()} == expected


def test_a_maximum_that_changes_midway_is_named_and_rubric_marks_can_follow_it(essays, grader_cli):
    give(essays, hand_in(essays, "s1", ANSWERS[0]), "Correct")
    edit(essays.course.root / "solutions/means/means.ipynb", '"points": 5', '"points": 6')
    assert "under the header “why / 6”" in essays.terminal("ta").get("/staff/means/marking").text
    (essays.course.root / "marks.csv").write_text("id,why / 6\ns2,0\n")
    assert grader_cli("marks", "import", "means", "marks.csv", cwd=essays.course.root).returncode == 0
    assert points(essays) == {"s1": 6, "s2": 0}


def test_an_imported_mark_with_a_comment_of_several_lines_can_be_changed(essays, open_page):
    attempt = hand_in(essays, "s1", ANSWERS[0])
    with Gradebook(essays.course) as book:
        mark_part(book, "means", "why", 5, {"s1": (3, "Good.\r\nBut short.")})
    (page := open_page(essays, "ta")).goto(f"{essays.address}/staff/means/answer?part=why&attempt={attempt}")
    page.get_by_label("Points to add").fill("4")
    keys(page, "Enter")
    assert points(essays) == {"s1": 4}


def test_correct_and_no_credit_exclude_each_other(essays, open_page):
    attempt = hand_in(essays, "s1", ANSWERS[0])
    assert "cannot both apply" in give(essays, attempt, "Correct", "No credit").json()["error"]
    assert points(essays) == {}
    keys(start_marking(essays, open_page), "2", "1", "Enter")
    assert points(essays) == {"s1": 5}
