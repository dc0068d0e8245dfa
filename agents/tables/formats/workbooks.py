"""A sheet of an Excel or OpenDocument workbook."""

import io
import zipfile
from contextlib import suppress
from datetime import date, time, timedelta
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

from agents.tables.base import MAX_UNPACKED_BYTES, Grid, Options, TableError, check_size, listed, quoted, too_large
from agents.wording import Phrase

ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(data: bytes) -> bool:
    return data.startswith((ZIP, OLE))


def read(data: bytes, options: Options) -> Grid:
    from agents.tables.formats import appearance  # lxml takes as long to import as a small CSV file to read

    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(ZIP) else None
        if archive and sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise too_large(MAX_UNPACKED_BYTES)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        sheet = choose(book, names, options.sheet)
    except PasswordError:
        raise TableError(Phrase("The workbook is encrypted. Use a copy without a password.")) from None
    except (CalamineError, zipfile.BadZipFile):
        raise TableError(Phrase("This file is not a workbook, or it is damaged.")) from None
    check_size(*(last + 1 for last in sheet.end or (0, 0)))
    rows = [list(map(plain, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    grid = Grid(rows, list(range(1, len(rows) + 1)), sheets=names, sheet=names.index(sheet.name))
    if options.sheet is None and len(names) > 1:
        others = [name for name in names if name != sheet.name]
        grid.notes.append(f"This is the sheet {quoted(sheet.name)}. Others, for sheet=NAME: {listed(others, 30)}.")
    fill_merged(grid, sheet)
    appearance.apply(grid, archive, sheet.name, keep_hidden=options.hidden)
    return grid


def choose(book: CalamineWorkbook, names: list[str], wanted: str | int | None) -> CalamineSheet:
    """By its name or index, or else the first visible one that has two rows and two columns."""
    if wanted is None and names:
        visible = {each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible}
        fallback = None
        for sheet in map(book.get_sheet_by_name, [name for name in names if name in visible] or names):
            if sheet.height > 1 and sheet.width > 1:
                return sheet
            fallback = fallback if fallback and fallback.height else sheet
        assert fallback
        return fallback
    if isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return book.get_sheet_by_name(names[wanted])
    for name in names:
        if name.strip().casefold() == str(wanted).strip().casefold():
            return book.get_sheet_by_name(name)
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
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case CellError():
            return value.value
    return value


def fill_merged(grid: Grid, sheet: CalamineSheet) -> None:
    """A label that spans rows belongs to each of them. A number does not, or it would be counted again."""
    with suppress(CalamineError):  # OpenDocument's are not given
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if top < len(grid.rows) and left < len(grid.rows[top]) and isinstance(grid.rows[top][left], str):
                for row in grid.rows[top + 1 : bottom + 1]:
                    row[left] = grid.rows[top][left]
