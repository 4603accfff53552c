"""Write the files that commands are asked for."""

import sys
from pathlib import Path

from grader.course.folder import Course, write_atomically
from grader.errors import UsageError

STDOUT = Path("-")


def spare_private_files(course: Course, *paths: Path | None) -> None:
    """Refuse an output path that would overwrite the secret, the sealed data or the gradebook."""
    for path in filter(None, paths):
        if path.resolve() == course.gradebook_path.resolve():
            raise UsageError(f"{path} is this course's own gradebook. Name another file.")
        if path.resolve().is_relative_to(course.private.resolve()):
            raise UsageError(f"{path} is among the course's private files. Name a file elsewhere.")
        if path.resolve().is_relative_to((course.root / "exports").resolve()):
            _ = course.exports  # This creates the folder and its .gitignore.


def save(content: bytes, output: Path) -> None:
    if output == STDOUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    elif output.is_dir():
        raise UsageError(f"{output} is a folder. Give --output the name of a file.")
    elif output.exists() and not output.is_file():
        output.write_bytes(content)  # A pipe or a device must not be replaced.
    else:
        write_atomically(output.resolve(), content)
