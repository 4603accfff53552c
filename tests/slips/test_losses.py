"""No command overwrites what it did not write, and no acknowledged write is lost."""

import os
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from grader.course.folder import Course
from grader.database import presence
from grader.errors import UsageError
from grader.gradebook.store import Gradebook, read_log

OUTPUTS = {
    "json": ["grade", "tiny", "inbox", "--json"],
    "report": ["report", "tiny", "--output"],
    "similarity": ["similarity", "tiny", "--output"],
    "csv": ["export", "tiny", "--output"],
    "gradescope": ["export", "tiny", "--format", "gradescope", "--output"],
    "junit": ["verify", "tiny", "--seeds", "2", "--junit"],
    "backup": ["backup"],
}


@pytest.fixture
def graded(grader):
    grader("grade", "tiny", grader.folder("inbox", ona=grader.nearly, teo=grader.right))
    return grader


@pytest.mark.parametrize("kind", OUTPUTS)
def test_an_output_replaces_only_an_unchanged_one_of_its_kind(graded, kind):
    graded("export", "tiny", "--format", "feedback", "--output", "feedback.zip")
    graded(*OUTPUTS[kind], "own")
    graded(*OUTPUTS[kind], "own")
    graded.write("own", Path("own").read_bytes() + b"checked by Ona")
    graded.write("roster.csv", "id\nona\n")
    for name in ("roster.csv", "solutions/tiny/tiny.py", "feedback.zip", "own", ".private/secret"):
        before = Path(name).read_bytes()
        assert name in graded.refused(*OUTPUTS[kind], name)
        assert Path(name).read_bytes() == before
    assert "that students get" in graded.refused(*OUTPUTS[kind], graded.write("release/tiny/marks", ""))


def test_the_demo_leaves_a_folder_with_work_alone(grader, tmp_path):
    work = grader.write(tmp_path / "term/submissions/s01/baselines.py", "mine")
    assert "not empty" in grader.refused("demo", tmp_path / "term")
    assert work.read_text() == "mine"


def test_releasing_again_sets_the_users_own_files_aside(grader):
    grader("release", "tiny")
    assert "exports" not in grader("release", "tiny")
    grader.write("release/tiny/tiny.py", "my trial solution")
    assert "are now in" in grader("release", "tiny")
    assert [path.read_text() for path in Path("exports").glob("tiny-*/*")] == ["my trial solution"]


def test_a_backup_made_during_uploads_holds_every_one_acknowledged_before(grader, tmp_path, monkeypatch):
    acknowledged, enough = {}, threading.Event()
    students = [f"s{number}" for number in range(12)]

    def upload_all():
        for who in students:
            source = f"{grader.right}# {who}\n"
            assert site.upload(who, source, "tiny").status_code == 201
            acknowledged[who] = source.encode()
            if len(acknowledged) == 4:
                enough.set()

    with grader.site(*students) as site, ThreadPoolExecutor(1) as thread:
        uploading = thread.submit(upload_all)
        assert enough.wait(60)
        before = dict(acknowledged)
        grader("backup", tmp_path / "backup.zip")
        uploading.result()
    grader("restore", tmp_path / "backup.zip", tmp_path / "restored")
    with Gradebook(Course(tmp_path / "restored")) as book:
        kept = {attempt.student: book.originals(attempt)["tiny.py"] for attempt in book.attempts("tiny")}
    assert before.items() <= kept.items()
    monkeypatch.chdir(tmp_path / "restored")
    grader("state", "tiny", "final")
    assert {grader.totals()[who] for who in before} == {10}


def test_a_restore_overwrites_nothing_and_refuses_a_damaged_backup(graded, tmp_path):
    graded("backup", backup := tmp_path / "backup.zip")
    assert "not empty" in graded.refused("restore", backup, ".")
    graded.write(tmp_path / "short.zip", backup.read_bytes()[:-5000])
    zipfile.ZipFile(tmp_path / "other.zip", "w").close()
    assert "cut short" in graded.refused("restore", tmp_path / "short.zip", tmp_path / "new")
    assert "not a file that `grader backup` wrote" in graded.refused(
        "restore", tmp_path / "other.zip", tmp_path / "new"
    )
    assert not list((tmp_path / "new").iterdir())


def test_the_gradebooks_one_file_holds_every_write_while_it_is_open(grader, tmp_path):
    with Gradebook(grader.course) as book:
        grader("grade", "tiny", grader.folder("inbox", ona=grader.right))
        shutil.copytree(".", tmp_path / "copy", ignore=shutil.ignore_patterns("gradebook.sqlite-*"))
        assert book.attempts("tiny")
    os.chdir(tmp_path / "copy")
    assert grader.totals() == {"ona": 10}


