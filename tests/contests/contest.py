"""The example contest, and files as its students would write them."""

import io
import shutil
from pathlib import Path

import pandas as pd

from grader.grading.batch import CourseCodeGrader
from grader.intake.entry import Wanted
from grader.intake.files import folder, in_memory
from grader.intake.work import read_work
from grader.workflows.setup import init_course
from tests.helpers import publish

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def released_contest(root):
    course = init_course(root)
    shutil.copytree(EXAMPLES, course.root, dirs_exist_ok=True)
    publish(assignment := course.assignment("contest"))
    return assignment


def released(assignment, name):
    return pd.read_csv(assignment.release_dir / name, engine="python")


def three_means(assignment, weight=1.0):
    """Made from the release alone. A lower weight gives a worse model."""
    train, query = released(assignment, "data/train.csv"), released(assignment, "data/query.csv")
    mean = train["rating"].mean()
    own = sum(query[key].map(train.groupby(key)["rating"].mean()).fillna(mean) - mean for key in ("user_id", "item_id"))
    return pd.DataFrame({"id": query["id"], "prediction": mean + weight * own / 3})


def as_csv(table, **options):
    return table.to_csv(**{"index": False} | options).encode()


def as_workbook(table):
    table.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


def work_of(assignment, files):
    return read_work(folder([in_memory(*file) for file in files.items()]), Wanted.of(assignment))


def result_of(assignment, pool, files, split="quiz"):
    ((_, result),) = CourseCodeGrader(assignment, pool).grade([(None, work_of(assignment, files))], split)
    return result
