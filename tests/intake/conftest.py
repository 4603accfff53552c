from dataclasses import replace

import pytest

from grader.gradebook.store import Gradebook
from grader.intake.entry import Wanted
from grader.workflows.collect import collect
from tests.helpers import bare_course
from tests.intake.downloads import write
from tests.intake.samples import STARTER

CONFIG = 'title = "Baselines"\n[subjects.GlobalMeanRS]\n[subjects.UserMeanRS]\n'


class Inbox:
    """A bare course, and a short way to collect downloads into it."""

    def __init__(self, course, book):
        self.course, self.book, self.downloads = course, book, 0

    def write(self, files, suffix=".zip"):
        self.downloads += 1
        return write(self.course.root / f"download{self.downloads}{suffix}", files)

    def collect(self, source, suffix=".zip", assignment="baselines", **options):
        path = self.write(source, suffix) if isinstance(source, dict) else source
        return collect(self.course.assignment(assignment), path, self.book, **options)

    def tags(self, assignment="baselines"):
        """For each student, the tag that `samples.answer` put in the work that counts."""
        works = {student: self.book.work(attempt) for student, attempt in self.book.counting(assignment).items()}
        return {
            student: work.files[work.entry].decode().split("TAG = ")[1].strip("'\n") if work.entry else None
            for student, work in works.items()
        }


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    course = bare_course(tmp_path)
    write(tmp_path, {f"assignments/{name}/assignment.toml": CONFIG for name in ("baselines", "regression")})
    (tmp_path / "course.toml").write_text("format = 1\n")
    real = Wanted.of
    monkeypatch.setattr(Wanted, "of", lambda assignment: replace(real(assignment), read_starter=lambda: STARTER))
    with Gradebook(course) as book:
        book.db.execute("PRAGMA synchronous = OFF")
        yield Inbox(course, book)


@pytest.fixture(params=[".zip", ""], ids=["zipped", "unpacked"])
def suffix(request):
    return request.param
