import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.intake.files import folder, in_memory
from grader.platforms.download import sort_entries
from tests.intake import invariants
from tests.intake.downloads import ONA, as_bytes, blackboard_entries, canvas_entries, moodle_entries
from tests.intake.samples import WANTED, seeds

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
SEEDS = seeds()
PIECES = ["/", "\\", "..", ".", "_", "_1", "_40117", "_LATE", ".py", ".zip", ".ipynb", "baselines", "陈", " ", "\n"]
PIECES += ["_attempt_2031-03-04-21-07-55", ".txt", "_assignsubmission_file", "submitted", "a" * 130]


@pytest.mark.parametrize("reader", SEEDS)
@seeded
@given(data=st.data())
def test_damaged_input_is_read_or_refused(reader, data):
    content = bytearray(data.draw(st.sampled_from(SEEDS[reader])))
    edits = st.tuples(st.integers(0, len(content)), st.binary(max_size=4), st.booleans())
    for start, new, overwrite in data.draw(st.lists(edits, max_size=4)):
        content[start : start + len(new) * overwrite] = new
    getattr(invariants, reader)(bytes(content))


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_names_give_safe_paths(pieces):
    invariants.names("".join(pieces).encode())


values = st.recursive(
    st.none() | st.integers() | st.text(max_size=8), lambda inner: st.lists(inner, max_size=3), max_leaves=4
)
cells = st.fixed_dictionaries(
    {}, optional={"cell_type": st.sampled_from(["code", "markdown"]) | values, "source": values, "outputs": values}
)


@seeded
@given(st.lists(cells, max_size=4))
def test_dropping_outputs_keeps_a_notebooks_code(cells):
    invariants.notebook(json.dumps({"cells": cells}).encode())


words = st.text("abcé陈_- 019", min_size=1, max_size=12)


@pytest.mark.parametrize("platform", ["canvas", "moodle", "blackboard"])
@seeded
@given(name=words, login=words, stem=words)
def test_author_and_file_name_come_back_from_an_entry(platform, name, login, stem):
    student, files = replace(ONA, first=name.replace("_", " "), last="x", login=login), {f"{stem}.py": ""}
    entries, kind, expected = {
        "canvas": (canvas_entries(student, files, group=name), "canvas", ONA.canvas),
        "moodle": (moodle_entries(student, files, joint="_"), "moodle", ONA.participant),
        "blackboard": (blackboard_entries(student, files, title=name), "login", login),
    }[platform]
    root = folder([in_memory(entry, as_bytes(content)) for entry, content in entries.items()])
    download = sort_entries(root, WANTED, {ONA.canvas}, zipped=True)
    (handin,) = download.handins
    assert (download.platform, getattr(handin.authors[0], kind)) == (platform, expected)
    assert len(handin.source.inside()) == 1
    assert handin.source.inside()[0].name == f"{stem}.py" or (platform == "canvas" and "-" in stem)
