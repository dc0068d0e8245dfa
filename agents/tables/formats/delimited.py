"""CSV and its relatives, with commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from agents.tables.base import MAX_BYTES, MAX_ROWS, Grid, Options, TableError, Verbatim, check_size
from agents.tables.formulas import restore
from agents.wording import Phrase

SEPARATORS = "\t;|,"  # a tie goes to the first, because cells hold the later ones more often
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 2**18
HINT = re.compile(r'"?sep=(.)"?[ \t]*(?=[\r\n])', re.I)  # Excel's first line
GROUPED = re.compile(r"\D{0,4}\d[\d.,\s]*\D{0,4}")
RULE = re.compile(r"[\s|:+-]*---[\s|:+-]*")  # under the header, in Markdown and in a database's console
AS_TEXT = re.compile(r'="([^"]*)"')  # how some exports keep leading zeros


def read(text: str, options: Options) -> Grid:
    csv.field_size_limit(MAX_BYTES)
    separator = options.separator
    if hint := HINT.match(text):
        separator, text = separator or hint[1], text[hint.end() :]
    separator = separator or find_separator(text[:SAMPLE_CHARACTERS])
    rows: list[list[str]] = []
    try:
        rows.extend(islice(lines(text, separator, strict=True), MAX_ROWS + 1))
    except csv.Error:
        rows = with_stray_quotes(text, separator, len(rows) + 1)
    if separator == "|":
        rows = [[] if RULE.fullmatch("".join(row)) else row for row in rows]
    fields = list(map(len, rows))
    check_size(len(rows), max(fields, default=0))
    if "'" in text or '="' in text:
        rows = [[unmarked(cell) if "'" in cell or "=" in cell else cell for cell in row] for row in rows]
    return Grid(rows, list(range(1, len(rows) + 1)), fields=fields)


def lines(text: str, separator: str, *, strict: bool = False, quotes: bool = True) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )


def with_stray_quotes(text: str, separator: str, row: int) -> list[list[str]]:
    """Much TSV has no quoting at all. Elsewhere a quote that never closes would swallow the rows after it."""
    if separator == "\t":
        return list(islice(lines(text, separator, quotes=False), MAX_ROWS + 1))
    with suppress(csv.Error):
        unpadded = re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|\Z)', '"', text)
        return list(islice(lines(unpadded, separator, strict=True), MAX_ROWS + 1))
    raise TableError(Phrase("Row %(row)s has a quotation mark that is not closed where its cell ends.", row=row))


def find_separator(sample: str) -> str:
    """The one that gives most rows the same number of cells. For a single column, it is one that the text lacks."""
    rows = [line for line in sample.splitlines()[:SAMPLE_ROWS] if line.strip()]
    if rows[1:] and not set(rows[0]) & set(SEPARATORS) and all(map(is_one_number, rows[1:])):
        return "\x1f"
    shares = {separator: regularity(sample, separator) for separator in SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] else "\x1f"


def is_one_number(line: str) -> bool:
    return bool(GROUPED.fullmatch(line)) and not set(line) & set('\t;|"') and not re.search(r",\d{0,2},|, ", line)


def regularity(sample: str, separator: str) -> float:
    widths = [len(row) for row in islice(lines(sample, separator), SAMPLE_ROWS) if "".join(row).strip()]
    counts = Counter(width for width in widths if width > 1)
    if not counts or (widths[0] == 1 and counts.total() * 2 < len(widths) and 1 in widths[-2:]):
        return 0
    return max(counts.values()) / len(widths)


def is_regular(grid: Grid) -> bool:
    """Whether nearly all lines have the same number of cells, as prose with commas does not."""
    counts = Counter(count for count in grid.fields if count)
    width, count = counts.most_common(1)[0] if counts else (0, 0)
    return width > 1 and count > 1 and count >= 0.8 * counts.total()


def unmarked(cell: str) -> str:
    if found := AS_TEXT.fullmatch(cell):
        return Verbatim(found[1])
    return restore(cell)
