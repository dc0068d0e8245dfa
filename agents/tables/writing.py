"""Writes the files that code saves. No cell of them is a formula or a link."""

import csv
import io
import json
import math
import re
from collections.abc import Callable
from datetime import datetime
from itertools import chain
from typing import Any

from agents.tables import reading
from agents.tables.base import MAX_BYTES, Options, TableError, check_size, quoted, too_large
from agents.tables.formats import delimited, records
from agents.tables.formulas import defuse
from agents.tables.values import numbers
from agents.text import clean, one_line
from agents.wording import Phrase

ENDINGS = ("xlsx", "csv", "json", "md", "txt")
MAX_WORKBOOK_CELLS = 2_000_000  # the writer holds them all, in about 600 MiB
MAX_CELL_CHARACTERS = 32_767  # Excel's limit, in UTF-16 units
MAX_EXACT = 10**15  # a spreadsheet keeps 15 digits
DAY = re.compile(r"(?!1900)(?:19|[2-9]\d)\d\d-\d\d-\d\d", re.A)  # Excel's calendar is wrong until March 1900
MOMENT = re.compile(DAY.pattern + r"T\d\d:\d\d:\d\d", re.A)
MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$]")
Rows = list[list[Any]]


def write(name: str, content: Any) -> bytes:
    _, point, ending = name.lower().rpartition(".")
    if not point or ending not in ENDINGS:
        raise TableError(Phrase("A file's name must end in .xlsx, .csv, .json, .md or .txt."))
    if ending == "json":
        output = as_json(content)
    elif isinstance(content, str) and ending in ("md", "txt"):
        output = encoded(content)
    elif isinstance(content, str) and ending == "csv":
        output = csv_file([list(map(written_cell, row)) for row in delimited.read(content, Options()).rows])
    else:
        writers: dict[str, Callable[[list[str], Rows], bytes]] = {"xlsx": workbook, "md": markdown, "csv": as_csv}
        output = writers.get(ending, tab_separated)(*table_of(content))
    if len(output) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    return output


def encoded(text: str) -> bytes:
    return clean(text).encode()


def as_json(content: Any) -> bytes:
    """A string is taken to be JSON already."""
    value = records.parse(content if isinstance(content, str) else json.dumps(content))
    if isinstance(value, list):
        return encoded("[\n" + ",\n".join(map(json.JSONEncoder(ensure_ascii=False).encode, value)) + "\n]\n")
    return encoded(json.dumps(value, ensure_ascii=False, indent=2) + "\n")


def table_of(content: Any) -> tuple[list[str], Rows]:
    """Of a list of lists, the first is the header if it is all text. A string is taken for CSV."""
    if isinstance(content, str):
        table = reading.for_people(encoded(content))
        return table.columns, table.rows
    if isinstance(content, list) and all(isinstance(row, dict) for row in content):
        columns = list(dict.fromkeys(chain.from_iterable(content)))
        check_size(len(content), len(columns))
        rows = [list(map(row.get, columns)) for row in content]
    elif isinstance(content, list) and all(isinstance(row, list) for row in content):
        check_size(len(content), width := max(map(len, content)))
        rows = [row + [None] * (width - len(row)) for row in content]
        columns = rows.pop(0) if all(isinstance(name, str) for name in rows[0]) else []
    else:
        raise TableError(Phrase("A file is saved from a list of dicts, a list of lists, or a string."))
    return columns, rows


def flat(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def spelt(value: Any) -> str:
    value = flat(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def csv_cell(value: Any) -> str:
    text = spelt(value)
    if isinstance(value, float) and numbers.AMBIGUOUS.fullmatch(text):
        return text + "0"  # 1.2340 cannot be taken for 1234
    return text if isinstance(value, int | float) else defuse(text)


def written_cell(text: str) -> str:
    return text if numbers.parse(text) else defuse(text)


def as_csv(columns: list[str], rows: Rows, separator: str = ",") -> bytes:
    return csv_file([list(map(csv_cell, row)) for row in chain([columns] if columns else [], rows)], separator)


def csv_file(lines: list[list[str]], separator: str = ",") -> bytes:
    text = io.StringIO()
    text.write("\ufeff")  # without the mark, Excel reads UTF-8 as the system's code page
    # Quotes everywhere keep a reader from taking a semicolon or a tab in a text for the separator.
    has_others = any(mark in cell for line in lines[:200] for cell in line for mark in ";\t|")
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL if has_others else csv.QUOTE_MINIMAL).writerows(lines)
    return encoded(text.getvalue())


def tab_separated(columns: list[str], rows: Rows) -> bytes:
    return as_csv(columns, rows, "\t")


def markdown(columns: list[str], rows: Rows) -> bytes:
    def line(cells: list[Any]) -> str:
        return "| " + " | ".join(MARKDOWN.sub(r"\\\g<0>", one_line(spelt(cell))) for cell in cells) + " |\n"

    width = len(columns or next(iter(rows), []))
    return encoded(line(columns or [""] * width) + line(["---"] * width) + "".join(map(line, rows)))


def workbook(columns: list[str], rows: Rows) -> bytes:
    import xlsxwriter

    width = len(columns or next(iter(rows), []))
    if width * len(rows) > MAX_WORKBOOK_CELLS:
        raise TableError(Phrase("A workbook can have %(limit)s cells. Save it as .csv.", limit=MAX_WORKBOOK_CELLS))
    book = xlsxwriter.Workbook(output := io.BytesIO(), {"in_memory": True})
    sheet, text = book.add_worksheet(), book.add_format({"num_format": "@"})
    heading, top = book.add_format({"num_format": "@", "bold": True}), int(bool(columns))
    for place in range(width):
        cells = [flat(row[place]) for row in rows]
        name = columns[place] if columns else ""
        sheet.set_column(place, place, min(60, 3 + max(len(spelt(cell)) for cell in [name, *cells[:100]])))
        if columns:
            sheet.write_string(0, place, cell_text(name, name), heading)
        form = date_format(cells)
        date_style = form and book.add_format({"num_format": form})
        for number, cell in enumerate(cells, top):
            if cell is None:
                continue
            if date_style:
                sheet.write_datetime(number, place, datetime.fromisoformat(cell), date_style)
            elif isinstance(cell, bool):
                sheet.write_boolean(number, place, cell)
            elif isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= MAX_EXACT):
                sheet.write_string(number, place, cell_text(str(cell), name), text)
            else:
                sheet.write_number(number, place, cell)
    sheet.freeze_panes(top, 0)
    book.close()
    return output.getvalue()


def cell_text(text: str, column: str) -> str:
    text = clean(text)
    if len(text) * 2 > MAX_CELL_CHARACTERS and len(text.encode("utf-16-le")) > 2 * MAX_CELL_CHARACTERS:
        raise TableError(
            Phrase(
                "The column %(name)s has a text of over %(limit)s characters, which no cell holds. Save it as .csv.",
                name=quoted(column),
                limit=MAX_CELL_CHARACTERS,
            )
        )
    return text


def date_format(cells: list[Any]) -> str | None:
    """The format for a column that has only ISO dates, or only ISO times without a zone."""
    values = [cell for cell in cells if cell is not None]
    for pattern, form in ((DAY, "yyyy-mm-dd"), (MOMENT, "yyyy-mm-dd hh:mm:ss")):
        if all(isinstance(cell, str) and pattern.fullmatch(cell) for cell in values):
            try:
                list(map(datetime.fromisoformat, values))
            except ValueError:
                return None
            return form
    return None
