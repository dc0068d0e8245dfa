"""From a file's bytes to a table: find its kind, then its header, then the type of each column."""

import re

from agents.decoding import decode, is_binary
from agents.tables import layout, totals
from agents.tables.base import Grid, Options, TableError, is_workbook
from agents.tables.formats import delimited, records
from agents.tables.values.columns import convert
from agents.wording import Phrase

OTHER_TEXT = re.compile(r"%PDF-|\{\\rtf|\s*<(?:!doctype|html|\?xml|table)", re.I)
PADDING = re.compile(r'\0++(?=[,;\t\r\n"])')  # after a cell, as exports of a fixed width leave it
FENCE = "```"


def read(data: bytes, options: Options, *, strict: bool = True) -> Grid:
    """Unless `strict`, an ambiguous column stays text, and text that may not be a table is refused."""
    if is_workbook(data):
        from agents.tables.formats import workbooks  # its libraries take longer to load than most CSV takes to read

        table = workbooks.read(data, options)
    else:
        text = decode_table(data)
        if records.is_json(text):
            table = records.read(text, options)
            if strict:
                convert(table, options, from_json=True)
            return table
        table = delimited.read(text, options)
        if not strict and not delimited.is_regular(table):
            raise not_a_table()
    layout.find_header(table, options.header)
    layout.trim(table, whole=not strict)
    if not options.totals:
        totals.drop(table)
    convert(table, options, strict=strict)
    return table


def for_people(data: bytes, sheet: int | None = None) -> Grid:
    """A currency or a percent sign, which the numbers have lost, is in the column's name."""
    table = read(data, Options(sheet=sheet, totals=True), strict=False)
    if not table.sheets and not table.rows:
        raise not_a_table()
    for place, name in enumerate(table.columns):
        if unit := table.units.get(name):
            table.columns[place] = name if unit in name else f"{name} ({unit})"
            for row in table.rows if unit == "%" else ():
                row[place] = row[place] and float(f"{100 * row[place]:.15g}")
    return table


def decode_table(data: bytes) -> str:
    text = decode(data)
    if OTHER_TEXT.match(text) or is_binary(PADDING.sub("", text[:4096]).rstrip("\0")):
        raise not_a_table()
    if text.startswith(FENCE) and text.rstrip().endswith(FENCE):  # copied from a chat
        return "\n" + text.rstrip().removesuffix(FENCE).partition("\n")[2]
    return text


def not_a_table() -> TableError:
    return TableError(Phrase("This is not a table. Rows come from CSV, a spreadsheet or a JSON array."))
