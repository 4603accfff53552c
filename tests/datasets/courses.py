"""Bare courses and small data files for the tests of the data side."""

import numpy as np
import pandas as pd

from grader.course.folder import Course
from grader.gradebook.store import Gradebook


def assignment_in(root, name="hw", kind="ratings", extra=""):
    folder = root / "assignments" / name
    folder.mkdir(parents=True, exist_ok=True)
    (root / "course.toml").touch()
    data = f'[data]\nkind = "{kind}"\n{extra}\n' if kind else ""
    (folder / "assignment.toml").write_text(f'title = "T"\n{data}[subjects.Model]\n')
    if not (course := Course(root)).has_private:
        course.create_private()
        (course.private / "secret").write_text(root.name.ljust(64, "0"))
    return course.assignment(name)


def ratings(rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    user, item = np.divmod(rng.choice(300 * 200, rows, replace=False), 200)
    return pd.DataFrame({"user_id": user * 3, "item_id": item + 7, "rating": rng.integers(2, 11, rows) / 2})


def houses(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"area": (500, 3000), "tilt": (-1, 1), "target": (900, 9000)}
    return pd.DataFrame({name: rng.uniform(*span, rows).round(2) for name, span in columns.items()})


def saved(frame, path, **options):
    frame.to_csv(path, **{"index": False, **options})
    return path


def table_of(*parts):
    return pd.concat([rows.X.assign(y=rows.y) for rows in parts], ignore_index=True)


def row_set(*parts):
    return set(table_of(*parts).itertuples(index=False, name=None))


def record_a_grade(assignment):
    with Gradebook(assignment.course) as book:
        book.db.execute("INSERT INTO works VALUES ('w', '')")
        book.db.execute(
            "INSERT INTO attempts VALUES (1, ?, 'ann', 'w', NULL, 0, '', '', '', 0, '', '[]')", (assignment.name,)
        )
        book.db.execute("INSERT INTO results VALUES (1, 1, 'quiz', '', 1, 5, 5, '', '{}', '')")
