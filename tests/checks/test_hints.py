"""A slip costs at most a fifth, its hint mends it when followed to the letter, and its pasted code runs."""

import re
import sys

import pytest

import grader.runtime
from grader.workflows.setup import init_course
from tests.helpers import failed, graded, lost, reference_with

# How to follow each kind of hint: its wording, and the edit that it asks for, given the class's source.
FOLLOW = {
    r"Rename `(?:self\.)?(\w+)` to `(?:self\.)?(\w+)` everywhere": lambda s, old, new: re.sub(rf"\b{old}\b", new, s),
    r"Write `(\w+)=(\S+)` in the signature of __init__": lambda s, name, value: re.sub(
        rf"(__init__\(self, ){name}[^)]*", rf"\1{name}={value}", s
    ),
    r"Write just `self\.(\w+) = \w+` in __init__": lambda s, name: re.sub(rf"(self.{name} = ).*", rf"\1{name}", s),
    r"End fit with `(.*?)`": lambda s, line: s.replace("\n    def predict", f"        {line}\n\n    def predict"),
    r"Start (\w+) with `(.*?)`": lambda s, name, line: re.sub(rf"(def {name}\(.*\n)", rf"\1        {line}\n", s),
    r"Wrap what (\w+) returns in `(\S+)\(\.\.\.\)`": lambda s, name, call: re.sub(
        rf"(def {name}\(.*?return )([^\n]*)", rf"\1{call}(\2)", s, flags=re.S
    ),
    r"Remove `(\w+)` from __init__": lambda s, name: re.sub(rf" +self.{name} = .*\n", "", s, count=1),
    r"Write `(class .*?)`": lambda s, line: re.sub(r"class .*(?=:)", line, s, count=1),
}
SLIPS = {
    "renamed": [("alpha", "strength")],
    "other default": [("alpha=1.0", "alpha=0.1")],
    "no default": [("alpha=1.0", "alpha")],
    "converted": [("self.alpha = alpha", "self.alpha = float(alpha)")],
    "no return": [("        return self\n", "")],
    "column": [("return self.intercept_ + X @ self.coef_", "return (self.intercept_ + X @ self.coef_)[:, None]")],
    "placeholder": [("self.alpha = alpha", "self.alpha = alpha\n        self.coef_ = None")],
    "attribute without underscore": [("self.n_features_in_", "self.width")],
    "no check of fit": [("check_is_fitted(self)", "pass")],
    "changes X": [("deviations = X - x_centre", "X -= x_centre\n        deviations = X")],
    "mixin on the right": [("RegressorMixin, BaseEstimator", "BaseEstimator, RegressorMixin")],
}


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    return init_course(tmp_path_factory.mktemp("hints"))


def ridge_with(assignment, edits):
    """The reference, as the text before RidgeRegressor, and that class after the edits."""
    before, start, ridge = reference_with(assignment).partition("class RidgeRegressor")
    ridge = start + ridge
    for old, new in edits:
        assert old in ridge
        ridge = ridge.replace(old, new)
    return before, ridge


def run_pasted(source, check, monkeypatch):
    monkeypatch.setitem(sys.modules, "selfcheck", grader.runtime)
    assert check.code
    exec(f"{source}\n{check.code}", {"__name__": "pasted"})


@pytest.mark.parametrize("slip", SLIPS)
def test_following_the_hint_restores_full_marks(bundled, pool, slip, monkeypatch, capsys):
    assignment = bundled.assignment("regression")
    before, ridge = ridge_with(assignment, SLIPS[slip])
    result = graded(assignment, pool, before + ridge)
    (check,) = lost(result).values()
    assert 0 < result.max_score - result.score <= 0.2 * 9
    if slip == "no check of fit":
        with pytest.raises(AttributeError):
            run_pasted(before + ridge, check, monkeypatch)
    else:
        run_pasted(before + ridge, check, monkeypatch)
        assert capsys.readouterr().out
    ((found, follow),) = [(found, edit) for said, edit in FOLLOW.items() if (found := re.search(said, check.hint))]
    assert lost(graded(assignment, pool, before + follow(ridge, *found.groups()))) == {}


