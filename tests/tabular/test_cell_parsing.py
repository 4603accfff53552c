from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.tabular.cell_parsing import day_first, parse_number, parse_time


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("7,5", 7.5), ("7.5", 7.5), (",5", 0.5), ("0,125", 0.125), ("1,234.5", 1234.5), ("1.234,5", 1234.5)],
        *[("1 234,5", 1234.5), ("1,234,567", 1234567), ("1'000", 1000), ("\u22123", -3), ("\uff17", 7), ("1e3", 1000)],
        *[("", None), ("-", None), ("N/A", None)],
    ],
)
def test_numbers(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize("text", ["inf", "1e999", "1_0", "85%", "8/10", "1,2,3", "1 2", "e5", ".", "1,234"])
def test_bad_and_ambiguous_numbers(text):
    with pytest.raises(ValueError, match=r"not a number|can mean"):
        parse_number(text)


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("2024/2/1 9:05", "2024-02-01T09:05"),
        ("13.02.2024, 9:05", "2024-02-13T09:05"),
        ("2/13/24 1:05 PM", "2024-02-13T13:05"),
        ("03/03/2024", "2024-03-03"),
        ("Friday, 2 February 2024, 11:59 PM", "2024-02-02T23:59"),
        ("2024年2月1日 23:59", "2024-02-01T23:59"),
        ("2024-02-01 10.30", "2024-02-01T10:30"),
        ("2024-02-01 23:59 GMT+8", "2024-02-01T23:59+08:00"),
        ("2024-02-01 23:59:00 -0800", "2024-02-01T23:59-08:00"),
        ("2024-02-01 23:59:00 UTC", "2024-02-01T23:59Z"),
    ],
)
def test_times(text, iso):
    assert parse_time(text).isoformat() == datetime.fromisoformat(iso).isoformat()


@pytest.mark.parametrize(
    "text",
    ["01/02/2024", "24-02-01", "01 02 2024", "2024-13-01", "2024-02-30", "Feb 2024", "10:30", "45323.5", "", "soon"],
)
def test_a_time_is_never_guessed(text):
    with pytest.raises(ValueError, match="2024-02-01"):
        parse_time(text)


def test_zone_abbreviations_are_refused():
    with pytest.raises(ValueError, match="offset"):
        parse_time("1 Feb 2024 10:00 CST")


def test_a_column_settles_the_order_only_if_it_agrees_with_itself():
    assert parse_time("01/02/2024", day_first(["13/02/2024"])).month == 2
    assert parse_time("01/02/2024", day_first(["02/13/2024"])).month == 1
    assert day_first(["13/02/2024", "02/13/2024"]) is None


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"0129-/.,: +eTZ", "2024", "Feb", "pm", "GMT", "13", "\u0663", "\xb2"])).map("".join))
def test_any_text_gives_a_value_or_advice(text):
    for parse, kind in ((parse_number, float | None), (parse_time, datetime)):
        try:
            assert isinstance(parse(text), kind)
        except ValueError as error:
            assert ". " in str(error)
