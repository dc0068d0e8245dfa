"""What a workbook in Excel's old format shows besides its values."""

import sys

import xlrd

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import Mark, marked
from agents.attachments.sheets.sheet import Sheet

SCRIPTS = {1: [Mark.RAISED], 2: [Mark.LOWERED]}


def is_encrypted(data: bytes) -> bool:
    """Calamine takes such a workbook for one of no known kind."""
    try:
        xlrd.open_workbook(file_contents=data, on_demand=True, logfile=sys.stderr)
    except xlrd.XLRDError as error:
        return "encrypted" in str(error)
    return False


def complete(data: bytes, sheets: dict[str, Sheet], reading: Reading) -> None:
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=sys.stderr)
    except Exception:  # noqa: BLE001 (xlrd fails in many ways on files that calamine reads)
        reading.omit(Omission.FORMATS)
        return
    for source in book.sheets():
        if not (sheet := sheets.get(source.name)):
            continue
        sheet.hidden_rows = {row for row, info in source.rowinfo_map.items() if info.hidden}
        sheet.hidden_columns = {column for column, info in source.colinfo_map.items() if info.hidden}
        for row, cells in sheet.cells.items():
            for column in cells:
                if row < source.nrows and column < source.row_len(row):
                    add_style(source, sheet, row, column)
        for link in source.hyperlink_list:
            sheet.link(link.frowx, link.fcolx, link.url_or_path if link.type == "url" else "")
        for (row, column), note in source.cell_note_map.items():
            sheet.note(row, column, note.text)


def add_style(source: xlrd.sheet.Sheet, sheet: Sheet, row: int, column: int) -> None:
    book, value = source.book, sheet.value(row, column)
    style = book.xf_list[source.cell_xf_index(row, column)]
    if (runs := source.rich_text_runlist_map.get((row, column))) and isinstance(value, str):
        text, runs = "", [(0, style.font_index), *runs]
        for (start, index), (end, _) in zip(runs, [*runs[1:], (None, 0)], strict=True):
            font = book.font_list[index]
            text += marked(value[start:end], SCRIPTS.get(font.escapement, []) + [Mark.STRUCK] * font.struck_out)
        sheet.put(row, column, text)
    else:
        form = book.format_map[style.format_key].format_str if style.format_key in book.format_map else ""
        sheet.style(row, column, form or "", struck=bool(book.font_list[style.font_index].struck_out))
