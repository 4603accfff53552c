#!/usr/bin/env python3
"""The `grader` command, except that every new course gets the same secret, so that a run can be repeated.

`conftest.py` runs this file too, for the courses that tests make in their own process. To try the tests under
another secret, set TEST_SECRET to any text.
"""

import hashlib
import os

from grader.course import folder

folder.new_secret = lambda: hashlib.sha256(os.environ.get("TEST_SECRET", "").encode()).hexdigest().encode()

if __name__ == "__main__":
    from grader.cli.main import main

    main()
