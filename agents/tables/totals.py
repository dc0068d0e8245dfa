"""Finds rows of totals and subtotals, which would be counted twice."""

import math
import re
from typing import Any

from agents.tables.base import Grid, listed
from agents.tables.layout import Row, filled, is_filled, kind_of
from agents.tables.values import numbers

WORDS = r"(?:sub-?|grand )?tota(?:ls?|is|le|les|ux)|sum|soma|summe|gesamt|gesamtsumme|итого"
LABEL = re.compile(
    rf"(?:{WORDS})\b.{{0,40}}|.{{1,40}} (?:{WORDS}):?|.{{0,20}}(?:合计|总计|小计|合計|總計|小計):?", re.I
)
BARE_LABEL = re.compile(rf"(?:{WORDS}|total geral|合计|总计|小计|合計|總計|小計):?", re.I)
MAX_LABELLED = 2000  # more rows with such a label are data


def drop(grid: Grid) -> None:
    """A row is a total if it says so, and either adds up or lacks the other cells that rows of data have."""
    labelled = [index for index, row in enumerate(grid.rows) if index and LABEL.fullmatch(label_of(row))]
    found: set[int] = set()
    doubtful, start = [], 0
    for index in labelled if len(labelled) <= MAX_LABELLED else ():
        row, is_last = grid.rows[index], index >= len(grid.rows) - 3
        is_bare = bool(BARE_LABEL.fullmatch(label_of(row)))
        above = grid.rows[start:index]
        is_sum = adds_up(row, above) and (len(above) > 1 or is_bare or bool(found) or is_sparse(row, above))
        if is_last and found and not is_sum:
            is_sum = adds_up(row, [each for at, each in enumerate(grid.rows[:index]) if at not in found])
        if is_sum or (is_bare and is_sparse(row, above or grid.rows[:1])):
            found.add(index)
            start = index + 1
        elif is_bare:
            doubtful.append(grid.numbers[index])
    if not found and len(grid.rows) > 2 and is_unlabelled_total(grid.rows[-1], grid.rows[:-1]):
        found.add(len(grid.rows) - 1)
    if found:
        rows = listed([grid.numbers[index] for index in sorted(found)])
        grid.notes.append(f"Rows of totals were left out: {rows}. totals=True keeps them.")
    if doubtful:
        grid.notes.append(f"Rows that are named as totals but do not add up were kept: {listed(doubtful)}.")
    grid.drop(found)


def label_of(row: Row) -> str:
    for cell in row:
        if is_filled(cell):
            return cell.strip() if isinstance(cell, str) else ""
    return ""


def is_sparse(row: Row, above: list[Row]) -> bool:
    """Whether it has no text beside its label, where the rows above have."""

    def words(each: Row) -> int:
        return sum(kind_of(cell) in ("text", "date") for cell in each)

    return words(row) == 1 and all(words(each) > 1 for each in above[-5:])


def is_unlabelled_total(row: Row, above: list[Row]) -> bool:
    only_numbers = all(kind_of(row[place]) == "number" for place in filled(row))
    return only_numbers and not is_filled(row[0]) and all(is_filled(each[0]) for each in above) and adds_up(row, above)


def adds_up(row: Row, above: list[Row]) -> bool:
    """Whether some number of the row is the sum of those above it, with either decimal mark."""
    for place in filled(row):
        for mark in ".,":
            if total := number(row[place], mark):
                added = sum(number(each[place], mark) for each in above)
                if math.isclose(added, total, rel_tol=1e-9, abs_tol=0.0101 * (total != int(total))):
                    return True
    return False


def number(cell: Any, mark: str) -> float:
    if isinstance(cell, str):
        found = numbers.parse(cell.strip())
        cell = found and found.value(mark)
    return cell or 0
