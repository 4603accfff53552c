"""Run afresh from the top, no statement of the notebook fails, and so no visible test does."""

import pytest


def test_cells(own_processes):
    if failures := own_processes.runs.released.failures:
        pytest.fail("\n\n".join(failures.values()), pytrace=False)
