"""Make assignments of nbgrader's source notebooks, and name what could not be carried over."""

import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from grader.course.files import Files, read_files, under, write_files
from grader.course.folder import Assignment, Course
from grader.course.notebook import ReferenceNotebook, as_text, grade_id, read_notebook
from grader.course.starter import reference_source, starter_source
from grader.errors import UsageError, listing
from grader.grading.batch import CourseCodeGrader
from grader.grading.pool import Pool
from grader.intake.entry import bare_code, imported_names
from grader.release.contents import ALWAYS_IMPORTABLE
from grader.tasks.notebook_test import uses_autotest
from grader.workflows.setup import require_free_name

# nbgrader allows each cell this long.
_SECONDS = 30
_MAX_RELEASED_BYTES = 100_000_000


def source_notebooks(path: Path) -> dict[str, Path]:
    """By the name that each will have. Notebooks of the same name are told apart by their folders."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give a source notebook, or a folder of them.")
    top = path / "source" if (path / "source").is_dir() else path
    found = [path] if path.is_file() else sorted(top.rglob("*.ipynb"))
    found = [one for one in found if ".ipynb_checkpoints" not in one.parts and read_notebook(one).points]
    if not found:
        raise UsageError(f"{path} has no graded cell. Give a notebook from nbgrader's `source` folder, or that folder.")
    stems = Counter(_name(one.stem) for one in found)
    named = {
        _name(one.stem if stems[_name(one.stem)] == 1 else f"{one.resolve().parent.name}_{one.stem}"): one
        for one in found
    }
    if len(named) < len(found):
        raise UsageError(f"Two notebooks in {path} would get the same name. Rename one, or import them one by one.")
    return named


def _name(text: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:55]
    return name if re.match(r"(?!test_)[a-z]", name) else f"hw_{name}"


def import_notebook(course: Course, name: str, path: Path, pool: Pool) -> list[str]:
    """Write the assignment, and return what to tell the instructor. The notebook is copied unchanged."""
    require_free_name(course, name)
    notebook = read_notebook(path)
    _ = notebook.starter  # A wrong marker is reported before anything is written.
    language = json.loads(notebook.content).get("metadata", {}).get("kernelspec", {}).get("language", "python")
    if str(language).lower() != "python":
        raise UsageError(f"{path} is a notebook in {language}. Only Python can be graded.")
    files, remarks = _files_beside(notebook)
    libraries, missing = _libraries(notebook, files)
    if missing:
        remarks.append(f"It imports {listing(missing)}. Install that beside the grader, and list it under `libraries`.")
    by_hand = {grade_id(cell): "it uses AUTOTEST" for cell in notebook.having("test") if uses_autotest(cell.text)}
    public, hidden = course.root / "assignments" / name, course.root / "solutions" / name

    def configured() -> Assignment:
        write_files(public, {"assignment.toml": _configuration(notebook, libraries, files, by_hand).encode()})
        return course.assignment(name)

    with _removed_on_failure(public, hidden):
        write_files(public, files)
        write_files(hidden, {f"{name}.ipynb": notebook.content})
        assignment = configured()
        failing, free = _try_tests(CourseCodeGrader(assignment, pool))
        by_hand |= failing
        config = configured().config
    remarks += [
        f"The test {test} is left to be marked by hand, because {why}" + "." * (why[-1] != ".")
        for test, why in by_hand.items()
    ]
    if free:
        remarks.append(f"The empty starter passes {listing(free)}. Strengthen that, or `grader release` will refuse.")
    if worthless := [test for test, points in notebook.points.items() if not points]:
        remarks.append(f"These cells are worth no points, and are not graded: {listing(worthless)}.")
    automatic, manual = sum(one.points for one in config.subjects.values()), sum(config.by_hand.values())
    return [f"Imported {path} as {name}: {automatic:g} points by tests, and {manual:g} by hand.", *remarks]


@contextmanager
def _removed_on_failure(*folders: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def _files_beside(notebook: ReferenceNotebook) -> tuple[Files, list[str]]:
    """Only those that the starter names are released, since any other could hold an answer."""
    folder, text = notebook.path.parent, "\n".join(cell.text for cell in notebook.starter)
    modules = imported_names(bare_code(".py", as_text(notebook.starter).encode()))
    files, others = {}, []
    for top in sorted(folder.iterdir()):
        if top.name.startswith((".", "__")) or top.suffix == ".ipynb":
            continue
        is_named = (
            re.search(rf"""['"`(/]{re.escape(top.name)}['"`)/]""", text) or top.name.removesuffix(".py") in modules
        )
        paths = [path for path in (top, *top.rglob("*")) if path.is_file()] if is_named else []
        if not is_named or sum(path.stat().st_size for path in paths) > _MAX_RELEASED_BYTES:
            others.append(top.name)
        elif top.is_file():
            files[top.name] = top.read_bytes()
        else:
            files |= under(
                top.name, read_files(top, lambda part: part.startswith((".", "__py")) or part.endswith(".ipynb"))
            )
    remark = (
        f"These lie beside it and were not copied, as the starter does not name them or they are over 100 MB:"
        f" {listing(others)}. To hand one out, put it beside assignment.toml and list it under `release`."
    )
    return files, [remark] * bool(others)


def _libraries(notebook: ReferenceNotebook, files: Files) -> tuple[list[str], list[str]]:
    """The installed libraries that it imports beyond the usual ones, and those that are not installed."""
    lines = set(re.findall(r"(?m)^[ \t]*(?:from|import)[ \t]+(\w+)", as_text(notebook.cells)))
    own = {Path(name).parts[0].removesuffix(".py") for name in files}
    others = sorted(lines - own - sys.stdlib_module_names - {*ALWAYS_IMPORTABLE, "matplotlib", "IPython"})
    return [name for name in others if find_spec(name)], [name for name in others if not find_spec(name)]


def _configuration(notebook: ReferenceNotebook, libraries: list[str], files: Files, by_hand: dict[str, str]) -> str:
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    lines = [f"title = {quoted(notebook.path.stem)}"]
    lines += [
        f"{key} = {quoted(names)}" for key, names in (("libraries", libraries), ("release", list(files))) if names
    ]
    lines += ["", "[limits]", f"seconds = {_SECONDS}"]
    if worth := [f"{quoted(test)} = {notebook.points[test]}" for test in by_hand if notebook.points[test]]:
        lines += [
            "",
            "# Test cells that could not be carried over. Remove a line to have that cell run.",
            "[by_hand]",
            *worth,
        ]
    return "\n".join(lines) + "\n"


def _try_tests(course_code: CourseCodeGrader) -> tuple[dict[str, str], list[str]]:
    """The tests that the reference fails here, with the reason, and those that the starter passes."""
    sources = reference_source(course_code.assignment), starter_source(course_code.assignment)
    results = dict(course_code.grade(enumerate(map(course_code.work_of, sources))))
    failing = {}
    for check in (check for check in results[0].checks if check.outcome != "passed"):
        cause = (check.detail or check.message).partition("\n\n")[0]
        failing[check.subject or ""] = f"the notebook's own solution fails it here. {cause}"
    free = [check.subject or "" for check in results[1].checks if check.points and check.subject not in failing]
    return failing, free
