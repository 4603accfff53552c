import itertools
import math
import pickle
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.sandbox import replies
from grader.sandbox.inside.wire import REPLY_HEADER
from tests.sandbox.decoding import decoded, framed, gives_a_value_or_value_error, packed, reply_of

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
SHAPES = arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text(max_size=5)
KEYS = st.integers(-9, 9) | st.text(max_size=2) | st.tuples(st.integers(0, 9)) | st.frozensets(st.integers(0, 9))
VALUES = st.recursive(
    SCALARS | st.sets(KEYS, max_size=3) | arrays.arrays(st.sampled_from(list("?bHiqefd")), SHAPES),
    lambda inner: st.lists(inner, max_size=4) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
TAGS = st.sampled_from(["array", "object", "record", "float", "bulk", "labels", "objects", "dict", "set", "tuple"])
ARRAY = st.tuples(st.just("array"), st.sampled_from(["<i8", "<f8", "|b1", "|O"]), st.lists(st.integers(-1, 2)), KEYS)
TREES = st.recursive(
    SCALARS | TAGS | st.integers() | ARRAY | st.just(["array", "<i8", [2], 0]),
    lambda inner: st.builds(lambda tag, parts: [tag, *parts], TAGS | inner, st.lists(inner, max_size=3)),
    max_leaves=8,
)


def same(left, right):
    if type(left) is not type(right):
        return False
    if isinstance(left, np.ndarray):
        return (left.dtype, left.shape, left.tobytes()) == (right.dtype, right.shape, right.tobytes())
    if isinstance(left, dict):
        return same(list(left.items()), list(right.items()))
    if isinstance(left, (list, tuple)):
        return len(left) == len(right) and all(map(same, left, right))
    return repr(left) == repr(right) if isinstance(left, float) else left == right


@seeded
@given(VALUES)
def test_plain_values_arrive_unchanged(value):
    assert same(decoded(packed(value)), value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([["a", "b"], ["b", "a"]]), [["a", "b"], ["b", "a"]]),
        (np.array([1, "a", None], dtype=object), [1, "a", None]),
        (np.arange(3, dtype=">i4"), [0, 1, 2]),
        (range(100), list(range(100))),
        ([np.float32("-inf"), 2**70, "\ud800"], [-math.inf, 2.0**70, "?"]),
        (namedtuple("Pair", "a b")(1, 2), (1, 2)),
        ({range(2): 1, (1, range(2)): 2}, {"<range>": 1, (1, "<range>"): 2}),
        (object(), "<object>"),
    ],
)
def test_other_values_arrive_in_their_plain_form(value, expected):
    got = decoded(packed(value))
    assert (got.tolist() if isinstance(got, np.ndarray) else got) == expected


def test_a_value_that_holds_itself_is_cut_short():
    loop, array = [], np.empty(1, dtype=object)
    loop.append(loop)
    array[0] = array
    assert "<list>" in repr(decoded(packed(loop)))
    assert "<ndarray>" in repr(decoded(packed(array)))


def small_footprint(reply):
    tracemalloc.start()
    try:
        gives_a_value_or_value_error(reply)
        return tracemalloc.get_traced_memory()[1] < 100_000 + 100 * len(reply)
    finally:
        tracemalloc.stop()


@seeded
@given(st.binary(max_size=60), st.binary(max_size=16))
def test_any_bytes_give_a_value_or_value_error(tree, rest):
    assert small_footprint(tree) and small_footprint(framed(tree, rest))


@seeded
@given(TREES, st.lists(st.sampled_from([b"", bytes(8), bytes(16), b"\xff" * 16]), max_size=2))
def test_any_tree_gives_a_value_or_value_error(tree, buffers):
    assert small_footprint(reply_of(tree, buffers))


@seeded
@given(VALUES, st.integers(0, 1000), st.integers(0, 255))
def test_a_damaged_reply_gives_a_value_or_value_error(value, place, byte):
    reply = bytearray(packed(value))
    reply[place % len(reply)] = byte
    assert small_footprint(reply)


def bulk(buffer):
    return ["bulk", "list", ["array", "|b1", [3_000_000], buffer]]


HOSTILE = {
    "a pickle": lambda: framed(pickle.dumps([1, []])),
    "an array of pointers": lambda: reply_of(["array", "|O", [1], 0], [bytes(8)]),
    "a buffer used twice": lambda: reply_of(["list", *[["array", "<f8", [1], 0]] * 2], [bytes(8)]),
    "endless empty rows": lambda: reply_of(["array", "<f8", [10**12, 0], 0], [b""]),
    "many empty rows, many times": lambda: reply_of(["list", *[["objects", [50_000, 0]]] * 1000]),
    "bytes that swell into lists": lambda: reply_of(["list", bulk(0), bulk(1)], [bytes(3_000_000)] * 2),
    "text that NumPy would pad": lambda: reply_of(["list", "x" * 100_000, *[""] * 1000]),
    "one long label, repeated": lambda: reply_of(["labels", ["array", "<i8", [1000], 0], "x" * 100_000], [bytes(8000)]),
    "keys with one hash": lambda: reply_of(["set", *(["tuple", *k] for k in itertools.product([-1, -2], repeat=8))]),
    "deep nesting": lambda: framed(b"[" + b'["list",' * 100 + b"0" + b"]" * 100 + b",[]]"),
    "very deep nesting": lambda: framed(b"[" * 100_000),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_replies_are_refused(name):
    with pytest.raises(ValueError):
        decoded(HOSTILE[name]())


@pytest.mark.parametrize("sizes", [(replies.MAX_TREE_BYTES + 1, 0), (0, replies.MAX_ARRAY_BYTES + 1)])
def test_an_oversized_reply_is_refused_from_its_header(sizes):
    with pytest.raises(ValueError, match="too large"):
        replies.reply_size(REPLY_HEADER.pack(*sizes))
