import pytest

from tests.contests.contest import released_contest, three_means


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    return released_contest(tmp_path_factory.mktemp("contest") / "course")


@pytest.fixture(scope="module")
def good(contest):
    return three_means(contest)
