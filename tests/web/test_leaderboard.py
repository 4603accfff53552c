from grader.gradebook.store import Gradebook
from grader.web.leaderboard import Leaderboards, pseudonyms
from tests.reports.samples import check, hand_in, result, sealed
from tests.web.harness import ScriptedMarker, enrol


def rows(site, split="quiz"):
    with Gradebook(site.course) as book:
        (board,) = Leaderboards().boards(book, site.course.assignment("means"), split, {"GlobalMean": 1.5})
    return board.rows


def test_only_sound_finite_work_is_ranked_among_the_markers(site):
    scripts = ["quiz=1.6", "quiz=1.2", "quiz=0.1 leak=failed", "quiz=0.1 leak=blocked", "no_score=1"]
    for number, script in enumerate(scripts, 1):
        site.hand_in(f"s{number}", script)
    assert [(row.student, row.rank, row.shown) for row in rows(site)] == [
        ("s2", 1, 1.2),
        (None, None, 1.5),
        ("s1", 2, 1.6),
    ]
    assert "You are not ranked" in site.browser("s3").get("/assignments/means/leaderboard").text


def test_the_order_tells_nothing_that_the_rounded_figures_do_not(stopped_site):
    enrol(stopped_site.course, ["last", *(f"s{number}" for number in range(20))])
    with Gradebook(stopped_site.course) as book:
        for number in range(20):
            verdicts = result(check("a"))
            verdicts.sealed.append(sealed(1.2, exact=1.2 + number / 1e4))
            hand_in(book, f"s{number}", verdicts)
        hand_in(book, "last", result(check("a"), shown=1.3))
    ranked = rows(stopped_site)
    assert [row.rank for row in ranked] == [1] * 20 + [21, None]
    assert [row.name for row in ranked[:20]] == sorted(row.name for row in ranked[:20])


def test_the_final_board_sets_quiz_rank_against_test_rank(site):
    site.hand_in("s1", "quiz=1.0 test=1.4")
    site.hand_in("s2", "quiz=1.1 test=1.1")
    site.hand_in("s3", "quiz=0.5 test=0.5 test_leak=failed")
    site.hand_in("s4", "quiz=0.5 test=0.5 quiz_leak=failed")
    site.close()
    assert [(r.student, r.rank, r.quiz.rank) for r in rows(site, "test") if r.student] == [("s2", 1, 2), ("s1", 2, 1)]


def test_pseudonyms_are_distinct_and_kept(stopped_site):
    students = [str(number) for number in range(1500)]
    with Gradebook(stopped_site.course) as book:
        first = pseudonyms(book, "means", students[:100])
        everyone = pseudonyms(book, "means", students)
    assert first.items() <= everyone.items() and len(set(everyone.values())) == 1500


def test_an_assignment_without_tiers_has_no_leaderboard(site):
    config = site.course.assignment("means").config_path
    config.write_text(config.read_text().replace('tiers = ["GlobalMean"]', ""))
    assert site.browser("s1").get("/assignments/means/leaderboard").status_code == 404
    assert "Leaderboard" not in site.browser("s1").get("/assignments/means").text


def test_the_ranks_stand_when_no_worker_can_be_started(site, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    site.hand_in("s1", "quiz=1.25")
    monkeypatch.setattr(ScriptedMarker, "anchors", full_disk)
    page = site.browser("s1").get("/assignments/means/leaderboard")
    assert page.status_code == 200 and "1.25" in page.text
