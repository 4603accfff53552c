"""Connects pytest to the public checks. Run `pytest` in this folder."""

pytest_plugins = ["selfcheck.public"]
