import json

import pytest

from grader.checks.sealed_score import GroupScore, SealedScore
from grader.grading.result import CheckResult, Result
from grader.platforms.gradescope.autograder import gradescope_results


def result(shown=0.91, leakage="passed", message=""):
    def check(category, outcome):
        points = 2.0 * (outcome == "passed")
        about = {"id": category, "subject": "YourRS", "category": category, "title": category, "message": message}
        return CheckResult(outcome=outcome, points=points, max_points=2.0, detail="STAFF ONLY", **about)

    overall = GroupScore(name="all", rows=900, shown=shown, exact=0.123456)
    score = SealedScore(subject="YourRS", metric="RMSE", lower_is_better=True, overall=overall)
    return Result(checks=[check("rmse", "passed"), check("leakage", leakage)], sealed=[score])


@pytest.fixture
def write(course):
    return lambda quiz, test=None: json.loads(gradescope_results(course.assignment("your_rs"), quiz, test, [], {}))


def test_the_test_half_waits_for_publishing(write):
    document = write(result(), result(shown=0.77))
    feedback, final = document.pop("tests")
    assert (feedback["visibility"], "score" in feedback) == ("visible", False)
    assert (final["visibility"], final["score"], "0.77" in final["output"]) == ("after_published", 4, True)
    assert "0.77" not in json.dumps([document, feedback])
    assert document["leaderboard"] == [{"name": "YourRS RMSE", "value": 0.91, "order": "asc"}]


def test_text_is_plain_and_staff_text_is_left_out(write):
    document = write(result(leakage="failed", message="<script>"))
    assert {document[key] for key in document if key.endswith("_format")} == {"text"}
    assert [(test["score"], test["visibility"]) for test in document["tests"]] == [(2, "visible")]
    assert "<script>" in document["tests"][0]["output"]
    assert "STAFF" not in str(document) and "0.123" not in str(document)


@pytest.mark.parametrize(
    "results",
    [
        [result(leakage="failed")],
        [result(leakage="blocked")],
        [result(), result(leakage="failed")],
        [result(shown=float("nan"))],
        [result(shown=float("inf"))],
        [result(shown=None)],
    ],
)
def test_leaking_or_non_finite_work_is_never_ranked(write, results):
    assert write(*results)["leaderboard"] == []


def test_a_grader_error_is_never_written_as_a_score(write):
    with pytest.raises(ValueError, match="grader error"):
        write(result(), result(leakage="grader_error"))
