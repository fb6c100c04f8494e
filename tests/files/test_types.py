"""The type that a column gets, and the key."""

import csv
import io
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3sql import Id3sqlError
from id3sql.files import FileOptions, TypedFile, typed_file
from tests.files.reading import read

JANUARY, MARCH = date(2024, 1, 2), date(2024, 3, 25)
MANY = [str(number) for number in range(100, 130)]


@pytest.fixture
def column(save):
    """Reads some cells as one column of a file, and gives its kind and values."""

    def read_cells(cells, delimiter=",", **options):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows([("id", "x"), *enumerate(cells)])
        kinds, rows = read(save(text.getvalue()), **options)
        return kinds["x"], [row[1] for row in rows]

    return read_cells


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "n/a", "#DIV/0!", "", "-3"], "integer", [1, None, None, None, -3]),
        (["12.0", "1e3"], "integer", [12, 1000]),
        (["9223372036854775807"], "integer", [2**63 - 1]),
        (["1,234.5", "1,234", "1,23,456"], "float", [1234.5, 1234, 123456]),
        (["1.234,5", "1.234", "1\u202f234"], "float", [1234.5, 1234, 1234]),
        (["1.234", "5.678"], "float", [1.234, 5.678]),
        (["(7)", "7-", "\u22127", "+7", "\uff17"], "integer", [-7, -7, -7, 7, 7]),
        (["$1,200.50", "-$3", "0"], "float", [1200.5, -3, 0]),
        (["12.5%", "3%"], "float", [12.5, 3]),
        ([f"{each} mm" for each in MANY], "integer", list(range(100, 130))),
        (["0.30000000000000004", "1.000000000000000056e-01"], "float", [0.1 + 0.2, 0.1]),
        (["02/01/2024", "25/03/2024"], "date", [JANUARY, MARCH]),
        (["1/2/2024 0:00", "3/25/2024 0:00"], "date", [JANUARY, MARCH]),
        (["02.01.2024", "2024/3/25", "0000-00-00"], "date", [JANUARY, MARCH, None]),
        (["2 Jan 2024", "March 25th, 2024", "02-JAN-2024"], "date", [JANUARY, MARCH, JANUARY]),
        (["3/25/2024 12:05 AM"], "datetime", [datetime(2024, 3, 25, 0, 5)]),
        (["2024-01-02T00:30:00.25+01:00"], "datetime", [datetime(2024, 1, 1, 23, 30, 0, 250000)]),
    ],
)
def test_numbers_and_dates(column, cells, kind, values):
    assert column(cells) == (kind, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["10001", "02102"],
        ["1", "12345678901234567890123"],
        ["+15551234567", "+442071234567"],
        ["Yes", "No"],
        ["TRUE", "FALSE"],
        ["None", "unknown", "NA", "n/a", "basic"],
        ["2", "3", "4", "5more"] * 2,
        ["4G", "5G"],
        [f"{each}A" for each in MANY],
        ["1.2.10", "1.3.11"],
        ["10-14", "5-9"],
        ["12:30", "9:15"],
        ["two\r\nlines", 'a "quote", too'],
    ],
)
def test_text_stays_as_it_is(column, cells):
    assert column(cells) == ("text", cells)


@pytest.mark.parametrize(
    ("cells", "message", "options", "first"),
    [
        (["1.234"], r"line 2: '1\.234'.*--decimal", {"decimal": "comma"}, 1234),
        (["1,234"], "line 2: '1,234'.*--decimal", {"decimal": "comma"}, 1.234),
        (["1.5", "2,5"], "line 3: '2,5'.*'1.5' on line 2", {"types": {"x": "text"}}, "1.5"),
        (["01/02/2024"], "line 2: '01/02/2024'.*--date-order", {"date_order": "mdy"}, JANUARY),
        (["25/03/24"], "line 2: .*two digits.*--date-order", {"date_order": "dmy"}, MARCH),
        (["unknown", *MANY], "line 2: .*--missing unknown", {"missing": ["unknown"]}, None),
        ([*MANY * 200, "x"], "line 6002: 'x'.*--type x=text", {"types": {"x": "text"}}, "100"),
        (
            ["2024-02-30", "2024-01-02", "2024-01-03"],
            "is no date",
            {"missing": ["2024-02-30"]},
            None,
        ),
        (["0.33333333333333333333"], "more digits", {"types": {"x": "float"}}, 1 / 3),
        (["$1", "$2", "€3"], "line 4: '€3'", {"types": {"x": "text"}}, "$1"),
    ],
)
def test_what_is_ambiguous_is_asked(column, cells, message, options, first):
    with pytest.raises(Id3sqlError, match=message):
        column(cells, ";")
    assert column(cells, ";", **options)[1][0] == first


def test_a_value_that_contradicts_an_option_is_named(column):
    with pytest.raises(Id3sqlError, match=r"line 3: '25/03/2024' .* --date-order mdy"):
        column(["02/01/2024", "25/03/2024"], date_order="mdy")
    with pytest.raises(Id3sqlError, match=r"line 2: '2\.5' .* no 64-bit integer"):
        column(["2.5"], types={"x": "integer"})


def test_other_columns_settle_what_one_leaves_open(save):
    path = save("a;b;c;d\n2,5;1.234;25/03/2024;02/01/2024\n")
    assert read(path)[1] == [(1, 2.5, 1234, MARCH, JANUARY)]


def test_namibia_is_not_taken_for_null(save):
    path = save("country,n\nDE,NA\nNA,2\n")
    with pytest.raises(Id3sqlError, match=r"line 3: 'NA' .*--type country=text"):
        read(path)
    assert read(path, types={"country": "text"})[1] == [(1, "DE", None), (2, "NA", 2)]


@pytest.mark.parametrize(("last", "kind"), [("0.5", "float"), ("007", "text")])
def test_the_last_row_counts(column, last, kind):
    assert column([*map(str, range(60_000)), last])[0] == kind


_CELLS = st.one_of(
    st.lists(st.none() | each, min_size=1, max_size=30)
    for each in (
        st.integers(-(2**63) + 1, 2**63 - 1),
        st.floats(-1e15, 1e15),
        st.dates(),
        st.datetimes().filter(lambda moment: moment.hour),
        st.text('ab,;"\n\r\t é😀').map("<{}>".format),
    )
)


@pytest.mark.parametrize("memory", [2, 1000])
@given(values=_CELLS)
def test_values_come_back_as_they_were_written(column, monkeypatch, memory, values):
    monkeypatch.setattr(typed_file, "_REMEMBERED_CELLS", memory)
    assert column(values)[1] == values


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ("n,ID\n1,1\n1,2\n", "ID"),
        ("customerID,n\nab,1\nAB,1\n", "customerID"),
        ("shop_id,order_id\n1,1\n2,2\n", "order_id"),
        ("paid,n\n1,1\n2,2\n", "id"),
        ("id,row_id\n1,1\n1.0,2\n", "row_id_2"),
        ("Id,n\n1,1\n,2\n", "row_id"),
    ],
)
def test_the_key_is_a_plain_identifier_or_the_row_number(save, content, key):
    assert TypedFile(save(content), FileOptions()).key == (key,)


def test_a_given_key_is_checked(save):
    path = save("a,b,c\nx,1,1\ny,1,\nz,1,1\nx,2,1\n")
    assert TypedFile(path, FileOptions(key=["a", "b"])).key == ("a", "b")
    with pytest.raises(Id3sqlError, match="line 5: 'a' repeats 'x' from line 2"):
        read(path, key=["a"])
    with pytest.raises(Id3sqlError, match="line 3: 'c' has no value"):
        read(path, key=["c"])
