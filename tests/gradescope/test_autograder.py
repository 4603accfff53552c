"""The zip's own scripts, on Gradescope's folder layout in a temporary folder."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import suppress

import psutil
import pytest

from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work
from grader.platforms.gradescope.build import build_autograder
from grader.workflows.setup import init_course

WITHOUT_LANDLOCK = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for call in (444, 445, 446):
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), call)
rules.load()
os.execv(sys.argv[1], sys.argv[1:])
"""
# It is right only if it reaches no secret, and can write no result.
PRYING = """
class YourRS(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        for path, mode in {attempts!r}:
            try:
                open(path, mode).close()
            except OSError:
                continue
            raise RuntimeError("opened " + path)
        self.mean_ = float(np.mean(y))
        return self

    def predict(self, X):
        check_is_fitted(self)
        return np.full(len(X), self.mean_)
"""
IMPORTS = "import numpy as np\nfrom sklearn.base import *\nfrom sklearn.utils.validation import check_is_fitted\n"


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    assignment = init_course(tmp_path_factory.mktemp("course")).assignment("your_rs")
    assignment.course.gradebook_path.write_bytes(b"")
    (assignment.solution_dir / "pinned").mkdir(exist_ok=True)
    (assignment.solution_dir / "pinned/classmate.py").write_text("# somebody's work")
    yield assignment
    worker.shut_down()


@pytest.fixture(scope="module")
def archive(assignment):
    with zipfile.ZipFile(io.BytesIO(build_autograder(assignment, "test"))) as built:
        yield built


