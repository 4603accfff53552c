"""Connects pytest to the public checks. Run `pytest` in this folder."""

from selfcheck.pytest_plugin import *  # noqa: F403
