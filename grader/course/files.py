"""Move sets of files between memory, a folder and a zip."""

import io
import zipfile
from collections.abc import Callable, Container
from pathlib import Path

from grader.course.config import config_error
from grader.course.folder import Assignment

# Contents, by relative POSIX path.
Files = dict[str, bytes]


def read_files(folder: Path, skip: Callable[[str], bool] = lambda _: False) -> Files:
    """Every file below `folder`, except where `skip` accepts its name or that of a folder on the way."""
    paths = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {name.as_posix(): path.read_bytes() for name, path in paths.items() if not any(map(skip, name.parts))}


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}


def zipped(files: Files, executable: Container[str] = ()) -> bytes:
    """The same files always give the same bytes."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in executable else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, 3)
    return buffer.getvalue()


def assignment_files(assignment: Assignment) -> Files:
    """Its public and solution folders, by path within the course. Students' pinned work is never included."""
    files: Files = {}
    for folder in (assignment.public_dir, assignment.solution_dir):
        found = read_files(folder, lambda name: name in ("pinned", "__pycache__") or name.startswith("."))
        files |= under(folder.relative_to(assignment.course.root).as_posix(), found)
    return files


def released_files(assignment: Assignment) -> Files:
    """The files named under `release`, which lie beside a student's work both at home and during grading."""
    files, folder = {}, assignment.public_dir
    for name in assignment.config.release:
        path = (folder / name).resolve()
        is_plain = not (Path(name).is_absolute() or ".." in Path(name).parts)
        if not (is_plain and path.is_relative_to(folder.resolve()) and path.is_file()):
            remedy = f"Name a file, not a link, inside {folder}."
            raise config_error(assignment.config_path, "release", f"{name!r} cannot be released", remedy)
        files[Path(name).as_posix()] = path.read_bytes()
    return files


def helper_modules(assignment: Assignment) -> Files:
    """The modules beside the reference that it may import."""
    paths = (path for path in assignment.solution_dir.glob("*.py") if path.name != assignment.work_file)
    return {p.name: p.read_bytes() for p in paths if not p.name.startswith(("test_", "conftest.", "anchors."))}
