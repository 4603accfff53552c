import numpy as np
import pandas as pd
import pytest

from grader.datasets import store
from grader.datasets.making import read_dataset
from grader.datasets.overlap import find_leaks
from grader.datasets.source import Options
from grader.errors import UsageError
from tests.datasets.courses import assignment_in, houses, ratings, row_set, saved, table_of


@pytest.fixture
def read(tmp_path):
    def read(content, kind="ratings", extra="", name="hw", **options):
        path = tmp_path / "given.csv"
        if isinstance(content, pd.DataFrame):
            saved(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(assignment_in(tmp_path, name, kind, extra), path, Options(**options))[0]

    return read


def text_of(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


FORMS = {
    "other names and order": lambda f: text_of(f.set_axis([" User ID", "movieId", "STARS"], axis=1).iloc[:, ::-1]),
    "decimal commas": lambda f: text_of(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text_of(f, decimal=","),
    "utf-16 tabs": lambda f: text_of(f, sep="\t").encode("utf-16"),
    "spaces": lambda f: text_of(f, sep=" "),
    "index": lambda f: text_of(f, index=True).encode("utf-8-sig"),
    "title": lambda f: "Ratings\n\nExported:,today\n" + text_of(f),
    "blank lines": lambda f: text_of(f).replace("\n", "\r\r\n") + ",,\n",
    "trailing separators": lambda f: text_of(f).replace("\n", ",\n").replace("rating,", "rating"),
    "joined files": lambda f: text_of(f[:700]) + text_of(f[700:]),
    "ids with decimals": lambda f: text_of(f.astype(float)),
    "reviews": lambda f: text_of(f.assign(movie="A, B", review='so\n"good"')),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(read, form):
    assert read(FORMS[form](ratings())).digest == read(ratings()).digest


def test_a_workbook_gives_the_same_data(read, tmp_path):
    ratings().to_excel(path := tmp_path / "r.xlsx", startrow=2)
    assert read(path.read_bytes()).digest == read(ratings()).digest


def test_training_rows_keep_their_order_and_sealed_rows_lose_it(read, tmp_path):
    train, test = ratings(3000)[:1000], ratings(3000)[1000:].sort_values("rating")
    data = read(train, test=saved(test.iloc[:, ::-1], tmp_path / "test.csv"))
    assert np.array_equal(table_of(data.train), train)
    assert row_set(data.quiz, data.test) == set(test.itertuples(index=False, name=None))
    assert abs(np.corrcoef(np.arange(2000), table_of(data.quiz, data.test).y)[0, 1]) < 0.1
    assert (data.train.y.dtype, read(train.round()).train.y.dtype) == (np.float64, np.int64)


@pytest.mark.parametrize(
    ("by", "key"), [("pair", ["user_id", "item_id"]), ("user", ["user_id"]), ("item", ["item_id"])]
)
def test_no_unit_lies_on_both_sides(read, by, key):
    data = read(pd.concat([ratings(), ratings().assign(rating=1)]), by=by, sealed_fraction=0.3)
    assert table_of(data.train).merge(table_of(data.quiz, data.test), on=key).empty
    assert abs(len(data.train) - 1400) < 20


def test_groups_stay_together_and_are_no_feature(read):
    data = read(
        houses().assign(town=[f"t{n % 30}" for n in range(600)], code=np.arange(600) % 30), "regression", group="town"
    )
    assert list(data.train.X) == ["area", "tilt", "code"]
    assert not set(data.train.X.code) & set(table_of(data.quiz, data.test).code)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"])
def test_the_latest_rows_are_sealed(read, spelling):
    day = np.random.default_rng(0).integers(0, 400, 600)
    dates = (pd.Timestamp("2023-06-01") + pd.to_timedelta(day, "D")).strftime(spelling)
    data = read(houses().assign(day=day, date=dates), "regression", 'split = "time"')
    assert data.train.X.day.max() < table_of(data.quiz, data.test).day.min()


def test_strata_keep_their_shares(read):
    data = read(houses().assign(target=["common"] * 569 + ["rare"] * 30 + ["lone"]), "classification", by="stratified")
    assert dict(table_of(data.train).y.value_counts()) == {"common": 455, "rare": 24, "lone": 1}


def test_ids_that_do_not_fit_are_mapped_alike_in_both_files(tmp_path):
    frame = ratings().assign(
        user_id=np.resize(["007", "7", "1e5", "Nan", "ann"], 1000), item_id=np.arange(1000) + 999_500
    )
    paths = saved(frame[:800], tmp_path / "a.csv"), saved(frame[800:], tmp_path / "b.csv")
    data, notes = read_dataset(assignment_in(tmp_path), paths[0], Options(test=paths[1]))
    users, items = data.original_ids["user_id"], data.original_ids["item_id"]
    found = {(users[user], int(items[item]), y) for user, item, y in row_set(data.train, data.quiz, data.test)}
    assert found == set(frame.itertuples(index=False, name=None))
    assert sum("mapped" in note for note in notes) == 2


def test_a_frame_keeps_text_and_gaps_through_sealing(read, tmp_path):
    given = houses().assign(
        town=np.resize(["St Ives, UK", "", "None"], 600),
        zip=np.resize(["00501", "10001"], 600),
        kids=np.resize(["0", "1", "3+"], 600),
        age=np.resize(["31", "NA"], 600),
    )
    data = read(text_of(given, index=True), "regression", "frame = true")
    store.seal(assignment := assignment_in(tmp_path, "hw", "regression", "frame = true"), data)
    loaded = store.load(assignment)
    pd.testing.assert_frame_equal(loaded.train.X, data.train.X)
    X = table_of(loaded.train, loaded.quiz, loaded.test)
    assert (X.town.isna().sum(), X.age.isna().sum(), X.age.max()) == (200, 300, 31)
    assert (set(X.zip), set(X.kids)) == ({"00501", "10001"}, {"0", "1", "3+"})


def with_cell(frame, column, value, row=550):
    frame = frame.astype(object)
    frame.loc[row, column] = value
    return frame


def test_a_slip_does_not_turn_a_column_into_text(read):
    given = with_cell(houses(), "area", "about 7")
    with pytest.raises(UsageError, match=r"line 552.*--text area"):
        read(given, "regression", "frame = true")
    data = read(given, "regression", "frame = true", text=("area",))
    assert "about 7" in set(table_of(data.train, data.quiz, data.test).area)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (with_cell(ratings(), "rating", "good"), {}, "line 552, column 'rating': 'good' is not a number"),
        (with_cell(ratings().assign(note="a\nb"), "rating", "inf"), {}, "line 1102, column 'rating'"),
        (with_cell(ratings(), "rating", ""), {}, "line 552.*no value"),
        (with_cell(ratings(), "user_id", "NA"), {}, "line 552.*no value"),
        (with_cell(ratings(), "user_id", "1.23E+11"), {}, "spreadsheet has rounded"),
        (text_of(ratings()) + "1,2,3,5\n", {}, "line 1002 has 4 cells"),
        (text_of(ratings().assign(note=1)) + "1,2,3\n", {}, "line 1002 has 3 cells"),
        (text_of(ratings()) + '1,2,"3\n', {}, "line 1002: the quotation marks"),
        (text_of(ratings()) + "Total,1,3000\n", {}, "line 1002.*totals"),
        (text_of(ratings(), header=False), {}, "no header row"),
        ("user,item,rating\n", {}, "no rows"),
        (ratings().assign(score=1), {}, "--target COLUMN. It could be: 'rating', 'score'"),
        (ratings().assign(rating=1), {}, "nothing to learn"),
        (ratings(), {"user": "who"}, "no column 'who'. Its columns are: 'user_id'"),
        (ratings(), {"item": "user_id"}, "two uses"),
        (ratings(), {"by": "time"}, "--time COLUMN"),
        (ratings(), {"sealed_fraction": 20}, "between 0 and 1"),
        (ratings(), {"sealed_fraction": 0.099}, "Only 99 rows.*50 each"),
        (ratings(), {"extra": "min_rows = 900"}, "Only 800 rows.*needs 900"),
        (houses(), {"kind": "regression", "by": "user"}, "no users or items"),
        (houses().rename(columns={"target": "price"}), {"kind": "regression"}, "--target COLUMN"),
        (houses().assign(town="Ayr"), {"kind": "regression"}, "line 2, column 'town'.*--drop.*frame = true"),
        (with_cell(houses(), "area", ""), {"kind": "regression"}, "line 552.*no value.*frame = true"),
        (houses().assign(cost=houses().target), {"kind": "regression"}, "copy of the target"),
        (houses(), {"kind": "classification"}, "cannot be the class labels"),
    ],
    ids=lambda value: "" if not isinstance(value, str) or "\n" in value else value,
)
def test_unusable_data_is_refused_with_its_cause(read, content, options, cause):
    with pytest.raises(UsageError, match=cause):
        read(content, **options)


@pytest.mark.parametrize("test", [ratings(), ratings()[::-1], ratings()[:200], ratings().assign(rating=[0, 1] * 500)])
def test_a_test_file_of_training_rows_is_refused(read, tmp_path, test):
    with pytest.raises(UsageError, match="handed the sealed labels"):
        read(ratings(), test=saved(test, tmp_path / "test.csv"))


def test_rows_that_repeat_by_nature_are_no_overlap(read, tmp_path):
    coarse = [houses(seed=seed).rank(pct=True).mul(3).round() for seed in (0, 1)]
    assert len(read(coarse[0], "regression", test=saved(coarse[1], tmp_path / "test.csv")).test) == 300


def test_one_file_is_cut_alike_for_every_assignment(read):
    first, second = (read(ratings(), name=name) for name in "ab")
    assert row_set(first.quiz) == row_set(second.quiz)
    first, second = (
        read(houses(), "regression"),
        read(houses(), "regression", name="b", target="tilt", drop=("target",)),
    )
    assert first.test.X.area.equals(second.test.X.area)


@pytest.mark.parametrize(
    ("content", "options", "leaks"),
    [
        (ratings(), {}, 0),
        (ratings(seed=1), {}, 0),
        (ratings(), {"by": "user"}, 2),
        (ratings(), {"sealed_fraction": 0.4}, 1),
        (ratings().assign(rating=[0, 1] * 500), {"by": "item"}, 2),
        (with_cell(ratings(), "user_id", "ann"), {"by": "item"}, 2),
    ],
)
def test_leaks_between_assignments(read, tmp_path, content, options, leaks):
    store.seal(assignment_in(tmp_path, "first"), read(ratings(), name="first"))
    found = find_leaks(assignment_in(tmp_path), read(content, **options))
    assert len(found) == leaks and all("first" in leak for leak in found)


def test_a_leak_through_a_column_that_is_another_assignments_target(read, tmp_path):
    store.seal(assignment_in(tmp_path, "first", "regression"), read(houses(), "regression", name="first"))
    assert len(find_leaks(assignment_in(tmp_path), read(houses()[::-1], "regression", target="tilt"))) == 2


def test_a_leak_through_the_assignments_own_release(read, tmp_path):
    store.seal(assignment := assignment_in(tmp_path), read(ratings()))
    resplit = read(ratings(), by="user")
    assert not find_leaks(assignment, resplit)
    assignment.release_dir.mkdir(parents=True)
    assignment.release_dir.with_suffix(".zip").touch()
    store.seal(assignment, read(ratings(seed=1)))
    assert "may already have released" in find_leaks(assignment, resplit)[0]


@pytest.mark.parametrize(
    ("folder", "kind", "sizes"),
    [
        ("netflix", "ratings", (51_161, 51_161)),
        ("b-rs", "ratings", (51_161, 51_161)),
        ("housing", "regression", (13_828, 6_812)),
    ],
)
def test_real_pairs_of_files(shared, tmp_path, folder, kind, sizes):
    folder, target = shared / "data" / folder, "MedHouseVal" if kind == "regression" else None
    options = Options(test=folder / "test.csv", target=target)
    data, _ = read_dataset(assignment_in(tmp_path, kind=kind), folder / "train.csv", options)
    assert (len(data.train), len(data.quiz) + len(data.test)) == sizes
    given = pd.read_csv(folder / "train.csv")
    assert np.allclose(table_of(data.train), given if target else given[["user_id", "movie_id", "rating"]], 1e-12, 0)


def test_movielens_as_one_file(shared, tmp_path):
    data, _ = read_dataset(assignment_in(tmp_path), shared / "data" / "ml-latest-small" / "ratings.csv", Options())
    assert (len(data.train), data.train.y.min(), data.original_ids) == (80_669, 0.5, {})
