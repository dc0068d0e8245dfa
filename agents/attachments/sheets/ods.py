"""What an OpenDocument spreadsheet shows besides its values."""

import re
from collections.abc import Iterator

from lxml import etree

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import STRAY, Mark
from agents.attachments.office.opendocument import Styles, marks_of, words_in, write_marks
from agents.attachments.office.package import Element, Package, attributes
from agents.attachments.sheets.formats import spelt
from agents.attachments.sheets.sheet import Sheet

HIDDEN = ("collapse", "filter")
PADDED = re.compile(r"0\d[\d./ -]*")  # postcodes and the like
WITH_UNIT = re.compile(r"[^\W\d_E]|[$€£¥%]")


def complete(package: Package, sheets: dict[str, Sheet], reading: Reading) -> None:
    styles = Styles(package)
    for table in package.xml("content.xml").iterfind("{*}body/{*}spreadsheet/{*}table"):
        if not (sheet := sheets.get(attributes(table).get("name", ""))):
            continue
        reading.omit(Omission.PICTURES, len(list(table.iter("{*}frame"))))
        for columns, element in spread(table.iter("{*}table-column"), "columns"):
            if attributes(element).get("visibility") in HIDDEN:
                sheet.hide_columns(columns.start, columns.stop - 1)
        height = max(sheet.cells, default=-1) + 1
        for rows, element in spread(table.iter("{*}table-row"), "rows"):
            filled = [row for row in range(rows.start, min(rows.stop, height)) if row in sheet.cells]
            if attributes(element).get("visibility") in HIDDEN:
                sheet.hidden_rows.update(filled)
            for columns, cell in spread(element.iterchildren("{*}table-cell", "{*}covered-table-cell"), "columns"):
                notes = [words_in(note) for note in cell.iterfind("{*}annotation")]
                etree.strip_elements(cell, "{*}annotation")
                if len(cell):
                    places = [(row, column) for row in filled for column in columns if column in sheet.cells[row]]
                    add_cell(cell, places, sheet, styles, reading)
                for note in notes:
                    sheet.note(rows.start, columns.start, note)


def spread(elements: Iterator[Element], what: str) -> Iterator[tuple[range, Element]]:
    """Each element, with the rows or the columns that it stands for."""
    start = 0
    for element in elements:
        end = start + int(attributes(element).get(f"number-{what}-repeated", 1))
        yield range(start, end), element
        start = end


def add_cell(cell: Element, places: list[tuple[int, int]], sheet: Sheet, styles: Styles, reading: Reading) -> None:
    stated = attributes(cell)
    form = {"percentage": "0%", "currency": f'0" {stated.get("currency", "")}"'}.get(stated.get("value-type", ""), "")
    text = ""
    if cell.find("{*}p/{*}span") is not None:
        for paragraph in cell.iterfind("{*}p"):
            write_marks(paragraph, {}, styles, reading)
        text = words_in(cell)
    shown = words_in(cell) if stated.get("value-type") == "float" else ""
    for place in places:
        if PADDED.fullmatch(shown):
            sheet.put(*place, shown)
        elif WITH_UNIT.search(shown):
            sheet.put(*place, f"{spelt(sheet.value(*place))} (shown as {shown})")
        if STRAY.search(text):
            sheet.put(*place, text)
        sheet.style(*place, form, struck=Mark.STRUCK in marks_of(styles.of(cell)))
        sheet.link(*place, attributes(cell.find(".//{*}a")).get("href", ""))
