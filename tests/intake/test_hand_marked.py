"""What staff are shown as the answer to each kind of part."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.course.files import zipped
from grader.intake.entry import Wanted
from grader.intake.hand_marked import NO_OUTPUT, HandedIn, Questions
from grader.intake.pieces import MAX_CHARACTERS, NotebookPieces, Piece, within_limits
from grader.intake.work import read_submission, uploaded
from grader.reports.rendering import rendered
from tests.helpers import bare_course, written
from tests.notebooks.homework import code, notebook, prose
from tests.web.written import png, shown, work, written_site

STUB = "def {}(x):\n    ### BEGIN SOLUTION\n    return x\n    ### END SOLUTION\n"


@pytest.fixture
def homework(tmp_path):
    return written_site(tmp_path, ["s1"]).course.assignment("means")


def handed_in(assignment, name, content):
    own, originals = read_submission(uploaded(name, content), Wanted.of(assignment))
    return HandedIn(Questions(assignment), own, originals.files)


def test_plots_are_found_in_a_large_notebook_inside_a_zip(homework):
    outputs = [shown("image/png", png()), {"output_type": "stream", "name": "stderr", "text": "a warning" * 20_000}]
    files = {"hw/Means.ipynb": work("See ![it](./figs/my%20plot.png).", *outputs), "hw/figs/my plot.png": b"drawn"}
    found = handed_in(homework, "all.zip", zipped({"inner.zip": zipped(files)}))
    assert [piece.kind for piece in found.answer("plot").pieces] == ["code", "picture"]
    assert found.answer("why").pieces == [
        Piece("markdown", "See ![it](picture-0).", (f"data:image/png;base64,{base64.b64encode(b'drawn').decode()}",))
    ]


def test_pasted_pictures_are_shown_and_a_missing_output_is_named(homework):
    names = ["my photo.png", "Screen Shot (1).png", "titled.jpg", "0a1b-2c"]
    pasted = prose(
        "[See](https://example.org) ![a](attachment:my%20photo.png)"
        " ![b](<attachment:Screen Shot (1).png>) ![c](attachment:titled.jpg 'Mine')"
        f" ![d](attachment:0a1b-2c) ![e](data:image/png;base64,{png(2)})"
    )
    pasted["attachments"] = {name: {"image/png": png()} for name in names}
    found = handed_in(homework, "means.ipynb", work(pasted))
    assert rendered(found.answer("why").pieces).count('<img src="data:image/png') == 5
    assert found.answer("plot").pieces[-1] == NO_OUTPUT


def test_an_output_that_needs_a_script_is_named_and_a_models_diagram_is_its_text(homework):
    outputs = [
        shown("text/html", html) for html in ("<script>draw()</script>", '<div class="sk-top-container"><table>')
    ]
    _, interactive, model = handed_in(homework, "means.ipynb", work("Because.", *outputs)).answer("plot").pieces
    assert "interactive output" in interactive.text and model == Piece("printed", "<an output>")


def test_a_script_in_place_of_a_notebook_is_read_whole(homework):
    answer = handed_in(homework, "means.py", b"class Model: ...\n# It is convex.").answer("why")
    assert answer.is_whole_work and "It is convex." in answer.pieces[0].text


def test_a_part_is_a_definition_or_its_files_or_else_the_whole_work(tmp_path):
    config = "[by_hand]\ndraw = 1\nreport = 2\nstyle = 1\n[subjects.f]\npoints = 1\n"
    assignment = written(bare_course(tmp_path), "hw", config, STUB.format("f") + STUB.format("draw"))
    source = b"def draw(\n    x,\n):\n    plot(x)\n\n    show()\n\ndef f(x):\n    return x\n"
    files = {"hw.py": source, "Final Report (Ona).pdf": b"%PDF", "reporting.txt": b"no"}
    found = handed_in(assignment, "hw.zip", zipped(files))
    assert found.answer("draw").pieces == [Piece("code", "def draw(\n    x,\n):\n    plot(x)\n\n    show()")]
    (report,) = found.answer("report").pieces
    assert report.kind == "file" and "Ona" not in report.text
    assert [piece.kind for piece in found.answer("style").pieces] == ["code", "file", "printed"]
    assert "return x" in Questions(assignment).question("draw").model_answer[0].text
    unwritten = Questions(assignment).starter_definition("draw") + "\ndef f(x):\n    return 1\n"
    assert handed_in(assignment, "hw.py", unwritten.encode()).answer("draw").pieces == []


@pytest.mark.parametrize(
    "body",
    [
        '"""Draws it.\n\nReturns nothing.\n@see \\""" plot\nEnd\n"""\n    plot(x)',
        "title = '''Loss\nby constant'''\n    plot(x, title)",
        """plot(x, '\"\"\"')  # Ona's ''' mark""",
    ],
)
def test_a_definition_ends_neither_inside_a_string_nor_after_the_next_one(tmp_path, body):
    config = "[by_hand]\ndraw = 1\n[subjects.f]\npoints = 1\n"
    assignment = written(bare_course(tmp_path), "hw", config, STUB.format("f") + STUB.format("draw"))
    own = f"def draw(x):\n    {body}"
    found = handed_in(assignment, "hw.py", f'{own}\n\ndef f(x):\n    """It."""\n    return x\n'.encode())
    assert found.answer("draw").pieces == [Piece("code", own)]


def test_what_is_too_long_is_cut_and_says_so():
    kept = within_limits([Piece("printed", "x" * 60_000)] * 100)
    assert sum(len(piece.text) for piece in kept if piece.kind == "printed") <= MAX_CHARACTERS
    assert "too long" in kept[-1].text


KEYS = st.sampled_from(
    ["output_type", "data", "text", "name", "text/html", "text/plain", "image/png", "image/svg+xml", "ename"]
)
LEAVES = st.none() | st.integers() | st.sampled_from(["stream", "error", "<table>", "\ud800", ""])
ANYTHING = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(ANYTHING, ANYTHING)
def test_outputs_and_attachments_of_any_shape_can_be_shown(outputs, attachments):
    cells = [
        code("x") | {"outputs": [outputs]},
        code("y") | {"outputs": outputs},
        prose("z") | {"attachments": attachments},
    ]
    html = rendered(NotebookPieces(notebook(*cells), []).whole())
    assert "<p>z</p>" in html and json.dumps(html, ensure_ascii=False).encode()
