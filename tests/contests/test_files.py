"""Reading and scoring a file of predictions."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer

from grader.datasets import store
from grader.datasets.query import Query
from grader.errors import UsageError
from grader.grading.suite import Suite
from tests.contests.contest import EXAMPLES, as_csv, as_workbook, released, result_of, three_means, work_of
from tests.helpers import failed, lost, publish, written
from tests.intake.downloads import zipped

FILE = '[subjects.predictions]\nkind = "file"\npoints = 10\ntiers = ["Best"]\n'


def figure(result):
    return result.sealed[0].overall.exact


def with_numpy(table):
    np.savetxt(buffer := io.BytesIO(), table, delimiter=",", header="id,prediction")
    return buffer.getvalue()


SAVED = {
    "shuffled": lambda t: as_csv(t.sample(frac=1, random_state=0)),
    "with the index": lambda t: as_csv(t, index=True),
    "columns swapped": lambda t: as_csv(t[["prediction", "id"]]),
    "semicolons and decimal commas": lambda t: as_csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: as_csv(t, decimal=","),
    "Excel's UTF-8": lambda t: b"\xef\xbb\xbf" + as_csv(t, lineterminator="\r\n") + b",\r\n,\r\n",
    "Unicode text": lambda t: as_csv(t, sep="\t").decode().encode("utf-16"),
    "a title and capitals": lambda t: b"My model\n\n" + as_csv(t.set_axis(["ID", " Prediction "], axis=1)),
    "Excel's separator line": lambda t: b"sep=;\n" + as_csv(t, sep=";"),
    "ids with thousands": lambda t: as_csv(t.assign(id=t["id"].map("{:,}".format))),
    "ids as floats": lambda t: as_csv(t.astype(float)),
    "the target's name": lambda t: as_csv(t.assign(user_id=1).rename(columns={"prediction": "rating"})),
    "NumPy's savetxt": with_numpy,
    "a workbook": as_workbook,
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_scores_the_same_however_it_was_saved(contest, good, pool, way):
    clean, saved = (result_of(contest, pool, {"predictions.csv": save(good)}) for save in (as_csv, SAVED[way]))
    assert saved.score == 10 and figure(saved) == pytest.approx(figure(clean), rel=1e-14)


def test_three_decimals_after_a_comma_are_no_thousands(contest, good, pool):
    files = (as_csv(good, float_format="%.3f", **options) for options in ({}, {"sep": ";", "decimal": ","}))
    assert len({figure(result_of(contest, pool, {"predictions.csv": file})) for file in files}) == 1


def with_cell(table, row, column, value):
    changed = table.astype(object)
    changed.loc[row, column] = value
    return as_csv(changed)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: as_csv(t.drop(index=[5, 9])), r"no line for the id \d+, which is on line 7 of .*missing ids: 2 "),
        (lambda t: with_cell(t, 8, "id", t["id"][2]), r"line 10, .* is on line 4 too"),
        (lambda t: with_cell(t, 3, "id", 7), "line 5, .*'7' is not an id"),
        (lambda t: with_cell(t, 3, "id", t["id"][3] + 0.5), "line 5, .* is not an id"),
        (lambda t: as_csv(t.assign(id=range(len(t)))), "line 2, .*'0' is not an id"),
        (lambda t: with_cell(t, 4, "prediction", "four"), "line 6, .*'four' is not a number"),
        (lambda t: with_cell(t, 4, "prediction", "[3.5]"), "line 6, .* is not a number"),
        (lambda t: with_cell(t, 4, "prediction", np.inf), "line 6, .* is not a number"),
        (lambda t: with_cell(t, 4, "prediction", np.nan), "line 6, .*there is no number"),
        (lambda t: with_cell(t, 4, "prediction", "nan"), "line 6, .*there is no number"),
        (lambda t: with_cell(t, 4, "prediction", 1e200), "line 6, .*too large"),
        (lambda t: as_csv(t[["prediction"]]), "no column `id`"),
        (lambda t: as_csv(t, header=False), "Start the file with the line `id,prediction`"),
        (lambda t: as_csv(t[:0]), "no rows"),
        (lambda t: b"", "holds no table"),
        (lambda t: b"%PDF-1.7", "Save it as CSV"),
        (lambda t: b"id,prediction\n" + b"1,2\n" * 4_000_000, "over the limit"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(contest, good, change, said):
    with pytest.raises(UsageError, match=f"predictions.csv.*{said}"):
        raise UsageError(work_of(contest, {"predictions.csv": change(good)}).problem)


def test_a_stray_cell_far_to_the_right_is_refused_before_it_fills_the_memory(contest, good):
    book = openpyxl.load_workbook(io.BytesIO(as_workbook(good)))
    book.active["XFD3"] = "x"
    book.save(buffer := io.BytesIO())
    assert "spans 16,384 columns" in work_of(contest, {"predictions.xlsx": buffer.getvalue()}).problem


def test_the_right_table_is_picked(contest, good):
    own, sample = as_csv(good), (contest.release_dir / "sample_predictions.csv").read_bytes()
    release = {path.name: path.read_bytes() for path in contest.release_dir.rglob("*.*")}
    for files in [
        {"Predictions (2).CSV": own},
        {"sample_predictions.csv": own},
        {"my model.csv.txt": own, "notes.txt": b"It took a day."},
        release | {"submission.csv": own},
        {"work.zip": zipped({"contest/predictions.csv": own, "contest/old/predictions.csv": sample})},
        {"predictions.csv": own, "predictions.xlsx": as_workbook(good.astype(str))},
    ]:
        assert work_of(contest, files).files == {"predictions.csv": own}
    assert "More than one" in work_of(contest, {"a.csv": own, "b.csv": as_csv(good.round(1))}).problem
    assert "No file of predictions" in work_of(contest, {"contest.py": b"import os"}).problem


def test_the_sample_earns_nothing_and_each_tier_its_share(contest, pool):
    sample = (contest.release_dir / "sample_predictions.csv").read_bytes()
    assert result_of(contest, pool, {"predictions.csv": sample}).score == 0
    assert result_of(contest, pool, {"predictions.csv": as_csv(three_means(contest, weight=0))}).score == 5


@pytest.mark.parametrize("split", ["quiz", "test"])
def test_a_file_scores_exactly_what_its_estimator_does(course, pool, split):
    config = f'[data]\nkind = "regression"\n{FILE}[subjects.Best]\npoints = 1\ntiers = ["Best"]\n'
    source = "from sklearn.linear_model import Ridge\n\nclass Best(Ridge):\n    def __init__(self):\n"
    source += "        ### BEGIN SOLUTION\n        super().__init__()\n        ### END SOLUTION\n"
    # Its author may well make the predictions in the same file.
    reads = "import pandas as pd\nQUERY, SAMPLE = map(pd.read_csv, ['data/query.csv', 'sample_predictions.csv'])\n"
    assignment, names = written(course, "both", config, reads + source), {}
    (assignment.solution_dir / "anchors.py").write_text("from both import Best")
    publish(assignment)
    exec(source, names)
    train, query = released(assignment, "data/train.csv"), released(assignment, "data/query.csv")
    model = names["Best"]().fit(np.ascontiguousarray(train.drop(columns="target")), train["target"])
    own = as_csv(query[["id"]].assign(prediction=model.predict(np.ascontiguousarray(query.drop(columns="id")))))
    result = result_of(assignment, pool, {"both.py": (reads + source).encode(), "predictions.csv": own}, split)
    of_file, of_model = result.sealed
    assert lost(result) == {} and of_file.overall == of_model.overall
    # Each part keeps its marks when the other is missing or faulty.
    for files, score in [
        ({"predictions.csv": own}, 10),
        ({"both.py": source.encode()}, 1),
        ({"both.py": source.encode(), "predictions.csv": own[:-30]}, 1),
        ({"both.py": b"import os\nos._exit(1)\nclass Best(", "predictions.csv": own}, 10),
    ]:
        assert result_of(assignment, pool, files, split).score == score


def test_nothing_tells_quiz_rows_from_test_rows(contest, good, pool):
    places = Query(contest, store.load(contest)).places
    is_quiz = np.isin(np.arange(len(good)), places["quiz"])
    assert abs(np.corrcoef(is_quiz, good["id"])[0, 1]) < 0.03 and abs(np.mean(is_quiz[1:] == is_quiz[:-1]) - 0.5) < 0.02

    def seen(row):
        result = result_of(contest, pool, {"predictions.csv": with_cell(good, row, "prediction", 1e9)})
        assert "far outside" in result.notes[0] and result.sealed[0].groups == []
        return [(check.outcome, check.message) for check in result.checks]

    assert seen(places["quiz"][0]) == seen(places["test"][0])
    wild = {"predictions.csv": with_cell(good, places["test"][0], "prediction", 1e9)}
    final = result_of(contest, pool, wild, "test")
    assert final.score == 0 and not final.notes
    assert all("some predictions are far outside" in one.message for one in failed(final).values())


def test_under_a_logarithm_no_value_shows_its_half(course, pool):
    assignment = written(course, "logs", f'[data]\nkind = "ratings"\nmetric = "neg_mean_squared_log_error"\n{FILE}', "")
    assignment.solution_dir.mkdir()
    anchors = (EXAMPLES / "solutions/contest/anchors.py").read_text()
    (assignment.solution_dir / "anchors.py").write_text(f"{anchors}\nBest = ThreeMean")
    publish(assignment)
    good = three_means(assignment)
    (usual,) = result_of(assignment, pool, {"predictions.csv": as_csv(good)}).sealed
    for places in Query(assignment, store.load(assignment)).places.values():
        negative, near_pole = (
            {"predictions.csv": with_cell(good, places[0], "prediction", v)} for v in (-2, 1e-12 - 1)
        )
        problem = work_of(assignment, negative).problem
        assert f"line {places[0] + 2}" in problem and "no mean squared log error" in problem
        result = result_of(assignment, pool, near_pole)
        assert (
            result.score == 10 and abs(result.sealed[0].overall.shown - usual.overall.shown) < 1.5 * usual.overall.step
        )


def test_one_faulty_file_of_two_costs_its_own_points(course, pool):
    config = f'[data]\nkind = "regression"\n{FILE}{FILE.replace("predictions", "robust")}'
    assignment = written(course, "two", f'{config}metric = "neg_mean_absolute_error"\n', "")
    assignment.solution_dir.mkdir()
    (assignment.solution_dir / "anchors.py").write_text("from sklearn.dummy import DummyRegressor as Best")
    publish(assignment)
    mean = released(assignment, "data/train.csv")["target"].mean()
    own = as_csv(released(assignment, "data/query.csv")[["id"]].assign(prediction=mean))
    assert result_of(assignment, pool, {"ann_predictions.csv": own, "Robust final.csv": own}).score == 20
    result = result_of(assignment, pool, {"predictions.csv": own, "robust.csv": own[:-60]})
    assert result.score == 10 and failed(result).keys() == {"robust.load"}
    assert "no line for the id" in work_of(assignment, {"robust.csv": own[:-60]}).problem


def test_a_zip_that_pandas_wrote_is_read(contest, good, tmp_path):
    good.to_csv(path := tmp_path / "mine.zip", index=False)
    assert work_of(contest, {path.name: path.read_bytes()}).files == {"predictions.csv": as_csv(good)}


def test_predictions_for_earlier_data_are_refused(course, grader_cli, shared):
    assignment = written(course, "again", f'[data]\nkind = "ratings"\n{FILE}', "")
    assignment.solution_dir.mkdir()
    (assignment.solution_dir / "anchors.py").write_text("from sklearn.dummy import DummyRegressor as Best")
    train, test = (shared / "data/netflix" / name for name in ("train.csv", "test.csv"))
    assert grader_cli("data", "again", train, "--test", test, cwd=course.root).returncode == 0
    publish(assignment)
    old = {"predictions.csv": as_csv(three_means(assignment))}
    assert not work_of(assignment, old).problem
    assert grader_cli("data", "again", test, "--test", train, "--yes", cwd=course.root).returncode == 0
    assert "in the latest release" in work_of(assignment, old).problem


@pytest.mark.parametrize(
    ("metric", "classes"), [("f1_macro", 3), ("neg_log_loss", 3), ("neg_log_loss", 2), ("roc_auc", 2), ("accuracy", 2)]
)
def test_labels_and_probabilities_score_as_in_scikit_learn(course, pool, grader_cli, metric, classes):
    assignment = written(course, "classes", f'[data]\nkind = "classification"\nmetric = "{metric}"\n{FILE}', "")
    assignment.solution_dir.mkdir()
    (assignment.solution_dir / "anchors.py").write_text("from sklearn.linear_model import LogisticRegression as Best")
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"])
    signal = rows["a"] + rng.normal(size=1000)
    rows.assign(label=signal > 0 if classes == 2 else pd.qcut(signal, 3, ["low", "mid", "top"])).to_csv(
        course.root / "rows.csv", index=False
    )
    assert grader_cli("data", "classes", "rows.csv", cwd=course.root).returncode == 0
    publish(assignment)
    dataset, query = store.load(assignment), released(assignment, "data/query.csv").set_index("id")
    model = LogisticRegression().fit(dataset.train.X, dataset.train.y)
    table = pd.DataFrame(model.predict_proba(query), query.index, model.classes_)
    if metric in ("f1_macro", "accuracy"):
        table = pd.DataFrame({"prediction": np.char.upper(model.predict(query).astype(str))}, query.index)
    elif classes == 2:
        table = table.iloc[:, 1].to_frame("prediction")
    result = result_of(assignment, pool, {"predictions.csv": as_csv(table, index=True)})
    wanted = get_scorer(metric)(model, dataset.quiz.X, dataset.quiz.y)
    assert result.score == 10 and figure(result) == pytest.approx(abs(wanted), rel=1e-12)
    if metric == "neg_log_loss":
        # A certain and wrong prediction would otherwise cost 36 on its row, and so show which half that is in.
        row = Query(assignment, dataset).places["quiz"][0]
        is_wrong = model.classes_ != dataset.quiz.y[0]
        certain = table.copy()
        certain.iloc[row] = (is_wrong / is_wrong.sum())[-table.shape[1] :]
        again = result_of(assignment, pool, {"predictions.csv": as_csv(certain, index=True)})
        before, after = (one.sealed[0].overall for one in (result, again))
        assert "all but certain" in again.notes[0] and abs(after.shown - before.shown) < 1.5 * before.step
        assert after.exact - before.exact > 2 * before.step
    refused = work_of(
        assignment,
        {
            "predictions.csv": with_cell(
                table.reset_index(), 1, table.columns[0], "1.5x" if metric == "roc_auc" else 1.5
            )
        },
    )
    assert "line 3" in refused.problem


def test_a_contest_without_tiers_is_refused(course):
    with pytest.raises(UsageError, match=r"subjects\.predictions\.tiers"):
        Suite(written(course, "bare", f'[data]\nkind = "ratings"\n{FILE.replace("tiers", "#")}', ""), "quiz")
