"""However a batch is disturbed, no recorded result is lost, nothing is left behind, and the next run carries on."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from grader.datasets import store
from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.grading.batch import ask, describe_job
from grader.grading.pool import Pool, WorkerLost
from grader.grading.result import Result
from grader.intake.submission import Submission, Work
from tests.grading.batches import (
    Grading,
    add_double,
    assert_clears_up,
    hand_in,
    query,
    recorded,
    until,
    using,
    write_class,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these grade in the sandbox")


@pytest.fixture
def inbox(tmp_path):
    return tmp_path / "inbox"


@pytest.fixture
def temp(tmp_path):
    return tmp_path / "temp"


@pytest.fixture
def grading(course, inbox, temp):
    add_double(course)
    yield partial(Grading, course, inbox, temp)
    assert_clears_up(temp)


def assert_carries_on(grading, course, marks):
    before = recorded(course)
    assert 0 < len(before) < len(marks)
    grading("--jobs", "1").finish()
    after = recorded(course)
    assert after[: len(before)] == before
    assert sorted(after) == sorted(marks.items())


def test_ctrl_c_stops_a_submission_that_would_sleep_on(grading, course, inbox, temp):
    marks = write_class(inbox, 4)
    hand_in(inbox, "s002", "time.sleep(60)")
    # Tests that run in the background inherit an ignored Ctrl-C.
    run = grading("--jobs", "1", preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL))
    until(lambda: len(recorded(course)) == 2)
    os.killpg(run.pid, signal.SIGINT)
    run.finish(130)
    assert not using(temp) and not list(temp.iterdir())
    assert len(recorded(course)) == 2
    write_class(inbox, 4)
    assert_carries_on(grading, course, marks)


def test_a_killed_warm_parent_or_worker_moves_no_mark(grading, course, inbox):
    marks = write_class(inbox, 12, pause=0.05)
    run = grading("--jobs", "1")
    until(lambda: recorded(course))
    (worker,) = psutil.Process(run.pid).children()
    (warm_parent,) = worker.children()
    warm_parent.kill()
    until(lambda: len(recorded(course)) >= 5)
    until(psutil.Process(run.pid).children)[0].kill()
    assert len(recorded(course)) < len(marks)
    assert run.finish() == ""
    assert sorted(recorded(course)) == sorted(marks.items())


def test_work_that_kills_its_worker_costs_nobody_else(grading, course, inbox):
    marks = write_class(inbox, 6, pause=0.05)
    hand_in(inbox, "s001", "return 'fatal'")
    errors = grading("--jobs", "2").finish()
    assert "s001" in errors and "Killed" in errors
    assert sorted(recorded(course)) == sorted((marks | {"s001": None}).items())


def test_a_gradebook_that_cannot_grow(grading, course, inbox):
    marks = write_class(inbox, 60)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (400_000, 400_000))
    assert "disk" in grading("--jobs", "1", preexec_fn=limit).finish(2)
    assert query(course, "PRAGMA integrity_check") == [("ok",)]
    assert_carries_on(grading, course, marks)


def test_a_full_temporary_disk_is_not_the_students_mistake(grading, course, inbox, temp):
    temp.mkdir()
    small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && exec "$@"', str(temp)]
    if not shutil.which("unshare") or subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        pytest.skip("no small file system can be mounted here")
    marks = write_class(inbox, 4)
    hand_in(inbox, "s002", "open('cache', 'wb').write(bytes(2_000_000)); return 2 * x")
    errors = grading("--jobs", "1", prefix=small_disk).finish(2)
    assert "No space left" in errors and str(temp) in errors
    assert_carries_on(grading, course, marks)


def contents(course):
    """The gradebook without its clock times and CPU times, and the feedback pages that exist."""
    results = "json_remove(CAST(body AS TEXT), '$.student_seconds') FROM results JOIN attempts a ON attempt = a.id"
    return (
        query(course, "SELECT id, student, digest, origin, problem FROM attempts ORDER BY id"),
        query(course, f"SELECT student, split, fingerprint, applied, score, {results} ORDER BY student"),
        query(course, "SELECT assignment, student, kind, detail FROM log ORDER BY id"),
        sorted((page.name, page.stat().st_size) for page in course.root.glob("feedback/*/*/*.html")),
    )


def test_twenty_kills_leave_what_an_undisturbed_run_on_more_workers_does(grading, course, inbox):
    marks = write_class(inbox, 40, pause=0.01)
    grading("--final", "--jobs", "2").finish()
    undisturbed = contents(course)
    assert sorted(recorded(course)) == sorted(marks.items()) and all(undisturbed)
    shutil.rmtree(course.root / "feedback")
    for path in course.private.glob("gradebook.*"):
        path.unlink()

    chance, kept = random.Random(7), []
    for kill in range(20):
        run = grading("--final", "--jobs", "1")
        if kill % 5 == 4:  # While results are being recorded. The rest fall on intake and on starting workers.
            enough = len(kept) + chance.randint(1, 4)
            until(lambda enough=enough: len(recorded(course)) >= enough)
            time.sleep(chance.uniform(0, 0.02))
        else:
            time.sleep(chance.uniform(0.05, 0.45))
        os.killpg(run.pid, signal.SIGKILL)
        run.finish(-signal.SIGKILL)
        assert recorded(course)[: len(kept)] == kept
        kept = recorded(course)
    assert 0 < len(kept) < len(marks)
    grading("--final", "--jobs", "1").finish()
    assert contents(course) == undisturbed


@pytest.mark.parametrize("harm", [Path.unlink, partial(Path.write_text, data="damaged")], ids=["gone", "damaged"])
def test_lost_sealed_data_is_named_and_grades_stay(course, grader_cli, inbox, harm):
    """Damage shows only in a worker, so this also carries a UsageError from there to the user."""
    assignment = course.assignment("regression")
    archive = store.archive_path(assignment, store.current_digest(assignment))
    with Gradebook(course) as book:
        attempt = book.add_attempt("regression", Submission(student="early", work=Work(problem="No file.")))
        book.record(attempt, "quiz", Result(checks=[]), "earlier checks", "{}")
    harm(archive)
    (inbox / "late").mkdir(parents=True)
    (inbox / "late" / "regression.py").write_text("def rmse(a, b):\n    return 0\n")
    done = grader_cli("grade", "regression", inbox, cwd=course.root)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert archive.name in done.stderr and "Recorded grades are untouched" in done.stderr
    assert recorded(course) == [("early", 0.0)]


def test_a_pool_outlives_its_workers_and_reports_why_they_ended(course):
    with Pool(1) as pool:
        first = pool.submit(os.getpid).result()
        assert pool.submit(os.getpid).result() == first
        with pytest.raises(WorkerLost, match="exit code 3"):
            pool.submit(os._exit, 3).result()
        with pytest.raises(WorkerLost, match="ZeroDivisionError"):
            pool.submit(divmod, 1, 0).result()
        with pytest.raises(UsageError, match=r"3 workers in a row failed while preparing double: TypeError"):
            ask(pool, len, describe_job(add_double(course), "quiz", confine=True))
        last = pool.submit(os.getpid).result()
    assert last != first and not psutil.pid_exists(last)
    with pytest.raises(RuntimeError):
        pool.submit(os.getpid)


def test_only_abandoned_folders_are_swept_away(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Pool(1) as running, Pool(1) as starting:
        in_use = Path(running.submit(tempfile.gettempdir).result())
        abandoned, unrelated = tmp_path / "grader-worker-0", tmp_path / "grader-notes"
        for folder in (in_use, abandoned, unrelated):
            (folder / "inner").mkdir(parents=True)
            os.utime(folder, (0, 0))
        starting.submit(os.getpid).result()
        assert in_use.exists() and not abandoned.exists()
    assert list(tmp_path.iterdir()) == [unrelated]
