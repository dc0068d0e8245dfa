"""One sheet: its values, what its author sees besides, and both as CSV."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from agents.attachments.marks import Mark, linked, marked
from agents.attachments.sheets.formats import formatted, spelt

MAX_COLUMNS = 16_384


@dataclass
class Sheet:
    """Rows and columns count from 0."""

    cells: dict[int, dict[int, object]]
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)  # lines to follow the rows

    def value(self, row: int, column: int) -> object:
        return self.cells.get(row, {}).get(column)

    def put(self, row: int, column: int, value: object) -> None:
        self.cells.setdefault(row, {})[column] = value

    def style(self, row: int, column: int, form: str, *, struck: bool) -> None:
        if (value := self.value(row, column)) is None:
            return
        if form and isinstance(value, int | float) and not isinstance(value, bool):
            value = formatted(value, form)
        self.cells[row][column] = marked(spelt(value), [Mark.STRUCK]) if struck else value

    def link(self, row: int, column: int, address: str) -> None:
        if address and (value := self.value(row, column)) is not None:
            self.put(row, column, linked(spelt(value), address))

    def note(self, row: int, column: int, text: str) -> None:
        """Writes a note into its cell, since a model cannot count its way to row 400."""
        value = self.value(row, column)
        self.put(row, column, f"{'' if value is None else spelt(value)} [Note: {' '.join(text.split())}]".lstrip())

    def hide_columns(self, first: int, last: int) -> None:
        self.hidden_columns.update(range(first, min(last + 1, MAX_COLUMNS)))

    def lines(self) -> Iterator[str]:
        """A hidden row is marked at its start, and a hidden column in its first cell."""
        unmarked = set(self.hidden_columns)
        for number in range(max(self.cells, default=-1) + 1):
            row, line = self.cells.get(number, {}), io.StringIO()
            texts = [spelt(row.get(column, "")) for column in range(max(row, default=-1) + 1)]
            for column in unmarked.intersection(row):
                texts[column] = f"[hidden column] {texts[column]}"
                unmarked.remove(column)
            if texts and number in self.hidden_rows:
                texts[0] = f"[hidden row] {texts[0]}"
            csv.writer(line).writerow(texts)
            yield line.getvalue().removesuffix("\r\n") + "\n"
        yield from (f"{remark}\n" for remark in self.remarks)
