"""The documented example assignments verify, and stay short."""

import shutil
from pathlib import Path

import pytest

from grader.verify.run import verify

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
NAMES = ["knn", "target_encoding", "factorisation", "contest", "top_items"]


# The tests of torch verify the last one.
@pytest.mark.parametrize("name", [*NAMES, "neural"])
def test_it_takes_thirty_lines(name):
    own = [
        path
        for path in EXAMPLES.glob(f"*/{name}/*")
        if path.is_file() and path.name not in ("handout.md", f"{name}.py")
    ]
    assert sum(bool(line.strip()) for path in own for line in path.read_text().splitlines()) <= 30


@pytest.mark.parametrize("name", NAMES)
def test_it_verifies(name, course, pool, request, grader_cli):
    shutil.copytree(EXAMPLES, course.root, dirs_exist_ok=True)
    if name == "factorisation":
        ratings = request.getfixturevalue("shared") / "data/ml-latest-small/ratings.csv"
        assert grader_cli("data", name, ratings, cwd=course.root).returncode == 0
    assert [found for found in verify(course.assignment(name), pool, seeds=2) if found.problem] == []
