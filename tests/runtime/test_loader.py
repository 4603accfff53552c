"""The loader runs what a definition needs, as Python would, and nothing else."""

import json
import sys
from contextlib import contextmanager

import pytest

from grader.runtime.faults import Crash
from grader.runtime.rpc import operations
from grader.runtime.rpc.local import LocalProcessSet
from grader.runtime.rpc.server import Handle
from tests.runtime.notebooks import notebook

# Stands for a long experiment. It leaves a trace, and takes no time.
SLOW = "open(__file__ + '.ran', 'w').close()"
ANSWER = "def answer():\n    return 42"
USES_K = "def answer():\n    return K"


@pytest.fixture
def load(tmp_path):
    @contextmanager
    def opened(work, files=None, subject="answer"):
        entry = tmp_path / ("work.ipynb" if isinstance(work, list) else "work.py")
        content = notebook(*work) if isinstance(work, list) else work
        entry.write_bytes(content if isinstance(content, bytes) else content.encode())
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        with LocalProcessSet(entry, [subject]).fresh() as process:
            yield process

    return opened


def call(process):
    assert process.file.obstacle("answer", []) is None
    return process.ask(operations.call, Handle("answer"), (), {})


MAGICS = {
    "line magics": ["%matplotlib inline\n!pip install x\nK = 42", USES_K],
    "cell magic above": [f"%%time\n{ANSWER}"],
    "title above a cell magic": [ANSWER, "#@title Get data\n%%bash\nanswer=1\ndef answer(): pass"],
    "continuation with %": ["!ls\nK = (142\n% 100)\nJ = (1\n!= 2)", "def answer():\n    return K * J"],
    "continuation after a backslash": ["%pwd\nK = 142 \\\n    % 100", USES_K],
    "shell line that goes on": [f"!pip install a \\\n   b c\n{ANSWER}"],
    "quotes in a shell line": [f"!echo it's (done\n!echo \"$HOME\n{ANSWER}"],
    "in a block": ["if True:\n    !pip install x\n    K = 42", USES_K],
    "in the definition": ["def answer():\n    %time k = 42\n    !ls\n    return k"],
    "timed assignment": ["K = %time 6 * 7", USES_K],
    "shell assignment": [f"names = !ls\n{ANSWER}"],
    "without the sign": [f"pip install numpy==2.0\nls data\n{ANSWER}"],
    "help": [f"print?\n??print\n{ANSWER}"],
    "another language": [ANSWER, "%%writefile notes.txt\nanswer = 1", "%%cython\ndef answer(): return 0"],
    "a written module": ["%%writefile tools.py\ndef six():\n    return 6", "import tools\nK = tools.six() * 7", USES_K],
    "the work written out": [f"%%writefile work.py\n{ANSWER}", "from work import answer"],
    "downloaded from Colab": "# Commented out IPython magic to ensure Python compatibility.\n# %%time\n"
    "# def answer():\n# \n#     return 42\n\n# def answer(): return 0\n",
}


@pytest.mark.parametrize("work", MAGICS.values(), ids=MAGICS)
def test_magics_are_skipped_and_the_feedback_says_so(load, work):
    with load(work) as process:
        assert call(process) == 42
        assert not any("does not parse" in note for note in process.plan.notes)
        assert "Shell and magic lines were skipped" in process.plan.notes[0]


