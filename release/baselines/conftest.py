"""Connects pytest to the public checks. Run `pytest` in this folder."""

from selfcheck.public import *  # noqa: F403