def test_pasted_code_prints_the_wrong_value_that_the_message_quotes(bundled, pool, monkeypatch, capsys):
    assignment = bundled.assignment("regression")
    source = "".join(ridge_with(assignment, [("self.alpha * np.eye", "7 * self.alpha * np.eye")]))
    check = failed(graded(assignment, pool, source))["RidgeRegressor.values"]
    run_pasted(source, check, monkeypatch)
    printed = [float(number) for number in re.findall(r"-?\d+\.\d*(?:e[-+]\d+)?", capsys.readouterr().out)]
    assert pytest.approx(float(re.search(r"It is (\S+)\.$", check.message)[1]), rel=1e-5) in printed


def test_pasted_code_can_use_the_recording_estimator(bundled, pool, monkeypatch, capsys):
    assignment = bundled.assignment("validation")
    source = reference_with(assignment, ("clone(estimator).fit(X[fitting], y[fitting])", "clone(estimator).fit(X, y)"))
    run_pasted(source, check := failed(graded(assignment, pool, source))["cross_val_rmse.errors"], monkeypatch)
    assert "from selfcheck.recording import RecordingRegressor" in check.code
    assert capsys.readouterr().out


def test_every_missing_attribute_is_named(bundled, pool):
    assignment = bundled.assignment("regression")
    edits = [("coef_", "w_"), ("intercept_", "b_"), ("self.alpha = alpha", "self.alpha = alpha\n        self.w_ = 0")]
    check = failed(graded(assignment, pool, "".join(ridge_with(assignment, edits))))["RidgeRegressor.fitted_attributes"]
    assert "there is no `coef_` or `intercept_`" in check.message and "already `w_`" in check.message


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("import matplotlib.pyplot as plt; plt.plot(y)", "matplotlib is not available"),
        ("import my_helper; my_helper.run()", "hand it in too"),
    ],
)
def test_a_module_that_is_missing_is_named_as_such(bundled, pool, line, said):
    assignment = bundled.assignment("regression")
    source = "".join(ridge_with(assignment, [("deviations = X", f"{line}\n        deviations = X")]))
    (check,) = failed(graded(assignment, pool, source)).values()
    assert check.category == "load" and said in check.hint


def test_a_hyperparameter_that_looks_fitted_is_to_be_renamed(bundled, pool):
    assignment = bundled.assignment("your_rs")
    source = reference_with(assignment, ("random_state", "lambda_")).replace("random_state", "lambda_")
    hints = [check.hint for check in failed(graded(assignment, pool, source)).values()]
    assert len(hints) == 1 and "Rename `lambda_` to `lam`" in hints[0]


def test_a_required_size_is_to_be_worked_out_in_fit(bundled, pool):
    assignment = bundled.assignment("baselines")
    init = "    def __init__(self, n_users):\n        self.n_users = n_users\n\n    def fit("
    (check,) = failed(graded(assignment, pool, reference_with(assignment, ("    def fit(", init)))).values()
    assert "must not need `n_users`" in check.hint and "999,999" in check.hint


def test_a_right_fallback_is_not_blamed_for_a_wrong_mean(bundled, pool):
    assignment = bundled.assignment("baselines")
    source = reference_with(assignment, ("_mean_by(X[:, 0], y)", "_mean_by(X[:, 0], y + 1)"))
    checks = failed(graded(assignment, pool, source))
    assert "UserMeanRS.seen_ids" in checks and "UserMeanRS.unseen_ids" not in checks


def test_a_time_out_names_its_line_and_its_example(course, pool):
    assignment = course.assignment("baselines")
    with assignment.config_path.open("a") as config:
        config.write("\n[limits]\nseconds = 1\n")
    assignment = course.assignment("baselines")
    source = reference_with(assignment, ("self.global_mean_ = float", "while len(y) > 0: pass\n        z = float"))
    (check,) = failed(graded(assignment, pool, source)).values()
    assert "while len(y) > 0" in check.message and "We fitted" in check.message


def test_a_dict_for_an_object_is_charged_once(bundled, pool):
    assignment = bundled.assignment("validation")
    source = reference_with(assignment) + "\n_search = select_model\ndef select_model(*a): return vars(_search(*a))\n"
    (check,) = lost(graded(assignment, pool, source)).values()
    assert check.max_points == 0.25 and "SimpleNamespace" in check.hint


def test_a_computed_forbidden_import_in_init_shows_its_line(bundled, pool):
    assignment = bundled.assignment("regression")
    line = '__import__("sklearn." + "linear_model")'
    source = "".join(ridge_with(assignment, [("self.alpha = alpha", f"{line}\n        self.alpha = alpha")]))
    assert line in failed(graded(assignment, pool, source))["RidgeRegressor.imports"].message
