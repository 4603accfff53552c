"""A tiny assignment and some answers to it."""

from grader.intake.entry import Wanted
from tests.intake.downloads import (
    ONA,
    TEO,
    blackboard_entries,
    canvas_entries,
    gradescope_export,
    moodle_entries,
    nbgrader_entries,
    notebook,
    zipped,
)

STARTER = '''"""Baselines."""
import numpy as np
from sklearn.utils.validation import check_is_fitted


class GlobalMeanRS:
    """Predict the mean."""

    def fit(self, X, y):
        raise NotImplementedError("fit")


class UserMeanRS:
    def fit(self, X, y):
        # YOUR CODE HERE
        raise NotImplementedError("fit")
'''
HALF = STARTER.replace('raise NotImplementedError("fit")', "return self", 1)
DONE = STARTER.replace('raise NotImplementedError("fit")', "return self")
OTHER = STARTER.replace('raise NotImplementedError("fit")', "self.n_ = 1; return self")
WANTED = Wanted("baselines.py", ("GlobalMeanRS", "UserMeanRS"), lambda: STARTER)


def answer(tag):
    return {"baselines.py": f"{DONE}\nTAG = {tag!r}\n"}


def seeds():
    """Well-formed inputs for each reader, from which the property tests and the fuzzer start."""
    export = gradescope_export([([ONA, TEO], answer(""), "2031-03-05 02:07:55.120000000 -08:00")])
    downloads = [
        canvas_entries(ONA, answer(""), late=True) | canvas_entries(TEO, {"a-1.zip": zipped(answer(""))}),
        moodle_entries(ONA, answer("")) | moodle_entries(TEO, answer(""), joint="_"),
        blackboard_entries(ONA, answer("")),
        nbgrader_entries("ona", answer("")),
        export,
        {"hw/baselines.py": STARTER, "hw/Baselines (1).ipynb": notebook(DONE), "hw/a.zip": zipped(answer(""))},
    ]
    texts = [text for files in downloads for name, text in files.items() if name.endswith((".txt", ".yml"))]
    return {
        "archive": [zipped(files) for files in downloads],
        "names": ["\n".join(files).encode() for files in downloads],
        "notebook": [notebook("%time x = 1", ["a = 1\n", "b = 2"], DONE, output="é").encode(), DONE.encode()],
        "metadata": [text.encode() for text in texts],
    }
