"""Set each tool up to grade the benchmark's submissions with the benchmark's checks, and read back its verdicts."""

import json
import runpy
import shutil
import sys
from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from benchmarks.measuring import Command, seal_data
from benchmarks.submissions import SUBJECTS, mixed, student
from grader.course.folder import Assignment
from grader.datasets import store
from grader.workflows.setup import init_course

_WORKLOAD = Path(__file__).with_name("workload")
_TARGET_FIXTURE = """\
import pytest

@pytest.fixture(scope="session")
def target(reference, sealed):
    return reference.ThreeMeanRS().fit(sealed.X, sealed.y)
"""
_PYTEST_FILE = """\
import pytest
import checks, harness, speed

@pytest.mark.parametrize("check_id", harness.CHECKS)
def test(check_id):
    harness.run(check_id, vars(speed))
"""
_OTTER_FILE = """\
from otter.test_files import test_case

OK_FORMAT = False
name = {0!r}

@test_case(points=1)
def test(env):
    import harness
    harness.run({0!r}, env)
"""


def make_assignment(folder: Path) -> Assignment:
    """The checks as an assignment of this grader, with its own built-in checks switched off."""
    course = init_course(folder)
    public, private = folder / "assignments" / "speed", folder / "solutions" / "speed"
    public.mkdir()
    private.mkdir()
    subjects = "".join(f"[subjects.{name}]\nbuiltin = false\nsealed = false\n" for name in SUBJECTS)
    (public / "assignment.toml").write_text(f'title = "Speed"\n[data]\nkind = "ratings"\n{subjects}')
    shutil.copy(course.assignment("baselines").reference_path, private / "speed.py")
    (private / "conftest.py").write_text(_TARGET_FIXTURE)
    shutil.copy(_WORKLOAD / "checks.py", private / "test_checks.py")
    seal_data(assignment := course.assignment("speed"))
    return assignment


def make_support(folder: Path, assignment: Assignment) -> list[str]:
    """Write the same checks and rows for the other tools. Returns the checks' ids."""
    folder.mkdir()
    shutil.copy(_WORKLOAD / "harness.py", folder)
    source = (_WORKLOAD / "checks.py").read_text()
    (folder / "checks.py").write_text(source.replace("from grader import check", "from harness import check"))
    data = store.load(assignment)
    X, query = data.train.X.to_numpy(), data.quiz.X.to_numpy()
    model = runpy.run_path(str(assignment.reference_path))["ThreeMeanRS"]().fit(X, data.train.y)
    target = np.sqrt(np.mean((model.predict(query) - data.quiz.y) ** 2))
    np.savez(folder / "ratings.npz", X=X, y=data.train.y, query=query, labels=data.quiz.y, target=target)
    sys.path.insert(0, str(folder))
    import_module("checks")
    return list(import_module("harness").CHECKS)


class Peer(ABC):
    """One core's share of a class. Setting it up is not timed."""

    # Whether one command grades many submissions, so that they share its start-up.
    has_start_up = False

    def __init__(self, folder: Path, support: Path, check_ids: list[str], numbers: range) -> None:
        folder.mkdir(parents=True)
        self.folder, self.support, self.check_ids = folder, support, check_ids
        self.sources = {student(number): mixed(number)[0] for number in numbers}

    @abstractmethod
    def set_up(self) -> list[Command]:
        """Returns the commands that do the grading."""

    @abstractmethod
    def passed(self, name: str) -> set[str]: ...


class Pytest(Peer):
    def set_up(self) -> list[Command]:
        (self.support / "test_speed.py").write_text(_PYTEST_FILE)
        for name, source in self.sources.items():
            (self.folder / name).mkdir()
            (self.folder / name / "speed.py").write_text(source)
        words = [sys.executable, "-m", "pytest", "-q", "--junitxml=results.xml", self.support / "test_speed.py"]
        return [Command(words, self.folder / name, exit_codes=(0, 1)) for name in self.sources]

    def passed(self, name: str) -> set[str]:
        cases = ElementTree.parse(self.folder / name / "results.xml").iter("testcase")
        return {case.attrib["name"].removeprefix("test[").removesuffix("]") for case in cases if not len(case)}


class Otter(Peer):
    def set_up(self) -> list[Command]:
        shutil.copytree(self.support, self.folder, dirs_exist_ok=True)
        (self.folder / "tests").mkdir()
        for number, check_id in enumerate(self.check_ids):
            (self.folder / "tests" / f"q{number}.py").write_text(_OTTER_FILE.format(check_id))
        Command(["otter", "generate", "checks.py", "harness.py", "ratings.npz"], self.folder).run()
        for name, source in self.sources.items():
            _write_notebook(self.folder / name / "speed.ipynb", [(source, {})])
        words = ["otter", "run", "--autograder", self.folder / "autograder.zip", "speed.ipynb"]
        return [Command(words, self.folder / name) for name in self.sources]

    def passed(self, name: str) -> set[str]:
        tests = json.loads((self.folder / name / "results.json").read_text())["tests"]
        return {test["name"] for test in tests if test.get("score")}


class Nbgrader(Peer):
    has_start_up = True

    def set_up(self) -> list[Command]:
        from nbformat import read, write

        (self.folder / "nbgrader_config.py").write_text('c.CourseDirectory.course_id = "benchmark"\n')
        shutil.copytree(self.support, self.folder / "source" / "speed")
        cell = {"schema_version": 3, "grade": False, "solution": False, "locked": False}
        cells = [("", {"nbgrader": cell | {"grade_id": "answer", "solution": True}})]
        for check_id in self.check_ids:
            graded = cell | {"grade_id": check_id.replace(".", "-"), "grade": True, "locked": True, "points": 1}
            cells.append((f"import harness\nharness.run({check_id!r}, globals())", {"nbgrader": graded}))
        _write_notebook(self.folder / "source" / "speed" / "speed.ipynb", cells)
        Command(["nbgrader", "generate_assignment", "speed"], self.folder).run()
        notebook = read(self.folder / "release" / "speed" / "speed.ipynb", 4)
        for name, source in self.sources.items():
            notebook.cells[0].source = source
            (handed_in := self.folder / "submitted" / name / "speed").mkdir(parents=True)
            write(notebook, handed_in / "speed.ipynb")
        return [Command(["nbgrader", "autograde", "speed"], self.folder)]

    def passed(self, name: str) -> set[str]:
        from nbgrader.api import Gradebook

        with Gradebook(f"sqlite:///{self.folder / 'gradebook.db'}", "benchmark") as book:
            grades = book.find_submission_notebook("speed", "speed", name).grades
            return {grade.name.replace("-", ".") for grade in grades if grade.score}


def _write_notebook(path: Path, cells: list[tuple[str, dict[str, object]]]) -> None:
    from nbformat import v4, write

    path.parent.mkdir(exist_ok=True)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    code = [v4.new_code_cell(source, metadata=metadata) for source, metadata in cells]
    write(v4.new_notebook(cells=code, metadata={"kernelspec": kernel}), path)


PEERS: dict[str, type[Peer]] = {"nbgrader": Nbgrader, "otter": Otter, "pytest": Pytest}
