"""No answer is published, and no secret crosses a network unencrypted, unless the user asks for it."""

import pickle
import re
from pathlib import Path

import distributed
import pytest

from grader.course.variants import read_variants, variant_source
from grader.errors import UsageError
from grader.grading import dask_worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work
from grader.reports.similarity import ReferenceCopies
from grader.workflows.marking import open_pool
from tests.helpers import edit


def test_a_subject_without_markers_is_not_released(grader):
    grader.write(grader.tiny.reference_path, grader.right + "\n\ndef double(x):\n    return 2 * x\n")
    edit(grader.tiny.config_path, "[data]", "[subjects.double]\npoints = 2\nexamples = [[3]]\n[data]")
    assert "2 points for double" in grader.refused("release", "tiny")
    assert not Path("release/tiny").exists() and not Path("release/tiny.zip").exists()


def test_methods_without_markers_are_named_and_a_whole_model_is_not_released(grader):
    start, fit, rest = grader.right.partition("    def fit")
    markers = r" *### (BEGIN|END) SOLUTION\n"
    grader.write(grader.tiny.reference_path, start + fit + re.sub(markers, "", rest))
    assert "fit and predict of BestLine whole" in grader.refused("release", "tiny").replace("fit, ", "fit and ")
    assert not Path("release/tiny.zip").exists()
    grader.write(grader.tiny.reference_path, start + fit + re.sub(markers, "", rest, count=2))
    assert "no solution markers: BestLine.fit." in grader("release", "tiny")


def test_a_hand_marked_function_without_markers_is_not_released(grader):
    grader.write(grader.tiny.reference_path, grader.right + "\n\ndef plot(x):\n    return 2 * x\n")
    edit(grader.tiny.config_path, "[data]", "[by_hand]\nplot = 2\n[data]")
    assert "would hold its solution" in grader.refused("release", "tiny")


def test_an_assignment_whose_reference_loses_points_is_not_released(grader):
    assert "starter earns nothing, and its reference everything" in grader("release", "tiny")
    before = Path("release/tiny.zip").read_bytes()
    edit(grader.tiny.solution_dir / "test_hidden.py", "approx(-2", "approx(2")
    assert "BestLine.falling_line" in grader.refused("release", "tiny")
    assert Path("release/tiny.zip").read_bytes() == before


class FakeClient:
    """Stands in for Dask's client, so that nothing is connected to."""

    status, workers = "closed", ("tls://192.0.2.6:4000",)

    def __init__(self, address, **_):
        self.address = address

    def nthreads(self):
        return dict.fromkeys(self.workers, 1)

    def close(self):
        self.address = None


@pytest.mark.parametrize(
    ("address", "is_safe"),
    [
        ("tcp://192.0.2.5:8786", False),
        ("192.0.2.5:8786", False),
        ("ws://cluster.example:80", False),
        ("tcp://127.0.0.1.cluster.example:8786", False),
        ("tcp://[2001:db8::5]:8786", False),
        ("tls://192.0.2.5:8786", True),
        ("tcp://127.0.0.1:8786", True),
        ("localhost:8786", True),
        ("tcp://[::1]:8786", True),
    ],
)
def test_a_scheduler_across_a_network_needs_tls_or_the_users_word(address, is_safe, monkeypatch):
    made = []
    monkeypatch.setattr(distributed, "Client", lambda address, **_: made.append(address) or FakeClient(address))
    if not is_safe:
        with pytest.raises(UsageError, match="--trusted-network"):
            open_pool(1, address)
        assert not made
    with open_pool(1, address, *[True] * (not is_safe)):
        assert made == [address]


def test_so_do_the_workers_of_a_scheduler_on_this_machine(monkeypatch):
    monkeypatch.setattr(distributed, "Client", FakeClient)
    monkeypatch.setattr(FakeClient, "workers", ("tcp://127.0.0.1:4000", "tcp://192.0.2.6:4000"))
    with pytest.raises(UsageError, match=r"worker at tcp://192\.0\.2\.6"):
        open_pool(1, "tcp://127.0.0.1:8786")


def test_so_does_the_site(grader, monkeypatch):
    monkeypatch.setattr("grader.cli.serve.listen", lambda *_: pytest.fail("It listened."))
    assert "--trusted-network" in grader.refused("serve", "--host", "192.0.2.5")


def test_workers_get_one_assignments_secret_and_not_the_courses(course):
    packed = dask_worker.pack_assignment(describe_job(course.assignment("baselines"), "quiz", confine=True))
    assert course.secret not in packed and course.assignment_secret("your_rs") not in packed
    assert pickle.loads(packed)[".private/secret"] == course.assignment_secret("baselines")


def test_every_bundled_right_solution_is_flagged(course):
    flagged = {}
    for assignment in course.assignments():
        variants = read_variants(assignment).variants
        sources = {name: variant_source(assignment, name, one) for name, one in variants.items() if not one.fails}
        for name, source in sources.items():
            work = Work(files={"work.py": source.encode()}, entry="work.py")
            flagged[assignment.name, name] = ReferenceCopies(assignment).is_copy(work)
    assert ("baselines", "with_pandas") in flagged and [name for name in flagged if not flagged[name]] == []
