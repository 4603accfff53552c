"""The example verifies, and a torch module can be released, checked at home, mutated and exported."""

import io
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from grader.errors import UsageError
from grader.grading.batch import CourseCodeGrader
from grader.grading.suite import Suite
from grader.platforms.gradescope.build import build_autograder
from grader.release.publish import checked_release
from grader.verify.mutation import mutants_of, try_mutants
from grader.verify.run import verify
from tests.helpers import failed, graded, publish, written
from tests.notebooks.homework import code, grade, homework
from tests.pytorch.answers import LIBRARIES, assignment, changed, module
from tests.test_examples import EXAMPLES

REFERENCE = module("n_in, n_out=2", "self.fc = nn.Linear(n_in, n_out)", "x", "return (self.fc(x) + x[:, :1]).sum(1)")
CONFIG = "[subjects.Net]\npoints = 10\nargs = { n_in = 3 }\nexamples = [[[[0.5, -1.0, 2.0], [1.5, 0.2, -0.7]]]]"


@pytest.fixture(scope="module")
def small(torch_course):
    return assignment(torch_course, "small", CONFIG, REFERENCE)


def test_the_example_verifies(torch_course, pool):
    shutil.copytree(EXAMPLES, torch_course.root, dirs_exist_ok=True)
    assert [found for found in verify(torch_course.assignment("neural"), pool, seeds=1) if found.problem] == []


def test_the_manuals_hidden_check(torch_course, pool):
    page = (EXAMPLES.parent / "docs/pytorch.md").read_text()
    config, hidden = (re.search(rf"```{language}\n(.*?)```", page, re.S)[1] for language in ("toml", "python"))
    source = (EXAMPLES / "solutions/neural/neural.py").read_text()
    made = written(torch_course, "manual", config.partition("\n")[2], source, hidden=hidden)
    assert graded(made, pool, source).score == 6
    assert list(failed(graded(made, pool, changed(source, "std=0.01", "std=1")))) == ["RatingNet.starts_small"]


def test_the_handout_says_what_is_checked_and_the_release_has_no_secret_draw(small):
    files = checked_release(small)
    handout = files["handout.md"].decode()
    for words in (
        "`Net(n_in=3, n_out=2)`",
        "float32 of shape (2, 3)",
        "single row",
        "gradients",
        "`n_in=4`, `n_out=4`",
    ):
        assert words in handout
    assert "estimator contract" not in handout
    assert b"torch==" in files["selfcheck/requirements.txt"]
    for split in ("quiz", "test"):
        drawn = Suite(small, split).specs["Net"].forwards[0].args[0]
        assert str(drawn.tolist()).encode() not in files["selfcheck/assignment.json"].replace(b'"list", ', b"")


def test_the_self_check_names_a_slip(small):
    publish(small)
    (small.release_dir / "small.py").write_text(changed(REFERENCE, ".sum(1)", ".sum(1).squeeze()"))
    command = [sys.executable, "-m", "pytest", "-pno:hypothesispytest"]
    said = subprocess.run(command, cwd=small.release_dir, capture_output=True, text=True).stdout
    assert "1 failed, 5 passed" in said
    assert "Name the axis: `squeeze(-1)`" in said


def test_every_mutant_is_killed(small, pool):
    tried = list(try_mutants(CourseCodeGrader(small, pool), mutants_of(small)))
    assert len(tried) > 6
    assert [mutant.diff for mutant, is_killed in tried if not is_killed] == []


def test_the_reference_may_be_a_notebook(torch_course, pool):
    made = homework(torch_course, "in_notebook", LIBRARIES + CONFIG, code(REFERENCE))
    assert grade(made, pool, changed(REFERENCE, "self.fc", "self.layer"), "Net(3)(torch.ones(9))").score == 10
    assert list(failed(grade(made, pool, changed(REFERENCE, " + x", " - x")))) == ["Net.values"]


def test_the_gradescope_export_requires_torch_in_a_version_that_an_index_has(small):
    import torch

    with zipfile.ZipFile(io.BytesIO(build_autograder(small, "quiz"))) as archive:
        needed, pins = (archive.read(f"{name}.txt").decode().split("\n") for name in ("requirements", "constraints"))
    assert {"torch", "skorch"} <= set(needed)
    assert f"torch=={torch.__version__.partition('+')[0]}" in pins


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (CONFIG, 'libraries = \\["torch"\\]'),
        ('libraries = ["skorch"]\n' + CONFIG, "skorch needs torch"),
        (LIBRARIES + CONFIG.partition("examples")[0], "a torch module needs them"),
        (LIBRARIES + CONFIG.replace("0.2, -0.7", "0.2"), "cannot be made a tensor"),
        (LIBRARIES + CONFIG.replace("n_in = 3", "n_in = 5"), "shapes cannot be multiplied"),
    ],
)
def test_an_authors_mistake_is_named(course, config, words):
    with pytest.raises(UsageError, match=words):
        Suite(written(course, "mistaken", config, REFERENCE), "quiz")
