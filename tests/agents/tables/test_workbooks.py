"""A sheet is read as its author sees it."""

import io
import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from agents.tables import TableError, reading
from agents.tables.base import Options


@pytest.fixture
def sheet():
    sheet = openpyxl.Workbook().active
    for row in (["name", "code", "sum"], ["Ana", 123, 10.5], ["Rui", 45678, 20], ["Eva", 9, 0.1 + 0.2]):
        sheet.append(row)
    return sheet


def read(sheet, /, **options):
    sheet.parent.save(data := io.BytesIO())
    return reading.read(data.getvalue(), Options(**options))


def column(table, place):
    return [row[place] for row in table.rows]


def test_zeros_that_a_format_adds_are_kept_and_a_floats_noise_is_not(sheet):
    for cell in sheet["B"]:
        cell.number_format = "00000"
    assert read(sheet).rows == [["Ana", "00123", 10.5], ["Rui", "45678", 20], ["Eva", "00009", 0.3]]


def test_numbers_typed_as_text_are_numbers_unless_the_format_says_text(sheet):
    sheet["C2"], sheet["B2"] = "1.200,5", "123"
    sheet["B2"].number_format = "@"
    assert read(sheet).rows[0] == ["Ana", "123", 1200.5]


def test_a_time_at_midnight_is_written_like_the_others(sheet):
    sheet["B2"], sheet["B3"], sheet["B4"] = datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 3), None  # noqa: DTZ001
    assert column(read(sheet), 1) == ["2024-01-02T03:04:00", "2024-01-03T00:00:00", None]


def test_hidden_rows_are_left_out_unless_they_are_asked_for(sheet):
    sheet.row_dimensions[3].hidden = True
    table = read(sheet)
    assert column(table, 0) == ["Ana", "Eva"]
    assert table.notes == ["Hidden or filtered cells were left out, in rows 3. hidden=True keeps them."]
    assert column(read(sheet, hidden=True), 0) == ["Ana", "Rui", "Eva"]


def test_a_raised_digit_does_not_join_its_number(sheet):
    sheet["C2"] = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))
    assert column(read(sheet), 2)[0] == "10^{6}"


def test_what_a_value_does_not_show_is_noted(sheet):
    sheet["C2"].number_format, sheet["C3"].number_format = "[$€-407]#,##0.00", "[$¥-411]#,##0"
    sheet["A3"].font, sheet["B4"] = Font(strike=True), "=1+1"
    sheet.column_dimensions["B"].hidden = True
    assert read(sheet).notes == [
        "Cells that are struck out were read like the others, in rows 3.",
        "Formulas that have no saved value were read as empty, in rows 4.",
        'Column C mixes units or currencies, which read() gives: "¥", "€".',
        'Hidden columns were read too: "B".',
    ]


def test_a_merged_label_is_repeated_and_a_merged_amount_is_not(sheet):
    sheet.merge_cells("A2:A3")
    sheet.merge_cells("C2:C3")
    assert read(sheet).rows[:2] == [["Ana", 123, 10.5], ["Ana", 45678, None]]


def test_a_sheet_of_remarks_is_passed_over_and_named(sheet):
    sheet.parent.create_sheet("Read me", 0)["A1"] = "Hello"
    table = read(sheet)
    assert table.columns == ["name", "code", "sum"]
    assert '"Read me"' in table.notes[0]
    assert read(sheet, sheet="read me").columns == read(sheet, sheet=0).columns == ["Hello"]
    with pytest.raises(TableError, match='The sheets are "Read me", "Sheet"'):
        read(sheet, sheet="Other")


def test_opendocument_with_a_hidden_row_and_leading_zeros():
    def row(name, value, shown, more=""):
        kind = f'office:value-type="float" office:value="{value}"' if value else 'office:value-type="string"'
        first = f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>'
        second = f"<table:table-cell {kind}><text:p>{shown}</text:p></table:table-cell>"
        return f"<table:table-row {more}>{first}{second}</table:table-row>"

    rows = row("name", None, "zip") + row("Ana", 12, "0012") + row("Rui", 5, "0005", 'table:visibility="filter"')
    spaces = (f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"' for x in ("office", "table", "text"))
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="A">{rows}</table:table></office:spreadsheet></office:body>'
            "</office:document-content>",
        )
    assert reading.read(data.getvalue(), Options()).rows == [["Ana", "0012"]]
