"""Results are compared as what they are, also after crossing from the sandbox."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy.sparse import csr_matrix

from grader.checks.alignment import aligned
from grader.runtime.compare import NotComparable, difference
from tests.sandbox.decoding import decoded, packed

seeded = settings(max_examples=80, derandomize=True, database=None, deadline=None)
exact = st.one_of(st.integers(), st.text(max_size=5), st.dates(), st.datetimes(), st.timedeltas(), st.none())
values = st.recursive(
    exact | st.floats() | st.booleans(),
    lambda inner: st.lists(inner, max_size=4) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)
tables = arrays.arrays(float, arrays.array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.floats(1, 100))
generators = st.integers(0, 2**32).map(np.random.default_rng)


def differs(got, wanted):
    return difference(decoded(packed(got)), decoded(packed(wanted)), 1e-4)


@seeded
@given(values)
def test_a_value_equals_itself_after_crossing(value):
    assert difference(decoded(packed(value)), value) is None


@seeded
@given(st.sampled_from([st.integers(), st.text(), st.dates(), st.datetimes()]).flatmap(lambda s: st.tuples(s, s, s)))
def test_integers_text_and_dates_are_exact_in_any_container(three):
    one, other, beside = three
    assume(one != other)
    for wrap in (lambda v: v, lambda v: [beside, v], lambda v: {"k": (v,)}):
        assert differs(wrap(one), wrap(other))


def test_large_counts_get_no_tolerance():
    assert differs([10**9, 1], [10**9 + 1, 1])
    assert differs(np.array([10**9]), np.array([10**9 + 1]))
    assert not differs([3.0, 1.0], [3, 1])


@seeded
@given(tables, generators)
def test_rounding_passes_and_one_wrong_cell_is_found(table, rng):
    assert not differs(table * (1 + 1e-6), table)
    assert not differs(csr_matrix(table), table)
    wrong, place = table.copy(), tuple(int(rng.integers(size)) for size in table.shape)
    wrong[place] += 0.1
    assert differs(wrong, table).path == place


@seeded
@given(tables, generators)
def test_a_frame_is_compared_by_its_labels(table, rng):
    frame = pd.DataFrame(table + np.arange(table.shape[1]) * 200).add_prefix("c")
    assert not differs(frame[rng.permutation(frame.columns)], frame)
    assert differs(frame.iloc[::-1], frame).kind == "row labels"
    assert differs(frame.set_axis(np.roll(frame.columns, 1), axis=1), frame).kind == "value"
    assert differs(frame.to_numpy(), frame).kind == "type"


def test_pandas_dates_equal_plain_ones():
    assert not differs(pd.Timestamp("2024-03-01"), datetime.date(2024, 3, 1))
    assert differs(pd.Timestamp("2024-03-02"), datetime.date(2024, 3, 1))


def test_an_object_that_cannot_be_compared_is_never_a_pass():
    with pytest.raises(NotComparable):
        difference(thing := object(), thing)


def agree(got, wanted, up_to):
    return not difference(got, aligned(got, wanted, up_to, 1e-6, by_row=["rows"]))


@seeded
@given(generators, st.integers(2, 5))
def test_signs_are_free_but_must_be_consistent(rng, count):
    wanted = {"rows": rng.normal(size=(9, count)), "components_": rng.normal(size=(count, 7))}
    signs = np.r_[-1, rng.choice([-1, 1], count - 1)]
    got = {"rows": wanted["rows"] * signs, "components_": wanted["components_"] * signs[:, None]}
    assert agree(got, wanted, "sign")
    assert not agree(got, wanted, None)
    assert not agree(got | {"components_": wanted["components_"]}, wanted, "sign")


@seeded
@given(generators, st.integers(2, 5))
def test_numbering_is_free_but_must_be_consistent(rng, count):
    labels, centres = np.r_[np.arange(count), rng.integers(count, size=20), -1], rng.normal(size=(count, 7))
    order = np.roll(np.arange(count), rng.integers(1, count))
    wanted = {"rows": labels, "centres_": centres}
    got = {"rows": np.r_[np.argsort(order)[labels[:-1]], -1], "centres_": centres[order]}
    assert agree(got, wanted, "relabelling")
    assert not agree(got | {"centres_": centres}, wanted, "relabelling")
    assert not agree(got | {"rows": got["rows"].clip(0)}, wanted, "relabelling")
