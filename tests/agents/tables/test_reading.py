"""Tables as people save them."""

import csv
import io
import json
import sys
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.tables import outline, reading
from agents.tables.base import Options, TableError


def read(data, **options):
    return reading.read(data if isinstance(data, bytes) else data.encode(), Options(**options))


def column(*cells, name="value", **options):
    table = read(f"item;{name}\n" + "".join(f"x;{cell}\n" for cell in cells), **options)
    return [row[1] for row in table.rows], " ".join(table.notes)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "12,5"], [1234, 12.5]),
        (["1.234", "12.5"], [1.234, 12.5]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\xa0234,5", "\u221212", "1'000"], [1234.5, -12, 1000]),
        (["12,34,567.5", "(20)", "7-", "+3", ".5", "1.5E+3"], [1234567.5, -20, -7, 3, 0.5, 1500]),
        (["R$ 1.200,00", "-R$ 3,10", "R$ (2,00)", "R$ -1"], [1200, -3.1, -2, -1]),
        (["15%", "0,7 %"], [0.15, 0.007]),
        (["１２", "n/a", "#DIV/0!", "-", ""], [12, None, None, None, None]),
        (["TRUE", "false"], [True, False]),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
        (["1/31/24 12:05 AM", "2/1/24 2:30 pm"], ["2024-01-31T00:05:00", "2024-02-01T14:30:00"]),
        (["01.02.2024", "3 de março de 2024", "Jan 5, 2024"], ["2024-02-01", "2024-03-03", "2024-01-05"]),
        (["2024年1月5日", "2024-01-05 10:00+0530"], ["2024-01-05", "2024-01-05T10:00:00+05:30"]),
        (['="12"', '="13"'], ["12", "13"]),
    ],
    ids=lambda each: str(each[0]),
)
def test_values(cells, values):
    assert column(*cells)[0] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["12345678901234567", "1"],
        ["+351912345678", "+4915112345678"],
        ["12E3", "13E4"],
        ["10²", "5"],
        ["192.168.100.200", "10.100.100.100"],
        ["1.2.10", "2.1.11"],
        ["NA", "None"],
        ["€5", "$5"],
        ["31/02/2024", "01/03/2024"],
        ["1-2", "3-4"],
    ],
    ids=lambda cells: cells[0],
)
def test_what_a_conversion_would_change_stays_text(cells):
    assert column(*cells)[0] == cells


def test_a_columns_name_tells_versions_and_a_spreadsheets_days():
    assert column("1.10", "1.9", name="version")[0] == ["1.10", "1.9"]
    assert column("45306", "45306.5", name="due date")[0] == ["2024-01-15", "2024-01-15T12:00:00"]
    assert column("45306", name="visits per day")[0] == column("45306", name="date", as_number=["date"])[0] == [45306]


@pytest.mark.parametrize(
    ("cell", "option", "value"),
    [
        ("1.234", {"decimal": "."}, 1.234),
        ("1,234", {"decimal": "."}, 1234),
        ("1,234", {"decimal": ","}, 1.234),
        ("01/02/2024", {"day_first": True}, "2024-02-01"),
        ("01/02/2024", {"day_first": False}, "2024-01-02"),
        ("01/02/2024", {"as_text": ["value"]}, "01/02/2024"),
    ],
)
def test_an_ambiguous_column_is_an_error_with_a_way_out(cell, option, value):
    with pytest.raises(TableError, match=f'"value" is ambiguous: "{cell}" in row 2.*{next(iter(option))}='):
        column(cell)
    assert column(cell, **option)[0] == [value]


def test_another_column_settles_a_doubt_and_that_is_said():
    table = read("count;price\n1.234;2,50\n")
    assert table.rows == [[1234, 2.5]]
    assert table.notes == ['"count" was read with decimal=",", as "price" is written.']


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["12", "about 5", "3"], '"about 5" in row 3. as_number=["value"]'),
        (["12 kg", "5 kg"], 'as_number=["value"]'),
        (["12", "n/a"], 'read as empty: "n/a"'),
        (["Paid", "paid.", "open"], "'Paid' and 'paid.'"),
        (["2024-01-05", "soon"], '"soon" in row 3 is no date'),
        (["$5", "$6"], "is in $"),
    ],
)
def test_what_would_mislead_a_sum_is_noted(cells, note):
    assert note in column(*cells)[1]


