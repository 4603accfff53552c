"""Recognise an upload that is no attempt at the assignment, so that it does not take the place of one that is."""

import difflib
import re

from grader.course.folder import Assignment
from grader.errors import listing
from grader.intake.entry import Wanted, bare_code, code_suffix
from grader.intake.files import Refusal
from grader.intake.hand_marked import HandedIn, Questions
from grader.intake.submission import Originals, Work
from grader.runtime.loader.source import code_cells, code_texts

_MAX_WORDS = 20_000


def why_no_attempt(assignment: Assignment, wanted: Wanted, work: Work, originals: Originals) -> str:
    """The cause, for the student, or "" if the work may be an attempt. A misspelt name is one."""
    for expected in (one for one in wanted.prediction_files if one.name in work.files):
        try:
            if not expected.is_sample(expected.read(expected.name, work.files[expected.name])):
                continue
        except Refusal as refusal:
            return str(refusal)
        return f"These are the made-up predictions of sample_{expected.name}. Put your own in their place."
    if any(one.name in work.files for one in wanted.prediction_files):
        return ""
    cause = _cause(assignment, wanted, work)
    if cause and assignment.config.by_hand:
        handed_in = HandedIn(Questions(assignment), work, originals.files)
        if any(
            answer.pieces and not answer.is_whole_work for answer in map(handed_in.answer, assignment.config.by_hand)
        ):
            return ""
    return cause


def _cause(assignment: Assignment, wanted: Wanted, work: Work) -> str:
    released = {
        _squeezed(assignment, path.name, path.read_bytes())
        for path in assignment.release_dir.rglob("*.*")
        if code_suffix(path.name) and "selfcheck" not in path.parts
    }
    own = {name: content for name, content in work.files.items() if name == work.entry or name.endswith(".py")}
    if all(_squeezed(assignment, *file) in released for file in own.items()):
        return (
            f"{work.entry} is as it was released, with no work of yours in it. Save your work, check that you chose"
            f" the right copy, and hand in {wanted.work_file}."
        )
    # Comments are searched too, since a stray quotation mark can make code look like one.
    texts = (text for name, content in own.items() for text in code_texts(content, is_notebook=name.endswith(".ipynb")))
    words = set(re.findall(r"[^\W\d]\w*", "\n".join(texts).casefold()))
    asked = [name.casefold() for name in wanted.subjects]
    if not asked or not words.isdisjoint(asked) or len(words) > _MAX_WORDS:
        return ""
    if any(difflib.get_close_matches(name, words, 1, 0.7) for name in asked):
        return ""
    return (
        f"{work.entry} has no code for anything that this assignment asks for ({listing(list(wanted.subjects), 4)})."
        f" Check the names, and hand in {wanted.work_file}."
    )


def _squeezed(assignment: Assignment, name: str, content: bytes) -> str:
    """The file without its spacing and comments. Prose counts only where the homework is a notebook."""
    try:
        prose = code_cells(content, ("markdown", "raw")) if assignment.notebook and name.endswith(".ipynb") else []
        return "".join("".join([bare_code(name, content), *prose]).split())
    except ValueError:
        return name
