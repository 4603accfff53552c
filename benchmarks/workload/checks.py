"""The 25 checks that every tool runs: six on each of four classes, and one RMSE. They draw 200 examples in all."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import check

# The shares of the user's, the item's and the global mean in each class's prediction.
SHARES = {
    "GlobalMeanRS": (0, 0, 1),
    "UserMeanRS": (1, 0, 0),
    "ItemMeanRS": (0, 1, 0),
    "ThreeMeanRS": (1 / 3, 1 / 3, 1 / 3),
}
X = np.array([[0, 0], [0, 1], [1, 0], [3, 2], [3, 1]])
Y = np.array([5.0, 3.0, 4.0, 1.0, 2.5])

each_class = check(*SHARES, points=1, hint="Compare your class with the handout.")
ids = st.integers(0, 7)


def assert_right(subject, model, pairs, ratings, query):
    def mean_of(column, key):
        chosen = ratings[pairs[:, column] == key]
        return chosen.mean() if len(chosen) else ratings.mean()

    means = np.array([(mean_of(0, user), mean_of(1, item), ratings.mean()) for user, item in query])
    assert np.allclose(model.predict(query), means @ SHARES[subject.name]), "The predictions are wrong."


@each_class
def test_unfitted(subject):
    try:
        subject().predict(X)
    except Exception as error:
        assert "NotFittedError" in getattr(error, "kinds", [type(error).__name__])
    else:
        raise AssertionError("predict works before fit.")


@each_class
def test_fitted_attribute(subject):
    model = subject()
    assert not hasattr(model, "global_mean_")
    assert np.isclose(model.fit(X, Y).global_mean_, Y.mean())


@each_class
def test_shape(subject):
    predictions = np.asarray(subject().fit(X, Y).predict(X[:3]))
    assert predictions.shape == (3,) and np.isfinite(predictions).all()


@each_class
def test_unseen_ids(subject):
    assert_right(subject, subject().fit(X, Y), X, Y, np.array([[2, 0], [0, 99], [500, 500]]))


@each_class
def test_refit(subject):
    assert_right(subject, subject().fit(X, Y).fit(X[2:], 6 - Y[2:]), X[2:], 6 - Y[2:], X)


@each_class
@settings(max_examples=50, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(ids, ids, st.integers(1, 5)), min_size=1, max_size=20),
    query=st.lists(st.tuples(ids, ids), min_size=1, max_size=5),
)
def test_values(subject, rows, query):
    table = np.array(rows)
    pairs, ratings = table[:, :2], table[:, 2].astype(float)
    assert_right(subject, subject().fit(pairs, ratings), pairs, ratings, np.array(query))


@check("ThreeMeanRS", points=1, hint="Start with any other failed check.", category="rmse")
def test_rmse(subject, sealed, target):
    sealed.reaches(subject, subject().fit(sealed.X, sealed.y), target)