def test_as_number_drops_zeros_and_units_and_says_what_it_could_not_read():
    values, notes = column("007", "12,5 kg", "€3", "lots", as_number=["value"])
    assert values == [7, 12.5, 3, None]
    assert '"lots"' in notes


BODY = "Ana,Porto,10.5\nRui,Faro,20\nEva,Beja,3\n"
TABLE = "name,city,sum\n" + BODY


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Sales, by name\n\n" + TABLE, "starts in row 3"),
        ("Account:,123\nPeriod:,March\n" + TABLE, "starts in row 3"),
        ("Who,,What\n" + TABLE, "starts in row 2"),
        ("name,city,sum\n,,EUR\n" + BODY, "taken for units"),
        (TABLE + "Total,,33.5\n", "totals were left out: 5"),
        (TABLE + ",,33.5\n", "totals were left out: 5"),
        (TABLE.replace("Eva", "Subtotal,,30.5\nEva") + "Subtotal,,3\nGrand total,,33.5\n", "left out: 4, 6, 7"),
        (TABLE + "\nSource: the books\n", "from row 6 on"),
        (TABLE + "\nCosts\nwhat,where,cost\nRent,Faro,5\n", "header=7"),
        (TABLE.replace("Eva", "name,city,sum\nEva"), "header is repeated"),
        ("sep=|\n" + TABLE.replace(",", "|"), ""),
        ("| name | city | sum |\n|---|---|--:|\n" + "".join(f"|{x}|\n" for x in BODY.replace(",", "|").split()), ""),
        ("```csv\n" + TABLE + "```", ""),
        (TABLE.replace("\n", ",\r\n,,,\r\n"), ""),
        (TABLE.replace(",", "\t").encode("utf-16"), ""),
    ],
    ids=range(15),
)
def test_what_surrounds_a_table_is_left_out_and_said(text, note):
    table = read(text)
    assert table.columns == ["name", "city", "sum"]
    assert table.rows == [["Ana", "Porto", 10.5], ["Rui", "Faro", 20], ["Eva", "Beja", 3]]
    assert note in " ".join(table.notes) if note else not table.notes


@pytest.mark.parametrize(
    "last", ["Total,Paris,7", "Total Energies,Paris,33.5", "Ivo,,33.5", "\nIvo,Faro,n/a", "\nIvo Reis,Faro,"]
)
def test_a_row_of_data_is_not_taken_for_something_else(last):
    assert len(read(f"{TABLE}{last}\n").rows) == 4


@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        (BODY, ["column 1", "column 2", "column 3"], 3),
        ("region,2023,2024\nNorth,5,6\nSouth,7,8\n", ["region", "2023", "2024"], 2),
        (",a,b\n0,x,y\n1,z,w\n", ["column 1", "a", "b"], 2),
        (",sum\nx,1\ny,2\n", ["column 1", "sum"], 2),
        ("a,a,a 2\nx,y,z\n", ["a", "a 3", "a 2"], 1),
        (",Q1,,Q2,\nitem,in,out,in,out\nx,1,2,3,4\n", ["item", "Q1 in", "Q1 out", "Q2 in", "Q2 out"], 1),
        ("amount\n1,5\n2,25\n", ["amount"], 2),
        ("remark\nfine\nlate, again\nlost\n", ["remark"], 3),
        ("name,email,note\nAna,,\nRui,r@example.com,\nEva,e@example.com,new\n", ["name", "email", "note"], 3),
        ("1,2.5\n", ["column 1", "column 2"], 1),
        ("", [], 0),
    ],
    ids=range(11),
)
def test_headers(text, columns, count):
    table = read(text)
    assert (table.columns, len(table.rows)) == (columns, count)


def test_a_second_row_of_names_is_pointed_out():
    assert "pass header=2" in read("Who,What\nname,sum\nAna,1\nRui,2\n").notes[0]
    assert not any("only text" in note for note in read(BODY).notes)


