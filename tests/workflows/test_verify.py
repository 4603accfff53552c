from xml.etree import ElementTree

import pytest

from grader.grading.batch import CourseCodeGrader
from grader.grading.suite import Suite
from grader.verify import mutation
from grader.verify.run import verify
from grader.workflows.setup import new_assignment
from tests.helpers import edit, publish


@pytest.fixture
def files(course):
    return {path.name: path for path in new_assignment(course, "hw")}


def problems(course, pool):
    return {found.name: found.problem for found in verify(course.assignment("hw"), pool, seeds=2) if found.problem}


def test_a_new_assignment_passes_and_a_stale_release_does_not(course, grader_cli):
    assert grader_cli("new", "hw", cwd=course.root).returncode == 0
    publish(course.assignment("hw"))
    assert grader_cli("verify", "hw", "--jobs=1", cwd=course.root).returncode == 0
    edit(course.root / "assignments/hw/handout.md", "Write", "Now write")
    done = grader_cli("verify", "hw", "--jobs=1", "--seeds=2", "--junit=out.xml", cwd=course.root)
    assert done.returncode == 1
    (failed,) = ElementTree.parse(course.root / "out.xml").findall(".//testcase[failure]")
    assert failed.get("name") == "the release is current"
    assert "release/hw/handout.md" in failed.find("failure").text


def test_a_weakened_check(course, files, pool):
    edit(files["assignment.toml"], "points = 9", "points = 9\ntolerance = 100")
    ((name, problem),) = problems(course, pool).items()
    assert "shrink_ignored" in name
    assert "passes BestLine.values" in problem


def test_a_flaky_check(course, files, pool):
    edit(files["test_hidden.py"], "    model = ", "    assert next(COIN)\n    model = ")
    edit(files["test_hidden.py"], "@check", "COIN = __import__('itertools').cycle([True, True, False])\n@check")
    assert (
        "BestLine.falling_line does not simply pass. It is flaky"
        in problems(course, pool)["the reference earns full marks"]
    )


def test_a_solution_leaked_into_the_release(course, files, pool):
    publish(course.assignment("hw"))
    (course.root / "release/hw/hw.py").write_text(files["hw.py"].read_text())
    found = problems(course, pool)
    assert set(found) == {"the release is current", "the release leaks nothing"}
    assert "hw.py repeats solutions/hw/hw.py, line" in found["the release leaks nothing"]


def test_an_unreachable_threshold(course, files, pool):
    files["hw.py"].with_name("anchors.py").write_text("from sklearn.linear_model import LinearRegression as Full")
    edit(files["assignment.toml"], "points = 9", 'points = 9\ntiers = ["Full"]\nmargin = 0')
    edit(files["hw.py"], "shrink=0.0", "shrink=0.5")
    files["test_hidden.py"].unlink()
    files["variants.toml"].unlink()
    assert "loses BestLine.tier_Full" in problems(course, pool)["the reference earns full marks"]


def test_a_threshold_allows_for_seed_noise(course, files, pool):
    files["hw.py"].with_name("anchors.py").write_text(
        "from sklearn.dummy import DummyRegressor\n"
        "class Noisy(DummyRegressor):\n"
        "    def __init__(self, seed=0): super().__init__(); self.seed = seed\n"
        "    def predict(self, X): return super().predict(X) + self.seed\n"
    )
    edit(files["assignment.toml"], "points = 9", 'points = 9\ntiers = ["Noisy"]')
    edit(files["variants.toml"], 'hint = "Your', 'may_fail = ["*.tier_*"]\nhint = "Your')
    task = Suite(course.assignment("hw"), "quiz").tasks["BestLine"]
    scores = [task.sealed_split("quiz").score(task.tier_predictions("Noisy", seed)["quiz"]) for seed in range(6)]
    assert task.thresholds.tiers[0].threshold["quiz"] <= min(scores) < scores[0]
    assert problems(course, pool) == {}


def test_public_checks_that_the_reference_fails(course, files, pool):
    files["handout.md"].with_name("test_public.py").write_text(
        "def test_it(student):\n    assert student('BestLine')().shrink"
    )
    assert list(problems(course, pool)) == ["the public checks pass on the reference"]


def test_mutants_survive_a_gap_in_the_checks_until_it_is_closed_or_explained(course, files, pool, grader_cli):
    def survivors():
        assignment = course.assignment("hw")
        chosen = [mutant for mutant in mutation.mutants_of(assignment) if "+        self.slope_" in mutant.diff]
        return [
            mutant for mutant, killed in mutation.try_mutants(CourseCodeGrader(assignment, pool), chosen) if not killed
        ]

    assert survivors() == []
    edit(files["assignment.toml"], "settings", "tolerance = 1000\nsettings")
    mutant = next(mutant for mutant in survivors() if "1 + self.shrink" in mutant.diff)
    assert grader_cli("mutate", "hw", "--equivalent", mutant.id, cwd=course.root).returncode == 2
    assert (
        grader_cli("mutate", "hw", "--equivalent", mutant.id, "--reason", 'No "shrink".', cwd=course.root).returncode
        == 0
    )
    assert mutation.read_equivalents(course.assignment("hw")) == {mutant.id: 'No "shrink".'}
    edit(files["hw.py"], "import numpy", "# A new line.\nimport numpy")
    assert mutant.id in {one.id for one in mutation.mutants_of(course.assignment("hw"))}


@pytest.mark.parametrize("name", ["regression", "baselines", "validation"])
def test_few_bundled_mutants_are_marked_equivalent(course, name):
    assignment = course.assignment(name)
    every, marked = mutation.mutants_of(assignment), mutation.read_equivalents(assignment)
    assert marked.keys() <= {mutant.id for mutant in every}
    assert len(marked) <= len(every) / 10
    for mutant in every:
        compile(mutant.source, mutant.id, "exec")
