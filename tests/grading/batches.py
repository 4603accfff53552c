"""A very small assignment, and a `grader grade` that can be disturbed while it runs."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil

REFERENCE = "def double(x):\n    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION\n"
HIDDEN = """
import os, signal
from grader import check

@check("double", points=2, hint="Multiply by two.")
def test_values(subject):
    answer = subject(4)
    if answer == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)
    assert answer == 8
"""


def add_double(course):
    for path, text in {
        "assignments/double/assignment.toml": 'title = "Double"\n[subjects.double]\n',
        "solutions/double/double.py": REFERENCE,
        "solutions/double/test_hidden.py": HIDDEN,
    }.items():
        (course.root / path).parent.mkdir(exist_ok=True)
        (course.root / path).write_text(text)
    return course.assignment("double")


def hand_in(inbox, student, body):
    (inbox / student).mkdir(parents=True, exist_ok=True)
    (inbox / student / "double.py").write_text(f"import time\n\ndef double(x):\n    {body}  # {student}\n")


def write_class(inbox, count, pause=0.0):
    """Every third student is wrong. Returns the marks that they deserve."""
    marks = {f"s{number:03}": 2.0 if number % 3 else 0.0 for number in range(count)}
    for student, mark in marks.items():
        hand_in(inbox, student, f"time.sleep({pause}); return {2 if mark else 3} * x")
    return marks


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def query(course, sql):
    existing = f"file:{course.gradebook_path}?mode=rw"  # There may be no gradebook yet.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(existing, uri=True)) as db:
        return db.execute(sql).fetchall()
    return []


def recorded(course):
    """Every stored result's student and score, oldest first."""
    return query(course, "SELECT student, score FROM results JOIN attempts a ON attempt = a.id ORDER BY results.id")


def using(temp):
    """The live workers, warm parents and submissions whose temporary files are under `temp`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(temp) in " ".join([*process.cmdline(), process.cwd()]):
                found.append(process)
    return found


def assert_clears_up(temp):
    until(lambda: not using(temp) and not list(temp.glob("grader-*")), seconds=20)


class Grading(subprocess.Popen):
    def __init__(self, course, inbox, temp, *options, assignment="double", prefix=(), **popen):
        temp.mkdir(exist_ok=True)
        super().__init__(
            [*prefix, sys.executable, "-P", "-m", "grader", "grade", assignment, str(inbox), *options],
            cwd=course.root,
            env=os.environ | {"TMPDIR": str(temp)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **popen,
        )

    def finish(self, code=0):
        """Returns what it wrote to standard error."""
        try:
            _, errors = self.communicate(timeout=120)
        finally:
            self.kill()
        assert self.returncode == code and "Traceback" not in errors, errors
        return errors
