"""What a sheet's author sees beside its values: hidden rows, marks, and formats that change what a cell means.

The readers of attachments find all that. Where they would write it into the text, this changes cells or adds notes.
"""

import re
from collections import defaultdict
from functools import cache

from openpyxl.utils import get_column_letter

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import STRAY, spelt_out
from agents.attachments.office.package import Package, attributes
from agents.attachments.sheets import formats, ods, xls, xlsx
from agents.attachments.sheets.sheet import Sheet
from agents.tables.base import Grid, Verbatim, listed

TEXT = "@"
DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Appearance(Sheet):
    def __init__(self, grid: Grid) -> None:
        filled = ({column: cell for column, cell in enumerate(row) if cell != ""} for row in grid.rows)
        super().__init__({row: cells for row, cells in enumerate(filled) if cells})
        self.rows = grid.rows
        self.struck: set[int] = set()
        self.unsaved: set[int] = set()
        self.commented: set[int] = set()
        self.units: dict[int, set[str]] = defaultdict(set)

    def put(self, row: int, column: int, value: object) -> None:
        """Notes a formula that has no saved value, or rewrites a text of which a part is raised or struck out."""
        if self.value(row, column) is None:
            self.unsaved.add(row)
        elif STRAY.search(str(value)):
            self.rows[row][column] = spelt_out(str(value), Reading())

    def style(self, row: int, column: int, form: str, *, struck: bool) -> None:
        if self.value(row, column) is None:
            return
        if struck:
            self.struck.add(row)
        value = self.rows[row][column]
        if isinstance(value, str) and form == TEXT:
            self.rows[row][column] = Verbatim(value)
        elif isinstance(value, str) and DAY.fullmatch(value) and ":" in form:  # calamine drops midnight
            self.rows[row][column] = value + "T00:00:00"
        elif form and type(value) in (int, float):
            if formats.is_date(form):
                self.rows[row][column] = formats.formatted(value, form)
            elif adds_zeros(form) and isinstance(value, int):
                self.rows[row][column] = Verbatim(formats.formatted(value, form))
            elif unit := unit_of(form):
                self.units[column].add(unit)

    def link(self, row: int, column: int, address: str) -> None:
        pass

    def note(self, row: int, column: int, text: str) -> None:
        self.commented.add(row)


@cache
def adds_zeros(form: str) -> bool:
    return bool(formats.PADDED.fullmatch(form)) and "." not in form.replace("\\.", "")


@cache
def unit_of(form: str) -> str:
    section = formats.sections(form)[0]
    return (section.before + section.after).strip() if section.has_digits else ""


def apply(grid: Grid, data: bytes, package: Package | None, *, keep_hidden: bool) -> None:
    """An .xls file has no package."""
    name, reading, sheet = grid.sheets[grid.sheet], Reading(), Appearance(grid)
    if package is None:
        xls.complete(data, {name: sheet}, reading)
    elif package.kind == "xlsx":
        xlsx.complete(package, {name: sheet}, reading)
    elif package.kind == "ods":
        ods.complete(package, {name: sheet}, reading)
        add_ods_zeros(package, name, sheet)
    else:
        reading.omit(Omission.FORMATS)
    if reading.omitted[Omission.FORMATS]:
        grid.notes.append("Formats could not be read: hidden rows are included, and zeros that they add are not.")
    hidden = set() if keep_hidden else sheet.hidden_rows & sheet.cells.keys()
    for rows, note in (
        (hidden, "Hidden or filtered cells were left out, in rows {}. hidden=True keeps them."),
        (sheet.struck - hidden, "Cells that are struck out were read like the others, in rows {}."),
        (sheet.unsaved - hidden, "Formulas that have no saved value were read as empty, in rows {}."),
        (sheet.commented - hidden, "Cells have comments, which read() gives, in rows {}."),
    ):
        if rows:
            grid.notes.append(note.format(listed(sorted(row + 1 for row in rows))))
    add_column_notes(grid, sheet)
    grid.hidden = len(hidden)
    grid.drop(hidden)


def add_column_notes(grid: Grid, sheet: Appearance) -> None:
    for column, units in sorted(sheet.units.items()):
        if len(units) > 1:
            letter = get_column_letter(column + 1)
            grid.notes.append(
                f"Column {letter} mixes units or currencies, which read() gives: {listed(sorted(units))}."
            )
    if hidden := [
        column for column in sorted(sheet.hidden_columns) if any(column in row for row in sheet.cells.values())
    ]:
        grid.notes.append(f"Hidden columns were read too: {listed([get_column_letter(each + 1) for each in hidden])}.")


def add_ods_zeros(package: Package, name: str, sheet: Appearance) -> None:
    """OpenDocument stores the text that each cell shows, which has its leading zeros."""
    tables = package.xml("content.xml").iterfind("{*}body/{*}spreadsheet/{*}table")
    for table in (each for each in tables if attributes(each).get("name") == name):
        for rows, element in ods.spread(table.iter("{*}table-row"), "rows"):
            for columns, cell in ods.spread(element.iterchildren("{*}table-cell", "{*}covered-table-cell"), "columns"):
                if re.fullmatch(r"0\d+(-\d+)?", shown := cell.findtext("{*}p") or ""):
                    for row in sheet.rows[rows.start : rows.stop]:
                        old = row[columns.start : columns.stop]
                        row[columns.start : columns.stop] = [Verbatim(shown) if type(x) is int else x for x in old]
