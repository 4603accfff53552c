"""Find what staff read when they mark a part by hand: its question, the model answer, and a student's answer.

A part is a graded cell of the reference notebook, or else a definition of that name, or else the files that are named
after it. If it is none of these, the whole work is the answer.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath

from grader.course.cell_matching import find_answers
from grader.course.folder import Assignment
from grader.course.notebook import ReferenceNotebook, grade_id, role
from grader.course.starter import reference_source, starter_source
from grader.errors import UsageError
from grader.intake.code_file import without_outputs
from grader.intake.entry import code_stem
from grader.intake.files import Node, Refusal, in_memory
from grader.intake.pieces import NotebookPieces, Piece, code_piece, file_pieces
from grader.intake.submission import Work
from grader.intake.work import MAX_NOTEBOOK_BYTES, MAX_READ_BYTES, unpacked
from grader.runtime.loader.source import Cell, code_texts

NO_OUTPUT = Piece("remark", "This cell was saved without any output.")
_MARKER_LINE = re.compile(r"^[^\w\n]*(?:BEGIN|END) (?:SOLUTION|MARK SCHEME|HIDDEN TESTS)[^\w\n]*$\n?", re.MULTILINE)
# A string that is left open runs to the end of the text, or of its line if it began with one quote.
_STRING = "|".join(
    rf"{quote * 3}(?s:\\.|(?!{quote * 3}).)*+(?:{quote * 3})?|{quote}(?:\\(?s:.)|[^{quote}\n])*+{quote}?"
    for quote in "'\""
)


@dataclass(frozen=True)
class Question:
    prompt: list[Piece]
    model_answer: list[Piece]


@dataclass(frozen=True)
class FoundAnswer:
    # There are none if the answer is blank.
    pieces: list[Piece]
    is_whole_work: bool = False


class Questions:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        graded = assignment.notebook.having("answer", "task") if assignment.notebook else []
        self.cells = {grade_id(cell): cell for cell in graded}

    @cached_property
    def _sources(self) -> tuple[str, str]:
        with suppress(UsageError):  # Work can still be read while the reference is being edited.
            return reference_source(self.assignment), starter_source(self.assignment)
        return "", ""

    def solved_definition(self, name: str) -> str:
        return "" if name in self.cells else _definition(self._sources[0], name)

    def starter_definition(self, name: str) -> str:
        return _definition(self._sources[1], name)

    def question(self, name: str) -> Question:
        if (notebook := self.assignment.notebook) and (cell := self.cells.get(name)):
            return _question_in(notebook, cell)
        if solved := self.solved_definition(name):
            return Question([code_piece(self.starter_definition(name))], [code_piece(_MARKER_LINE.sub("", solved))])
        return Question([], [])


def _question_in(notebook: ReferenceNotebook, cell: Cell) -> Question:
    pieces, released = NotebookPieces(notebook.content, []), {one.number: one for one in notebook.starter}
    if role(cell) == "task":
        hidden = notebook.staff_only_lines(cell)
        scheme = "\n".join(line for number, line in enumerate(cell.text.split("\n"), 1) if number in hidden)
        model = pieces.of(cell._replace(text=_MARKER_LINE.sub("", scheme))) if scheme else []
        return Question(pieces.of(released[cell.number]), model)
    # The prompt is the nearest run of prose above the cell, from its last heading on.
    above = [one for one in notebook.cells if one.number < cell.number]
    while above and not _is_prose(above[-1]):
        above.pop()
    prompt = list(takewhile(_is_prose, reversed(above)))
    length = next((place for place, one in enumerate(prompt, 1) if one.text.lstrip().startswith("#")), len(prompt))
    return Question(
        [piece for one in reversed(prompt[:length]) for piece in pieces.of(released[one.number])],
        pieces.of(cell._replace(text=_MARKER_LINE.sub("" if cell.kind == "code" else "\n", cell.text))),
    )


def _is_prose(cell: Cell) -> bool:
    return cell.kind == "markdown" and role(cell) == "given"


def _definition(source: str, name: str) -> str:
    """The last function or class of this name at the top level, up to the next line that starts a statement there."""
    found = re.findall(
        rf"(?m)^(?:def|class)[ \t]+{re.escape(name)}\b(?:{_STRING}|#.*|.|\n(?![A-Za-z_@]|# %%))*+", source
    )
    return found[-1].rstrip() if found else ""


class HandedIn:
    """One attempt as staff read it. Unlike the checks, they see every file, and a notebook's saved outputs."""

    def __init__(self, questions: Questions, work: Work, originals: dict[str, bytes]) -> None:
        self._questions, self._work = questions, work
        self.files: list[Node] = []
        room = MAX_READ_BYTES
        for file in sorted(unpacked(originals, questions.assignment.work_file), key=lambda file: file.size):
            if (room := room - file.size) >= 0:
                self.files.append(file)

    @cached_property
    def _entry(self) -> tuple[Node | None, bytes]:
        """The graded file among those that were handed in, and its content."""
        kept = self._work.files.get(self._work.entry, b"")
        for file in (file for file in self.files if code_stem(file.name) == code_stem(self._work.entry)):
            with suppress(Refusal):
                if without_outputs(content := file.content(MAX_NOTEBOOK_BYTES)) == kept:
                    return file, content
        return None, kept

    @cached_property
    def _notebook(self) -> NotebookPieces | None:
        with suppress(ValueError):
            return NotebookPieces(self._entry[1], self.files) if self._work.entry.endswith(".ipynb") else None
        return None

    @cached_property
    def _cells(self) -> dict[str, list[Cell]]:
        reference = self._questions.assignment.notebook
        found = find_answers(reference, self._notebook.cells) if reference and self._notebook else []
        return {answer.name: answer.cells for answer in found}

    def answer(self, name: str) -> FoundAnswer:
        if self._notebook and name in self._cells:
            pieces = [piece for cell in self._cells[name] for piece in self._notebook.of(cell)]
            return FoundAnswer(pieces + [NO_OUTPUT] * (bool(pieces) and pieces[-1].kind == "code"))
        if self._questions.solved_definition(name):
            return FoundAnswer(self._defined(name))
        words = _words(name)
        if named := [file for file in self._others if words and words <= _words(PurePosixPath(file.name).stem)]:
            return FoundAnswer([piece for file in named for piece in file_pieces(file, self.files)])
        return FoundAnswer(self.whole(), is_whole_work=True)

    def _defined(self, name: str) -> list[Piece]:
        helpers = [text for file, text in self._work.files.items() if file.endswith(".py") and file != self._work.entry]
        texts = [text for helper in helpers for text in code_texts(helper, is_notebook=False)]
        if self._notebook:
            texts += [cell.text for cell in self._notebook.cells if cell.kind == "code"]
        else:
            texts += code_texts(self._entry[1], is_notebook=False)
        own = next(filter(None, (_definition(text, name) for text in reversed(texts))), "")
        return [] if own.split() in ([], self._questions.starter_definition(name).split()) else [code_piece(own)]

    @cached_property
    def _others(self) -> list[Node]:
        return sorted((file for file in self.files if file is not self._entry[0]), key=lambda file: file.name)

    def whole(self) -> list[Piece]:
        files = [in_memory(self._work.entry, self._entry[1])] * bool(self._work.entry) + self._others
        return [piece for file in files for piece in file_pieces(file, self.files)]


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))
