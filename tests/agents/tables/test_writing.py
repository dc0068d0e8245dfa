"""Saved files, and the checks of a chart."""

import csv
import io
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.tables import TableError, chart_data, reading
from agents.tables.base import Options
from agents.tables.formulas import defuse, restore
from agents.tables.writing import write

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "a;=1", "{=1}", "https://example.com"]


def test_no_cell_of_a_workbook_is_a_formula_or_a_link_and_dates_are_dates():
    rows = [{"=name": text, "day": "2024-01-31", "id": 10**17 + 1} for text in FORMULAS]
    sheet = openpyxl.load_workbook(io.BytesIO(write("a.xlsx", rows))).active
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [
        (text, "s", None) for text in ["=name", *FORMULAS]
    ]
    assert (sheet["B2"].value.date(), sheet["C2"].value) == (date(2024, 1, 31), "100000000000000001")


@pytest.mark.parametrize("content", [[{"=a": "=1", "b": -2}], [["=a", "b"], ["=1", -2]], "=a,b\n=1,-2\n"])
def test_csv_is_defused_however_it_is_given(content):
    assert list(csv.reader(io.StringIO(write("a.csv", content).decode("utf-8-sig")))) == [["'=a", "b"], ["'=1", "-2"]]


def test_the_cells_of_a_csv_text_are_kept_as_written():
    assert write("a.csv", "day,sum\n31/01/2024,-$1.50\n") == b"\xef\xbb\xbfday,sum\r\n31/01/2024,-$1.50\r\n"


def test_text_is_saved_as_it_is_and_rows_as_an_inert_table():
    assert write("a.md", "# Hi") == write("a.txt", "# Hi") == b"# Hi"
    assert write("a.md", [{"a": "x|<b>\ny", "b": None}]) == b"| a | b |\n| --- | --- |\n| x\\|\\<b\\> y |  |\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.html", "x", "must end in"),
        ("csv", "x", "must end in"),
        ("a.csv", [1, 2], "list of dicts"),
        ("a.json", "not JSON", "not valid"),
        ("a.xlsx", [{"long": "😀" * 17_000}], '"long" has a text of over 32767 characters'),
    ],
    ids=range(5),
)
def test_refusals(name, content, cause):
    with pytest.raises(TableError, match=cause):
        write(name, content)


@settings(derandomize=True, deadline=None)
@given(st.text("'=+a;\t\n \""))
def test_defusing_can_be_undone(text):
    assert restore(defuse(text)) == text


WORDS = st.text("ab,;\t|\n\"'= ", max_size=6).map("x{}x".format) | st.sampled_from(["=1+1", "-a", "'=b"])
COLUMNS = [
    WORDS,
    st.integers(-(10**14), 10**14),
    st.integers(-(10**7), 10**7).map(lambda whole: whole / 1000),
    st.integers(0, 99).map("{:05}".format),
    st.booleans(),
    st.dates().map(date.isoformat),
    st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1)).map(lambda each: each.isoformat(timespec="seconds")),  # noqa: DTZ001
]
TABLES = st.lists(st.sampled_from(COLUMNS), max_size=4).flatmap(
    lambda columns: st.lists(
        st.tuples(WORDS, *(st.none() | each for each in columns)).map(list), min_size=1, max_size=5
    )
)


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "a.json"])
@settings(derandomize=True, max_examples=100, deadline=None)
@given(TABLES)
def test_what_is_saved_is_read_back(name, rows):
    columns = [f"name {place}" for place in range(len(rows[0]))]
    table = reading.read(write(name, [dict(zip(columns, row, strict=True)) for row in rows]), Options())
    assert (table.columns, table.rows) == (columns, rows)


@pytest.mark.parametrize(
    ("kind", "rows", "y", "cause"),
    [
        ("pie", [{"x": 1, "y": 1}], "y", "bar, line or scatter"),
        ("bar", [], "y", "1 to 200 dicts"),
        ("bar", [{"x": 1, "y": 1}] * 201, "y", "1 to 200 dicts"),
        ("line", [{"x": 1, "y": 1}], "z", 'no column "z". The columns are "x", "y"'),
        ("line", [{"x": 1, "y": 1}], ["y"] * 7, "1 to 6 columns"),
        ("line", [{"x": 1, "y": 1}, {"x": 2, "y": "2"}], "y", '"y" must hold numbers, and row 2'),
        ("line", [{"x": 1, "y": float("nan")}], "y", "must hold numbers"),
        ("scatter", [{"x": "a", "y": 1}], "y", '"x" must hold numbers'),
        ("bar", [{"x": "a", "y": None}], "y", "no numbers"),
    ],
    ids=range(9),
)
def test_a_wrong_chart_is_refused_with_the_cause(kind, rows, y, cause):
    with pytest.raises(TableError, match=cause):
        chart_data(kind, rows, "x", y, "")