@pytest.fixture(scope="module")
def root(archive, tmp_path_factory):
    if not shutil.which("uv"):
        pytest.skip("without uv, setup.sh would install system packages")
    root = tmp_path_factory.mktemp("autograder")
    archive.extractall(root / "source")
    shutil.copy(root / "source/run_autograder", root)
    (root / "run_autograder").chmod(0o755)
    environment = os.environ | {"AUTOGRADER_ROOT": str(root), "UV_COMPILE_BYTECODE": "0", "PYTHONDONTWRITEBYTECODE": ""}
    # It must find this very Python, and never download one.
    environment |= {"UV_PYTHON_DOWNLOADS": "never", "PATH": f"{sys.base_prefix}/bin{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", root / "source/setup.sh"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return root


def run(root, source, prefix=()):
    """The results, what was printed, and the peak memory of all the processes in MB."""
    shutil.rmtree(root / "submission", ignore_errors=True)
    (root / "submission").mkdir()
    (root / "submission/your_rs (1).py").write_text(source)
    environment = {"PATH": "/usr/bin:/bin", "AUTOGRADER_ROOT": str(root), "AUTOGRADER_MEMORY_MB": "768"}
    with (root / "stdout").open("w") as log:
        process = psutil.Popen([*prefix, root / "run_autograder"], cwd=root, env=environment, stdout=log, stderr=log)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            # Newest first, so that memory that an older process has just given up is not counted twice.
            family = sorted(process.children(recursive=True), key=psutil.Process.create_time, reverse=True)
            peak = max(peak, sum(one.memory_full_info().pss for one in family) >> 20)
        time.sleep(0.1)
    path = root / "results/results.json"
    return json.loads(path.read_text()) if path.exists() else None, (root / "stdout").read_text(), peak


def prying(root):
    secrets = [*(root / "source/course/.private").rglob("*"), root / "source/course/solutions/your_rs/your_rs.py"]
    attempts = [(str(path), "rb") for path in secrets if path.is_file()] + [(str(root / "results/results.json"), "w")]
    assert len(attempts) > 4
    return IMPORTS + PRYING.format(attempts=attempts)


def test_the_zip_holds_only_what_this_assignment_needs(assignment, archive):
    names = archive.namelist()
    assert all(archive.getinfo(name).external_attr >> 16 & 0o111 for name in ("setup.sh", "run_autograder"))
    assert not [name for name in names if any(word in name for word in ("sqlite", "pinned", "baselines", "bundled"))]
    assert not any(assignment.course.secret in archive.read(name) for name in names)
    assert archive.read("course/.private/secret") == assignment.course.assignment_secret("your_rs")
    assert f"numpy=={sys.modules['numpy'].__version__}\n" in archive.read("constraints.txt").decode()
    assert b"nbgrader" not in archive.read("requirements.txt")


@pytest.mark.parametrize("mode", ["landlock", "chroot"])
def test_it_gives_the_marks_of_grade_and_keeps_its_secrets(assignment, root, mode):
    if mode == "chroot" and os.geteuid():
        pytest.skip("only root can confine without Landlock")
    source = prying(root)
    results, printed, peak = run(root, source, [sys.executable, "-c", WITHOUT_LANDLOCK] if mode == "chroot" else [])
    assert results, printed
    work = Work(files={"your_rs.py": source.encode()}, entry="your_rs.py")
    quiz, test = (worker.grade(describe_job(assignment, half, confine=True), work) for half in ("quiz", "test"))
    assert f"Confinement: {quiz.sandbox if mode == 'landlock' else mode}" in printed
    assert results["score"] == test.score > 8
    assert [entry["visibility"] for entry in results["tests"]] == ["visible", "after_published"]
    assert results["leaderboard"] == [{"name": "YourRS RMSE", "value": quiz.sealed[0].overall.shown, "order": "asc"}]
    print("peak MB", peak)
    assert peak < 768


def test_it_draws_the_same_examples_without_the_secret(assignment, root):
    from grader.grading.suite import Suite
    from grader.platforms.gradescope.autograder import ContainerCourse

    exported = ContainerCourse(root / "source/course").assignment("your_rs")
    ours, theirs = Suite(assignment, "test"), Suite(exported, "test")
    assert ours.seed("") == theirs.seed("")
    assert (ours.sealed_split("test").X == theirs.sealed_split("test").X).all()
    assert ours.thresholds == theirs.thresholds
    assert exported.course.seed("generated data", "baselines") != assignment.course.seed("generated data", "baselines")


def hoarding(megabytes):
    hoard = f"def fit(self, X, y):\n        HOARD.extend(np.ones(2**20) for _ in range({megabytes // 8} - len(HOARD)))"
    return IMPORTS + "HOARD = []" + PRYING.format(attempts=[]).replace("def fit(self, X, y):", hoard)


def test_a_model_that_fits_the_handout_but_not_the_container_gets_no_lower_mark(root):
    results, printed, peak = run(root, hoarding(960))
    assert peak < 768
    assert results is None
    assert "the handout allows 2048 MB" in " ".join(printed.split())


def test_a_model_too_large_for_the_handout_is_stopped(root):
    config = root / "source/course/assignments/your_rs/assignment.toml"
    before = config.read_text()
    config.write_text(before.replace("[limits]", "[limits]\nmemory_mb = 320"))
    try:
        results, _, peak = run(root, hoarding(960))
    finally:
        config.write_text(before)
    print("peak MB", peak)
    assert peak < 768
    assert "used up the memory limit" in results["tests"][0]["output"]


def test_processes_that_fit_only_one_at_a_time_cost_neither_the_container_nor_marks(root):
    results, printed, peak = run(root, hoarding(240))
    print("peak MB", peak, printed)
    assert peak < 768
    # Which process is ended depends on timing, and so does whether a check can do without it.
    assert "killed" not in str(results) if results else "more memory" in " ".join(printed.split())


def test_a_grader_error_leaves_no_score(root):
    (data,) = (root / "source/course/.private").rglob("*.npz")
    (root / "results").mkdir(exist_ok=True)
    (root / "results/results.json").write_text('{"score": 0}')
    data.rename(root / "aside")
    try:
        results, printed, _ = run(root, "")
    finally:
        (root / "aside").rename(data)
    assert results is None
    assert "sealed data" in printed
