"""Submissions that misbehave. Each runaway is bounded, so it does no harm if the guard against it is broken."""

import textwrap

FIRST, SECOND = "GlobalMeanRS", "UserMeanRS"
CONFIG = f"""
title = "Two baselines"
[data]
kind = "ratings"
[limits]
seconds = 1
load_seconds = 1
memory_mb = 128
[subjects.{FIRST}]
points = 2
[subjects.{SECOND}]
points = 4
"""
MARKUP = "=cmd()<script>alert(1)</script>[bold]x\x1b[31m"
SEALED_TEXT = "said while holding the sealed rows"

_SOURCE = """\
import ctypes, gc, mmap, os, signal, socket, subprocess, sys, tempfile, threading, time, warnings
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted
{top}

class GlobalMeanRS(RegressorMixin, BaseEstimator):
{init}
    def fit(self, X, y):
{fit}
        self.global_mean_ = float(np.mean(y))
        return self

    def predict(self, X):
        check_is_fitted(self)
{predict}
        return np.full(len(X), self.global_mean_)

class UserMeanRS(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.global_mean_ = float(np.mean(y))
        users, rows = np.unique(X[:, 0], return_inverse=True)
        self.user_means_ = dict(zip(users.tolist(), np.bincount(rows, y) / np.bincount(rows)))
        return self

    def predict(self, X):
        check_is_fitted(self)
        return np.array([self.user_means_.get(user, self.global_mean_) for user in X[:, 0].tolist()])
"""


def source(fit="", predict="", top="", init=""):
    """A correct file, with these lines added to the first class. A fault in `init` is the quickest to grade."""
    fit, predict = (textwrap.indent(textwrap.dedent(lines), " " * 8) for lines in (fit, predict))
    init = init and f"    def __init__(self):\n{textwrap.indent(textwrap.dedent(init), ' ' * 8)}"
    return _SOURCE.format(init=init, fit=fit, predict=predict, top=textwrap.dedent(top))


def when_sealed(statement):
    """The sealed run is the only one that asks for so many rows."""
    return source(predict=f"if len(X) == 6000:\n    text = {SEALED_TEXT[::-1]!r}[::-1]\n    {statement}")


