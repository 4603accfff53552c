"""The notebook form of a release, with real nbgrader and a real kernel."""

import os
import shutil
import subprocess
import sys

import pytest

from grader.course.starter import starter_source

nbformat = pytest.importorskip("nbformat")
pytest.importorskip("nbgrader")


def read(released):
    return nbformat.read(released.release_dir / "regression.ipynb", 4)


def answers(document):
    return [cell for cell in document.cells if cell.metadata.get("nbgrader", {}).get("solution")]


def filled_in(released):
    document = read(released)
    solutions = released.reference_path.read_text().split("\n\n\n")[1:]
    for cell, solution in zip(answers(document), solutions, strict=True):
        cell.source = solution
    return document


def test_each_notebook_is_valid_and_holds_just_the_starter(course):
    from nbgrader.nbgraderformat import MetadataValidator
    from nbgrader.utils import compute_checksum

    from grader.release.notebook import release_notebook

    for assignment in (one for one in course.assignments() if not one.notebook):
        content = release_notebook(assignment, "# Handout")
        assert content == release_notebook(assignment, "# Handout")
        document = nbformat.reads(content.decode(), 4)
        nbformat.validate(document)
        MetadataValidator().validate_nb(document)
        assert all(cell.metadata.nbgrader.checksum == compute_checksum(cell) for cell in answers(document))
        assert len(answers(document)) >= len(assignment.config.subjects)
        code = "\n".join(cell.source for cell in document.cells[3:-2])
        assert list(filter(None, code.split("\n"))) == list(filter(None, starter_source(assignment).split("\n")))


def test_filled_in_it_earns_full_marks_and_untouched_none(released, grade):
    finished = grade("regression.ipynb", nbformat.writes(filled_in(released)).encode())
    assert (finished.score, finished.notes) == (finished.max_score, [])
    untouched = grade("regression.ipynb", nbformat.writes(read(released)).encode())
    assert untouched.score == 0
    assert all("not implemented yet" in check.message for check in untouched.checks if check.category == "load")


def test_cells_may_be_duplicated_reordered_deleted_and_stripped(released, grade):
    document = filled_in(released)
    document.cells = [document.cells[3], *reversed(answers(document)), answers(document)[0]]
    for cell in document.cells:
        cell.metadata = {}
    document.metadata = {}
    result = grade("Untitled3.ipynb", nbformat.v4.writes(document).encode())
    assert result.score == result.max_score


def test_it_runs_in_a_kernel_with_only_the_zip_beside_it(released, tmp_path, monkeypatch):
    from nbclient import NotebookClient

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shutil.copy(released.release_dir.with_suffix(".zip"), tmp_path / "regression (1).zip")
    document, new_cell = filled_in(released), nbformat.v4.new_code_cell
    setup, check = document.cells[2].source, document.cells[-1].source
    document.cells += [
        new_cell("assert passed\n%run explore.py"),
        new_cell("from sklearn.metrics import root_mean_squared_error as rmse"),
        new_cell("class RidgeRegressor(RidgeRegressor):\n    def predict(self, X):\n        return 1 / 0"),
        new_cell(setup),
        new_cell(f"{check}\nassert not passed"),
    ]
    NotebookClient(document, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    report = "".join(output.get("text", "") for output in document.cells[-1].outputs)
    assert "rmse uses a forbidden import" in report
    assert "line 3 of its cell" in report
    assert (tmp_path / "regression/explore.png").exists()


def test_nbgrader_accepts_it(released, tmp_path):
    source = tmp_path / "source/regression"
    source.mkdir(parents=True)
    shutil.copy(released.release_dir / "regression.ipynb", source)
    done = subprocess.run(
        [sys.executable, "-m", "nbgrader", "generate_assignment", "regression", "--CourseDirectory.course_id=ml"],
        cwd=tmp_path,
        env=os.environ | {"JUPYTER_CONFIG_DIR": str(tmp_path), "PATH": os.path.dirname(sys.executable)},  # For alembic.
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    theirs = nbformat.read(tmp_path / "release/regression/regression.ipynb", 4)
    ids = [[cell.metadata.nbgrader.grade_id for cell in answers(document)] for document in (theirs, read(released))]
    assert ids[0] == ids[1] != []
