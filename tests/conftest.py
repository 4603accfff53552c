import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from grader.grading.pool import Pool
from grader.workflows.setup import init_course

SHARED = Path(__file__).resolve().parents[2] / "shared"
FIXED_SECRET_GRADER = str(Path(__file__).with_name("fixed_secret.py"))
runpy.run_path(FIXED_SECRET_GRADER)


@pytest.fixture
def course(tmp_path):
    return init_course(tmp_path / "course")


@pytest.fixture(scope="session")
def grader_cli():
    def run(*args, cwd, **options):
        command = [sys.executable, "-P", FIXED_SECRET_GRADER, *map(str, args)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False, **options)

    return run


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data sets and the labelled corpus are not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def pool():
    """One worker for all the tests that grade through the library: starting one takes seconds."""
    with Pool(1) as workers:
        yield workers
