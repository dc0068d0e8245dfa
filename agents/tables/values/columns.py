"""Gives each column one type. All its cells have a say, and where they leave a doubt, so do the other columns."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agents.tables.base import Grid, Options, TableError, Verbatim, listed, no_column, quoted
from agents.tables.values import dates, numbers, remarks
from agents.wording import Phrase

MISSING = re.compile(r"(?i:n/?a|n\.a\.|nan|null|none|[-+]?inf(?:inity)?)|[-\u2013\u2014]+|\\N|#[A-Z/0]+[!?]|#N/A")
TRUTH = {"true": True, "false": False}
IDENTIFIER_NAME = re.compile(
    r"(?:^|[\W_])(?:id|ip|code|código|sku|zip|postcode|cep|cpf|cnpj|phone|tel|telefone|version|versão|section)$", re.I
)
DATE_NAME = re.compile(r"(?:^|[\W_])date(?:$|[\W_])|(?-i:[a-z]Date$)|^day$|[ _](?:at|on)$|日期", re.I)
IP_ADDRESS = re.compile(r"(?:[12]?\d?\d\.){3}[12]?\d?\d")
SPACES = str.maketrans("\xa0\u202f", "  ", "\0\ufeff")


@dataclass
class Column:
    name: str
    cells: list[Any]
    texts: list[str]  # its distinct texts that may be something else
    kind: str = "text"  # or "number", "date" or "truth"
    # What each text is by the first way of writing (a decimal point; the day first), and by the second.
    readings: dict[str, Any] = field(default_factory=dict)

    def ways(self) -> set[int]:
        """The ways of writing that fit all its cells."""
        return {way for way in (0, 1) if all(each[way] is not None for each in self.readings.values())}


def convert(table: Grid, options: Options, *, strict: bool = True, from_json: bool = False) -> None:
    """JSON has types of its own, so there only dates are read, and the columns of `as_number`."""
    for name in [*options.as_text, *options.as_number]:
        if name not in table.columns:
            raise no_column(name, table.columns)
    columns = [
        examine(name, list(cells), options, from_json=from_json)
        for name, cells in zip(table.columns, zip(*table.rows, strict=True), strict=False)
    ]
    for column in columns:
        try:
            if column.kind != "text":
                settle(column, columns, table, options)
        except TableError:
            if strict:
                raise
        if strict and column.name not in options.as_text:
            if not from_json and column.name not in options.as_number:
                read_serial_dates(column, table)
            table.notes += remarks.on(column.name, column.cells, table.numbers)
    if columns:
        table.rows = list(map(list, zip(*(column.cells for column in columns), strict=True)))


def examine(name: str, cells: list[Any], options: Options, *, from_json: bool) -> Column:
    if name in options.as_number:
        cells = [str(cell).strip() or None if isinstance(cell, str) else cell for cell in cells]
    if not from_json:
        cells = list(map(tidy, cells))
    if name in options.as_text:
        return Column(name, [None if cell is None else str(cell) for cell in cells], [])
    column = Column(name, cells, list(dict.fromkeys(cell for cell in cells if type(cell) is str)))
    if name in options.as_number:
        return as_numbers(column)
    if from_json:
        fits(column, "date", dates.parse)
    elif not any(type(cell) is Verbatim for cell in cells):
        find_kind(column)
    return column


def find_kind(column: Column) -> None:
    if not is_identifier(column) and fits(column, "number", numbers.parse):
        if len({each.unit for each in column.readings.values()} - {""}) > 1:
            column.kind = "text"
    elif not fits(column, "date", dates.parse):
        fits(column, "truth", lambda text: (TRUTH[text.lower()],) * 2 if text.lower() in TRUTH else None)


def tidy(cell: Any) -> Any:
    if type(cell) is not str:
        return None if isinstance(cell, float) and not math.isfinite(cell) else cell
    if not cell.isascii() or "\0" in cell:
        cell = unicodedata.normalize("NFC", cell.translate(SPACES))
    return cell.strip() or None


def is_identifier(column: Column) -> bool:
    """Whether a number would lose something: version 1.10 is not 1.1."""
    if IDENTIFIER_NAME.search(column.name) and not all(re.fullmatch(r"\d+(\.0)?", text) for text in column.texts):
        return True
    return bool(column.texts) and all(map(IP_ADDRESS.fullmatch, column.texts))


def fits(column: Column, kind: str, parse: Callable[[str], Any]) -> bool:
    """Gives the column this kind if each text is of it or stands for a missing value, and says whether it did."""
    readings = {}
    for text in column.texts:
        if reading := parse(text):
            readings[text] = reading
        elif not MISSING.fullmatch(text):
            return False
    if not readings and not (kind == "number" and any(type(cell) in (int, float) for cell in column.cells)):
        return False
    column.kind, column.readings = kind, readings
    return True


def as_numbers(column: Column) -> Column:
    """Leading zeros and a unit are dropped, and what is still no number is missing."""
    for text in column.texts:
        bare = re.sub(r"^0+(?=\d)|(?<=\d) [^\d\s]+$", "", text)
        if reading := numbers.parse(text) or numbers.parse(bare):
            column.readings[text] = reading
        elif bare.isdecimal() and len(bare) < numbers.MAX_CHARACTERS:
            column.readings[text] = numbers.Number(int(bare), int(bare))
    column.kind = "number"
    return column


def settle(column: Column, columns: list[Column], table: Grid, options: Options) -> None:
    """Replaces the column's texts with their values."""
    way = choose_way(column, columns, table, options)
    values = {text: reading[way] for text, reading in column.readings.items()}
    name = quoted(column.name)
    if missing := [text for text in column.texts if text not in values]:
        table.notes.append(f"In {name}, these were read as empty: {listed(missing)}.")
    if column.kind == "number":
        for unit in sorted({each.unit for each in column.readings.values()} - {""}):
            table.units[column.name] = unit
            table.notes.append(f"In {name}, 15% is read as 0.15." if unit == "%" else f"{name} is in {unit}.")
    if column.kind == "date" and any(each.has_short_year for each in column.readings.values()):
        table.notes.append(f"In {name}, two-digit years were read as 1969 to 2068.")
    column.cells = [values.get(cell) if type(cell) is str else cell for cell in column.cells]


