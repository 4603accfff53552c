"""Grade through a real Dask scheduler and real worker processes, all on loopback."""

import json
import os
import pickle
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import pytest

import grader
from grader.course.folder import Course
from grader.errors import UsageError
from grader.grading import dask_worker, worker
from grader.grading.batch import ask, describe_job, grade_all
from grader.grading.pool import Pool
from grader.intake.submission import Work
from tests.grading.batches import Grading, add_double, assert_clears_up, recorded, until, write_class

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
from grader.grading.dask_pool import DaskPool  # noqa: E402

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these grade in the sandbox")


class Cluster:
    def __init__(self, folder):
        self.folder, self.temp, self._processes = folder, folder / "temp", []
        self.temp.mkdir(parents=True)
        self._file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")

    @property
    def address(self):
        def written():
            with suppress(OSError, ValueError):
                return json.loads(self._file.read_text())["address"]

        return until(written)

    def _start(self, role, *options, **environment):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", self._file]
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"distributed.cli.dask_{role}", *common, *options],
                cwd=self.folder,
                env=os.environ | {"TMPDIR": str(self.temp)} | environment,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process

    def add_worker(self, threads=1, **environment):
        options = ["--no-nanny", "--nthreads", str(threads), "--dashboard-address", "127.0.0.1:0"]
        return self._start("worker", *options, **environment)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path):
    with closing(Cluster(tmp_path / "cluster")) as cluster:
        yield cluster
    assert_clears_up(cluster.temp)


def verdicts(results):
    """All but the staff's tracebacks, which name the folder that the checks ran from."""
    return {
        key: ([msgspec.structs.replace(check, detail="") for check in result.checks], result.sealed, result.sandbox)
        for key, result in results
    }


def test_marks_equal_the_local_pools_with_no_shared_disk_and_a_worker_killed(cluster, course, monkeypatch):
    first = cluster.add_worker(threads=2)
    # A relative path, so that from the workers' own folder there is no course to be found.
    monkeypatch.chdir(course.root.parent)
    assignment = Course(Path(course.root.name)).assignment("baselines")
    source = assignment.reference_path.read_text()
    sources = [source, source.replace("np.mean(y)", "np.median(y)"), source.replace("check_is_fitted(self)", "pass")]
    works = [Work(files={"b.py": f"{sources[n % 3]}# {n}".encode()}, entry="b.py") for n in range(8)]
    with Pool(1) as pool:
        here = describe_job(course.assignment("baselines"), "quiz", confine=True)
        local = list(grade_all(pool, here, enumerate(works)))
    assert len({result.score for _, result in local} - {None}) == 3

    with DaskPool(cluster.address) as pool:
        results = grade_all(pool, describe_job(assignment, "quiz", confine=True), enumerate(works))
        remote = [next(results)]
        copy = next(cluster.temp.glob("grader-worker-*/course-*"))
        assert stat.S_IMODE(copy.parent.stat().st_mode) == 0o700
        assert [path.name for path in copy.glob("solutions/*")] == ["baselines"]
        assert not list(copy.rglob("gradebook*"))
        first.kill()
        cluster.add_worker()
        remote += results
    assert verdicts(remote) == verdicts(local)
    assert not list(cluster.temp.glob("grader-*"))
    assert course.secret.decode() not in (cluster.folder / "log").read_text()


def test_the_command_keeps_its_results_when_the_scheduler_is_lost(cluster, course, tmp_path, monkeypatch):
    add_double(course)
    cluster.add_worker()
    marks = write_class(tmp_path / "inbox", 30, pause=0.1)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "20s")
    run = Grading(course, tmp_path / "inbox", tmp_path / "temp", "--scheduler", cluster.address)
    until(lambda: len(recorded(course)) >= 3)
    cluster.scheduler.kill()
    assert f"The connection to the scheduler at {cluster.address} was lost" in run.finish(2)
    assert set(recorded(course)) < set(marks.items())


def test_workers_with_other_software_are_refused(cluster, course, tmp_path):
    job = describe_job(add_double(course), "quiz", confine=True)
    (other := tmp_path / "other" / "numpy-1.0.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: numpy\nVersion: 1.0\n")
    shutil.copytree(Path(grader.__file__).parent, other.parent / "grader")
    with (other.parent / "grader" / "checks" / "suite.py").open("a") as file:
        file.write("# Changed.\n")
    (bare := tmp_path / "bare").mkdir()
    (bare / "grader.py").touch()
    with DaskPool(cluster.address) as pool:
        for folder, words in ((other.parent, "has numpy 1.0 in place of .* grader code"), (bare, "Install the same")):
            unfit = cluster.add_worker(PYTHONPATH=str(folder))
            with pytest.raises(UsageError, match=rf"worker at tcp://127.0.0.1:\d+ cannot grade.*{words}"):
                ask(pool, worker.prepare, job)
            unfit.kill()


def test_no_workers_and_no_scheduler_are_named(cluster, course):
    job = describe_job(add_double(course), "quiz", confine=True)
    address = cluster.address
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        with DaskPool(address) as pool, pytest.raises(UsageError, match="has had no workers for 2 s"):
            ask(pool, worker.prepare, job)
        cluster.close()
        for wrong in (address, "nonsense://127.0.0.1:1", "tcp://127.0.0.1:port"):
            with pytest.raises(UsageError, match="No Dask scheduler can be used"):
                DaskPool(wrong)


def test_a_worker_forgets_the_course_of_a_grader_that_went_silent(course, tmp_path, monkeypatch):
    (temp := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    monkeypatch.setattr(dask_worker, "IDLE_SECONDS", 0.1)
    job = describe_job(add_double(course), "quiz", confine=True)
    copy, error = pickle.loads(
        dask_worker.run_request("silent", 1, pickle.dumps((vars, job, [])), dask_worker.pack_assignment(job))
    )
    assert error is None and Path(copy["course_root"]).is_relative_to(temp)
    assert_clears_up(temp)
