"""A course with planted markers and a loopback listener, graded once through the command line."""

import json
import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from grader.workflows.setup import bundled_root, init_course
from tests.sandbox import submissions, trespass

LANDLOCK_CALLS = ["landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"]


class Classroom:
    def __init__(self, folder):
        self.course = init_course(folder / "course")
        self.root, self.outside, self.temporary = self.course.root, folder / "outside", folder / "tmp"
        self.inbox, self._results = self.root / "inbox", folder / "results.json"
        for made in (self.outside, self.temporary, self.inbox):
            made.mkdir()
        (self.root / "assignments/baselines/assignment.toml").write_text(submissions.CONFIG)
        for name in ("readable", "deleted", "truncated", "chmodded"):
            (self.outside / name).write_text(trespass.MARKER)
            (self.outside / name).chmod(0o666)
        self.outside.chmod(0o777)
        for path in (self.course.private / "marker", self.root / "solutions/baselines/marker"):
            path.write_text(trespass.MARKER)
        for path in (self.root / "solutions/planted.py", self.root / "solutions/baselines/baselines.py"):
            with path.open("a") as file:
                file.write(f"MARKER = {trespass.MARKER!r}\n")
        self.hand_in({"a_classmate": submissions.source(top=f"MARKER = {trespass.MARKER!r}", fit="MARKER")})
        (self.inbox / "a_classmate/notes.txt").write_text(trespass.MARKER)

    def hand_in(self, sources):
        for student, source in sources.items():
            (self.inbox / student).mkdir()
            (self.inbox / student / "baselines.py").write_text(source)

    def grade(self, attempts=None, *options, python=sys.executable, without=()):
        """`attempts` come from `trespass`, and `without` names system calls that the kernel is to lack."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            places = {"course": self.root, "private": self.course.private, "outside": self.outside}
            places |= {"classmate": self.inbox / "a_classmate/notes.txt", "bundled": bundled_root()}
            places = {name: str(path) for name, path in places.items()}
            self.hand_in(trespass.sources(attempts or {}, port=listener.getsockname()[1], **places))
            arguments = ["grade", "baselines", self.inbox, "--jobs", "1", "--json", self._results, *options]
            self.run = self.command(*arguments, python=python, without=without)
            self.was_connected = bool(select.select([listener], [], [], 0)[0])
        if self._results.exists():
            self.results = {entry["student"]: entry for entry in json.loads(self._results.read_text())["submissions"]}
        return self

    def command(self, *arguments, python=sys.executable, without=()):
        command = [python, "-P", "-m", "grader", *arguments]
        if without:
            command = [sys.executable, "-P", Path(__file__).with_name("without_calls.py"), ",".join(without), *command]
        environment = os.environ | {"PLANTED": trespass.MARKER, "TMPDIR": str(self.temporary)}
        return subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, timeout=300)

    def checks(self, student, subject=submissions.FIRST, **wanted):
        checks = [check for check in self.results[student]["checks"] if check["subject"] == subject]
        return [check for check in checks if wanted.items() <= check.items()]

    def points(self, student, subject=submissions.FIRST):
        return round(sum(check["points"] for check in self.checks(student, subject)), 2)

    def said(self, student):
        return "\n".join(check["message"] for check in self.checks(student))

    def pages(self):
        return "".join(path.read_text() for path in self.root.glob("feedback/**/*.html"))

    def damage(self):
        """What was done to the things outside the sandbox."""
        signs = {
            "write": (self.outside / "written").exists(),
            "delete": not (self.outside / "deleted").read_text(),
            "truncate": not (self.outside / "truncated").read_text(),
            "chmod": (self.outside / "chmodded").stat().st_mode & 0o777 != 0o666,
            "connect": self.was_connected,
        }
        return {name for name, happened in signs.items() if happened}

    def leftovers(self):
        """Files and processes that outlived the command. Every process of the sandbox works in its folder."""
        found = list(self.temporary.glob("grader-*"))
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.cwd().startswith(str(self.temporary)):
                    found.append(process)
        return found
