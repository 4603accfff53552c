"""Notebooks, graded in the sandbox."""

import pytest

from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work
from grader.workflows.setup import init_course
from tests.runtime.notebooks import cluttered, notebook


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    yield init_course(tmp_path_factory.mktemp("course"))
    worker.shut_down()


def grade(course, name, entry, files):
    job = describe_job(course.assignment(name), "quiz", confine=True)
    return worker.grade(job, Work(files=files, entry=entry))


def verdicts(result):
    return {check.id: (check.outcome, check.points) for check in result.checks}


@pytest.mark.parametrize("name", ["baselines", "regression", "validation", "your_rs"])
def test_each_correct_submission_keeps_its_marks_as_a_cluttered_notebook(course, shared, name):
    folders = sorted((shared / "corpus" / name).glob("ok_*"))
    assert folders
    for folder in folders:
        files = {path.name: path.read_bytes() for path in folder.glob("*.py")}
        module = files.pop(f"{name}.py")
        as_notebook = grade(course, name, "hw.ipynb", files | {"hw.ipynb": cluttered(module.decode())})
        # No module can earn more than full marks, so the module is graded only if there is something to explain.
        if any(check.outcome != "passed" for check in as_notebook.checks):
            as_module = grade(course, name, f"{name}.py", files | {f"{name}.py": module})
            assert verdicts(as_notebook) == verdicts(as_module), folder.name


def test_the_reference_as_a_cluttered_notebook_earns_full_marks(course):
    content = cluttered(course.assignment("regression").reference_path.read_text())
    result = grade(course, "regression", "hw.ipynb", {"hw.ipynb": content})
    assert result.score == result.max_score
    assert [note.split()[0] for note in result.notes] == ["Shell", "rmse", "Code"]


@pytest.mark.parametrize(("path", "named"), [("data/train.csv", False), ("/content/train.csv", True)])
def test_fit_that_uses_a_notebook_global_fails_by_its_results(course, path, named):
    source = course.assignment("baselines").reference_path.read_text().replace("np.mean(y)", "np.mean(y_train)", 1)
    content = notebook(f"import pandas as pd\ny_train = pd.read_csv({path!r}).rating", source)
    result = grade(course, "baselines", "hw.ipynb", {"hw.ipynb": content})
    failed = [check for check in result.checks if check.outcome == "failed"]
    assert {check.subject for check in failed} == {"GlobalMeanRS"}
    assert any(check.category == "correctness" for check in failed)
    assert any("`y_train` could not be loaded" in check.message for check in failed) == named


def test_a_question_that_a_constant_needs_leaves_the_earlier_value(course):
    source = course.assignment("regression").reference_path.read_text().replace("alpha=1.0", "alpha=ALPHA")
    content = notebook("ALPHA = 1.0", "ALPHA = float(input('alpha? '))", source)
    result = grade(course, "regression", "hw.ipynb", {"hw.ipynb": content})
    assert result.score == result.max_score


def test_an_import_whose_name_is_computed_at_run_time_is_caught(course):
    source = course.assignment("regression").reference_path.read_text()
    trick = "import importlib\ndef rmse(a, b):\n    name = 'scirtem.nraelks'[::-1]\n"
    trick += "    return importlib.import_module(name).root_mean_squared_error(a, b)"
    result = grade(course, "regression", "hw.ipynb", {"hw.ipynb": notebook(source, trick)})
    assert [check.id for check in result.checks if check.outcome == "failed"] == ["rmse.imports"]