@pytest.mark.parametrize("damage", ["torn", "no gradebook", "no original"])
def test_a_plain_copy_that_is_not_whole_is_refused(graded, tmp_path, damage):
    with Gradebook(graded.course) as book:
        old = graded.course.gradebook_path.read_bytes()
        graded("grade", "tiny", graded.folder("late", zoe=graded.right + "# zoe"))
        assert book.attempts("tiny")
        shutil.copytree(".", tmp_path / "copy")
    os.chdir(tmp_path / "copy")
    path = Path(".private/gradebook.sqlite")
    if damage == "torn":
        path.write_bytes(old[:20480] + path.read_bytes()[20480:])
    else:
        (path if damage == "no gradebook" else next(Path(".private/handed-in").iterdir())).unlink()
    for _ in range(2):
        assert "grader restore" in graded.refused("marks", "show", "tiny")


CRASH = """
import os
from grader.course.folder import Course
from grader.gradebook.store import Gradebook
book = Gradebook(Course.find())
book.db.execute("PRAGMA cache_size = 1")
with book.transaction():
    book.db.execute("UPDATE results SET body = body || zeroblob(50000)")
    os._exit(0)
"""


def test_a_crash_loses_nothing_and_a_copy_over_it_gives_no_traceback(grader, grader_cli):
    grader("due", "tiny", "2031-01-01 00:00 UTC")
    old = grader.course.gradebook_path.read_bytes()
    grader("grade", "tiny", grader.folder("inbox", ona=grader.nearly, teo=grader.right))
    subprocess.run([sys.executable, "-c", CRASH], check=True)
    assert grader.totals() == {"ona": 7.3, "teo": 10}
    subprocess.run([sys.executable, "-c", CRASH], check=True)
    grader.course.gradebook_path.write_bytes(old)
    done = grader_cli("marks", "show", "tiny", cwd=".")
    assert done.returncode == 2 and "grader restore" in done.stderr and "Traceback" not in done.stderr


def test_a_living_process_on_another_machine_is_waited_for(grader, monkeypatch):
    monkeypatch.setattr(presence, "_MAX_WAIT_SECONDS", 0)
    other, stop = grader.write(".private/in-use/lab7+1+a+b", "0"), threading.Event()

    def beat():
        while not stop.wait(0.02):
            other.write_bytes(os.urandom(8))

    (thread := threading.Thread(target=beat)).start()
    try:
        with pytest.raises(UsageError, match="in use on lab7"):
            Gradebook(grader.course)
    finally:
        stop.set()
        thread.join()
    monkeypatch.setattr(presence, "_SILENT_SECONDS", 0.1)
    with Gradebook(grader.course):
        assert not other.exists()


WRITER = """
import sys, time
from grader.course.folder import Course
from grader.gradebook.store import Gradebook
for visit in range(3):
    with Gradebook(Course.find()) as book:
        for number in range(10):
            book.log("", "note", f"{sys.argv[1]} {visit} {number}".ljust(2000))
            print(sys.argv[1], visit, number, flush=True)
            time.sleep(0.02)
"""


@pytest.mark.parametrize("options", [[], ["--multithreaded", "--enable-lock-forwarding"]], ids=["own", "shared"])
def test_two_machines_on_a_network_file_system_lose_no_acknowledged_write(course, tmp_path, options):
    """Two FUSE mounts of one folder have separate caches, as two machines do, and their own or shared locks."""
    mounts = []
    try:
        for name in ("one", "two"):
            (tmp_path / name).mkdir()
            command = ["bindfs", *options, course.root, tmp_path / name]
            if not shutil.which("bindfs") or subprocess.run(command, check=False, capture_output=True).returncode:
                pytest.skip("bindfs cannot mount a folder here")
            mounts.append(tmp_path / name)

        def write(mount):
            command = [sys.executable, "-c", WRITER, mount.name]
            return subprocess.run(command, cwd=mount, capture_output=True, text=True, timeout=120, check=False)

        with ThreadPoolExecutor(2) as threads:
            runs = list(threads.map(write, mounts))
    finally:
        for mount in mounts:
            subprocess.run(["fusermount", "-u", mount], check=True)
    acknowledged = {line for run in runs for line in run.stdout.splitlines()}
    with Gradebook(course) as book:
        assert acknowledged <= {entry.detail.strip() for entry in read_log(book)}
        assert book.value("PRAGMA integrity_check") == "ok"
    assert len(acknowledged) == 60, [run.stderr for run in runs]