NEEDED = {
    "across cells": ["A = 6", "class Base:\n    b = 7", "class Child(Base): ...", "K = A * Child.b", USES_K],
    "defined below": [USES_K, "K = 42"],
    "changed by a method": ["T = {}\nT.update(k=40)\nT['k'] += 2", "def answer():\n    return T['k']"],
    "filled by a loop": ["T = []\nfor i in range(7):\n    T.append(6)", "def answer():\n    return sum(T)"],
    "filled through an alias": ["T = []\nU = T\nV = U\nV.append(42)", "def answer():\n    return T[0]"],
    "changed after it was shared": ["T = []\nU = {'t': T}\nT.append(42)", "def answer():\n    return U['t'][0]"],
    "changed after it became a default": ["T = []", "def answer(t=T):\n    return t[0]", "T.append(42)"],
    "base patched later": ["class A: ...\nclass B(A): ...\nA.k = 42", "def answer():\n    return B.k"],
    "set by a function": ["def set_up():\n    global K\n    K = 42\nK = 0\nset_up()", USES_K],
    "filled by a function": ["def put(k, t):\n    t.append(k)\nT = []\nput(42, t=T)\nK = T[0]", USES_K],
    "by any command": ["class C:\n    def tune(s): s.k = 42\nc = C()\nif c:\n    c.tune()\nK = c.k", USES_K],
    "registered": [
        "R = {}\ndef named(n):\n    def add(f):\n        R[n] = f\n    return add",
        "@named('a')\ndef _():\n    return 42",
        "def answer():\n    return R['a']()",
    ],
    "dispatched": [
        "import functools\n@functools.singledispatch\ndef f(x): return 0\n@f.register\ndef _(x: int): return 42",
        "def answer():\n    return f(1)",
    ],
    "found by name": ["def _solve_a(): return K\nK = 42", "def answer():\n    return globals()['_solve_' + 'a']()"],
    "made by name": ["globals()['K'] = 6\nexec('K *= 7')", USES_K],
    "value at the time": [
        "J = 1\nclass C:\n    def f(s): return J\nc = C()",
        "J = 42\nK = c.f()\nJ = 3",
        USES_K,
    ],
    "seeded": [
        "import numpy as np\nS = 0\ndef seed_all():\n    np.random.seed(S + 5)\nseed_all()\nA = np.random.rand()",
        "def answer():\n    return 42 * (A == np.random.RandomState(5).rand())",
    ],
    "needs work": ["import numpy as np\nK = int(np.argmin([abs(k - 42) for k in range(99)]))", USES_K],
    "written into": ["import numpy as np\nT = np.zeros(1)\nnp.add(T, 42, out=T)\nK = T[0]", USES_K],
    "earlier value stands": ["K = 42", "K = int(open('/no/such/file').read())", USES_K],
    "earlier import stands": ["from math import floor", "from nowhere import floor", "K = floor(42.5)", USES_K],
    "one import missing": ["import nowhere, math\nK = math.floor(42.5)", USES_K],
    "annotation missing": ["import nowhere as plt\ndef answer(ax: plt.Axes = None):\n    return 42"],
    "notebook progress": [
        "from tqdm.notebook import tqdm\nfrom nowhere.display import clear_output",
        "def answer():\n    clear_output(wait=True)\n    display(1)\n    return sum(tqdm([40, 2], disable=None))",
    ],
    "main block of a notebook": ["if __name__ == '__main__':\n    K = 42", USES_K],
    "indented cell": ["\n  K = 42\n  J = 1", " import math\n" + USES_K],
    "scratch cell": ["K = 42", USES_K, "K = 0\nanswer = (\nso this is why??", "def answer(:\n    return 0"],
    "syntax error beside it": ["def other(:\n    pass\n\nK = 42\n" + USES_K],
    "open bracket above it": "def other():\n    return f(1,\n\n" + ANSWER,
    "text at the margin": 'x = = 1\ndef answer():\n    """A\nclass of\n!its own"""\n    return 42',
    "wrapped": ["import functools\ndef answer(k): return k\nanswer = functools.partial(answer, 42)"],
    "from a factory": ["def answer(): return 0\ndef make(k): return lambda: k\nanswer = make(42)"],
    "exported by Jupyter": f"get_ipython().system('ls')\nget_ipython().run_cell_magic('time', '', {ANSWER!r})",
    "byte order mark, CRLF, tabs": "\ufeff# 均值\r\ndef answer():\r\n\treturn 42\r\n",
    "coding line": "#é coding: latin-1\ndef answer():\n    return ord('é') - 191".encode("latin-1"),
    "stray byte in a comment": b"#\xe9\n" + ANSWER.encode(),
    "CRLF in a cell": ["# é\r\n!ls\r\ndef answer():\r\n\treturn 42\r\n"],
}


@pytest.mark.parametrize("work", NEEDED.values(), ids=NEEDED)
def test_what_a_definition_needs_is_loaded(load, work):
    with load(work) as process:
        assert call(process) == 42


