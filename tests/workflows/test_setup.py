from pathlib import Path

from grader.workflows.setup import init_course


def patterns(folder):
    return [line for line in (folder / ".gitignore").read_text().splitlines() if line and not line.startswith("#")]


def test_an_existing_gitignore_keeps_its_last_pattern(tmp_path):
    (tmp_path / ".gitignore").write_text("marks.csv")
    found = patterns(init_course(tmp_path).root)
    assert found[0] == "marks.csv" and {"__pycache__/", ".private/"} <= set(found)


def test_the_checkout_ignores_all_that_a_new_course_does(course):
    assert set(patterns(course.root)) <= set(patterns(Path(__file__).parents[2]))
