from pathlib import Path

import pytest

from grader.grading.suite import Suite
from grader.release.contents import is_committed
from grader.release.publish import build_release

RELEASE = Path(__file__).resolve().parents[1] / "release"


@pytest.mark.parametrize("name", ["baselines", "first_models", "regression", "validation", "your_rs"])
def test_the_committed_release_is_current_under_any_secret(course, name):
    suite = Suite(course.assignment(name), "quiz")
    built = {file: content for file, content in build_release(suite).items() if is_committed(file)}
    assert built == {file: (RELEASE / name / file).read_bytes() for file in built}
    assert round(sum(check.points for check in suite.checks) + sum(suite.assignment.config.by_hand.values()), 2) == 20
