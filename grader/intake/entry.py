"""Decide which of several modules and notebooks is the one to grade, and whether any is for this assignment.

Source is scanned line by line and never parsed, so a file with a syntax error is judged like any other.
"""

import difflib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from grader.course.config import PREDICTION_FILE
from grader.course.folder import Assignment
from grader.course.notebook import TEST_CELL
from grader.course.starter import starter_source
from grader.errors import UsageError, listing
from grader.intake.files import Node, Refusal, is_archive
from grader.runtime.loader.source import DEFINITION, code_texts

if TYPE_CHECKING:
    from grader.intake.prediction_file import PredictionFile

_TABLE_FILE = re.compile(r"(.+?)(?:\.(?:csv|tsv|txt|xlsx?|ods|numbers))+", re.IGNORECASE | re.DOTALL)
_CODE_FILE = re.compile(r"(.*)\.(py|ipynb)(?:\.txt|\.json)?", re.IGNORECASE | re.DOTALL)
_NOISE = re.compile(r'''#[^\n]*|""".*?(?:"""|\Z)|\'\'\'.*?(?:\'\'\'|\Z)''', re.DOTALL)
_STUB = re.compile(r"raise NotImplementedError.*|pass|\.\.\.")
_IMPORT = re.compile(r"^[ \t]*+(?:from[ \t]++\.?(\w+)|import[ \t](.+))", re.MULTILINE)


@dataclass(frozen=True)
class Wanted:
    """The file and the definitions that an assignment asks for, and what other assignments ask for."""

    work_file: str
    subjects: tuple[str, ...]
    # Called only when there are files to choose between.
    read_starter: Callable[[], str]
    # Scripts that come with the release.
    released: tuple[str, ...] = ("explore.py",)
    other_assignments: tuple[str, ...] = ()
    other_subjects: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    prediction_files: tuple["PredictionFile", ...] = ()
    has_code: bool = True

    @classmethod
    def of(cls, assignment: Assignment) -> Self:
        config = assignment.config
        others = tuple(name for name in assignment.course.assignment_names() if name != assignment.name)
        released = ("explore.py", *config.release)
        read_starter, theirs = partial(starter_source, assignment), {}
        for name in others:
            with suppress(UsageError):  # One that is being edited must not stop this one.
                theirs[name] = _asked_names(assignment.course.assignment(name))
        names, files = _asked_names(assignment), _prediction_files(assignment)
        return cls(assignment.work_file, names, read_starter, released, others, theirs, files, assignment.has_code)

    @cached_property
    def starter(self) -> dict[str, str]:
        return _definitions(_NOISE.sub("", self.read_starter()), self.subjects)

    @property
    def stem(self) -> str:
        return self.work_file.rpartition(".")[0]

    @property
    def files_to_hand_in(self) -> str:
        return " and ".join([*[self.work_file] * self.has_code, *(file.name for file in self.prediction_files)])

    def could_be(self, path: str) -> bool:
        """Whether this could be the module or notebook to grade."""
        name = path.rpartition("/")[2]
        is_code = self.has_code and bool(code_suffix(name))
        return is_code and name not in ("conftest.py", "test_public.py", *self.released)

    def could_be_predictions(self, path: str) -> bool:
        return bool(self.prediction_files and table_stem(path)) and path.rpartition("/")[2] not in self.released

    def may_lie_in(self, node: Node) -> bool:
        return not node.read or is_archive(node) or self.could_be(node.name) or self.could_be_predictions(node.name)

    def is_exactly(self, path: str) -> bool:
        tables = (file.name for file in self.prediction_files)
        return path.rpartition("/")[2] in (f"{self.stem}.py", f"{self.stem}.ipynb", *tables)

    def is_named(self, path: str) -> bool:
        """Whether this is an expected name, perhaps as a browser or a platform renames a second copy."""
        if any(is_copy_of(table_stem(file.name), table_stem(path)) for file in self.prediction_files):
            return True
        # An imported notebook whose name was taken is called after its folder too, as in ps2_problem1.
        is_end = self.work_file.endswith(".ipynb") and self.stem.endswith(f"_{code_stem(path)}")
        return is_end or is_copy_of(self.stem, code_stem(path))


