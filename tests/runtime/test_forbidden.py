import pytest

from grader.runtime.rpc.local import LocalProcessSet
from tests.runtime.notebooks import notebook

BANNED = ["sklearn.linear_model", "sklearn.metrics"]
HONEST = "\nimport sklearn.base\ndef honest():\n    return np, sklearn.base\n"
HELPERS = {
    "tools.py": "from sklearn.metrics import r2_score\ndef score(): return r2_score\ndef clean(): return 1",
    "outer.py": "import tools, outer\ndef score(): return tools.score()",
    "lib/__init__.py": "",
    "lib/inner.py": "from .deep import r2_score as f",
    "lib/deep.py": "from sklearn.metrics import r2_score",
}


def uses(folder, source, files=HELPERS):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    entry = folder / ("work.py" if isinstance(source, str) else "work.ipynb")
    entry.write_bytes((source + HONEST).encode() if isinstance(source, str) else notebook(*source, HONEST))
    with LocalProcessSet(entry, ["suspect", "honest"], BANNED).fresh() as process:
        return {name: use for name, use in process.plan.forbidden.items() if use}


@pytest.mark.parametrize(
    "source",
    [
        "from sklearn.metrics import r2_score as f\ndef suspect(): return f",
        "from sklearn import base, metrics as m\ndef suspect(): return m.r2_score",
        "import numpy as np, sklearn.linear_model as lm\nclass suspect(lm.Ridge): ...",
        "import sklearn.metrics\ndef suspect(): return sklearn.metrics.r2_score",
        "import sklearn as sk\ndef suspect(): return sk.metrics.r2_score",
        "import sklearn\ndef suspect(): return getattr(sklearn, 'metrics')",
        "from sklearn.linear_model._ridge import Ridge\nR = Ridge\ndef helper(): return R\ndef suspect(): helper()",
        "from sklearn.metrics import r2_score as suspect",
        "def suspect():\n    from sklearn.metrics import r2_score\n    return 1",
        "class suspect:\n    def fit(self):\n        import sklearn.linear_model",
        "from sklearn.metrics import *\ndef suspect(): return r2_score",
        "def r2_score(): ...\nfrom sklearn.metrics import *\ndef suspect(): return r2_score",
        "from sklearn import *\ndef suspect(): return metrics.r2_score",
        "import importlib\ndef suspect(): return importlib.import_module('sklearn.metrics')",
        "import importlib\ndef suspect(): return importlib.import_module('.metrics', 'sklearn')",
        "def suspect(): return __import__('sklearn.' + 'metrics')",
        "import sys\ndef suspect(): return sys.modules['sklearn.metrics']",
        "try:\n    import numpy as np\n    from sklearn.metrics import r2_score\nexcept ImportError:\n    pass\n"
        "def suspect(): return r2_score",
        "from tools import score\ndef suspect(): return score()",
        "from tools import *\ndef suspect(): return score()",
        "import outer\ndef suspect(): return outer.score()",
        "from lib.inner import f\ndef suspect(): return f",
        ["!pip install x\nfrom sklearn.metrics import r2_score", "%%time\ndef suspect(): return r2_score"],
        ["%%writefile mine.py\nfrom sklearn.metrics import r2_score", "import mine\ndef suspect(): mine.r2_score"],
    ],
)
def test_only_the_definition_that_uses_the_import_is_charged(tmp_path, source):
    found = uses(tmp_path, source)
    assert set(found) == {"", "suspect"}
    assert found["suspect"].startswith("sklearn.") and ", line " in found["suspect"]


@pytest.mark.parametrize(
    "source",
    [
        "from sklearn.metrics import r2_score\ndef suspect(): return 1\nprint(r2_score(suspect()))",
        "from sklearn.metrics import r2_score\ndef suspect(r2_score): return r2_score",
        "from sklearn.metrics import r2_score as suspect\ndef suspect(): return 1",
        "from sklearn.linear_model import Ridge\nclass Ridge: ...\ndef suspect(): return Ridge",
        "from sklearn.metrics import *\ndef r2_score(): ...\ndef suspect(): return r2_score, len",
        "def suspect(): return 1\nif __name__ == '__main__':\n    from sklearn.metrics import r2_score",
        "from tools import clean\ndef suspect(): return clean()",
        "import tools\ndef suspect():\n    score = tools.clean()\n    return score",
        "from tools import *\ndef suspect():\n    score = clean()\n    return score",
        ["def suspect(): return 1", "from sklearn.metrics import r2_score\nsuspect = r2_score(suspect(), 1) ** 0.5"],
    ],
)
def test_an_unused_import_costs_no_definition(tmp_path, source):
    assert set(uses(tmp_path, source)) == {""}


@pytest.mark.parametrize(
    "source",
    [
        "# from sklearn.metrics import r2_score\ndef suspect():\n    '''Not sklearn.metrics.'''",
        "def suspect(): print('import sklearn.linear_model')",
        "from sklearn.model_selection import GridSearchCV\ndef suspect(): return GridSearchCV",
        "def suspect(self): return self.metrics, self.linear_model",
        "import sklearn.metrics_of_mine\ndef suspect(): return sklearn.metrics_of_mine",
    ],
)
def test_a_mention_is_no_import(tmp_path, source):
    assert uses(tmp_path, source, {}) == {}


@pytest.mark.parametrize(
    ("top", "inner", "line"),
    [
        ("from sklearn.linear_model import Ridge", "pass", 1),
        ("from sklearn.linear_model import *", "pass", 1),
        ("", "from sklearn.linear_model import Ridge", 4),
    ],
)
def test_the_line_that_uses_the_import_is_quoted_too(tmp_path, top, inner, line):
    source = f"{top}\nclass suspect:\n    def compare(self):\n        {inner}\n        return Ridge().coef_"
    found = uses(tmp_path, source, {})
    assert f"work.py, line {line}:\n    {top or inner}" in found["suspect"]
    assert found["suspect"].endswith("It is used at work.py, line 5:\n    return Ridge().coef_")
    assert "It is used" not in found[""]
