import ast
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from grader.course.starter import cut, reference_source, starter_source
from grader.datasets import store
from grader.errors import UsageError
from grader.release.contents import is_committed
from grader.release.scan import leaks
from tests.helpers import publish, train_csv
from tests.runtime.notebooks import cluttered, notebook

GOOD = "def f():\n    ### BEGIN SOLUTION\n    return 1\n    ### END SOLUTION\n"


@pytest.mark.parametrize(
    ("second", "line"),
    [
        (GOOD.replace("BEGIN SOLUTION", "BEGIN SOLUTON"), 6),
        (GOOD.replace("SOLUTION", "SOLUTON"), 6),
        (GOOD.replace("SOLUTION", "SLOUTION").replace("###", "#"), 6),
        (GOOD.lower(), 6),
        (GOOD.replace("BEGIN ", "BEGIN_").replace("END ", "END_"), 6),
        (GOOD.replace("### ", "###"), 6),
        (GOOD.replace("BEGIN SOLUTION", "SOLUTION BEGIN").replace("END SOLUTION", "SOLUTION END"), 6),
        (GOOD.replace("    ### END SOLUTION\n", ""), 6),
        (GOOD.replace("    ### BEGIN SOLUTION\n", ""), 7),
        (GOOD.replace("return 1", "### BEGIN SOLUTION"), 6),
        ("x = 1  ### BEGIN SOLUTION\n", 5),
        ("### BEGIN HIDDEN TESTS\nassert f()\n### END HIDDEN TESTS\n", 5),
    ],
)
def test_a_marker_mistake_is_refused_with_file_and_line(second, line):
    with pytest.raises(UsageError, match=rf"^model\.py, line {line}:"):
        cut(GOOD + second, Path("model.py"))


def test_comments_about_a_solution_are_no_markers():
    comments = "# The closed-form solution\n# begin solving here, then go on\n# end of the sorting\n"
    assert cut(comments + GOOD, Path("model.py")).starter.startswith(comments)


def test_a_refused_release_writes_nothing(course):
    assignment = course.assignment("regression")
    path = assignment.reference_path
    path.write_text(path.read_text().replace("BEGIN SOLUTION", "BEGIN SOLUTON", 1))
    with pytest.raises(UsageError, match=r"regression\.py, line \d+: `### BEGIN SOLUTON`"):
        publish(assignment)
    assert not (course.root / "release").exists()


def test_starters_keep_signatures_and_docstrings(course):
    def interface(source):
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, (ast.ClassDef, ast.FunctionDef))]
        public = [node for node in nodes if not re.match("_[a-z]", node.name)]
        return [(node.name, ast.get_docstring(node), ast.unparse(node).partition("\n")[0]) for node in public]

    for assignment in map(course.assignment, course.assignment_names()):
        starter, reference = interface(starter_source(assignment)), interface(reference_source(assignment))
        results = ("variable", "predictions", "test_cell")
        definitions = {name for name, subject in assignment.config.subjects.items() if subject.kind not in results}
        assert definitions <= {name for name, *_ in starter}
        assert set(starter) <= set(reference)
        assert not any(isinstance(node, ast.Return) for node in ast.walk(ast.parse(starter_source(assignment))))


def test_the_scan_finds_solution_lines_labels_and_the_secret(released):
    dataset = store.load(released)
    rows = dataset.test.X.assign(y=dataset.test.y)
    line = "self.coef_ = np.linalg.lstsq( X-x_origin, y-y_origin )[0]"
    hidden = max((released.solution_dir / "test_hidden.py").read_text().split("\n"), key=len)
    output = {"cells": [{"cell_type": "code", "outputs": [{"text": [f"{y}\n" for y in dataset.quiz.y]}]}]}
    planted = {
        "handout.md": (f"Try `{line}`.", "regression.py, line"),
        "other.py": ("self.user_means_ = _mean_by(X[:, 0], y)", "baselines.py, line"),
        "prose.ipynb": (json.dumps({"cells": [{"cell_type": "markdown", "source": [hidden]}]}), "test_hidden.py"),
        "labels.txt": (str(dataset.quiz.y.tolist()), "sealed"),
        "shuffled.csv": (rows.sample(60, random_state=0).to_csv(sep=";"), "sealed"),
        "output.ipynb": (json.dumps(output), "sealed"),
        "notes.txt": (released.course.secret.decode(), "secret"),
    }
    for name, (text, cause) in planted.items():
        assert cause in "".join(leaks(released, {name: text.encode()}, dataset)), name
    assert leaks(released, {"data.npz": b"\xff\x00"}, dataset)
    assert not leaks(released, {"data.npz": b"\xff\x00"}, None)
    assert not leaks(released, {"sample.csv": train_csv(dataset)[:20_000]}, dataset)


def test_a_leak_is_refused_and_the_earlier_release_stays(released, tmp_path):
    course = type(released.course)(Path(shutil.copytree(released.course.root, tmp_path / "copy")))
    assignment = course.assignment("regression")
    before = (course.root / "release/regression.zip").read_bytes()
    assert publish(assignment).read_bytes() == before
    with (assignment.public_dir / "handout.md").open("a") as handout:
        handout.write("\nself.coef_ = np.linalg.lstsq(X - x_origin, y - y_origin)[0]\n")
    with pytest.raises(UsageError, match=r"handout\.md repeats solutions/regression/regression\.py, line"):
        publish(assignment)
    assert (course.root / "release/regression.zip").read_bytes() == before


def test_only_files_that_are_the_same_for_every_course_are_committed():
    names = ["a.py", "handout.md", "a.ipynb", "SEALED.md", "data/train.csv", "selfcheck/public.py"]
    assert list(filter(is_committed, names)) == ["a.py"]


def self_check(released, folder, files):
    """The definitions that fail plain pytest in an unpacked release, where `grader` cannot be imported."""
    zipfile.ZipFile(released.release_dir.with_suffix(".zip")).extractall(folder)
    for name, content in files.items():
        (folder / "regression" / name).write_bytes(content)
    script = "import sys, pytest; sys.modules['grader'] = None; sys.exit(pytest.main(['-q', '-rf']))"
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder / "regression", env=environment, capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return set(re.findall(r"^FAILED test_contract.py::test_contract\[(\w+\.\w+)", done.stdout, re.MULTILINE)), done


def test_the_public_checks_pass_on_a_finished_notebook_beside_the_starter(released, tmp_path):
    _, done = self_check(released, tmp_path, {"regression.ipynb": cluttered(released.reference_path.read_text())})
    assert done.returncode == 0, done.stdout


def test_the_self_check_and_the_grader_agree(released, tmp_path, grade):
    source = released.reference_path.read_text()
    source = source.replace("        return self\n", "", 1).replace(
        "        deviations = X", "        yaml.dump(1)\n        deviations = X"
    )
    # The student's machine has yaml, and the sandbox does not.
    content = notebook("import yaml", source, "from sklearn.metrics import root_mean_squared_error as rmse")
    failed, done = self_check(released, tmp_path, {"regression.ipynb": content})
    lost = {
        c.id for c in grade("regression.ipynb", content).checks if c.outcome != "passed" and c.category == "contract"
    }
    assert {name for name in failed if "Regressor" in name} == lost | {"RidgeRegressor.loads"}
    assert {name for name in failed if "Ridge" not in name} == {"rmse.loads", "LinearRegressor.fit_returns_self"}
    assert "do not compare your values" in done.stdout
    assert "rmse uses a forbidden import" in done.stdout and "`yaml` could not be loaded" in done.stdout
