"""Make a new course from the bundled one."""

import shutil
from pathlib import Path

import grader
from grader.course.folder import COURSE_FORMAT, Course
from grader.errors import UsageError

_GITIGNORE = """\
__pycache__/
.venv/
# The secret, the sealed data, the gradebook, and students' feedback.
.private/
/feedback/
# The parts of a release that depend on the secret, or are copies.
/release/*.zip
/release/*/data/
/release/*/selfcheck/
/release/*/SEALED.md
"""


def bundled_root() -> Path:
    """A wheel carries the bundled course inside the package; in a checkout it lies beside it."""
    package = Path(grader.__file__).resolve().parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def init_course(path: Path) -> Course:
    taken = [name for name in ("course.toml", "assignments", "solutions", ".private") if (path / name).exists()]
    if taken:
        raise UsageError(f"{path} already holds {taken[0]}. Choose a new or empty folder.")
    path.mkdir(parents=True, exist_ok=True)
    for name in ("assignments", "solutions"):
        shutil.copytree(
            bundled_root() / name,
            path / name,
            ignore=shutil.ignore_patterns("__pycache__"),
            copy_function=shutil.copyfile,
        )
    (path / "course.toml").write_text(f'title = "Machine learning"\nformat = {COURSE_FORMAT}\n')
    with (path / ".gitignore").open("a") as file:
        file.write(_GITIGNORE)
    course = Course(path.resolve())
    _ = course.secret
    return course