def read_serial_dates(column: Column, table: Grid) -> None:
    """A spreadsheet's dates that have lost their format are counts of days."""
    if column.kind == "number" and DATE_NAME.search(column.name):
        days = {cell: dates.from_serial(cell) for cell in set(column.cells) - {None}}
        if all(days.values()):
            name, (count, day) = quoted(column.name), min(days.items())
            table.notes.append(f"In {name}, {count} was read as {day}. as_number=[{name}] keeps the numbers.")
            column.cells = list(map(days.get, column.cells))


def choose_way(column: Column, columns: list[Column], table: Grid, options: Options) -> int:
    doubtful = [text for text, each in column.readings.items() if each[0] != each[1]]
    if not doubtful:
        return 0
    is_number = column.kind == "number"
    choices = ['decimal="."', 'decimal=","'] if is_number else ["day_first=True", "day_first=False"]
    given = {".": 0, ",": 1, True: 0, False: 1}.get(options.decimal if is_number else options.day_first)
    ways = column.ways()
    if not ways:
        one, other = (next(text for text in doubtful if column.readings[text][way] is None) for way in (0, 1))
        raise TableError(
            Phrase(
                "The column %(name)s is written in two ways: %(one)s and %(other)s. Pass %(as_text)s, and convert it.",
                name=quoted(column.name),
                one=quoted(one),
                other=quoted(other),
                as_text=f"as_text=[{quoted(column.name)}]",
            )
        )
    if len(ways) == 1:
        return ways.pop()
    if given is not None:
        return given
    witnesses = {
        way: each.name for each in columns if each.kind == column.kind and len(fit := each.ways()) == 1 for way in fit
    }
    if len(witnesses) == 1:
        [(way, witness)] = witnesses.items()
        table.notes.append(f"{quoted(column.name)} was read with {choices[way]}, as {quoted(witness)} is written.")
        return way
    reading = column.readings[doubtful[0]]
    raise TableError(
        Phrase(
            "The column %(name)s is ambiguous: %(cell)s in row %(row)s can be %(one)s or %(other)s. "
            "Pass %(first)s for the first, %(second)s for the second, or %(as_text)s.",
            name=quoted(column.name),
            cell=quoted(doubtful[0]),
            row=table.numbers[column.cells.index(doubtful[0])],
            one=str(reading[0]),
            other=str(reading[1]),
            first=choices[0],
            second=choices[1],
            as_text=f"as_text=[{quoted(column.name)}]",
        )
    )
