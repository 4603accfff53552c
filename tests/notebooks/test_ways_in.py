"""The bundled notebook through its release, the self-check, the site, a cluster, Gradescope and a regrade."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import closing

import nbformat
import pytest

from grader.course.starter import as_work_file, reference_source
from grader.gradebook.store import Gradebook
from grader.grading.batch import CourseCodeGrader
from grader.intake.submission import Work
from grader.platforms.gradescope.build import build_autograder
from grader.verify.mutation import mutants_of
from grader.workflows.setup import init_course
from tests.helpers import edit, graded, lost, publish, variant
from tests.notebooks.homework import grade, homework, solution
from tests.web.harness import Visitors, enrol, serving, until

NAME, FILE, LEAK = "first_models", "first_models.ipynb", "learns_from_both_files"


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    assignment = init_course(tmp_path_factory.mktemp("ways") / "course").assignment(NAME)
    publish(assignment)
    return assignment


def filled_in(assignment, source):
    """The released notebook, with the cells of `source` between its set-up and its self-check."""
    document = nbformat.read(assignment.release_dir / FILE, 4)
    own = json.loads(as_work_file(assignment, source)[1])["cells"]
    for cell, theirs in zip(document.cells[1:-2], own, strict=True):
        cell.source = theirs["source"]
    return document


@pytest.fixture(scope="module")
def leaky(assignment):
    return nbformat.writes(filled_in(assignment, variant(assignment, LEAK)))


@pytest.fixture(scope="module")
def verdict(assignment, pool, leaky):
    ((_, result),) = CourseCodeGrader(assignment, pool).grade([(0, Work(files={FILE: leaky.encode()}, entry=FILE))])
    assert result.notes == []
    return lost(result)["holdout_pred.no_leak"]


def test_the_release_keeps_the_cells_in_order_and_counts_the_answers(assignment):
    document = nbformat.read(assignment.release_dir / FILE, 4)
    nbformat.validate(document)
    reference = nbformat.read(assignment.reference_path, 4)
    for released, own in zip(document.cells[1:-2], reference.cells, strict=True):
        assert (released.cell_type, released.metadata) == (own.cell_type, own.metadata)
        assert (released.source == own.source) == ("nbgrader" not in own.metadata)
    handout = (assignment.release_dir / "handout.md").read_text()
    assert "| which_error (marked by hand) |" in handout and "worth 20 points" in handout
    assert (assignment.release_dir / "data/holdout.csv").exists()


def test_the_last_cell_finds_the_leak_that_the_grader_finds(assignment, leaky, verdict, tmp_path, monkeypatch):
    from nbclient import NotebookClient

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shutil.copy(assignment.release_zip, tmp_path)
    document = nbformat.reads(leaky, 4)
    mended = filled_in(assignment, reference_source(assignment)).cells[-3].source
    document.cells += map(
        nbformat.v4.new_code_cell, ["assert not passed", mended, document.cells[-1].source, "assert passed"]
    )
    NotebookClient(document, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    report = "".join(output.get("text", "") for output in document.cells[-5].outputs)
    assert verdict.message.partition(" They enter")[0] in report
    assert f"notebook, cell {document.cells[-7].execution_count}, line " in report
    assert verdict.cell == len(document.cells) - 6


def test_the_site_grades_it_and_shows_staff_the_answers(assignment, leaky, verdict):
    site = Visitors(assignment.course, enrol(assignment.course, ["ann"]))
    document = json.loads(leaky.replace("The holdout's error is", "<script>x</script> is"))
    for cell in document["cells"]:
        cell["metadata"] = {}
    with site.clients, serving(assignment.course, "--jobs", "1") as server, Gradebook(assignment.course) as book:
        site.address = server.address
        assert site.upload("ann", json.dumps(document), NAME, "Copy of first_models.ipynb").is_success
        until(lambda: book.standing(book.attempts(NAME)[0], "quiz"))
        result = book.result(book.attempts(NAME)[0], "quiz")
        page = site.browser("ta").get(f"/staff/{NAME}/answer", params={"part": "which_error"}).text
    assert lost(result)[verdict.id].message.endswith(verdict.message.partition(FILE)[2])
    assert "Question B (2 points)" in page and "&lt;script&gt;x&lt;/script&gt; is the one to quote" in page


def test_a_cluster_gives_the_same_verdict(assignment, leaky, verdict, tmp_path):
    pytest.importorskip("distributed")
    from grader.grading.dask_pool import DaskPool
    from tests.grading.test_cluster import Cluster

    with closing(Cluster(tmp_path)) as cluster:
        cluster.add_worker()
        with DaskPool(cluster.address) as pool:
            work = Work(files={FILE: leaky.encode()}, entry=FILE)
            ((_, result),) = CourseCodeGrader(assignment, pool).grade([(0, work)])
    assert lost(result)[verdict.id] == verdict


def test_gradescope_gives_the_same_verdict(assignment, leaky, verdict, tmp_path):
    zipfile.ZipFile(io.BytesIO(build_autograder(assignment, "quiz"))).extractall(tmp_path / "source")
    (tmp_path / "submission").mkdir()
    (tmp_path / "submission" / FILE).write_text(leaky)
    for command in ("gradescope-setup", "gradescope-run"):
        environment = os.environ | {"AUTOGRADER_MEMORY_MB": "1500"}
        subprocess.run([sys.executable, "-P", "-m", "grader", command, tmp_path], env=environment, check=True)
    tests = json.loads((tmp_path / "results/results.json").read_text())["tests"]
    assert any(verdict.message.partition("\n")[0] in test.get("output", "") for test in tests)


def test_a_regrade_shows_what_a_changed_test_cell_would_move(course, grader_cli, tmp_path):
    assignment = course.assignment(NAME)
    (tmp_path / "ann.ipynb").write_bytes(as_work_file(assignment, variant(assignment, "loss_is_a_sum"))[1])
    assert "checks: 14 / 15" in grader_cli("grade", NAME, tmp_path / "ann.ipynb", "--jobs", 1, cwd=course.root).stdout
    for line in ("assert np.isclose(average_loss(np.array", "assert np.isclose(average_loss(pd.Series"):
        edit(assignment.reference_path, line, f"# {line}")
    assert "loss_test.passes" in grader_cli("regrade", NAME, "--jobs", 1, cwd=course.root).stdout


def test_a_mutant_of_a_notebook_is_graded_as_one(assignment, pool):
    mutant = next(one for one in mutants_of(assignment) if "+n_users = " in one.diff or "+filled_share" in one.diff)
    assert list(lost(graded(assignment, pool, mutant.source))) == ["filled_share.value"]


def test_a_library_brings_the_packages_that_it_imports_only_when_used(course, pool):
    config = 'libraries = ["typer"]\n[subjects.x]\nkind = "variable"\npoints = 1'
    assignment = homework(course, "hw", config, solution("x = 1"))
    assert grade(assignment, pool, "import rich.markdown, markdown_it\nx = len(rich.__name__) - 3").score == 1
    assert grade(assignment, pool, "x = 0\nimport starlette\nx = len(starlette.__name__) - 8").score == 0
