"""Finds the table in a grid: its header, and the rows around it that hold no data."""

import re
import unicodedata
from typing import Any

from agents.tables.base import Grid, TableError, Verbatim, listed, quoted, unique
from agents.tables.values import dates, numbers
from agents.tables.values.columns import MISSING
from agents.text import one_line
from agents.wording import Phrase

SAMPLE_ROWS = 60
YEAR = re.compile(r"(?:19|20)\d\d")
Row = list[Any]


def is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def filled(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if is_filled(cell)]


def kind_of(cell: Any) -> str:
    if not is_filled(cell):
        return "empty"
    if not isinstance(cell, str):
        return "number"
    if type(cell) is Verbatim:
        return "text"
    cell = cell.strip()
    return "number" if cell.isdigit() or numbers.parse(cell) else "date" if dates.parse(cell) else "text"


def value_columns(rows: list[Row]) -> dict[int, str]:
    """The columns that mostly hold numbers or dates, with that kind."""
    found = {}
    for place, cells in enumerate(zip(*rows[:SAMPLE_ROWS], strict=True)):
        kinds = [kind for kind in map(kind_of, cells) if kind != "empty"]
        for kind in ("number", "date"):
            if kinds.count(kind) * 2 > len(kinds):
                found[place] = kind
    return found


def heads(row: Row, values: dict[int, str]) -> bool:
    """Whether the row has a word or a year above some column of values."""
    years = [place for place in values if YEAR.fullmatch(str(row[place]).strip())]
    return len(years) > 1 or any(kind_of(row[place]) not in (kind, "empty") for place, kind in values.items())


def find_header(grid: Grid, wanted: int | None) -> None:
    """Names the columns, and leaves only the rows below the header. `wanted` is its row's number, or 0 for none."""
    fields = dict(zip(grid.numbers, grid.fields, strict=False))
    grid.drop({index for index, row in enumerate(grid.rows) if not any(map(is_filled, row))})
    if not grid.rows:
        return
    width = max(map(len, grid.rows))
    for row in grid.rows:
        row += [""] * (width - len(row))
    if wanted and wanted not in grid.numbers:
        raise TableError(Phrase("Row %(row)s is empty or hidden, so it cannot be the header.", row=wanted))
    top = grid.numbers.index(wanted) if wanted else 0 if wanted == 0 else first_table_row(grid.rows)
    if top and wanted is None:
        titles = [" ".join(str(row[place]) for place in filled(row)) for row in grid.rows[:top]]
        grid.notes.append(f"The table starts in row {grid.numbers[top]}. Above it: {listed(titles, 5)}.")
    if wanted or (wanted is None and is_header(grid.rows[top], grid.rows[top + 1 : top + SAMPLE_ROWS])):
        is_below_groups = top > 0 and grid.numbers[top - 1] == grid.numbers[top] - 1
        grid.columns = names_of(grid.rows[top], grid.rows[top - 1] if is_below_groups else [])
        check_fields(grid, top, fields)
        top += 1
    else:
        grid.columns = [""] * width
        if wanted is None:
            grid.notes.append(
                f"No header was found. If row {grid.numbers[top]} is one, pass header={grid.numbers[top]}."
            )
    grid.drop(set(range(top)))


def first_table_row(rows: list[Row]) -> int:
    """Passes over titles, details such as "Account: 123", and the names of groups of columns."""
    counts = [len(filled(row)) for row in rows[:SAMPLE_ROWS]]
    usual = max(counts, key=lambda count: (counts.count(count) * count, count))
    for index, count in enumerate(counts[:-1]):
        row, below = rows[index], rows[index + 1]
        values = value_columns(rows[index + 2 : index + SAMPLE_ROWS])
        is_title = (count == 1 and usual > 1) or (count * 2 <= usual and not heads(row, values))
        is_comment = str(row[0]).startswith("# ") and count < usual
        is_detail = str(row[filled(row)[0]]).rstrip().endswith(":") and count <= 2 and not heads(row, values)
        repeats = len({row[place] for place in filled(row)}) < count  # a merged cell, once for each column
        is_above_header = (
            (count < counts[index + 1] or repeats or (count < usual and filled(row)[-1] < filled(below)[-1]))
            and bool(values)
            and all(heads(below, {place: kind}) for place, kind in values.items() if is_filled(below[place]))
            and heads(below, values)
        )
        if is_title and count == 1 and usual == 2 and filled(row) == [1] and heads(row, values):
            is_title = False  # the first column has no name
        if not (is_title or is_comment or is_detail or is_above_header):
            return index
    return len(counts) - 1 if len(rows) < SAMPLE_ROWS else 0


def is_header(row: Row, below: list[Row]) -> bool:
    values = value_columns(below)
    if not values:
        return any(kind_of(cell) == "text" for cell in row)
    is_year = any(
        YEAR.fullmatch(str(row[place]).strip()) and not YEAR.fullmatch(str(below[0][place])) for place in values
    )
    return heads(row, values) or is_year or not any(is_filled(row[place]) for place in values)


