"""A TA settles a regrade request, through the command line."""

import json

import pytest

from grader.gradebook.store import Gradebook, read_log
from grader.intake.submission import Submission, Work
from grader.workflows.marking import Marker, MarksHeldBack
from grader.workflows.setup import new_assignment
from tests.helpers import edit, graded, reference_with


@pytest.fixture
def hw(course):
    new_assignment(course, "hw")
    assignment = course.assignment("hw")
    nearly = reference_with(assignment, ("return self.intercept_ +", "return 0.03 + self.intercept_ +"))
    for student, source in {"right": reference_with(assignment), "nearly": nearly}.items():
        (course.root / "inbox" / student).mkdir(parents=True)
        (course.root / "inbox" / student / "hw.py").write_text(source)
    return assignment


def test_from_request_to_applied_regrade(hw, grader_cli):
    def run(*args, status=0):
        done = grader_cli(*args, cwd=hw.course.root)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def scores():
        return {
            s["student"]: s["score"]
            for s in json.loads(grader_cli("export", "hw", "--format=json", cwd=hw.course.root).stdout)["submissions"]
        }

    run("grade", "hw", "inbox", "--jobs=1")
    assert scores() == {"nearly": 7.3, "right": 10}
    explained = run("explain", "hw", "nearly")
    assert "BestLine.values: failed" in explained and "X = np.array(" in explained
    assert "BestLine.values" in run("explain", "hw", "nearly", "nothing", status=2)
    run("pin", "hw", "nearly", "--passes", "BestLine.values", "--name", "rounding")
    assert "it loses BestLine.values" in run("verify", "hw", "--jobs=1", "--seeds=2", status=1)

    edit(hw.config_path, "points = 9", "points = 9\ntolerance = 0.02")
    shown = run("regrade", "hw", "--jobs=1")
    assert "the checks changed" in shown and "nearly: 7.3 -> 10" in shown and "right:" not in shown
    assert "BestLine.values: failed 0/2.7 -> passed 2.7/2.7" in shown
    assert scores()["nearly"] == 7.3
    assert "1 of 2 marks on the quiz half moved" in run("regrade", "hw", "--apply")
    assert scores()["nearly"] == 10
    assert "7.3 / 10" in run("explain", "hw", "nearly")
    assert "no marks on the test half" in run("regrade", "hw", "--final", status=2)
    assert "ok    pinned rounding" in run("verify", "hw", "--jobs=1", "--seeds=2")


class NoWorkers:
    jobs = 1

    def submit(self, *_):
        raise AssertionError("something was run again")


def test_unchanged_work_is_not_run_again_and_both_halves_are_kept(hw, pool):
    work = Work(files={"hw.py": reference_with(hw).encode()}, entry="hw.py")
    with Gradebook(hw.course) as book:
        attempt = book.add_attempt("hw", Submission(student="a", work=work))
        first = list(Marker(hw, "quiz", pool).mark(book, [attempt]))
        (hw.public_dir / "test_public.py").write_text("def test_more(): assert 1")
        assert list(Marker(hw, "quiz", NoWorkers()).mark(book, [attempt])) == first
        assert "test half opened" not in str(read_log(book, "hw"))
        ((_, final),) = Marker(hw, "test", pool).mark(book, [attempt])
        assert "test half opened" in str(read_log(book, "hw"))
        assert book.result(attempt, "quiz") == first[0][1]
        assert final.sealed != first[0][1].sealed


def test_a_broken_check_leaves_the_earlier_mark_standing(hw, pool):
    work = Work(files={"hw.py": reference_with(hw).encode()}, entry="hw.py")
    with Gradebook(hw.course) as book:
        attempt = book.add_attempt("hw", Submission(student="a", work=work))
        list(Marker(hw, "quiz", pool).mark(book, [attempt]))
        edit(hw.solution_dir / "test_hidden.py", "np.array([7.0", "np.arrya([7.0")
        with pytest.raises(MarksHeldBack, match="grader error on the work of a"):
            list(Marker(hw, "quiz", pool).mark(book, [attempt]))
        assert book.result(attempt, "quiz").score == 10


def test_a_fault_shared_with_the_reference_is_reported_as_a_grader_error(hw, grader_cli):
    edit(hw.solution_dir / "test_hidden.py", "    model = ", "    assert False\n    model = ")
    done = grader_cli("grade", "hw", "inbox/right", "--jobs=1", cwd=hw.course.root)
    assert done.returncode == 0, done.stderr
    assert "Grader error" in done.stderr and "right: BestLine.falling_line" in done.stderr


def test_nobody_is_held_to_a_rule_that_the_reference_breaks(hw, pool):
    edit(hw.reference_path, "return self\n", "pass\n")
    result = graded(hw, pool, reference_with(hw))
    assert result.score == result.max_score
    assert any("skip_rules" in check.detail for check in result.checks)
