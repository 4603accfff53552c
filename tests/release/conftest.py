import pytest

from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.entry import Wanted
from grader.workflows.setup import init_course
from tests.helpers import publish, read_upload


@pytest.fixture(scope="package")
def released(tmp_path_factory):
    """The regression assignment, released. Tests leave it as it is."""
    assignment = init_course(tmp_path_factory.mktemp("course")).assignment("regression")
    publish(assignment)
    yield assignment
    worker.shut_down()


@pytest.fixture
def grade(released):
    job = describe_job(released, "quiz", confine=True)
    return lambda name, content: worker.grade(job, read_upload(name, content, Wanted.of(released)))
