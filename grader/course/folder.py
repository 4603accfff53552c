"""Where things are in a course folder, and the secret that fixes its data and examples."""

import hmac
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from grader.course.config import PREDICTION_FILE, Config, config_error, read_config, read_toml
from grader.course.notebook import ReferenceNotebook, read_notebook, with_declared_parts
from grader.errors import UsageError

COURSE_FORMAT = 1
DRAFT_PREFIX = ".writing-"
_NOTEBOOK_LIBRARIES = ("matplotlib.pyplot", "IPython.display")

Split = Literal["quiz", "test"]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to fill. Afterwards `path` is the old file or the whole new one, readable by its owner alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as folder:
        (draft := Path(folder, path.name)).touch(0o600)
        yield draft
        _sync(draft)
        draft.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def new_secret() -> bytes:
    return secrets.token_hex(32).encode()


def derived_seed(secret: bytes, *purpose: str) -> int:
    """A number fixed by the secret, which tells nothing about the secret or about any other purpose's seed."""
    return int.from_bytes(hmac.digest(secret, "\0".join(purpose).encode(), "sha256")[:16])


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

    @property
    def has_private(self) -> bool:
        """False for a git clone of a course."""
        return (self.root / ".private").is_dir()

    @cached_property
    def private(self) -> Path:
        if not self.has_private:
            raise UsageError(
                f"{self.root}/.private/ is missing, as it is in a git clone. It holds the course's secret, sealed data"
                " and gradebook, and marks made without them would differ. Work in the original folder, or bring it"
                " back with `grader restore FILE .` from a `grader backup`. To start a new course from these"
                " assignments on purpose, with other data and no marks, run `grader init .` here."
            )
        return self.root / ".private"

    def create_private(self) -> None:
        """Give the course a secret of its own. Nothing else makes one, so a lost secret is never replaced unseen."""
        write_atomically(_kept_from_git(self.root / ".private", 0o700) / "secret", new_secret())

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
            raise UsageError(f"{path} is missing, and this course's data rest on it. Restore it from a backup.")
        secret = path.read_bytes().strip()
        if len(secret) < 32:
            raise UsageError(f"{path} is damaged. Restore it from a backup.")
        return secret

    def seed(self, *purpose: str) -> int:
        return derived_seed(self.secret, *purpose)

    def assignment_secret(self, name: str) -> bytes:
        """All that grading one assignment draws on. Another machine can be given it without the course's secret."""
        return f"{self.seed('assignment', name):032x}".encode()

    @property
    def data_key(self) -> bytes | None:
        """What the digests of the data sets are checked with."""
        return self.secret

    def assignment_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("assignments/*/assignment.toml"))

    def assignments(self, name: str | None = None) -> list["Assignment"]:
        """The one that is named, or else all."""
        return [self.assignment(one) for one in ([name] if name else self.assignment_names())]

    def assignment(self, name: str) -> "Assignment":
        if name not in (names := self.assignment_names()):
            raise UsageError(f"This course has no assignment {name!r}. It has: {', '.join(names) or 'none'}.")
        assignment = Assignment(self, name, read_config(self.root / "assignments" / name / "assignment.toml"))
        if assignment.notebook:
            return Assignment(self, name, with_declared_parts(assignment.config, assignment.notebook))
        if not assignment.config.subjects:
            remedy = "Add a [subjects.NAME] table for each thing to grade."
            raise config_error(assignment.config_path, "subjects", "it is missing", remedy)
        return assignment


class ExportedCourse(Course):
    """One assignment, copied to another machine. Its secret is that assignment's alone."""

    def assignment_secret(self, name: str) -> bytes:
        return self.secret

    @property
    def data_key(self) -> None:
        """The data was checked when it was exported."""


@dataclass(frozen=True)
class Assignment:
    course: Course
    name: str
    config: Config

    def seed(self, *purpose: str) -> int:
        return derived_seed(self.course.assignment_secret(self.name), *purpose)

    @cached_property
    def notebook(self) -> ReferenceNotebook | None:
        """The reference, if it is a notebook. A module of the same name comes first."""
        path = self.solution_dir / f"{self.name}.ipynb"
        return read_notebook(path) if path.is_file() and not path.with_suffix(".py").exists() else None

    @property
    def work_file(self) -> str:
        """The name of the module or notebook that students hand in, if it `has_code`."""
        return f"{self.name}.{'ipynb' if self.notebook else 'py'}"

    @property
    def prediction_files(self) -> dict[str, str]:
        """The name of each file of predictions that students hand in, by its subject."""
        return {name: f"{name}.csv" for name, one in self.config.subjects.items() if one.kind == PREDICTION_FILE}

    @property
    def has_code(self) -> bool:
        """False for a contest that takes predictions alone. It has neither a reference nor a starter."""
        return bool(self.notebook) or len(self.prediction_files) < len(self.config.subjects)

    @property
    def files_to_hand_in(self) -> list[str]:
        return [*[self.work_file] * self.has_code, *self.prediction_files.values()]

    @property
    def libraries(self) -> list[str]:
        """The modules that students may import, beyond the usual ones."""
        return list(dict.fromkeys([*self.config.libraries, *(_NOTEBOOK_LIBRARIES if self.notebook else ())]))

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
        path = self.solution_dir / self.work_file
        if self.has_code and not path.is_file():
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
