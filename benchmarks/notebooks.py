"""Grade each correct submission of a corpus as a module and as a cluttered notebook, and compare marks and CPU time.

python -m benchmarks.notebooks CORPUS [ASSIGNMENT...]
"""

import sys
import tempfile
from pathlib import Path

import psutil

from grader.grading import worker
from grader.grading.batch import describe_job
from grader.grading.worker import Job
from grader.intake.submission import Work
from grader.workflows.setup import init_course
from tests.runtime.notebooks import cluttered

MAX_RATIO = 1.5


def cpu_seconds() -> float:
    """Of this process, the warm parent, and every submission process that has ended."""
    return sum(sum(process.cpu_times()[:4]) for process in (psutil.Process(), *psutil.Process().children()))


def measure(job: Job, work: Work) -> tuple[float, list[float]]:
    before = cpu_seconds()
    result = worker.grade(job, work)
    return cpu_seconds() - before, [check.points for check in result.checks]


def compare(job: Job, folder: Path) -> tuple[float, float, bool]:
    files = {path.name: path.read_bytes() for path in folder.glob("*.py")}
    entry = f"{job.assignment}.py"
    as_module, marks = measure(job, Work(files=dict(files), entry=entry))
    files["work.ipynb"] = cluttered(files.pop(entry).decode())
    as_notebook, notebook_marks = measure(job, Work(files=files, entry="work.ipynb"))
    return as_module, as_notebook, marks == notebook_marks


def main(corpus: Path, names: list[str]) -> int:
    is_good = True
    print("assignment   count  module s  notebook s  ratio  worst  same marks")
    with tempfile.TemporaryDirectory() as root:
        course = init_course(Path(root))
        for name in names or [one for one in course.assignment_names() if (corpus / one).is_dir()]:
            assignment = course.assignment(name)
            job = describe_job(assignment, "quiz", confine=True)
            # The first submission also pays for the examples and the reference's answers.
            measure(job, Work(files={"first.py": assignment.reference_path.read_bytes()}, entry="first.py"))
            rows = [compare(job, folder) for folder in sorted((corpus / name).glob("ok_*"))]
            modules, notebooks, same = map(sum, zip(*rows, strict=True))
            worst, ratio = max(notebook / module for module, notebook, _ in rows), notebooks / modules
            print(f"{name:12} {len(rows):5} {modules:9.2f} {notebooks:11.2f} {ratio:6.2f} {worst:6.2f} {same:11}")
            is_good &= same == len(rows) and ratio <= MAX_RATIO
        worker.shut_down()
    return int(not is_good)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else __doc__)
