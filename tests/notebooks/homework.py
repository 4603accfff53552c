"""Build notebooks and small homeworks."""

import json
import textwrap

import numpy as np
import pandas as pd

from grader.course.files import write_files
from grader.datasets import store
from grader.datasets.making import read_dataset
from grader.datasets.source import Options
from grader.grading.batch import CourseCodeGrader
from grader.intake.submission import Work


def code(text, **nbgrader):
    metadata = {"nbgrader": {"schema_version": 3, **nbgrader}} if nbgrader else {}
    source = textwrap.dedent(text).strip("\n")
    return {"cell_type": "code", "source": source, "metadata": metadata, "outputs": [], "execution_count": None}


def prose(text, **nbgrader):
    return {"cell_type": "markdown", "source": text, "metadata": code("", **nbgrader)["metadata"]}


def solution(text):
    return code(f"### BEGIN SOLUTION\n{textwrap.dedent(text).strip()}\n### END SOLUTION")


def graded_test(name, text, points=1):
    return code(text, grade=True, solution=False, grade_id=name, points=points)


def notebook(*cells):
    cells = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).encode()


def homework(course, name, config, *cells, table=None):
    files = {f"assignments/{name}/assignment.toml": f'title = "{name}"\n{textwrap.dedent(config)}'.encode()}
    write_files(course.root, files | {f"solutions/{name}/{name}.ipynb": notebook(*cells)})
    assignment = course.assignment(name)
    if table is not None:
        table.to_csv(path := course.root / "table.csv", index=False)
        store.seal(assignment, read_dataset(assignment, path, Options(target="target"))[0])
    return assignment


def grade(assignment, pool, *cells, script=None, files=None):
    entry, content = ("work.py", script.encode()) if script else ("work.ipynb", notebook(*cells))
    work = Work(files={entry: content, **(files or {})}, entry=entry)
    ((_, result),) = CourseCodeGrader(assignment, pool).grade([(None, work)])
    return result


def patients(*, classes):
    """With an id, gaps, a skewed column, a small code and a category."""
    rng, count = np.random.default_rng(0), 700
    age, dose = rng.uniform(20, 80, count).round(), rng.lognormal(0, 0.6, count).round(3)
    ward, level = rng.choice(["east", "west", "north"], count, p=[0.6, 0.3, 0.1]), rng.integers(1, 4, count)
    risk = (age - 50) / 15 + dose - 1 + (ward == "west") + 0.4 * level + rng.normal(0, 0.7, count)
    age[rng.random(count) < 0.25] = np.nan
    target = np.where(risk > 1.6, "ill", "well") if classes else risk.round(3)
    return pd.DataFrame(
        {"id": np.arange(count), "age": age, "dose": dose, "ward": ward, "level": level, "target": target}
    )
