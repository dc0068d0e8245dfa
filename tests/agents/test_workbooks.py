"""A workbook's cells keep their meaning."""

import random
import re
from datetime import date, timedelta

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

from agents.attachments.sheets.formats import formatted
from tests.support.documents import written, xlsx
from tests.support.reading import seen

FORMATS = [
    (500, "[$€-407]#,##0.00", "€500"),
    (500.126, '#,##0.00\\ "kr"', "500.126 kr"),
    (-5, '"R$"\\ #,##0.00;[Red]\\("R$"\\ #,##0.00\\)', "-R$ 5"),
    (-5, '0" DR";0" CR"', "-5 CR"),
    (0, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$0"),
    (1500000, '$#,##0,"K"', "$1500000"),
    (1500, '[>999999]0.0,,"M";0', "1500"),
    (0.155, "0.0%", "15.5%"),
    (15, '0"%"', "15%"),
    (1, '"Yes";;"No"', "1 (shown as Yes)"),
    (1234.5, "0.00E+00", "1234.5"),
    (0.75, "# ?/4", "0.75"),
]


@pytest.mark.parametrize(("number", "form", "text"), FORMATS)
def test_a_format_adds_its_unit(number, form, text):
    assert formatted(number, form) == text


def test_no_format_changes_a_number():
    chance = random.Random(0)
    for _ in range(500):
        number, (_, form, _) = round(chance.uniform(-1e6, 1e6), chance.randrange(5)), chance.choice(FORMATS)
        text = formatted(number, form)
        size = float(re.search(r"[\d.]+", text)[0]) / (100 if form == "0.0%" else 1)
        assert (-size if text.startswith("-") else size) == pytest.approx(number, rel=1e-12), (number, form)


def test_a_workbook_keeps_its_values_and_their_places():
    row = [date(2024, 2, 1), 0.07, 123456789012, 1310100, "=B3*2", timedelta(hours=26), "a,b", "#N/A", 1.5]
    data = xlsx([["Title"], [], row], {"B3": "0%", "D3": "00000\\-000", "I3": "0.00"}, 春天=[[None, True]])
    assert seen(data).text == (
        '[Sheet: Sheet]\nTitle\n\n2024-02-01,7%,123456789012,01310-100,=B3*2,26:00:00,"a,b",#N/A,1.5\n'
        "\n[Sheet: 春天]\n,TRUE\n"
    )


def test_what_is_hidden_struck_noted_or_linked_is_marked():
    sheet = (book := openpyxl.Workbook()).active
    area = CellRichText("m", TextBlock(InlineFont(vertAlign="superscript"), "2"))
    for row in (["Order", "Cost", area], ["A1", 5, 30], ["A2", 6, 900]):
        sheet.append(row)
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[3].hidden = True
    sheet["C2"].font, sheet["C3"].comment = Font(strike=True), Comment("Disputed", "Ana")
    sheet["A2"].hyperlink = "https://example.com/1"
    assert seen(written(book.save)).text.splitlines()[1:] == [
        "Order,[hidden column] Cost,m^{2}",
        "[A1](https://example.com/1),5,~~30~~",
        "[hidden row] A2,6,900 [Note: Disputed]",
    ]
