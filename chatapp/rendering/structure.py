"""Rewrites the lists and tables in which Markdown would change a number or drop a cell.

The result is ordinary Markdown, so it serves both the page and an export.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import comrak

EXTENSIONS = comrak.ExtensionOptions()
EXTENSIONS.table = True
OPTIONS = comrak.RenderOptions()
OPTIONS.sourcepos = OPTIONS.escape = True

NUMBERED_LINE = re.compile(r"\n(([ \t>*+-]*+)(\d{1,9})[.)](?!\S)[ \t]*+)([ >*+-]*+\d++[.)] )?")
NUMBER = re.compile(r"[ \t]*(\d+)([.)])")
# Two numbered lists with nothing between them count as one.
LIST_TAG = re.compile(r'</ol>\n<ol[^>]*>|<(?P<list>/?[ou]l)|<li data-sourcepos="(?P<line>\d+):(?P<column>\d+)')
OTHER_DELIMITER = {".": ")", ")": "."}

DELIMITER_ROW = re.compile(r"[ \t>|:]*+-[ \t|:-]*+")
TABLE = re.compile(r"<table .*?</table>", re.DOTALL)
ROW = re.compile(r'<tr data-sourcepos="(\d+):')
CODE_SPAN = re.compile(r"`[^`]*+`")
BAR = re.compile(r"(?<!\\)\|")


class Item(NamedTuple):
    """An item of a numbered list, and where its `.` or `)` is."""

    number: int
    line: int
    column: int


def keep_structure(text: str) -> str:
    """The text with each item under its own number, and each cell in its table. Its lines must end in LF."""
    if not (may_be_renumbered(text) or may_lose_cells(text)):
        return text
    html, lines = comrak.render_markdown(text, EXTENSIONS, None, OPTIONS), text.split("\n")
    for items in numbered_lists(lines, html):
        split_list(lines, items)
    for table in TABLE.findall(html):
        columns = table.count("</th>")
        for line in (int(number) - 1 for number in ROW.findall(table)[1:]):
            lines[line] = fit_row(lines[line], columns)
    return "\n".join(lines)


def may_be_renumbered(text: str) -> bool:
    """A quick look, which spares most texts a second parse: not if each level counts up, an inner one from 1."""
    levels: list[tuple[str, int, int]] = []  # each one's last item: its indentation, number and text's column
    for marker, indentation, digits, inner_marker in NUMBERED_LINE.findall(f"\n{text}"):
        if inner_marker:
            return True
        while levels and len(indentation) < levels[-1][2]:
            if (last := levels.pop())[0] == indentation and last[1] + 1 == int(digits):
                break
            if len(last[0]) <= len(indentation) or not levels:
                return True
        else:
            if levels and digits != "1":
                return True
        levels.append((indentation, int(digits), len(marker)))
    return False


def may_lose_cells(text: str) -> bool:
    """A quick look, as above: only if some line has more cells than a delimiter row before it."""
    if "|" not in text:
        return False
    columns = len(text)
    for line in text.split("\n"):
        if not line:
            columns = len(text)
        elif line.count("|") >= columns and count_cells(line) > columns:
            return True
        elif "-" in line and DELIMITER_ROW.fullmatch(line):
            columns = min(columns, count_cells(line))
    return False


def numbered_lists(lines: list[str], html: str) -> Iterator[list[Item]]:
    open_lists: list[list[Item]] = []
    for tag in LIST_TAG.finditer(html):
        if tag["list"] in ("ol", "ul"):
            open_lists.append([])
        elif tag["list"] and (items := open_lists.pop()):
            yield items
        elif tag["line"] and (marker := NUMBER.match(lines[line := int(tag["line"]) - 1], int(tag["column"]) - 1)):
            open_lists[-1].append(Item(int(marker[1]), line, marker.start(2)))


def split_list(lines: list[str], items: list[Item]) -> None:
    """Markdown counts up from a list's first number. So where the numbers do not, a new list has to start.

    A change between `1.` and `1)` starts one, and both are drawn alike. A list that has 1 for each of its numbers
    is Markdown's way of asking to have them counted.
    """
    if all(item.number == 1 for item in items):
        return
    delimiter = lines[items[0].line][items[0].column]
    for previous, (number, line, column) in pairwise(items):
        if number != previous.number + 1:
            delimiter = OTHER_DELIMITER[delimiter]
        lines[line] = lines[line][:column] + delimiter + lines[line][column + 1 :]


def fit_row(row: str, columns: int) -> str:
    """Markdown drops the cells beyond the header's. So surplus bars become text: first those in code, then the last."""
    if count_cells(row) > columns:
        row = CODE_SPAN.sub(lambda code: BAR.sub(r"\\|", code[0]), row)
    if (surplus := count_cells(row) - columns) <= 0:
        return row
    pieces = BAR.split(row.rstrip(" \t"))
    if not pieces[-1]:
        pieces.pop()
    return "|".join(pieces[:-surplus]) + "".join(f"\\|{piece}" for piece in pieces[-surplus:]) + " |"


def count_cells(row: str) -> int:
    row = row.lstrip(" \t>").rstrip(" \t").replace("\\|", "_")
    return row.count("|") + 1 - row.startswith("|") - row.endswith("|")
