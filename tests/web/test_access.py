"""Who can see and change what."""

import re
import shutil

import pytest

from grader.gradebook.access import User, issue_token, revoke_token, token_user
from grader.gradebook.enrolment import Enrolment
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from grader.platforms.base import Identity
from tests.reports.samples import DETAIL, EXACT, check, result
from tests.web.harness import TEST_ANCHOR
from tests.web.written import hand_in


def addresses(site, method, prefix=""):
    """Every route, so that a new one is tested without being listed here."""
    paths = [route.path for route in site.routes if method in route.methods and route.path.startswith(prefix)]
    assert paths
    return [path.format(name="means", number=1, kind="json") for path in paths]


def everything_seen_by(site, who):
    clients, queries = (site.browser(who), site.terminal(who)), ("?id=s1", "?split=test&id=s1&attempt=1&download")
    replies = [c.get(path + query) for c in clients for path in addresses(site, "GET") for query in queries]
    assert all(reply.status_code < 500 for reply in replies)
    return "".join(reply.text for reply in replies)


def changes(site):
    with Gradebook(site.course) as book:
        return [book.db.execute(f"SELECT count(*) FROM {table}").fetchone() for table in ("log", "attempts")]


def test_a_visitor_who_is_not_signed_in_gets_nothing(site):
    site.hand_in("s1", "quiz=1.2")
    for client in (site.client(), site.client(headers={"authorization": "Bearer wrong"})):
        for method, exempt in (("GET", {"/", "/site.js", "/marking.js", "/sign-in", "/sign-out"}), ("POST", set())):
            for path in set(addresses(site, method)) - exempt:
                assert client.request(method, path).status_code == 401, path


def test_a_student_gets_no_staff_page_or_action(site):
    site.hand_in("s1", "quiz=1.2")
    browser = site.browser("s1")
    for method in ("GET", "POST"):
        for path in addresses(site, method, "/staff"):
            assert browser.request(method, f"{path}?id=s1", data={"form_key": browser.form_key}).status_code == 403
            assert site.terminal("s1").request(method, f"{path}?id=s1").status_code == 403


def test_staff_get_every_staff_page(essays):
    attempt = hand_in(essays, "s1", "It is convex.", script="quiz=1.2 leak=failed")
    essays.terminal("s1").post("/assignments/means/ask", data={"topic": "check Model.leak", "text": "Why?"})
    staff, query = essays.browser("ta"), {"id": "s1", "part": "why", "attempt": attempt, "number": 1}
    for path in addresses(essays, "GET", "/staff"):
        assert staff.get(path, params=query).status_code == 200, path


def test_a_student_cannot_see_or_choose_anothers_work(site):
    path = site.hand_in("s1", "quiz=1.2 # my_own_idea")
    other = site.terminal("s2")
    assert other.get(path).status_code == other.post(f"{path}/choose").status_code == 404
    assert other.get(path).text == other.get("/attempts/99").text == other.get(f"/attempts/{'9' * 40}").text
    private = ("my_own_idea", "Student 1", ">s1<")
    assert [text for text in private if text in everything_seen_by(site, "s2")] == []
    assert all(text in everything_seen_by(site, "ta") for text in private)


def test_staff_only_fields_reach_staff_alone_before_and_after_closing(site):
    site.hand_in("s1", "quiz=1.2 test=1.3 leak=failed")
    for _ in range(2):
        for text in (DETAIL, str(EXACT)[:6]):
            assert text not in everything_seen_by(site, "s1")
            assert text in everything_seen_by(site, "ta")
        site.close()


def test_results_on_the_test_half_change_nothing_that_a_student_sees_until_closing(site):
    site.hand_in("s1", "quiz=1.2 test=1.313")
    site.hand_in("s2", "quiz=1.1 test=1.414")

    def seen():
        return re.sub(r'name="form_key" value="\w+"', "", everything_seen_by(site, "s1"))

    before = seen()
    with Gradebook(site.course) as book:
        for attempt in site.attempts():
            book.record(
                attempt,
                "test",
                result(check("leak", "failed", "leakage"), shown=1.616),
                "early",
                '{"checks": "earlier"}',
            )
    assert "1.616" in everything_seen_by(site, "ta")
    assert seen() == before and str(TEST_ANCHOR) not in before
    site.close()
    assert all(figure in seen() for figure in ("1.313", "1.414", str(TEST_ANCHOR)))