EXPERIMENTS = {
    "same cell": [f"{ANSWER}\nfor k in range(3):\n    answer()\n    {SLOW}"],
    "mount, download, input": [f"drive = {SLOW}\ndrive.mount('/x')\ndata = urlopen({SLOW})\nn = input()", ANSWER],
    "shared loop variable": [f"for i in [1]: {SLOW}", "T = []\nfor i in [42]:\n    T.append(i)\nK = T[0]", USES_K],
    "name of a class attribute": [f"k = {SLOW}", "class C:\n    k = 6\n    j = k * 7\nK = C.j", USES_K],
    "name of a local": [f"k = x = {SLOW}", "def answer(x=42):\n    return [k for k in [x]][0]"],
    "copy of a constant": ["K = 42", USES_K, f"rate = K\nfor epoch in [1]:\n    rate *= 0.9\n    {SLOW}"],
    "copy of a default": ["K = 84 // 2\ndef answer(k=K): return k", f"rate = K\nrate *= bool({SLOW})"],
    "search run again": ["s = {'k': 42}\nK = s['k']", USES_K, f"s.update(k={SLOW})"],
    "model given the table": [
        "T = [42]\ndef answer(): return T[0]\nclass M(list): ...",
        f"model = M(T)\nmodel.append({SLOW})",
    ],
    "handed to a search": [ANSWER, f"def tune(f, log):\n    log.append({SLOW})\nlog = []\ntune(answer, log)"],
    "seeds itself": [
        "import random\ndef answer():\n    return random.choice([42])",
        f"def main():\n    random.seed(0)\n    for _ in [1]: {SLOW}\nmain()",
        f"if True:\n    random.seed(0)\n    {SLOW}\n    model.fit()",
    ],
    "looks in globals": [ANSWER, f"print(globals()['answer'](), {SLOW})", f"check(globals(), {SLOW})"],
    "replaced value": [f"K = {SLOW}", "K = 42", USES_K],
    "name reused for a result": [ANSWER, f"answer = answer() + bool({SLOW})", f"for answer in [1]: {SLOW}"],
    "main block of a script": f"K = 42\n{USES_K}\nif __name__ == '__main__':\n    K = {SLOW}",
    "library in a try block": [
        "try:\n    import numpy as np\nexcept ImportError:\n    pass\ndef answer():\n    return np.sum([42])",
        f"a = np.append([], {SLOW})",
    ],
}


@pytest.mark.parametrize("work", EXPERIMENTS.values(), ids=EXPERIMENTS)
def test_experiments_are_not_run(load, tmp_path, work):
    with load(work) as process:
        assert call(process) == 42
    assert not list(tmp_path.glob("*.ran"))


def test_an_experiment_that_is_needed_does_leave_its_trace(load, tmp_path):
    with load([f"K = {SLOW} or 42", USES_K]) as process:
        assert call(process) == 42
    assert list(tmp_path.glob("*.ran"))


TOOLS = f"!ls\nA = 6\nk = A * 7\nT = []\nmodel = {SLOW}\ndef f():\n    return k"
HELPERS = {
    "from": (["from tools import (\n    k as K,\n)\nmodel = 1", USES_K], {}),
    "as": (["import tools as t\nK = t.k", USES_K], {}),
    "star": (["from tools import *\nK = k\nmodel = 1", USES_K], {}),
    "run": (["%run tools.py\nK = f()", USES_K], {}),
    "changed": (["from tools import T\nfor i in [42]:\n    T.append(i)\nK = T[0]", USES_K], {}),
    "imported later": (
        ["import two, other\nK = two.A and other.j", USES_K],
        {"two.py": "A = 1\nj = A * 42", "other.py": "from two import j"},
    ),
    "package": (
        ["from lib import k as K", USES_K],
        {"lib/__init__.py": f"from .core import k\nmodel = {SLOW}", "lib/core.py": TOOLS},
    ),
    "listed": (["from two import *", USES_K], {"two.py": f"__all__ = ['K', 'model']\nK = 42\nmodel = {SLOW}"}),
}


@pytest.mark.parametrize(("work", "files"), HELPERS.values(), ids=HELPERS)
def test_sibling_files_load_without_their_experiments(load, tmp_path, work, files):
    with load(work, {"tools.py": TOOLS, **files}) as process:
        assert call(process) == 42
    assert not list(tmp_path.rglob("*.ran"))
    assert "tools" not in sys.modules


def test_a_library_installed_in_the_folder_is_imported_whole(load, tmp_path, monkeypatch):
    library = {
        ".venv/lib/whole/__init__.py": "",
        ".venv/lib/whole/part.py": "import whole\nprint(whole.__dict__.update(k=42))",
    }
    monkeypatch.syspath_prepend(tmp_path / ".venv/lib")
    with load(["import whole.part\nK = whole.k", USES_K], library) as process:
        assert call(process) == 42


def test_the_last_definition_counts_and_the_feedback_says_so(load):
    with load(["def answer(): return 1", "def answer(): return 1", ANSWER]) as process:
        assert call(process) == 42
        assert process.plan.notes == ["answer is defined 3 times. The last one counts (work.ipynb, cell 4, line 1)."]


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (["table = open('mine.csv')", "K = table.read()", USES_K], "mine.csv"),
        (f"{USES_K}\nif __name__ == '__main__':\n    K = 1", "only when the file runs as a script"),
        (["K = = 1", USES_K], "SyntaxError"),
    ],
)
def test_a_global_that_could_not_be_loaded_is_named(load, work, cause):
    with load(work) as process, pytest.raises(Crash, match="`K` could not be loaded") as crash:
        call(process)
    assert cause in crash.value.message


