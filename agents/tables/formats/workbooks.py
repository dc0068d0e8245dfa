"""A sheet of an Excel or OpenDocument workbook."""

import io
import zipfile
from collections.abc import Callable
from datetime import date, time, timedelta
from functools import partial
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from agents.attachments.content import MAX_UNPACKED_BYTES, Cause, Refused
from agents.attachments.office.package import Package
from agents.attachments.sheets.formats import duration
from agents.tables.base import ZIP, Grid, Options, TableError, check_size, listed, quoted, too_large
from agents.tables.formats import appearance
from agents.wording import Phrase

ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # the name of the stream that holds such an .xlsx file


def read(data: bytes, options: Options) -> Grid:
    try:
        package = Package(data) if data.startswith(ZIP) else None
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        has_merges = not (package and package.kind == "ods")  # calamine does not give OpenDocument's
        load = partial(book.get_sheet_by_name, load_merged_cells=has_merges)
        sheet = first_table(book, names, load) if options.sheet is None and names else load(named(names, options.sheet))
    except (PasswordError, Refused) as error:
        if isinstance(error, Refused) and error.cause == Cause.TOO_LARGE_UNPACKED:
            raise too_large(MAX_UNPACKED_BYTES) from None
        raise encrypted() from None
    except (CalamineError, zipfile.BadZipFile):
        if ENCRYPTED in data:
            raise encrypted() from None
        raise TableError(Phrase("This file is not a workbook, or it is damaged.")) from None
    check_size(*(last + 1 for last in sheet.end or (0, 0)))
    rows = [list(map(plain, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    grid = Grid(rows, list(range(1, len(rows) + 1)), sheets=names, sheet=names.index(sheet.name))
    if options.sheet is None and len(names) > 1:
        others = [name for name in names if name != sheet.name]
        grid.notes.append(f"This is the sheet {quoted(sheet.name)}. Others, for sheet=NAME: {listed(others, 30)}.")
    if has_merges:
        fill_merged(grid, sheet)
    appearance.apply(grid, data, package, keep_hidden=options.hidden)
    return grid


def encrypted() -> TableError:
    return TableError(Phrase("The workbook is encrypted. Use a copy without a password."))


def first_table(book: CalamineWorkbook, names: list[str], load: Callable[[str], CalamineSheet]) -> CalamineSheet:
    """The first visible sheet that has two rows and two columns, or else the longest."""
    visible = {each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible}
    others = []
    for sheet in map(load, [name for name in names if name in visible] or names):
        if sheet.height > 1 and sheet.width > 1:
            return sheet
        others.append(sheet)
    return max(others, key=lambda sheet: sheet.height)


def named(names: list[str], wanted: str | int | None) -> str:
    """The sheet that has this name or index."""
    if isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return names[wanted]
    for name in names:
        if name.strip().casefold() == str(wanted).strip().casefold():
            return name
    raise TableError(
        Phrase("There is no sheet %(sheet)s. The sheets are %(names)s.", sheet=quoted(wanted), names=listed(names, 30))
    )


def plain(value: Any) -> Any:
    """A cell as text, a number or a truth value."""
    match value:
        case str():
            return value
        case float():
            value = float(f"{value:.15g}") if abs(value) < 1e15 else value  # the digits that a spreadsheet shows
            return int(value) if value.is_integer() and abs(value) < 2**53 else value
        case date() | time():
            return value.isoformat()
        case timedelta():
            return duration(value)
        case CellError():
            return value.value
    return value


def fill_merged(grid: Grid, sheet: CalamineSheet) -> None:
    """A label that spans rows belongs to each of them. A number does not, or it would be counted again."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if top < len(grid.rows) and left < len(grid.rows[top]) and isinstance(grid.rows[top][left], str):
            for row in grid.rows[top + 1 : bottom + 1]:
                row[left] = grid.rows[top][left]
