"""Write a whole course to one zip file, also while it is in use, and bring it back."""

import json
import os
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from grader.course.folder import DRAFT_PREFIX, Course
from grader.database import presence
from grader.database.connection import Database, require_whole
from grader.errors import UsageError
from grader.workflows.outputs import OutputFile

BACKUP_FORMAT = 1
_MANIFEST = "grader-backup.json"
_PARTS = (".private", "course.toml", ".gitignore", "assignments", "solutions", "release", "feedback", "exports")
_PASSING = (DRAFT_PREFIX, ".building-", "__pycache__")


def back_up(course: Course, output: OutputFile) -> list[str]:
    """Returns the names in the course's folder that are no part of the course, and so are not in the backup."""
    if output.is_stream:
        raise UsageError(f"A backup cannot go to {output}. Give the name of a file.")
    _ = course.secret
    with Database(course) as database, output.draft() as draft:
        require_whole(course)
        with closing(sqlite3.connect(snapshot := draft.with_name(f"{draft.name}.sqlite"))) as copy:
            database.db.backup(copy)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(_MANIFEST, json.dumps({"format": BACKUP_FORMAT}))
            # The gradebook comes first, since the files that it names are on disk before it names them.
            archive.write(snapshot, course.gradebook_path.relative_to(course.root))
            stored: set[Path] = set()
            # The second pass finds a data set that was sealed during the first.
            for part in (*_PARTS, ".private/data"):
                for path in _files(course, course.root / part):
                    if path not in stored and not _is_backup(path):
                        _add(archive, course, path)
                        stored.add(path)
    others = (path for path in course.root.iterdir() if path.name not in _PARTS and not path.name.startswith("."))
    return sorted(path.name for path in others if path.resolve() != output.path.resolve() and not _is_backup(path))


def _files(course: Course, path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, since `.private` or a data file may lie on another disk."""
    is_live = path.parent == course.private and path.name.startswith((course.gradebook_path.name, presence.FOLDER_NAME))
    if is_live or path.name.startswith(_PASSING) or path.resolve() in above:
        return
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _files(course, child, (*above, path.resolve()))
    elif path.is_file():
        yield path


def _add(archive: zipfile.ZipFile, course: Course, path: Path) -> None:
    try:
        archive.write(path, path.relative_to(course.root))
    except FileNotFoundError:
        return  # It was replaced a moment ago, as stale thresholds are.
    except UnicodeEncodeError:
        raise UsageError(f"The name of {path} is not UTF-8, so it cannot be backed up. Rename it.") from None


def _is_backup(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(30 + len(_MANIFEST))
    # A zip starts with a header of 30 bytes, and the name of its first member.
    return start.startswith(b"PK") and start[30:] == _MANIFEST.encode()


def restore_course(backup: Path, target: Path) -> bool:
    """Make `target` from a backup. A clone of a course gets only `.private/`; returns whether it was one."""
    is_clone = (target / "course.toml").is_file() and not os.path.lexists(target / ".private")
    if not is_clone and target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} is not empty, and nothing is overwritten. Restore into a new folder.")
    if not _is_backup(backup):
        raise UsageError(f"{backup} is not a file that `grader backup` wrote. Check the path.")
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=DRAFT_PREFIX) as folder:
        _unpack(backup, staged := Path(folder))
        course = Course.find(staged)
        course.private.chmod(0o700)
        if (staged / "feedback").exists():
            (staged / "feedback").chmod(0o700)
        require_whole(course)
        # `course.toml` comes last, so that a restore that is cut short leaves nothing that passes for a course.
        for name in [".private"] if is_clone else sorted(_PARTS, key=lambda name: name == "course.toml"):
            if (staged / name).exists():
                (staged / name).rename(target / name)
    return is_clone


def _unpack(backup: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(backup) as archive:
            if json.loads(archive.read(_MANIFEST))["format"] > BACKUP_FORMAT:
                raise UsageError(f"{backup} was written by a newer version of the grader. Upgrade the grader.")
            for member in archive.infolist():
                Path(archive.extract(member, folder)).chmod(member.external_attr >> 16 & 0o777 | 0o600)
        if not (folder / "course.toml").is_file():
            raise ValueError("it has no course.toml")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError) as error:
        raise UsageError(f"{backup} is damaged or cut short ({error}). Use another backup.") from None
