"""Seeded random files: the loader agrees with Python, and no text makes it crash."""

import ast
import random
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from grader.runtime.loader.forbidden import used_by
from grader.runtime.loader.loader import reading_notes
from grader.runtime.loader.parsing import cell_units
from grader.runtime.loader.slicer import Slicer
from grader.runtime.loader.source import code_cells

PATH = Path("nowhere/work.ipynb")
# a and b stand for lists, m and n for numbers.
STATEMENTS = [
    *("{a} = [{m}]", "{a} = {b}", "{a} = {b} + [{m}]", "{a}.append({m})", "{a} += [{m}]", "{a}[0] = {m}"),
    *("{m} = {k}", "{m} = {n} + {k}", "{m} += {k}", "{m} = sum({a})", "{m}, {n} = {n}, {k}", "{a}, {b} = {b}, {a}"),
    *("for {m} in range({k}):\n    {a}.append({m})", "if {m} % 2:\n    {n} = {k}", "if {m} % 2:\n    {a} = {b}"),
    *("for each in ({a}, {b}):\n    each.append({k})", "{a} = [{m} for {m} in {b}]", "{m} = {a}.pop()\n{a}.append(1)"),
    *("def f():\n    return {m} + sum({a})", "def f(t={a}):\n    return sum(t)", "{m} = f()", "f = lambda: {m}"),
    *("def g(t):\n    t.append({m})", "def g(t):\n    global {m}\n    {m} = len(t)", "g({a})"),
    *("class C:\n    t = {a}\n    def h(self):\n        return {m} + sum(self.t)", "c = C()", "{m} = c.h()"),
]
OPENING = [
    "p = [1]\nq = [2]\nr = [3]\nx = 1\ny = 2\nz = 3\ndef f(): return 0\ndef g(t): ...",
    "class C:\n    def h(self): return 0\nc = C()",
]


def program(draw):
    def fill(template):
        (a, b), (m, n) = draw.sample("pqr", 2), draw.sample("xyz", 2)
        return template.format(a=a, b=b, m=m, n=n, k=draw.randint(1, 5))

    result = draw.choice(["{a}", "{m}", "f()", "c.h()"])
    return [*OPENING, *map(fill, [*draw.choices(STATEMENTS, k=8), f"def answer():\n    return {result}"])]


def test_running_only_what_is_needed_gives_what_running_everything_does():
    skipped = 0
    for seed in range(1500):
        cells = program(random.Random(seed))
        exec("\n".join(cells), whole := {})
        slicer = Slicer(PATH, cell_units(PATH, cells))
        needed = [slicer.statements[index].node for index in slicer.needed(["answer"])]
        exec(compile(ast.Module(needed, []), "", "exec"), part := {})
        assert part["answer"]() == whole["answer"](), "\n".join(cells[2:])
        skipped += len(slicer.statements) - len(needed)
    assert skipped > 1500 * 8


FRAGMENTS = [
    *(
        "\n",
        "\n",
        "\n    ",
        " ",
        "\t",
        "\\",
        "(",
        ")",
        "'''",
        '"',
        ":",
        "=",
        ".",
        ",",
        "*",
        "@",
        "#",
        "\0",
        "\x0c",
        "é",
    ),
    *("%", "%%time", "%%writefile a.py", "%run a.py", "%time ", "!", "?", "a", "answer", "def ", "class ", "import "),
    *(
        "from ",
        "from . import a",
        "lambda",
        "if ",
        "else",
        "for a in a",
        "del ",
        "global ",
        "await ",
        "sklearn.metrics",
    ),
]


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), max_size=3))
def test_any_cells_leave_a_later_definition_alone(cells):
    slicer = Slicer(PATH, cell_units(PATH, [*cells, "def answer():\n    return 1"]))
    assert slicer.statements[slicer.needed(["answer"])[-1]].node.name == "answer"
    assert not used_by(slicer, ["answer"], ["sklearn.metrics"])
    assert all(reading_notes(slicer, ["answer"]))


@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@given(
    st.binary(max_size=20),
    st.sampled_from([b"%s", b'{"cells": [%s]}', b'{"cells": [{"cell_type": "code", "source": "%s"}]}']),
)
def test_a_damaged_notebook_gives_text_or_a_value_error(damage, frame):
    with suppress(ValueError):
        assert all(isinstance(cell, str) and cell.encode() is not None for cell in code_cells(frame % damage))