def test_an_assignment_that_is_not_released_does_not_exist_for_students(site):
    site.hand_in("s1", "quiz=1.2")
    assert site.terminal("s1").get("/assignments/means/release").content == b"the release"
    (site.course.root / "release/means.zip").unlink()
    assert "Means" not in everything_seen_by(site, "s1")
    assert site.upload("s1", "quiz=1.1").status_code == 404
    assert "not released" in site.browser("ta").get("/").text


def test_a_faulty_configuration_is_shown_to_staff_only_and_spares_other_assignments(site):
    root = site.course.root
    shutil.copy(root / "release/means.zip", root / "release/other.zip")
    (root / "assignments/other").mkdir()
    (root / "assignments/other/assignment.toml").write_text("title = 'Other'\nsecret_key = 1")
    assert "Means" in site.browser("s1").get("/").text
    refused = site.browser("s1").get("/assignments/other")
    assert refused.status_code == 503 and "secret_key" not in refused.text
    assert "secret_key" in site.browser("ta").get("/staff/other").text


@pytest.mark.parametrize(("who", "prefixes"), [("s1", ["/a", "/sign-out"]), ("ta", ["/staff"])])
def test_forms_need_their_own_sessions_key_and_origin(site, who, prefixes):
    site.hand_in("s1", "quiz=1.2")
    browser, before = site.browser(who), changes(site)
    fields = {"confirm": "means", "total": "1", "reason": "why", "limit": "3", "waive": "yes"}
    attempts = [
        ({}, {}),
        ({"form_key": site.browser(who).form_key}, {}),
        ({"form_key": browser.form_key}, {"origin": "http://elsewhere.invalid"}),
        ({"form_key": browser.form_key}, {"origin": "null"}),
        ({"form_key": browser.form_key}, {"sec-fetch-site": "same-site"}),
    ]
    for path in (path for prefix in prefixes for path in addresses(site, "POST", prefix)):
        for key, headers in attempts:
            reply = browser.post(f"{path}?id=s1", data=fields | key, headers=headers, files={"file": ("means.py", "x")})
            assert reply.status_code == 403, (path, key, headers)
    assert changes(site) == before
    assert browser.post("/sign-out", data={"form_key": browser.form_key}, headers={"origin": site.address}).is_success


def test_another_site_cannot_sign_a_visitor_in(site):
    reply = site.client().post("/sign-in", data={"token": site.tokens["s1"]}, headers={"sec-fetch-site": "cross-site"})
    assert reply.status_code == 403 and "set-cookie" not in reply.headers


def test_the_cookie_is_guarded_and_secure_behind_a_tls_proxy(site):
    data = {"token": f" {site.tokens['s1']}\n"}
    cookie = site.client().post("/sign-in", data=data, headers={"x-forwarded-proto": "https"}).headers["set-cookie"]
    assert all(part in cookie for part in ("HttpOnly", "SameSite=lax", "Secure"))


def test_secrets_are_stored_hashed(site):
    session = site.browser("s1").cookies[site.cookie]
    with Gradebook(site.course) as book:
        stored = "".join(book.db.iterdump())
    assert site.tokens["s1"] not in stored and session not in stored


def test_each_way_of_ending_access_ends_open_sessions(site):
    browsers = {who: site.browser(who) for who in ("s1", "s2", "s3", "s4", "s5")}
    copied = site.client(cookies=dict(browsers["s4"].cookies))
    browsers["s4"].post("/sign-out", data={"form_key": browsers["s4"].form_key})
    browsers["s4"] = copied
    (roster := site.course.root / "roster.csv").write_text("id\ns1\ns2\ns4\ns5\n")
    with Gradebook(site.course) as book:
        revoke_token(book, User("student", "s1"))
        issue_token(book, User("student", "s2"))
        import_roster(book, roster, replace=True)
        assert [b.get("/assignments/means").status_code for b in browsers.values()] == [401, 401, 401, 401, 200]
        assert [site.upload(who, "x = 1").status_code for who in browsers] == [401, 401, 401, 201, 201]
        book.db.execute("UPDATE sessions SET expires_at = '2001'")
    assert browsers["s5"].get("/assignments/means").status_code == 401


def test_a_token_follows_its_student_when_their_id_changes(stopped_site):
    with Gradebook(stopped_site.course) as book:
        Enrolment(book).enrol(Identity(canvas="77", name="Ona"), [])
        token = issue_token(book, User("student", "77"))
        Enrolment(book).enrol(Identity(canvas="77", sid="0042", name="Ona"), ["77"])
        assert token_user(book, token) == User("student", "0042")
