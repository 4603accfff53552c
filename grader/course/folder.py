"""Where things are in a course folder, and the secret that fixes its data and examples."""

import hmac
import os
import secrets
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from grader.course.config import Config, read_config, read_toml
from grader.errors import UsageError

COURSE_FORMAT = 1

Split = Literal["quiz", "test"]


def write_atomically(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one, readable by its owner alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, path.name)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def new_secret() -> bytes:
    return secrets.token_hex(32).encode()


def _kept_from_git(folder: Path, mode: int = 0o777) -> Path:
    """For marks and secrets, since a course folder is often a repository."""
    folder.mkdir(mode, exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    return folder


@dataclass(frozen=True)
class Course:
    root: Path

    @classmethod
    def find(cls, start: Path | None = None) -> "Course":
        """The course that holds `start`, by default the working directory."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            if (folder / "course.toml").is_file():
                course = cls(folder)
                if course._settings.get("format", COURSE_FORMAT) != COURSE_FORMAT:
                    raise UsageError(f"{folder} was made by a newer version of the grader. Upgrade the grader.")
                return course
        raise UsageError(f"{start} is not inside a course. Change to one, or make one with `grader init DIR`.")

    @cached_property
    def _settings(self) -> dict[str, object]:
        return read_toml(self.root / "course.toml")

    @property
    def title(self) -> str:
        return str(self._settings.get("title", self.root.name))

    @cached_property
    def private(self) -> Path:
        return _kept_from_git(self.root / ".private", 0o700)

    @cached_property
    def exports(self) -> Path:
        return _kept_from_git(self.root / "exports")

    def release_zip(self, name: str) -> Path:
        return self.root / "release" / f"{name}.zip"

    @property
    def gradebook_path(self) -> Path:
        return self.private / "gradebook.sqlite"

    @cached_property
    def secret(self) -> bytes:
        path = self.private / "secret"
        if not path.exists():
            if any(self.private.glob("data/*/*.npz")):
                raise UsageError(f"{path} is missing, and this course's data rest on it. Restore it from a backup.")
            write_atomically(path, new_secret())
        secret = path.read_bytes().strip()
        if len(secret) < 32:
            raise UsageError(f"{path} is damaged. Restore it from a backup.")
        return secret

    def seed(self, *purpose: str) -> int:
        """A number fixed by the secret, which tells nothing about the secret or about any other purpose's seed."""
        return int.from_bytes(hmac.digest(self.secret, "\0".join(purpose).encode(), "sha256")[:16])

    def assignment_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("assignments/*/assignment.toml"))

    def assignments(self, name: str | None = None) -> list["Assignment"]:
        """The one that is named, or else all."""
        return [self.assignment(one) for one in ([name] if name else self.assignment_names())]

    def assignment(self, name: str) -> "Assignment":
        if name not in (names := self.assignment_names()):
            raise UsageError(f"This course has no assignment {name!r}. It has: {', '.join(names) or 'none'}.")
        return Assignment(self, name, read_config(self.root / "assignments" / name / "assignment.toml"))


@dataclass(frozen=True)
class Assignment:
    course: Course
    name: str
    config: Config

    @property
    def module_file(self) -> str:
        """The name of the file that students hand in."""
        return f"{self.name}.py"

    @property
    def public_dir(self) -> Path:
        return self.course.root / "assignments" / self.name

    @property
    def config_path(self) -> Path:
        return self.public_dir / "assignment.toml"

    @property
    def solution_dir(self) -> Path:
        return self.course.root / "solutions" / self.name

    @property
    def reference_path(self) -> Path:
        path = self.solution_dir / self.module_file
        if not path.is_file():
            raise UsageError(f"{path} is missing. Put the reference solution there.")
        return path

    @property
    def release_dir(self) -> Path:
        return self.course.root / "release" / self.name

    @property
    def release_zip(self) -> Path:
        return self.course.release_zip(self.name)

    @property
    def data_dir(self) -> Path:
        return self.course.private / "data" / self.name

    def feedback_dir(self, split: Split) -> Path:
        return self.course.root / "feedback" / self.name / split
