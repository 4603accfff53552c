"""The autograder ends within Gradescope's time-out. Every sleep here is within the handout's limits, and bounded."""

import json
import time
import zipfile

import pytest

from grader.errors import UsageError
from grader.grading import worker
from grader.grading.batch import describe_job
from grader.platforms.gradescope.autograder import SETTINGS_FILE, grade_submission, set_up
from grader.sandbox import deadline
from grader.sandbox.deadline import Deadline
from tests.gradebook.marked import run
from tests.helpers import edit, written
from tests.notebooks.homework import homework, notebook, solution

TIMEOUT_SECONDS = 24
NAMES = ("first", "second", "third")
LIMITS = "[limits]\nseconds = 60\nload_seconds = 60\n"
SLEEP = "import time; time.sleep(40)"


def module(body):
    return "".join(f"def {name}(x):\n    {body(name)}\n\n" for name in NAMES)


@pytest.fixture
def graded(course, tmp_path, monkeypatch):
    """Export an assignment with a short time-out, grade one file with it, and return the entries by name."""

    def graded(name, file, content):
        run("export", name, "--format", "gradescope", "--timeout", 7)
        with zipfile.ZipFile(course.exports / f"{name}-gradescope.zip") as archive:
            archive.extractall(tmp_path / "source")
        settings = tmp_path / "source/course" / SETTINGS_FILE
        edit(settings, '"timeout_minutes":7', f'"timeout_minutes":{TIMEOUT_SECONDS / 60}')
        for folder in ("submission", "results"):
            (tmp_path / folder).mkdir()
        (tmp_path / "submission" / file).write_bytes(content)
        set_up(tmp_path)
        # On a busy machine, starting the fork server would use up much of so short a time-out.
        worker.prepare(describe_job(course.assignment(name), "quiz", confine=True))
        started = time.monotonic()
        grade_submission(tmp_path)
        # Without the deadline, the two halves would sleep for 80 seconds.
        assert time.monotonic() - started < 2 * TIMEOUT_SECONDS
        results = json.loads((tmp_path / "results/results.json").read_text())
        return results, {entry["name"].partition(" (")[0]: entry for entry in results["tests"]}

    monkeypatch.chdir(course.root)
    monkeypatch.setenv("AUTOGRADER_MEMORY_MB", "4096")
    yield graded
    worker.shut_down()


@pytest.fixture
def functions(course):
    config = "".join(f"[subjects.{name}]\n" for name in NAMES)
    reference = module(lambda _: "### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION")
    hidden = "from grader import check\n" + "".join(
        f'@check("{name}", points=2, hint="Double it.")\ndef test_{name}(subject):\n'
        '    """It doubles"""\n    assert subject(2) == 4\n'
        for name in NAMES
    )
    return written(course, "twice", LIMITS + config, reference, hidden=hidden)


def test_a_slow_definition_costs_the_others_nothing_and_is_not_passed_off_as_a_fair_mark(functions, graded, caplog):
    source = module(lambda name: f"{SLEEP if name == 'first' else 'pass'}; return 2 * x")
    results, entries = graded("twice", "twice.py", source.encode())
    assert [entries[f"Final: {name}"]["score"] for name in NAMES] == [0, 2, 2]
    assert results["score"] == 4 and "cut short" in results["output"]
    assert all(text in entries["Feedback: first"]["output"] for text in ("not one of the handout's limits", SLEEP))
    for prefix, half, visibility in (("Feedback", "quiz", "visible"), ("Final", "test", "after_published")):
        notice = entries[f"{prefix}: Cut short, so this mark may be too low"]
        assert "stopped first before" in notice["output"] and notice["visibility"] == visibility
        assert f"Cut short on the {half} half: first." in caplog.text


def test_a_slow_statement_that_no_mark_needs_is_left_out_and_raises_no_alarm(functions, graded, caplog):
    source = "import time\nlists = []\nlists.append(time.sleep(40))\n" + module(
        lambda _: "return 2 * x + 0 * len(lists)"
    )
    results, _ = graded("twice", "twice.py", source.encode())
    assert results["score"] == 6
    assert "Cut short" not in json.dumps(results) + caplog.text


def test_a_slow_cell_of_a_notebook_costs_only_what_needs_it(course, graded):
    config = '[subjects]\nslow = { kind = "variable", points = 1 }\nquick = { kind = "variable", points = 2 }\n'
    homework(course, "sums", LIMITS + config, solution("slow = 1"), solution("quick = 2"))
    results, entries = graded("sums", "sums.ipynb", notebook("import time", "slow = time.sleep(40) or 1", "quick = 2"))
    assert (results["score"], entries["Final: quick"]["score"]) == (2, 2)
    assert "Final: Cut short, so this mark may be too low" in entries


@pytest.mark.parametrize(("has_one_subject", "turn_ends"), [(False, [50, 75, 87.5]), (True, [50, 100, 100])])
def test_each_turn_gets_half_of_what_is_left_unless_nothing_else_needs_it(monkeypatch, has_one_subject, turn_ends):
    now = 0.0
    monkeypatch.setattr(deadline, "time", type("Clock", (), {"monotonic": lambda: now}))
    shared = Deadline(100, has_one_subject=has_one_subject)
    for subject, end in zip(("", "Model", "Model"), turn_ends, strict=True):
        shared.give_turn(subject)
        now = end - 0.1
        assert not shared.cuts_now()
        now = end
        assert shared.cuts_now()
    assert shared.cut == ["", "Model", "Model"]


def test_a_crash_with_less_memory_than_the_handout_allows_gets_no_mark(functions, graded, monkeypatch):
    monkeypatch.setenv("AUTOGRADER_MEMORY_MB", "768")
    with pytest.raises(UsageError, match="crashed at 348 MB, and the handout allows 2048 MB"):
        graded("twice", "twice.py", module(lambda _: "import os; os.abort()").encode())


def test_a_time_out_is_for_an_autograder_alone():
    with pytest.raises(UsageError, match="--timeout does not apply to --format csv"):
        run("export", "twice", "--timeout", 20)
