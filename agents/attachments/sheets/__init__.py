"""A workbook's sheets as CSV. Rows and columns keep their places, so that a cell's address still finds it.

Calamine reads the values of every kind of workbook. A module for each kind adds formats, notes and what is hidden.
"""

import io

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from agents.attachments.content import MAX_CELLS, MAX_CHARACTERS, Cause, Omission, Reading, Refused, gathered
from agents.attachments.marks import spelt_out
from agents.attachments.office.package import Package
from agents.attachments.sheets import ods, xls, xlsx
from agents.attachments.sheets.formats import spelt
from agents.attachments.sheets.sheet import Sheet


def read(data: bytes, reading: Reading, package: Package | None) -> str:
    """An .xls file has no package."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Refused(Cause.ENCRYPTED) from None
    except CalamineError:
        raise Refused(Cause.ENCRYPTED if package is None and xls.is_encrypted(data) else Cause.DAMAGED) from None
    listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    reading.omit(Omission.PICTURES, sum(sheet.typ == SheetTypeEnum.ChartSheet for sheet in book.sheets_metadata))
    sheets = {sheet.name: values(book.get_sheet_by_name(sheet.name, load_merged_cells=False)) for sheet in listed}
    if package is None:
        xls.complete(data, sheets, reading)
    elif package.kind == "xlsx":
        xlsx.complete(package, sheets, reading)
    elif package.kind == "ods":
        ods.complete(package, sheets, reading)
    else:
        reading.omit(Omission.FORMATS)
    if not any(sheet.cells or sheet.remarks for sheet in sheets.values()):
        raise Refused(Cause.EMPTY)
    texts = (
        f"[{'Sheet' if sheet.visible == SheetVisibleEnum.Visible else 'Hidden sheet'}: {sheet.name}]\n"
        + gathered(sheets[sheet.name].lines(), "")
        for sheet in listed
    )
    return spelt_out(gathered(texts), reading).replace("\f", "\n")


def values(source: CalamineSheet) -> Sheet:
    height, width = (last + 1 for last in source.end or (0, 0))
    if height * width > MAX_CELLS:
        raise Refused(Cause.TOO_MANY_CELLS)
    sheet, length = Sheet({}), 0
    for number, row in enumerate(source.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)):
        if filled := {column: value for column, value in enumerate(row) if value is not None}:
            sheet.cells[number] = dict(filled)
            length += sum(len(spelt(value)) + 1 for value in filled.values())
        if length > MAX_CHARACTERS:
            raise Refused(Cause.TOO_LONG)
    return sheet
