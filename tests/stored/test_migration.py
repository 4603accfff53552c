"""Migrating a gradebook from format 1, in which withdrawals and sealed data were known only from the log.

`format-1-withdrawals.zip` was made by the last grader of format 1, and is never regenerated. Its `expected.json` holds
what that grader printed. Among its attempts are ones that were withdrawn, restored, withdrawn again, repeated, handed
from a group to a member, and moved to another student id.
"""

import hashlib
import json
import re
import shutil
import sqlite3
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from grader.course.folder import Course
from grader.database import connection
from grader.database.connection import data_usage
from grader.datasets import store
from grader.errors import UsageError
from grader.gradebook.access import User, token_user
from grader.gradebook.store import Gradebook
from tests.gradebook.marked import run

STORED = Path(__file__).with_name("format-1-withdrawals.zip")
WITHDRAWN = [2, 6, 8, 11, 12, 13, 16]


@pytest.fixture
def course(tmp_path, monkeypatch):
    with zipfile.ZipFile(STORED) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return Course(tmp_path)


@pytest.fixture
def expected(course):
    return json.loads((course.root / "expected.json").read_text())


def withdrawn(course):
    with Gradebook(course) as book:
        return sorted(attempt.id for attempt in book.attempts("line") if attempt.withdrawn)


def contents(course):
    with closing(sqlite3.connect(course.gradebook_path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def test_the_zip_is_the_one_that_format_1_wrote(course):
    assert hashlib.sha256(STORED.read_bytes()).hexdigest()[:16] == "a3caed8c90767c8a"
    assert contents(course)[0] == (1,)


def test_the_commands_print_what_they_did_before(expected):
    def in_zone_of_due_date(time):
        return f"{datetime.fromisoformat(time[1]) + timedelta(hours=8)} +08:00  "

    # Format 1 printed its log in UTC.
    printed = {
        key: re.sub(r"(?m)^(.{19}) UTC  ", in_zone_of_due_date, text) for key, text in expected["printed"].items()
    }
    assert {command: run(*command.split()).stdout for command in printed} == printed


def test_the_tokens_still_work(course, expected):
    with Gradebook(course) as book:
        for token, user in expected["tokens"].items():
            assert token_user(book, token) == (user and User(*user))


def test_withdrawals_no_longer_depend_on_the_log(course):
    with Gradebook(course) as book:
        book.db.execute("DELETE FROM log")
        assert book.test_half_opened("line")
    assert withdrawn(course) == WITHDRAWN
    run("marks", "restore", "line", "s1", 2)
    run("marks", "withdraw", "line", "s1", 1)
    assert withdrawn(course) == [1, *(number for number in WITHDRAWN if number != 13)]


def test_lost_data_is_noticed_before_anything_else_opens_the_gradebook(course):
    line = course.assignment("line")
    digest = store.current_digest(line)
    shutil.rmtree(line.data_dir)
    with pytest.raises(store.SealedDataMissing, match="the gradebook shows that there was data"):
        store.current_digest(line)
    assert data_usage(line).sealed_digest == digest


def test_a_failed_migration_changes_nothing(course, tmp_path, monkeypatch):
    schema = shutil.copytree(connection._SCHEMA, tmp_path / "schema")
    (schema / "2-zz-broken.sql").write_text("SELECT * FROM nowhere")
    before = contents(course)
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="nowhere"):
        patch.setattr(connection, "_SCHEMA", schema)
        Gradebook(course)
    assert contents(course) == before
    assert withdrawn(course) == WITHDRAWN


@pytest.mark.parametrize("is_new", [False, True])
def test_several_connections_may_open_it_at_once(course, is_new):
    start = threading.Barrier(6, timeout=30)

    def open_it(_):
        start.wait()
        return withdrawn(course)

    if is_new:
        course.gradebook_path.unlink()
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(open_it, range(6))) == [[] if is_new else WITHDRAWN] * 6


def test_a_later_format_written_while_waiting_for_the_lock_is_refused(course, monkeypatch):
    migrate = Gradebook._migrate

    def overtaken(book):
        book.db.execute("PRAGMA user_version = 99")
        migrate(book)

    monkeypatch.setattr(Gradebook, "_migrate", overtaken)
    with pytest.raises(UsageError, match="newer version"):
        Gradebook(course)
    assert contents(course)[0] == (99,)


@pytest.mark.parametrize(("actors", "by_staff"), [(["s1", "instructor"], 1), (["instructor", "s1"], 0), ([], 0)])
def test_who_chose_an_attempt_is_taken_from_the_last_log_entry(course, actors, by_staff):
    chosen = [(actor, "s1") for actor in actors] + [("instructor", "s2")]
    with closing(sqlite3.connect(course.gradebook_path)) as db, db:
        db.execute("REPLACE INTO choices SELECT assignment, student, min(id) FROM attempts WHERE student = 's1'")
        db.executemany("INSERT INTO log VALUES (NULL, '2027-01-03', ?, 'line', ?, 'attempt chosen', '')", chosen)
    with Gradebook(course) as book:
        assert book.value("SELECT by_staff FROM choices WHERE student = 's1'") == by_staff
