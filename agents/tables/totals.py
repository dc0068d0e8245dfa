"""Finds rows of totals and subtotals, which would be counted twice."""

import math
import re
from collections.abc import Collection
from itertools import accumulate, product
from typing import Any

from agents.tables.base import Grid, listed
from agents.tables.layout import Row, filled, is_filled, kind_of
from agents.tables.values import numbers

WORDS = r"(?:sub-?|grand )?tota(?:ls?|is|le|les|ux)|sum|soma|summe|gesamt|gesamtsumme|итого"
LABEL = re.compile(
    rf"(?:{WORDS})\b.{{0,40}}|.{{1,40}} (?:{WORDS}):?|.{{0,20}}(?:合计|总计|小计|合計|總計|小計):?", re.I
)
BARE_LABEL = re.compile(rf"(?:{WORDS}|total geral|合计|总计|小计|合計|總計|小計):?", re.I)


class Sums:
    """Running sums of the columns, with either decimal mark. Each is made when it is first needed."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.running: dict[tuple[int, str], list[float]] = {}

    def add_up(self, index: int, start: int = 0, without: Collection[int] = ()) -> bool:
        """Whether some number in the row at `index` is the sum of those above it, from `start` on."""
        for place, mark in product(filled(self.rows[index]), ".,"):
            if not (total := number(self.rows[index][place], mark)):
                continue
            if (place, mark) not in self.running:
                self.running[place, mark] = [0, *accumulate(number(row[place], mark) for row in self.rows)]
            sums = self.running[place, mark]
            added = sums[index] - sums[start] - sum(sums[each + 1] - sums[each] for each in without)
            if math.isclose(added, total, rel_tol=1e-9, abs_tol=0.0101 * (total != int(total))):
                return True
        return False


def drop(grid: Grid) -> None:
    """A row is a total if it says so, and either adds up or lacks the other cells that rows of data have."""
    rows, sums = grid.rows, Sums(grid.rows)
    found: set[int] = set()
    doubtful, start = [], 0
    for index in (index for index, row in enumerate(rows) if index and LABEL.fullmatch(label_of(row))):
        is_bare = bool(BARE_LABEL.fullmatch(label_of(rows[index])))
        own, usual = words(rows[index]), min(map(words, rows[max(start, index - 5) : index] or rows[:1]))
        is_sparse = own == 1 < usual
        if not is_bare and own >= max(2, usual):
            continue  # such as an order of the company Total Energies
        is_sum = sums.add_up(index, start) and (index - start > 1 or is_bare or is_sparse or bool(found))
        is_grand_total = index >= len(rows) - 3 and bool(found) and sums.add_up(index, without=found)
        if is_sum or is_grand_total or (is_bare and is_sparse):
            found.add(index)
            start = index + 1
        elif is_bare:
            doubtful.append(grid.numbers[index])
    if not found and len(rows) > 2 and is_unlabelled(rows[-1], rows[:-1]) and sums.add_up(len(rows) - 1):
        found.add(len(rows) - 1)
    if found:
        places = listed([grid.numbers[index] for index in sorted(found)])
        grid.notes.append(f"Rows of totals were left out: {places}. totals=True keeps them.")
    if doubtful:
        grid.notes.append(f"Rows that are named as totals but do not add up were kept: {listed(doubtful)}.")
    grid.drop(found)


def label_of(row: Row) -> str:
    for cell in row:
        if is_filled(cell):
            return cell.strip() if isinstance(cell, str) else ""
    return ""


def words(row: Row) -> int:
    return sum(kind_of(cell) in ("text", "date") for cell in row)


def is_unlabelled(row: Row, above: list[Row]) -> bool:
    return not words(row) and not is_filled(row[0]) and all(is_filled(each[0]) for each in above)


def number(cell: Any, mark: str) -> float:
    if isinstance(cell, str):
        found = numbers.parse(cell.strip())
        cell = found and found.value(mark)
    return cell or 0
