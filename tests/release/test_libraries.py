"""The self-check accepts just the libraries that the sandbox has."""

import json

from grader.course.starter import reference_source
from grader.runtime.manifest import Manifest, from_json
from grader.sandbox.inside import libraries


def accepted(assignment):
    return Manifest(
        *from_json(json.loads((assignment.release_dir / "selfcheck/assignment.json").read_text()))
    ).libraries


def test_the_sandbox_has_every_library_that_the_self_check_accepts(released, grade):
    names = ", ".join(accepted(released))
    used = f"import {names}\n{reference_source(released)}\n"
    used = used.replace("        return self\n", f"        assert all([{names}])\n        return self\n")
    assert "assert all" in used
    result = grade("regression.py", used.encode())
    assert result.score == result.max_score


def test_the_self_check_accepts_every_library_that_the_sandbox_preloads(released):
    assert {name.partition(".")[0] for name in libraries._ALWAYS} <= set(accepted(released))