def is_copy_of(expected: str, stem: str) -> bool:
    return bool(re.fullmatch(rf"(copy of )?{re.escape(expected)}([ _-]*(\(\d+\)|\d++|copy))*", stem, re.IGNORECASE))


def _prediction_files(assignment: Assignment) -> tuple["PredictionFile", ...]:
    if not assignment.prediction_files:
        return ()
    from grader.intake.prediction_file import prediction_files  # It imports pandas and scikit-learn.

    return prediction_files(assignment)


def _asked_names(assignment: Assignment) -> tuple[str, ...]:
    """The subjects. For test cells, which are no names in the code, what the solution cells define."""
    subjects = assignment.config.subjects
    names = [name for name, subject in subjects.items() if subject.kind not in (TEST_CELL, PREDICTION_FILE)]
    if assignment.notebook and any(subject.kind == TEST_CELL for subject in subjects.values()):
        names += [
            "".join(found) for cell in assignment.notebook.having("solution") for found in DEFINITION.findall(cell.text)
        ]
    return tuple(dict.fromkeys(names))


def code_suffix(path: str) -> str:
    """`.py`, `.ipynb` or "". Capitals, and the `.txt` or `.json` that browsers add, are ignored."""
    found = _CODE_FILE.fullmatch(path)
    return f".{found[2].lower()}" if found else ""


def code_stem(path: str) -> str:
    found = _CODE_FILE.fullmatch(path.rpartition("/")[2])
    return found[1] if found else ""


def table_stem(path: str) -> str:
    """The name without its endings, if those are a table's, and otherwise ""."""
    found = _TABLE_FILE.fullmatch(path.rpartition("/")[2])
    return found[1] if found and not code_suffix(path) else ""


def bare_code(path: str, content: bytes) -> str:
    """A readable file's code, without comments and docstrings."""
    return _NOISE.sub("", "\n".join(code_texts(content, is_notebook=code_suffix(path) == ".ipynb")))


