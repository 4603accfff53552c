import re
from dataclasses import replace

import numpy as np
import pytest

from grader.checks.sealed_score import GroupScore
from grader.checks.sealed_split import ALL, SealedSplit
from grader.checks.thresholds import threshold
from grader.datasets import store
from grader.datasets.dataset import Rows
from grader.datasets.making import make_dataset
from grader.grading.suite import Suite
from grader.release.publish import threshold_lines
from grader.reports.pages import figure
from grader.workflows.setup import init_course
from tests.helpers import edit, graded, lost, reference_with


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Suite(init_course(tmp_path_factory.mktemp("sealed")).assignment("your_rs"), "quiz")


def with_label(suite, row, label):
    quiz = suite.dataset.quiz
    y = quiz.y.copy()
    y[row] = label
    return SealedSplit(
        suite.assignment, replace(suite.dataset, quiz=Rows(quiz.X, y)), "quiz", suite.sealed_split("quiz").metric
    )


@pytest.mark.parametrize("group", ["warm", "new user", "new item"])
@pytest.mark.parametrize("probe", [1.0, 5.0, 160.0, -1e6, 1e150])
def test_no_prediction_makes_a_shown_figure_spell_out_a_label(suite, group, probe):
    """Across the whole scale of one label, a figure moves by one rounding step at most."""
    half, steps = suite.sealed_split("quiz"), suite.thresholds["YourRS"].steps["quiz"]
    row = np.flatnonzero(half.groups[group])[0]
    predictions = np.full(len(half.query), half.y.mean())
    predictions[row] = probe
    seen = [with_label(suite, row, label).figures({"predict": predictions}, steps) for label in (1, 2, 3, 4, 5)]
    assert len({figures[0].exact for figures in seen}) > 1 or abs(probe) > 1e100
    for figures in zip(*seen, strict=True):
        if (name := figures[0].name) in steps:
            assert np.ptp([figure.shown for figure in figures]) <= steps[name] * 1.0001


def test_a_small_group_has_no_figure(suite, pool):
    (score,) = graded(suite.assignment, pool, reference_with(suite.assignment)).sealed
    groups = {group.name: group for group in score.groups}
    assert list(groups) == ["warm", "new user", "new item", "both new"]
    assert [group.shown is None for group in groups.values()] == [group.rows < 50 for group in groups.values()]
    assert groups["both new"].shown is None
    assert groups["warm"].shown < groups["new user"].shown


def test_feedback_quotes_only_rounded_figures(suite, pool):
    constant = reference_with(suite.assignment, ("self.spread_ * affinity", "0 * affinity"))
    result, step = graded(suite.assignment, pool, constant), suite.thresholds["YourRS"].steps["quiz"][ALL]
    figures = [float(number) for check in lost(result).values() for number in re.findall(r"\d+\.\d+", check.message)]
    assert len(figures) >= 6
    assert np.allclose(np.array(figures) / step, np.round(np.array(figures) / step))


def test_the_sealed_run_renumbers_ids_and_keeps_their_structure(suite):
    half, released = suite.sealed_split("quiz"), suite.dataset.train.X.to_numpy()
    assert (released == half.X).mean() < 0.05
    for ours, theirs in zip(half.X.T, released.T, strict=True):
        assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


def test_tiers_on_generated_data_are_apart(suite):
    tiers = suite.thresholds["YourRS"].tiers
    assert [tier.merged_with for tier in tiers] == [""] * 4
    assert all(tier.threshold["test"] < tier.score["test"] for tier in tiers)


def test_equal_and_inverted_tiers_are_merged(course):
    path = course.assignment("your_rs").config_path
    edit(path, '"GlobalMean", "ThreeMean", "RegularisedBiases", "FactorModel"', '"ThreeMean", "GlobalMean", "Twin"')
    with (course.root / "solutions/your_rs/anchors.py").open("a") as anchors:
        anchors.write("\nTwin = GlobalMean\n")
    assignment = course.assignment("your_rs")
    tiers = Suite(assignment, "quiz").thresholds["YourRS"].tiers
    assert [tier.merged_with for tier in tiers] == ["", "ThreeMean", "GlobalMean"]
    assert len({tier.threshold["quiz"] for tier in tiers}) == 1
    assert tiers[0].threshold["quiz"] < tiers[1].score["quiz"]
    assert "Merged with ThreeMean" in threshold_lines(Suite(assignment, "quiz"))[1]


def test_a_split_too_small_for_a_meaningful_figure_shows_none(course, pool):
    assignment = course.assignment("regression")
    dataset = store.load(assignment)
    train = Rows(dataset.train.X, np.r_[1000.0, dataset.train.y[1:]])
    store.seal(assignment, make_dataset(assignment, train, dataset.quiz.take(slice(120)), dataset.target, "small"))
    assert "too few sealed rows" in threshold_lines(Suite(assignment, "quiz"))[0]
    result = graded(assignment, pool, reference_with(assignment, ("return self.intercept_ +", "return 9 +")))
    assert "too few rows" in lost(result)["LinearRegressor.sealed"].message
    assert [score.overall.shown for score in result.sealed] == [None, None]


def test_a_model_as_good_as_the_thresholds_passes_99_times_in_100():
    rng, rows, passes = np.random.default_rng(0), 200, 0
    for _ in range(4000):
        # Two equally good classifiers, each with its own luck on the sealed rows, and with noise from its seed.
        ours, theirs = rng.binomial(rows, 0.9, 2) / rows
        error = np.sqrt(2 * ours * (1 - ours) / rows)
        passes += theirs + rng.normal(0, 0.01) >= threshold(list(ours + rng.normal(0, 0.01, 5)), error, 0.002)
    assert 0.99 <= passes / 4000 < 1


def test_credit_rises_with_the_score(course, pool):
    assignment = course.assignment("regression")
    points = []
    for share in (0.1, 0.6, 1):
        shrunk = f"self.coef_ = {share} * np.linalg.lstsq"
        result = graded(assignment, pool, reference_with(assignment, ("self.coef_ = np.linalg.lstsq", shrunk)))
        points += [check.points for check in result.checks if check.id == "LinearRegressor.sealed"]
    assert points[0] < points[1] < points[2]


def test_a_figure_without_decimals_shows_its_rounding():
    group = GroupScore(name=ALL, rows=100, shown=4.0, exact=4.2, step=1.0)
    assert figure(group, [group]) == "4 ± 0.5"
