"""The benchmarks reach into the course's files, so they break unseen when those change."""

import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks run on Linux only")
def test_a_benchmark_can_grade_the_same_work_afresh(course):
    from benchmarks.measuring import grade_afresh

    assignment = course.assignment("baselines")
    (inbox := course.root / "inbox").mkdir()
    (inbox / "first.py").write_text("class GlobalMeanRS: ...")
    assert len(grade_afresh(assignment, inbox / "first.py")[1]) == 1
    (inbox / "first.py").rename(inbox / "second.py")
    assert list(grade_afresh(assignment, inbox / "second.py")[1]) == ["second"]
