"""What a sheet's author sees beside its values: hidden rows, and formats that change what a cell means.

Calamine gives none of this, and openpyxl takes ten times as long, so the few attributes are read from the XML.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from lxml import etree

from agents.tables.base import Grid, Verbatim, listed

TEXT = "@"
PADDED = re.compile(r"0(?:0|[-/ ]|\\.)*0")  # postcodes and the like
CURRENCY = re.compile(r"\[\$([^\]-]+)|\"([A-Z]{3}|[A-Z]?[$€£¥₹])\s?\"|(?<!\[)([$€£¥₹])")
ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def apply(grid: Grid, archive: ZipFile | None, sheet: str, *, keep_hidden: bool) -> None:
    parts = archive.namelist() if archive else []
    if archive and "xl/workbook.xml" in parts:
        hidden = apply_xlsx(grid, archive, sheet)
    elif archive and "content.xml" in parts:
        hidden = apply_ods(grid, archive, sheet)
    else:
        grid.notes.append("In this format, hidden rows are read too, and zeros that a cell's format adds are not.")
        return
    hidden = {index for index in hidden if any(cell != "" for cell in grid.rows[index])}
    if hidden and not keep_hidden:
        numbers = listed(sorted(index + 1 for index in hidden))
        grid.notes.append(f"Hidden or filtered rows were left out: {numbers}. hidden=True keeps them.")
        grid.drop(hidden)
        grid.hidden = len(hidden)


def elements(archive: ZipFile, part: str, tag: str) -> Iterator[Any]:
    with archive.open(part) as file:
        for _, element in etree.iterparse(file, tag=tag, resolve_entities=False):
            yield element
            element.clear()


def apply_xlsx(grid: Grid, archive: ZipFile, sheet: str) -> set[int]:
    """Applies the formats, and gives the indexes of the hidden rows."""
    formats = meaningful_formats(archive)
    hidden, unsaved, number = set(), [], 0
    currencies: dict[int, set[str]] = defaultdict(set)
    for row in elements(archive, sheet_part(archive, sheet), "{*}row"):
        number = int(row.get("r", number + 1))
        if any(formula.getnext() is None or is_unsaved(formula) for formula in row.iter("{*}f")):
            unsaved.append(number)
        if number > len(grid.rows):
            continue
        if row.get("hidden") in ("1", "true"):
            hidden.add(number - 1)
        values = grid.rows[number - 1]
        for place, cell in enumerate(row if formats else ()):
            if (form := formats.get(cell.get("s"))) and (column := column_of(cell.get("r"), place)) < len(values):
                values[column] = formatted(values[column], form)
                if isinstance(values[column], int | float) and (sign := CURRENCY.search(form)):
                    currencies[column].add(sign[sign.lastindex or 0])
    if unsaved:
        grid.notes.append(f"Formulas have no saved value, and were read as empty, in rows {listed(unsaved)}.")
    grid.notes += [
        f"The sheet's column {column + 1} mixes currencies: {listed(sorted(signs))}."
        for column, signs in currencies.items()
        if len(signs) > 1
    ]
    return hidden


def is_unsaved(formula: Any) -> bool:
    return not formula.getnext().text and formula.getparent().get("t") not in ("str", "inlineStr")


def sheet_part(archive: ZipFile, sheet: str) -> str:
    links = {
        link.get("Id"): link.get("Target")
        for link in elements(archive, "xl/_rels/workbook.xml.rels", "{*}Relationship")
    }
    targets = {
        each.get("name"): links.get(value)
        for each in elements(archive, "xl/workbook.xml", "{*}sheet")
        for key, value in each.items()
        if key.endswith("}id")
    }
    return posixpath.normpath(posixpath.join("/xl", targets[sheet])).removeprefix("/")


def meaningful_formats(archive: ZipFile) -> dict[str, str]:
    """By the index of a cell's style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    codes = {
        each.get("numFmtId"): each.get("formatCode", "") for each in elements(archive, "xl/styles.xml", "{*}numFmt")
    }
    codes["49"] = TEXT
    used = [
        codes.get(style.get("numFmtId"), "")
        for each in elements(archive, "xl/styles.xml", "{*}cellXfs")
        for style in each
    ]
    return {
        str(index): code
        for index, code in enumerate(used)
        if code == TEXT or PADDED.fullmatch(code) or CURRENCY.search(code)
    }


def column_of(address: str | None, place: int) -> int:
    if not address:
        return place
    column = 0
    for letter in address.rstrip("0123456789"):
        column = column * 26 + ord(letter) - ord("A") + 1
    return column - 1


def formatted(value: Any, form: str) -> Any:
    if form == TEXT and isinstance(value, str):
        return Verbatim(value) if value else value
    if type(value) is int and value >= 0 and PADDED.fullmatch(form):
        digits = f"{value:0{form.count('0')}}"
        places = iter(digits)
        fits = len(digits) == form.count("0")
        return Verbatim(re.sub("0", lambda _: next(places), form.replace("\\", "")) if fits else digits)
    return value


def apply_ods(grid: Grid, archive: ZipFile, sheet: str) -> set[int]:
    """OpenDocument stores the text that each cell shows, which has any leading zeros."""
    hidden: set[int] = set()
    index = 0
    for row in elements(archive, "content.xml", ODS + "table-row"):
        if next(row.iterancestors(ODS + "table")).get(ODS + "name") != sheet:
            continue
        indexes = range(index, min(index + int(row.get(ODS + "number-rows-repeated", 1)), len(grid.rows)))
        index = max(index, indexes.stop)
        if row.get(ODS + "visibility", "visible") != "visible":
            hidden.update(indexes)
        column = 0
        for cell in row:
            end = column + int(cell.get(ODS + "number-columns-repeated", 1))
            if re.fullmatch(r"0\d[\d-]*", shown := cell.findtext("{*}p") or "") and shown.count("-") < 2:
                for values in (grid.rows[each] for each in indexes):
                    values[column:end] = [Verbatim(shown) if type(old) is int else old for old in values[column:end]]
            column = end
    return hidden