def imported_names(text: str) -> frozenset[str]:
    """The top-level modules that a result of `bare_code` seems to import."""
    names = {name for line in _IMPORT.findall(text) for name in re.findall(r"(?<![\w.])\w+", " ".join(line))}
    if "import_module" in text or "__import__" in text:
        names.update(re.findall(r"""['"](\w+)[\w.]*+['"]""", text))
    return frozenset(names)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A module or notebook that may be the one to grade."""

    path: str
    # Without comments, docstrings and spacing.
    code: str
    definitions: dict[str, str]
    # The subjects that differ from the starter.
    attempted: frozenset[str]
    imports: frozenset[str]
    broken: bool = False

    @classmethod
    def of(cls, path: str, content: bytes, wanted: Wanted) -> Self:
        text = bare_code(path, content)
        definitions = _definitions(text, wanted.subjects)
        attempted = {name for name, body in definitions.items() if body != wanted.starter.get(name)}
        return cls(path, "".join(text.split()), definitions, frozenset(attempted), imported_names(text))

    @property
    def is_starter(self) -> bool:
        return bool(self.definitions) and not self.attempted

    @property
    def folder(self) -> str:
        return self.path[: self.path.rfind("/") + 1]

    def uses(self, other: "Candidate") -> bool:
        parts = other.path.removeprefix(self.folder).removesuffix(".py").split("/")
        return other is not self and other.path.startswith(self.folder) and bool({parts[0], parts[-1]} & self.imports)

    def equals(self, other: "Candidate") -> bool:
        if code_suffix(self.path) == code_suffix(other.path) or self.broken or other.broken:
            return self.code == other.code
        return self.definitions == other.definitions


def _definitions(text: str, subjects: tuple[str, ...]) -> dict[str, str]:
    """The last top-level definition of each subject, without stubs or what a formatter would change."""
    bodies: dict[str, list[str]] = {}
    body: list[str] = []
    for line in text.splitlines():
        if line[:1].strip(" \t)]}"):
            body = []
            if (found := DEFINITION.match(line)) and (name := found[1] or found[2]) in subjects:
                bodies[name] = body
        if not _STUB.fullmatch(line.strip()):
            body.append(line)
    return {name: re.sub(r"""[\s,'"]""", "", "".join(lines)) for name, lines in bodies.items()}


def choose_entry(candidates: list[Candidate], wanted: Wanted) -> str:
    """The path of the file to grade. Raises `Refusal` if two different files are equally likely to be it."""
    ranked = sorted(
        candidates,
        key=lambda c: (not wanted.is_exactly(c.path), c.path.count("/"), code_suffix(c.path) != ".py", c.path),
    )
    rivals = _attempts(ranked, wanted) or _last_resort(ranked, wanted)
    if all(rivals[0].equals(other) for other in rivals[1:]):
        return rivals[0].path
    raise Refusal(
        f"More than one file could be the work: {listing([rival.path for rival in rivals])}. "
        f"Hand in only one of them, named {wanted.work_file}."
    )


def _attempts(ranked: list[Candidate], wanted: Wanted) -> list[Candidate]:
    """The files most likely to be the work, among those whose definitions differ from the starter's."""
    worked = [c for c in ranked if c.attempted]
    # A module with the expected name may do nothing but import its subjects from helpers.
    fronts = [c for c in ranked if c.path.endswith(".py") and wanted.is_named(c.path) and any(map(c.uses, worked))]
    users = [c for c in ranked if c.attempted or c in fronts]
    covers = {c.path: c.attempted.union(*(helper.attempted for helper in worked if c.uses(helper))) for c in users}
    named = [c for c in users if wanted.is_named(c.path)]
    others = [c for c in users if c not in named and not any(user.uses(c) and not c.uses(user) for user in users)]
    # Of the files with the expected name, drop any that attempts less or lies in a sub-folder such as old/.
    named = [c for c in named if not any(covers[c.path] < covers[other.path] for other in named)]
    named = [c for c in named if not any(c.folder != top.folder and c.folder.startswith(top.folder) for top in named)]
    covered = frozenset[str]().union(*(covers[c.path] for c in named))
    return named + [c for c in others if not covers[c.path] <= covered]


def _last_resort(ranked: list[Candidate], wanted: Wanted) -> list[Candidate]:
    """When no file differs from the starter, prefer one whose fault the feedback can name, such as a misspelt class."""
    named = [c for c in ranked if wanted.is_named(c.path)]
    telling = [c for c in named if not c.definitions and c.code] + [c for c in ranked if c.broken]
    return (telling or named or [c for c in ranked if c.definitions])[:1] or ranked


class MisplacedWork(Refusal):
    """The work is for another assignment of the course."""


def refuse_misplaced(sources: dict[str, bytes], wanted: Wanted) -> None:
    """Refuses code that defines another assignment's subjects and none of this one's, not even misspelt."""
    own = "|".join(map(re.escape, wanted.subjects))
    # Nearly all work passes here, without being decoded. In a notebook a line follows a quote or an escape.
    usual = re.compile(rf'(?:^|"|\\n)(?:class|def) (?:{own})\b'.encode(), re.MULTILINE)
    if not own or any(map(usual.search, sources.values())):
        return
    code = "\n".join(bare_code(path, content) for path, content in sources.items())
    if re.search(rf"\b(?:class|def|as)[ \t]+(?:{own})\b|\b(?:{own})[ \t]*=(?!=)", code):
        return
    defined = {name for name, _ in DEFINITION.findall(code) if name}
    theirs = {name: sorted(defined.intersection(subjects)) for name, subjects in wanted.other_subjects.items()}
    if not any(theirs.values()):
        return
    unclaimed = [name.casefold() for name in defined.difference(*theirs.values())]
    if any(difflib.get_close_matches(subject.casefold(), unclaimed, 1, 0.8) for subject in wanted.subjects):
        return
    other = max(theirs, key=lambda name: len(theirs[name]))
    raise MisplacedWork(
        f"This is work for another assignment, {other}: it defines {listing(theirs[other], 3)}, "
        f"and nothing that {wanted.stem} asks for ({listing(list(wanted.subjects), 3)}). Hand in {wanted.work_file}."
    )
