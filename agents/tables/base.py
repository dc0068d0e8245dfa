"""What the server and the confined process both know: the limits, the options and the error."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agents.text import clean, one_line, shorten
from agents.wording import Phrase, WordedError

MAX_BYTES = 25 * 2**20  # of what is read, and of a saved file
MAX_JSON_BYTES = 2 * MAX_BYTES  # of rows as JSON, which the server holds
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 5_000_000
ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how workbooks start
REFUSED = b"\0refused"  # before an error, in the process's output. No table or file starts with NUL


class TableError(WordedError):
    pass


@dataclass(frozen=True)
class Options:
    """What a caller can say about a table, where the file does not. docs/tables.md explains each."""

    sheet: str | int | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    as_text: list[str] = field(default_factory=list)
    as_number: list[str] = field(default_factory=list)
    hidden: bool = False
    totals: bool = False


@dataclass
class Grid:
    """Rows of cells, before or after their header and types are known."""

    rows: list[list[Any]]
    numbers: list[int]  # of each row, as the file's author sees them
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)  # of a workbook
    sheet: int = 0  # which of those this is
    units: dict[str, str] = field(default_factory=dict)  # by column: the sign that its numbers were written with
    hidden: int = 0  # rows that were left out, because the sheet hides them
    fields: list[int] = field(default_factory=list)  # of CSV: how many each line has, by the row's index

    def drop(self, indexes: set[int]) -> None:
        if indexes:
            self.rows = [row for index, row in enumerate(self.rows) if index not in indexes]
            self.numbers = [number for index, number in enumerate(self.numbers) if index not in indexes]


class Verbatim(str):
    """A cell that its author has marked as text."""

    __slots__ = ()


def is_workbook(data: bytes) -> bool:
    return data.startswith((ZIP, OLE))


def checked_options(given: dict[str, Any]) -> Options:
    is_valid: dict[str, Callable[[Any], bool]] = {
        "sheet": lambda value: type(value) in (str, int),
        "header": lambda value: type(value) is int and value >= 0,
        "separator": lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n',
        "decimal": lambda value: value in (".", ","),
        "day_first": lambda value: isinstance(value, bool),
        "as_text": is_names,
        "as_number": is_names,
        "hidden": lambda value: isinstance(value, bool),
        "totals": lambda value: isinstance(value, bool),
    }
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if name not in is_valid or not is_valid[name](value) or len(repr(value)) > 20_000:
            raise TableError(
                Phrase(
                    "%(option)s cannot be used. The options are like these: %(examples)s.",
                    option=shorten(f"{name}={value!r}", 80),
                    examples='sheet="Orders", header=3, separator=";", decimal=",", day_first=True, as_text=["zip"], '
                    'as_number=["price"], hidden=True, totals=True',
                )
            )
    return Options(**given)


def is_names(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TableError(
            Phrase(
                "The table is too large. The limits are %(rows)s rows, %(columns)s columns and %(cells)s cells.",
                rows=MAX_ROWS,
                columns=MAX_COLUMNS,
                cells=MAX_CELLS,
            )
        )


def too_large(limit: int) -> TableError:
    return TableError(Phrase("The data is larger than %(limit)s MiB. Use a part of it.", limit=limit // 2**20))


def quoted(value: object) -> str:
    """A name or a cell, for a note or an error."""
    return '"' + clean(shorten(one_line(str(value)), 60)) + '"'


def listed(values: list[Any], most: int = 10) -> str:
    """Texts are quoted, and numbers are not."""
    shown = ", ".join(quoted(value) if isinstance(value, str) else str(value) for value in values[:most])
    return shown + (f", … ({len(values)})" if len(values) > most else "")


def unique(names: list[str]) -> list[str]:
    """Names for columns: an empty one is made from its place, and a repeated one gets a number."""
    taken: dict[str, None] = {}
    given = set(names)
    for place, name in enumerate(names, 1):
        first = free = name or f"column {place}"
        count = 1
        while free in taken or (free != name and free in given):
            free = f"{first} {(count := count + 1)}"
        taken[free] = None
    return list(taken)


def no_column(name: object, columns: list[str]) -> TableError:
    return TableError(
        Phrase("There is no column %(name)s. The columns are %(names)s.", name=quoted(name), names=listed(columns, 50))
    )