def test_options_overrule_what_was_found():
    assert len(read(TABLE + "Total,,33.5\n", totals=True).rows) == len(read(TABLE, header=0).rows) == 4
    assert read(TABLE, header=2).columns == ["Ana", "Porto", "10.5"]
    assert read("a:b\n1:2\n", separator=":").rows == [[1, 2]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TABLE + "Reis, Ivo,Faro,1\n", "Row 5 has 4 cells"),
        ("a,b\nx,1,5\ny,2,5\nz,3,5\n", "Row 2 has 3 cells"),
        (TABLE + '"Ivo,Faro,1\nZe,Faro,2\n', "Row 5 has a quotation mark"),
        ("a;b\nx;1,5\ny;2.5\n", '"b" is written in two ways'),
        ('[{"a": 1},\n]', f"not valid at line {1 if sys.version_info >= (3, 13) else 2}"),  # the comma, or the bracket
        ('[{"a": 1},\n?]', "not valid at line 2"),
        ('{"a": [{"x": 1}], "b": {"c": [{"x": 2}]}}', 'arrays: "a", "b.c"'),
        ("[" * 100_000, "nested too deeply"),
        ("a," * 3000, "too large"),
        ("<html><p>a,b</p>", "not a table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "not a table"),
        (b"PK\x03\x04 and no more", "not a workbook"),
    ],
    ids=range(12),
)
def test_refusals_name_the_cause(data, cause):
    with pytest.raises(TableError, match=cause):
        read(data)


@pytest.mark.parametrize(
    "text",
    [
        '[{"id": "7", "sum": 1.234}, {"id": "8", "sum": NaN}]',
        '{"id": "7", "sum": 1.234}\n{"id": "8"}\n',
        '{"errors": [], "data": {"orders": [{"id": "7", "sum": 1.234}, {"id": "8"}], "page": 1}}',
        '{"columns": [{"name": "id"}, {"name": "sum"}], "rows": [["7", 1.234], ["8", null]]}',
        '[["id", "sum"], ["7", 1.234], ["8"]]',
    ],
)
def test_json_keeps_its_types(text):
    table = read(text)
    assert (table.columns, table.rows) == (["id", "sum"], [["7", 1.234], ["8", None]])


@pytest.mark.parametrize(
    ("data", "shape"),
    [
        ('{"a": [1, 2], "b": {"c": null}}', 'JSON of this shape: {"a": [2 of number], "b": {"c": null}}'),
        ("Dear Ana, hello.\nIt is late.\nBye", "Text of 3 lines and 32 characters."),
        ('{"cut": [{"a": 1', "Text of 1 lines"),
        ("a;b\nx;1,5\ny;\n", 'A table of 2 rows and 2 columns: "a" (text), "b" (number, 1 empty).'),
        ("\0\1\2", "It is neither a table nor plain text."),
    ],
)
def test_outlines(data, shape):
    assert outline.describe(data.encode()).startswith(shape)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.integers(-(10**9), 10**9), st.dates(date(1900, 1, 1), date(2100, 1, 1))), min_size=1),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("", "."), ("", ",")]),
    st.sampled_from([0, 2, 3]),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"]),
    st.sampled_from(",;\t"),
)
def test_in_any_locale_a_table_is_read_rightly_or_called_ambiguous(values, marks, places, form, separator):
    amounts = [(whole / 10**places, day) for whole, day in values]
    local = str.maketrans(dict(zip(",.", marks, strict=True)))
    lines = [["name", "sum", "due"]] + [
        ["x", f"{x:,.{places}f}".translate(local), f"{day:{form}}"] for x, day in amounts
    ]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(lines)
    expected = [["x", amount, day.isoformat()] for amount, day in amounts]
    assert read(text.getvalue(), decimal=marks[1], day_first=form != "%m/%d/%Y").rows == expected
    try:
        found = read(text.getvalue()).rows
    except TableError as error:
        found = expected if "is ambiguous" in str(error) else error
    assert found == expected


PIECES = [*'\n\n\n,,,;\t|" .-%[]{}:', "1", "2024", "a", "b c", "Total", "1/2/2024", "n/a", "²", "٣", "=", "'"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_a_square_table_or_a_worded_error(text):
    assert outline.describe(text.encode())
    try:
        table = read(text)
    except TableError:
        return
    assert all(len(row) == len(set(table.columns)) for row in table.rows)
    json.dumps(table.rows, allow_nan=False)
