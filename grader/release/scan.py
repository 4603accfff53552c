"""Search a release for lines of any solution or hidden check, and for sealed rows."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from grader.course.files import Files
from grader.course.folder import Assignment
from grader.course.markers import cut
from grader.course.notebook import ReferenceNotebook
from grader.course.starter import reference_source, starter_source
from grader.datasets.dataset import Dataset, Rows
from grader.errors import UsageError

# Lines that every estimator has give nothing away.
_COMMONPLACE = re.compile(r"(import|from) .*|self\.(\w+) = \2|check_is_fitted\(.*|(def|class|for) .*:|[#@].*|\"\"\".*")
_SHORTEST_LINE = 24
_SHORTEST_CHECK_LINE = 60
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".pdf")
# These hold no code, so they need not be text unless there are sealed rows that they could hide.
_DATA = (".csv", ".tsv", ".txt", ".npy", ".npz", ".parquet", ".mat", ".h5", ".xls", ".xlsx", ".db", ".sqlite", ".wav")
_TOKEN = re.compile(r"[^\s,;|\[\]()\"']+")
_LABEL_RUN = 40
_MIN_ROWS = 5


def leaks(assignment: Assignment, files: Files, dataset: Dataset | None) -> list[str]:
    """One line for each thing in `files` that students must not get."""
    secrets = dict(_secret_lines(assignment))
    notebook = assignment.notebook
    public = "\n".join(cell.text for cell in notebook.starter) if notebook else starter_source(assignment)
    for line in public.split("\n"):  # What lies outside the markers is meant to be public.
        secrets.pop(_squeezed(line), None)
    found = []
    for name, content in files.items():
        if name.lower().endswith(_PICTURES):
            continue
        try:
            if name.lower().endswith(".ipynb"):
                text = "\n".join(_strings(json.loads(content)))
            else:
                text = content.decode(errors="replace" if not dataset and name.lower().endswith(_DATA) else "strict")
        except ValueError:
            found.append(f"{name} is neither text nor a picture, so it cannot be searched for secrets")
            continue
        squeezed = _squeezed(text)
        found += [f"{name} repeats {place}" for line, place in secrets.items() if line in squeezed][:3]
        if assignment.course.secret.decode() in text:
            found.append(f"{name} holds the course's secret")
        if dataset and any(_holds_sealed(text, half) for half in (dataset.quiz, dataset.test)):
            found.append(f"{name} holds sealed rows or their labels")
    return found


def _strings(value: object) -> Iterator[str]:
    """All the text of a notebook, outputs included, without the escapes that would hide a line from the search."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        yield "".join(value)
    elif isinstance(value, (list, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
    else:
        yield str(value)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _secret_lines(assignment: Assignment) -> Iterator[tuple[str, str]]:
    """Of every assignment in the course: one release must not give away another's answers."""
    course = assignment.course
    for name in course.assignment_names():
        try:
            other = course.assignment(name)
            place = other.reference_path.relative_to(course.root)
            if other.notebook:
                yield from _secrets_of_notebook(place, other.notebook)
            else:
                yield from _solution_lines(str(place), reference_source(other))
        except UsageError:
            continue  # It is reported when that assignment is released.
        for path in other.solution_dir.glob("test_*.py"):
            numbered = list(enumerate(path.read_text("utf-8", "replace").split("\n"), start=1))
            yield from _distinctive(path.relative_to(course.root), numbered, _SHORTEST_CHECK_LINE)


def _solution_lines(place: str, text: str) -> Iterator[tuple[str, str]]:
    hidden = cut(text, place, may_lack_markers=True).solution_lines
    numbered = [(number, line) for number, line in enumerate(text.split("\n"), start=1) if number in hidden]
    return _distinctive(place, numbered, _SHORTEST_LINE)


def _secrets_of_notebook(path: Path, notebook: ReferenceNotebook) -> Iterator[tuple[str, str]]:
    for cell, solved, released in zip(notebook.cells, notebook.solved, notebook.starter, strict=True):
        place, lines = f"{path}, cell {cell.number}", cell.text.split("\n")
        if solved.text.rstrip() != released.text.rstrip():
            yield from _solution_lines(place, solved.text)
        yield from _distinctive(place, [(n, lines[n - 1]) for n in notebook.staff_only_lines(cell)], _SHORTEST_LINE)


def _distinctive(path: Path | str, lines: list[tuple[int, str]], shortest: int) -> Iterator[tuple[str, str]]:
    for number, line in lines:
        if len(_squeezed(line)) >= shortest and not _COMMONPLACE.fullmatch(line.strip()):
            yield _squeezed(line), f"{path}, line {number}"


def _canonical(token: object) -> str:
    try:
        return f"{float(token):.7g}"  # type: ignore[arg-type]
    except ValueError:
        return str(token)


def _holds_sealed(text: str, half: Rows) -> bool:
    lines = [[_canonical(token) for token in _TOKEN.findall(line)] for line in text.split("\n")]
    run = " ".join(map(_canonical, half.y[:_LABEL_RUN].tolist()))
    columns = ([token for line in lines for token in line], [line[-1] for line in lines if line])
    if len(set(half.y[:_LABEL_RUN].tolist())) > 1 and any(run in " ".join(tokens) for tokens in columns):
        return True
    width = half.X.shape[1] + 1
    windows = {tuple(line[start : start + width]) for line in lines for start in range(len(line) - width + 1)}
    labels = set(map(_canonical, set(half.y.tolist())))
    if len(windows := {window for window in windows if window[-1] in labels}) < _MIN_ROWS:
        return False
    rows = {tuple(map(_canonical, (*row, y))) for row, y in zip(half.X.itertuples(index=False), half.y, strict=True)}
    # Files differ in whether the user or the item comes first. Small ids match a few rows by chance.
    matches = sum(window in rows or (window[1], window[0], *window[2:]) in rows for window in windows)
    return matches >= max(_MIN_ROWS, len(windows) / 20)
