"""The one guard on every file that a command writes for the user: it replaces only its own earlier output."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grader.course.folder import Course, replacing
from grader.errors import UsageError

STDOUT = Path("-")
_RESERVED_FOLDERS = {
    ".private": "among the course's private files",
    "release": "among the files that students get",
    "assignments": "among the files that students may see",
    "solutions": "among the course's solutions and checks",
}


class OutputFile:
    """A place for one `kind` of file. Making one checks the place, so do that before any slow work.

    `force` is None for a command that has no --force.
    """

    def __init__(self, course: Course, path: Path, kind: str, *, force: bool | None = None) -> None:
        self.path, self._course, self._kind, self._force = path, course, kind, force
        if path != STDOUT:
            require_outside_course_files(course, path)
            self._require_replaceable()

    def __str__(self) -> str:
        return "standard output" if self.path == STDOUT else str(self.path)

    @property
    def _written(self) -> Path:
        """A line for each output so far, with its kind and its digest. An edited output matches none."""
        return self._course.root / "exports" / ".written"

    def _line(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {self._kind}"

    def _require_replaceable(self) -> None:
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder. Give the name of a file.")
        if self._force or not (self.path.is_file() and self.path.stat().st_size):
            return
        if not (self._written.exists() and self._line(self.path) in self._written.read_text("utf-8").splitlines()):
            raise UsageError(
                f"{self.path} exists, and is not an unchanged earlier {self._kind}, so it was left alone."
                f" Name another file, or {'move this one away' if self._force is None else 'replace it with --force'}."
            )

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a file to fill, which then takes the place of the output."""
        with replacing(self.path.resolve()) as draft:
            yield draft
            self._require_replaceable()  # Somebody may have saved a file there in the meantime.
            with (self._course.exports / self._written.name).open("a", encoding="utf-8") as written:
                written.write(f"{self._line(draft)}\n")

    @property
    def is_stream(self) -> bool:
        """A pipe or a device is written to, and never replaced."""
        return self.path == STDOUT or (self.path.exists() and not self.path.is_file())

    def save(self, content: bytes) -> None:
        if self.path == STDOUT:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        elif self.is_stream:
            self.path.write_bytes(content)
        else:
            with self.draft() as draft:
                draft.write_bytes(content)


def require_outside_course_files(course: Course, path: Path) -> None:
    for name, place in _RESERVED_FOLDERS.items():
        if path.resolve().is_relative_to((course.root / name).resolve()):
            raise UsageError(f"{path} is {place}. Name a file elsewhere.")
    if path.resolve().is_relative_to((course.root / "exports").resolve()):
        _ = course.exports  # This creates the folder and its .gitignore.