@pytest.mark.parametrize(
    ("work", "kind", "text"),
    [
        (["def answer():\n    raise NotImplementedError", "def answer():\n    return (42"], "broken", "cell 3, line 2"),
        (f"{ANSWER}\ndef answer(:\n    pass", "broken", "line 3"),
        (["\x0c# \u2028\ndef answer():\n    ..."], "stub", "line 3"),
        (["def anwser(): return 42"], "misnamed", "anwser"),
        (b"# coding: nonsense\n", "broken", "cannot be read"),
    ],
)
def test_what_cannot_be_graded_is_explained(load, work, kind, text):
    with load(work) as process:
        found, particulars = process.file.obstacle("answer", [])
    assert (found, text in particulars) == (kind, True)


def elif_chain(branches, margin="    "):
    lines = [f"{'el' * bool(n)}if x == {n}: y = {n}" for n in range(branches)]
    return "".join(f"{margin}{line}\n" for line in lines)


# Python runs each of these as a script, and `deep(42)` then gives 42.
DEEP = {
    "elif": f"def deep(x):\n{elif_chain(1200)}    return y",
    "elif at the top": f"x = 42\n{elif_chain(2500, '')}def deep(x): return y",
    "sum": f"def deep(x): return x{' + 0' * 2900}",
    "sum in a condition": f"if 1{' + 0' * 2900}:\n    def deep(x): return x",
    "conditional expression": f"def deep(x): return {'0 if x < 0 else ' * 2000}x",
    "methods": f"def deep(x): return x{'.conjugate()' * 1400}",
    "lambdas": f"def deep(x): return ({'lambda: ' * 900}x){'()' * 900}",
    "brackets": f"def deep(x): return {'[' * 190}x{']' * 190}{'[0]' * 190}",
    "chain of calls": "".join(f"def f{n}(x): return x or f{n + 1}(x)\n" for n in range(3000)) + "f0(1)\ndeep = f0",
}


@pytest.mark.parametrize("code", DEEP.values(), ids=DEEP)
@pytest.mark.parametrize("answer", [ANSWER, "def answer(): return deep(42)"], ids=["unused", "used"])
def test_code_as_deep_as_python_takes_is_loaded(load, code, answer):
    limit = sys.getrecursionlimit()
    with load(f"{code}\n{answer}") as process:
        assert (call(process), process.plan.notes) == (42, [])
    assert sys.getrecursionlimit() == limit


def test_a_deep_definition_is_inspected(load):
    with load(f"def answer(x=42):\n{elif_chain(1200)}    return y") as process:
        assert call(process) == 42


TOO_DEEP = {
    "elif": f"def deep(x):\n{elif_chain(20_000)}",
    "sum": f"deep = 1{' + 0' * 100_000}",
    "brackets": f"deep = {'[' * 1000}{']' * 1000}",
    "signs": f"deep = {'-' * 100_000}1",
}


@pytest.mark.parametrize("code", TOO_DEEP.values(), ids=TOO_DEEP)
def test_code_too_deep_for_python_costs_only_its_statement(load, code):
    work = f"K = 42\n{code}\n{USES_K}"
    with load(work) as process:
        assert call(process) == 42
    with load(work, subject="deep") as process:
        assert process.file.obstacle("deep", [])[0] == "broken"


def with_text_cell(kind, code):
    cells = [{"cell_type": "code", "source": code}, {"cell_type": kind, "source": ANSWER}]
    return json.dumps({"cells": cells})


@pytest.mark.parametrize("kind", ["markdown", "raw"])
@pytest.mark.parametrize(
    ("code", "obstacle"),
    [
        ("K = 1", ("broken", "It is in a Markdown or raw cell, which is never run. Change that cell's type to Code.")),
        ("def answr(): return 42", ("misnamed", "answr")),
        (ANSWER, None),
    ],
)
def test_a_definition_that_is_only_in_a_text_cell_is_pointed_out(tmp_path, kind, code, obstacle):
    (entry := tmp_path / "work.ipynb").write_text(with_text_cell(kind, code))
    with LocalProcessSet(entry, ["answer"]).fresh() as process:
        assert process.file.obstacle("answer", []) == obstacle


def test_code_that_overflows_the_parser_is_said_to_be_nested_too_deeply(load):
    with load(f"def answer():\n    return {'-' * 10_000}1") as process:
        kind, reason = process.file.obstacle("answer", [])
    assert kind == "broken" and reason.startswith("The code is nested too deeply for Python to read, at work.py")
