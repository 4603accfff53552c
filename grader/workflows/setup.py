"""Make a new course from the bundled one, a new assignment in a course, or the demo's sample class."""

import keyword
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grader
from grader.course.files import write_files
from grader.course.folder import COURSE_FORMAT, Assignment, Course
from grader.course.starter import as_work_file, reference_source, starter_source
from grader.course.variants import read_variants, variant_source
from grader.errors import UsageError

_TAKEN_NAMES = {
    "numpy",
    "scipy",
    "pandas",
    "sklearn",
    "pytest",
    "grader",
    "selfcheck",
    "conftest",
    "explore",
    "anchors",
}
_GITIGNORE = """\
__pycache__/
.venv/
# The secret, the sealed data, the gradebook, and students' feedback.
.private/
/feedback/
# Exported marks and the site's tokens.
/exports/
/marks*.csv
/tokens*.csv
# Backups, which hold all of the above, and downloads of students' work.
/*.zip
# The parts of a release that depend on the secret, or are copies.
/release/*.zip
/release/*/data/
/release/*/selfcheck/
/release/*/SEALED.md
/release/*/handout.md
/release/*/*.ipynb
"""
# By assignment, the variant that each student of the demo hands in.
_SAMPLE_CLASSES = {
    "baselines": {
        "s01": "with_pandas",
        "s02": "pandas_no_return",
        "s03": "pandas_no_fallback",
        "s04": "pandas_swapped_weights",
        "s05": "pandas_shared_table",
        "s06": "pandas_syntax_error",
    },
    "first_models": {"s01": "scores_afterwards", "s02": "count_typed_in", "s03": "learns_from_both_files"},
}


def bundled_root() -> Path:
    """The folder of the bundled course: inside the package in a wheel, and beside it in a checkout."""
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
    (path / "course.toml").write_text(f'title = "Machine learning"\nformat = {COURSE_FORMAT}\n', "utf-8")
    with (path / ".gitignore").open("a") as file:
        # An existing file may lack its last line break.
        file.write("\n" * bool(file.tell()) + _GITIGNORE)
    course = Course(path.resolve())
    course.create_private()
    return course


@contextmanager
def course_for_testing(course: Course) -> Iterator[Course]:
    """The course itself, or for a clone, a view of it with a temporary secret. Nobody's marks may be made in it."""
    if course.has_private:
        yield course
        return
    with tempfile.TemporaryDirectory(prefix="course-") as folder:
        view = Course(Path(folder).resolve())
        for name in ("course.toml", "assignments", "solutions", "release"):
            (view.root / name).symlink_to(course.root / name)
        view.create_private()
        try:
            yield view
        except UsageError as error:
            raise UsageError(str(error).replace(str(view.root), str(course.root))) from None


def require_free_name(course: Course, name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,60}", name) or keyword.iskeyword(name) or name.startswith("test_"):
        raise UsageError(
            f"{name!r} cannot name a Python module. Use lower-case letters, digits and _, as in hw3_trees."
        )
    if name in sys.stdlib_module_names or name in _TAKEN_NAMES:
        raise UsageError(f"A file called {name}.py would hide a module that is needed. Choose another name.")
    if any((course.root / folder / name).exists() for folder in ("assignments", "solutions")):
        raise UsageError(f"This course already has an assignment {name}. Choose another name.")


def new_assignment(course: Course, name: str) -> list[Path]:
    """Write a small working assignment for the instructor to rewrite. Returns its files."""
    require_free_name(course, name)
    public, hidden = course.root / "assignments" / name, course.root / "solutions" / name
    targets = {
        "assignment.toml": public / "assignment.toml",
        "handout.md": public / "handout.md",
        "reference.py": hidden / f"{name}.py",
        "test_hidden.py": hidden / "test_hidden.py",
        "variants.toml": hidden / "variants.toml",
    }
    for template, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("skeleton") / f"{template}.in", target)
    return list(targets.values())


def write_sample_class(assignment: Assignment, folder: Path) -> None:
    """Write a small mixed class, made from the bundled variants."""
    variants, chosen = read_variants(assignment).variants, _SAMPLE_CLASSES[assignment.name]
    sources = {student: variant_source(assignment, name, variants[name]) for student, name in chosen.items()}
    sources |= {"s07": starter_source(assignment), "s08": reference_source(assignment)}
    for student, source in sources.items():
        write_files(folder / student, dict([as_work_file(assignment, source)]))
