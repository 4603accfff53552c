"""Short ways to change a course and to grade a piece of source."""

from grader.course.folder import Course
from grader.course.variants import read_variants, variant_source
from grader.datasets.released import as_frame
from grader.gradebook.store import Receipt
from grader.gradebook.uploads import accept_upload
from grader.grading.batch import CourseCodeGrader
from grader.intake.submission import Submission
from grader.intake.work import read_work, uploaded
from grader.release.publish import checked_release, write_release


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


def publish(assignment):
    """Release without grading the starter and the reference, which takes seconds. Returns the zip's path."""
    write_release(assignment, checked_release(assignment))
    return assignment.release_zip


def read_upload(name, content, wanted):
    return read_work(uploaded(name, content), wanted)


def bare_course(root):
    """A course with a secret and nothing else."""
    root.mkdir(parents=True, exist_ok=True)
    (course := Course(root)).create_private()
    return course


def upload_work(book, name, student, work, when):
    """Store work as the site does. Returns the attempt, and whether it had been sent before."""
    submission = Submission(student=student, work=work, submitted_at=when, origin="site")
    attempts, repeated = accept_upload(book, book.course.assignment(name), submission, Receipt(work.entry, 1, "0" * 64))
    return attempts[0], repeated


def train_csv(dataset):
    return as_frame(dataset.train, dataset.target).to_csv(index=False).encode()