def name_of(cell: Any) -> str:
    if type(cell) is Verbatim:
        return str(cell)
    return one_line(unicodedata.normalize("NFC", str(cell))) if is_filled(cell) else ""


def names_of(row: Row, above: Row) -> list[str]:
    """A row of groups above the header gives the names that it lacks, and tells repeated ones apart."""
    names = list(map(name_of, row))
    if len(filled(above)) < 2:
        return names
    group, full = "", []
    for name, cell in zip(names, above, strict=True):
        group = name_of(cell) or group
        full.append(f"{group} {name}".strip() if name and names.count(name) > 1 else name or name_of(cell))
    return full


def check_fields(grid: Grid, top: int, fields: dict[int, int]) -> None:
    """A line of CSV with more cells than the header has a separator inside a value, which shifts the rest."""
    if not fields:
        return
    width, short = fields[grid.numbers[top]], []
    for number, row in zip(grid.numbers[top + 1 :], grid.rows[top + 1 :], strict=True):
        if fields[number] > width and any(map(is_filled, row[width:])):
            raise TableError(
                Phrase(
                    "Row %(row)s has %(count)s cells, and the header in row %(header)s has %(width)s. "
                    "Put quotes around values that hold the separator, or pass header=ROW or separator=CHARACTER.",
                    row=number,
                    count=fields[number],
                    header=grid.numbers[top],
                    width=width,
                )
            )
        if fields[number] < width and grid.columns[fields[number]]:
            short.append(number)
    if short:
        grid.notes.append(f"Rows with fewer cells than the header were filled up with empty ones: {listed(short)}.")


def trim(grid: Grid, *, whole: bool) -> None:
    """Removes columns that have neither a name nor a value and, unless `whole`, rows that are no data."""
    if not whole and grid.rows:
        values = value_columns(grid.rows[1:] or grid.rows)
        drop_repeated_headers(grid)
        drop_units(grid, values)
        drop_later_parts(grid, values)
    used = [place for place, name in enumerate(grid.columns) if name or any(is_filled(row[place]) for row in grid.rows)]
    if len(used) < len(grid.columns):
        grid.rows = [[row[place] for place in used] for row in grid.rows]
    grid.columns = unique([grid.columns[place] for place in used])


def drop_repeated_headers(grid: Grid) -> None:
    if len(filled(grid.columns)) > 1 and (again := [i for i, row in enumerate(grid.rows) if row == grid.columns]):
        grid.notes.append(
            f"The header is repeated, and was left out, in rows {listed([grid.numbers[i] for i in again])}."
        )
        grid.drop(set(again))


def drop_units(grid: Grid, values: dict[int, str]) -> None:
    if len(grid.rows) < 2:
        return
    row = grid.rows[0]
    if all(values.get(place) and kind_of(row[place]) == "text" for place in filled(row)) and len(values) < len(row):
        grid.notes.append(
            f"Row {grid.numbers[0]} was taken for units: {listed([row[place] for place in filled(row)])}."
        )
        grid.drop({0})
    elif values and {kind_of(row[place]) for place in filled(grid.columns)} == {"text"}:
        grid.notes.append(f"Row {grid.numbers[0]} has only text. If it is the header, pass header={grid.numbers[0]}.")


def drop_later_parts(grid: Grid, values: dict[int, str]) -> None:
    """Drops the footnotes, or the other table, that may come after an empty row."""
    width = len(filled(grid.columns))
    last_data = next((i for i in reversed(range(len(grid.rows))) if not is_remark(grid.rows[i], width)), -1)
    for index in range(1, len(grid.rows)):
        if grid.numbers[index] == grid.numbers[index - 1] + 1:
            continue
        number, row = grid.numbers[index], grid.rows[index]
        if index > last_data >= 0:
            grid.notes.append(f"The text from row {number} on was left out: {quoted(row[filled(row)[0]])}.")
        elif (header := other_header(grid, index, values)) is not None:
            grid.notes.append(f"Another table, from row {number} on, was left out. header={header} reads it.")
        else:
            continue
        grid.drop(set(range(index, len(grid.rows))))
        return


def is_remark(row: Row, width: int) -> bool:
    places = filled(row)
    return width > 1 and len(places) == 1 and kind_of(row[places[0]]) == "text" and " " in row[places[0]].strip()


def other_header(grid: Grid, index: int, values: dict[int, str]) -> int | None:
    """The number of the row that heads another table here, with or without a title above it."""
    index += len(filled(grid.rows[index])) == 1
    if index + 1 >= len(grid.rows) or len(places := filled(row := grid.rows[index])) < 2:
        return None
    words = [place for place in places if kind_of(row[place]) == "text" and any(map(str.isalpha, row[place]))]
    if words != places or any(MISSING.fullmatch(row[place].strip()) for place in places):
        return None
    is_new = set(places) & set(values) and heads(row, value_columns(grid.rows[index + 1 : index + 6]))
    return grid.numbers[index] if is_new else None
