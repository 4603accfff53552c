"""Short ways to change a course and to grade a piece of source."""

from grader.course.variants import read_variants, variant_source
from grader.grading.batch import CourseCodeGrader


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def graded(assignment, pool, source, split="quiz"):
    course_code = CourseCodeGrader(assignment, pool)
    ((_, result),) = course_code.grade([(None, course_code.work_of(source))], split)
    return result


def variant(assignment, name):
    return variant_source(assignment, name, read_variants(assignment).variants[name])


def reference_with(assignment, *edits):
    source = assignment.reference_path.read_text()
    for old, new in edits:
        assert old in source
        source = source.replace(old, new, 1)
    return source


def lost(result):
    return {check.id: check for check in result.checks if check.outcome != "passed"}


def failed(result):
    return {check.id: check for check in result.checks if check.outcome == "failed"}


def written(course, name, config, reference, handout="# Task\n", hidden=""):
    """A new assignment in `course`. `config` is its TOML after the title."""
    for path, text in {
        f"assignments/{name}/assignment.toml": f'title = "{name}"\n{config}',
        f"assignments/{name}/handout.md": handout,
        f"solutions/{name}/{name}.py": reference,
        f"solutions/{name}/test_hidden.py": hidden,
    }.items():
        if text:
            (course.root / path).parent.mkdir(parents=True, exist_ok=True)
            (course.root / path).write_text(text)
    return course.assignment(name)
