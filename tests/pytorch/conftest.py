import os
from importlib.util import find_spec

import pytest

from grader.workflows.setup import init_course


@pytest.fixture(scope="session", autouse=True)
def needs_torch():
    if not (find_spec("torch") and find_spec("skorch")):
        (pytest.fail if os.environ.get("REQUIRE_TORCH") else pytest.skip)("torch and skorch are not installed")


@pytest.fixture(scope="session")
def torch_course(tmp_path_factory):
    return init_course(tmp_path_factory.mktemp("torch") / "course")
