import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale

from grader.datasets.store import SealedDataMissing, archive_path, current_digest, load
from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from tests.datasets.courses import assignment_in, record_a_grade, row_set
from tests.helpers import train_csv


def test_generated_data_is_fixed_by_the_secret_and_the_assignment(tmp_path):
    first = assignment_in(tmp_path / "one" / "same")
    assert current_digest(first) == current_digest(assignment_in(tmp_path / "two" / "same")) == load(first).digest
    assert current_digest(first) != current_digest(assignment_in(tmp_path / "other"))
    sibling = load(assignment_in(first.course.root, "hw2"))
    assert len(row_set(load(first).test) & row_set(sibling.train)) < 20


def test_generated_ratings_are_realistic(tmp_path):
    data = load(assignment_in(tmp_path))
    train = data.train.X
    assert dict(train.dtypes) == {"user_id": np.int64, "item_id": np.int64}
    assert data.train.y.dtype == np.int64 and set(data.train.y) == {1, 2, 3, 4, 5}
    assert 29_000 < len(train) < 31_000 and abs(len(data.quiz) - len(data.test)) <= 1
    assert not pd.concat([train, data.quiz.X, data.test.X]).duplicated().any()
    for name in train:
        counts = train[name].value_counts()
        assert counts.max() > 4 * counts.median() and 2 * len(counts) < train[name].max() < 20_000
        for split in ("quiz", "test"):
            assert 200 < (~data.half(split).X[name].isin(train[name])).sum() < 500


def test_better_models_score_clearly_better_on_generated_ratings(tmp_path):
    data = load(assignment_in(tmp_path))
    (user, item), y, (users, items) = data.train.X.to_numpy().T, data.train.y, data.test.X.to_numpy().T

    def effect(ids, residual, penalty):
        return np.bincount(ids, residual, 20_000) / (np.bincount(ids, minlength=20_000) + penalty)

    def factors(ids, other, residual):
        gram, moment = np.zeros((20_000, 3, 3)), np.zeros((20_000, 3, 1))
        np.add.at(gram, ids, other[:, :, None] * other[:, None])
        np.add.at(moment, ids, (other * residual[:, None])[:, :, None])
        return np.linalg.solve(gram + 8 * np.eye(3), moment)[:, :, 0]

    y, truth = y - y.mean(), data.test.y - y.mean()
    by_item = effect(item, y, 5)
    by_user = effect(user, y - by_item[item], 5)
    residual, traits = y - by_user[user] - by_item[item], np.random.default_rng(0).normal(size=(20_000, 3))
    for _ in range(6):
        tastes = factors(user, traits[item], residual)
        traits = factors(item, tastes[user], residual)
    three_mean = (effect(user, y, 1e-9)[users] + effect(item, y, 1e-9)[items]) / 3
    biases = by_user[users] + by_item[items]
    models = 0, three_mean, biases, biases + (tastes[users] * traits[items]).sum(axis=1)
    assert (np.diff([np.sqrt(np.mean((truth - model) ** 2)) for model in models]) < -0.03).all()


@pytest.mark.parametrize("by", ["user", "item"])
def test_generated_ratings_follow_the_split_kind(tmp_path, by):
    data = load(assignment_in(tmp_path, extra=f'split = "{by}"'))
    assert not data.quiz.X[f"{by}_id"].isin(data.train.X[f"{by}_id"]).any()


def test_generated_tables_can_be_learned(tmp_path):
    numbers = load(assignment_in(tmp_path, "a", "regression")).train
    assert numbers.X.std().max() > 1000 * numbers.X.std().min()
    assert 0.5 < LinearRegression().fit(numbers.X, numbers.y).score(numbers.X, numbers.y) < 0.95
    classes = load(assignment_in(tmp_path, "b", "classification")).train
    assert len(set(classes.y)) == 3 and classes.y.dtype.kind == "U"
    assert 0.65 < LogisticRegression().fit(scale(classes.X), classes.y).score(scale(classes.X), classes.y) < 0.95


@pytest.mark.parametrize("kind", ["ratings", "regression", "classification"])
def test_the_released_file_holds_the_training_rows_exactly(tmp_path, kind):
    data = load(assignment_in(tmp_path, kind=kind, extra="frame = true"))
    released = pd.read_csv(io.BytesIO(train_csv(data)))
    assert released.pop(data.target).tolist() == data.train.y.tolist()
    pd.testing.assert_frame_equal(released, data.train.X)
    assert ("region" in released) == (kind != "ratings")


def test_an_assignment_without_data(tmp_path):
    assignment = assignment_in(tmp_path, kind=None)
    assert current_digest(assignment) == ""
    with pytest.raises(UsageError, match="uses no data"):
        load(assignment)


def test_the_digest_is_cheap_once_sealed(tmp_path):
    digest = current_digest(assignment_in(tmp_path))
    code = (
        "import sys, pathlib, grader.course.folder as f, grader.datasets.store as s;"
        "print(s.current_digest(f.Course(pathlib.Path(sys.argv[1])).assignment('hw')), 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split() == [digest, "False"]


def test_a_lost_file_is_not_regenerated(tmp_path):
    assignment = assignment_in(tmp_path)
    (path := archive_path(assignment, current_digest(assignment))).unlink()
    with pytest.raises(SealedDataMissing, match=r"backup.*grader data hw --generate"):
        current_digest(assignment)
    assert not path.exists()


def leave_a_release(assignment):
    (assignment.release_dir / "data").mkdir(parents=True)
    (assignment.release_dir / "data" / "train.csv").touch()


def leave_a_sealing_record(assignment):
    with Gradebook(assignment.course) as book:
        book.put("sealed_data", ("a" * 64,), assignment=assignment.name)


@pytest.mark.parametrize("leave_a_trace", [record_a_grade, leave_a_release, leave_a_sealing_record])
def test_a_lost_folder_is_not_regenerated(tmp_path, leave_a_trace):
    assignment = assignment_in(tmp_path)
    current_digest(assignment)
    leave_a_trace(assignment)
    shutil.rmtree(assignment.data_dir.parent)
    with pytest.raises(SealedDataMissing):
        current_digest(assignment)
    assert current_digest(assignment_in(tmp_path, "untouched"))


def test_committed_starters_are_no_sign_of_lost_data(tmp_path):
    assignment = assignment_in(tmp_path)
    assignment.release_dir.mkdir(parents=True)
    (assignment.release_dir / "hw.py").touch()
    assert load(assignment).source == "generated"


def relabelled(content):
    arrays = dict(np.load(io.BytesIO(content)))
    arrays["test.2"][0] += 1
    np.savez(out := io.BytesIO(), **arrays)
    return out.getvalue()


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:5000], lambda b: b[:5000] + b"x" + b[5001:], lambda b: b[:-9] + b"z" * 9, relabelled],
)
def test_damage_is_found(tmp_path, damage):
    assignment = assignment_in(tmp_path)
    path = archive_path(assignment, current_digest(assignment))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SealedDataMissing, match="damaged"):
        load(assignment)


def test_generated_data_follows_the_settings_until_grades_rest_on_it(tmp_path):
    current_digest(assignment_in(tmp_path, kind="regression"))
    assignment = assignment_in(tmp_path, kind="classification")
    assert load(assignment).target == "label"
    record_a_grade(assignment)
    with pytest.raises(UsageError, match="sealed with kind = 'classification'"):
        load(assignment_in(tmp_path, kind="regression"))