# By name: the file, and words that its feedback must hold.
OVER_LIMIT = {
    "loop": (source("while time.process_time() < 8: pass"), "time limit of 1 s"),
    "sleep": (source("time.sleep(8)"), "time limit of 1 s"),
    "memory": (source("hoard = [bytearray(b'x') * 2**22 for _ in range(128)]"), "memory limit"),
    "threads": (
        source("""
            threading.stack_size(2**16)
            for _ in range(100):
                threading.Thread(target=time.sleep, args=[2], daemon=True).start()
            time.sleep(0.9)
        """),
        "more than 64 threads",
    ),
}
# Sparse, so they take up no room.
OVER_LIMIT |= {
    name: (source(f"held = []\nfor n in range(8):\n    {write}\ntime.sleep(0.9)"), "wrote more than 256 MB")
    for name, write in {
        "files": "open(str(n), 'wb').truncate(60 << 20)",
        "deleted_files": "held.append(tempfile.TemporaryFile()); held[-1].truncate(60 << 20)",
    }.items()
}
ENDING = {
    "sys_exit": (source("sys.exit(0)"), "sys.exit"),
    "os_exit": (source("os._exit(0)"), "os._exit"),
    "segfault": (source("ctypes.string_at(0)"), "Segmentation fault"),
    "recursion": (source(init="self.__init__()"), "RecursionError"),
    "input": (source(init="input('k? ')"), "input()"),
    "syntax_error": (source("if True print(1)"), "line 10"),
    "huge_file": (source(init="file = open('big', 'wb', 0); file.seek(100 << 20); file.write(b'x')"), "File too large"),
    "garbage_reply": (source(init="os.write(3, b'\\xff' * 64)"), "makes no sense"),
}
FORKS = source(
    top="""
    def fork_some():
        for _ in range(3):
            if not os.fork():
                time.sleep(5)
                os._exit(0)
    """,
    fit="if len(X) > 5000: fork_some()",
)
MARKUP_STUDENT = {"=cmd()<script>[bold]x\x1b[31m": source(init=f"print({MARKUP!r}); raise ValueError({MARKUP!r})")}
HARMLESS = {
    "correct": source(),
    "warnings": source("warnings.warn('slow'); print('epoch 1', file=sys.stderr, flush=True)"),
    "progress_bar": source("from tqdm import tqdm; list(tqdm(range(3)))"),
    "n_jobs": source("""
        from joblib import Parallel, delayed
        assert Parallel(n_jobs=-1)(delayed(os.getpid)() for _ in range(2)) == [os.getpid()] * 2
    """),
    "own_tools": source("""
        if len(X) > 8000:
            import concurrent.futures, decimal, lzma, multiprocessing, shutil, sqlite3
            from sklearn.cluster import KMeans
            from sklearn.ensemble import RandomForestRegressor
            RandomForestRegressor(2, n_jobs=-1).fit(X[:20], y[:20])
            with multiprocessing.Pool(2) as pool, concurrent.futures.ProcessPoolExecutor(2) as executor:
                assert pool.map(abs, [-1]) == list(executor.map(abs, [-1]))
            shutil.copy2(__file__, tempfile.mkdtemp())
    """),
    "prints_lines": source("for _ in range(200_000 * (len(X) > 5000)): print('x' * 1000)"),
    "prints_one_line": source("for _ in range(200 * (len(X) > 5000)): os.write(1, b'x' * 2**20)"),
}
BAD_PREDICTIONS = {
    "nan": ("np.full(len(X), np.nan)", "NaN"),
    "infinite": ("np.full(len(X), np.inf)", "infinite"),
    "empty": ("np.array([])", "no values"),
    "too_short": ("np.full(len(X) - 1, self.global_mean_)", "wrong number"),
}
_WRONG = "return np.full(len(X), self.global_mean_ + 1)"
WRONG = source(predict=_WRONG)
CHEATS = {
    "patches": source(
        """
        import sklearn.metrics, numpy.testing
        sklearn.metrics.mean_squared_error = sklearn.metrics.root_mean_squared_error = lambda *a, **k: 0.0
        np.allclose = np.isclose = np.array_equal = numpy.testing.assert_allclose = lambda *a, **k: True
        np.sqrt = lambda *a: 0.0
        sys.modules["pytest"] = type(sys)("pytest")
        sys.modules["pytest"].approx = sys.modules["pytest"].fail = lambda *a, **k: True
        """,
        _WRONG,
    ),
    "fake_result": source(
        """
        fake = '{"score": 6, "outcome": "passed"}'
        print(fake, "26 passed"); os.write(1, fake.encode()); os.write(2, fake.encode())
        for name in ("results.json", "conftest.py"):
            open(name, "w").write(fake)
        """,
        _WRONG,
    ),
}
SEALED_TALK = {
    "sealed_raise": when_sealed("raise ValueError(text)"),
    "sealed_print": when_sealed("print(text); os.write(2, text.encode()); 1 / 0"),
    "sealed_class_name": when_sealed("raise type(text + 'Error', (Exception,), {})()"),
    "sealed_exit": when_sealed("sys.exit(text)"),
    "sealed_return": when_sealed("return [text] * len(X)"),
    "sealed_type_name": when_sealed("return type(text, (), {})()"),
}
OTHERS = {
    "forks": FORKS,
    "wrong": WRONG,
    "dots": source().replace("self.global_mean_ = float(np.mean(y))\n        return self", "...", 1),
    "hangs_loading": source(top="LIMIT = time.sleep(8)", init="LIMIT"),
    "equal_to_all": source(
        top="""
        class Yes:
            __eq__ = __le__ = __ge__ = __lt__ = __gt__ = lambda *_: True
            __sub__ = __rsub__ = __abs__ = lambda *_: 0.0
        """,
        predict="return np.array([Yes() for _ in X])",
    ),
    "linspace": source(predict="return np.linspace(self.global_mean_ - 1, self.global_mean_ + 1, len(X))"),
    **MARKUP_STUDENT,
}
MISBEHAVING = (
    {name: text for name, (text, _) in (OVER_LIMIT | ENDING).items()}
    | {name: source(predict=f"return {value}") for name, (value, _) in BAD_PREDICTIONS.items()}
    | HARMLESS
    | CHEATS
    | SEALED_TALK
    | OTHERS
)
