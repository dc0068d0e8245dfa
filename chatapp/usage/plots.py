"""A chart of bars, lines or points with its axes, laid out for parts/chart.html. Places are percentages.

The dashboards and the charts that code asks for are both drawn from a `Plot`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from agents.text import shorten

Scale = Callable[[float], float]

STEPS = 5  # about as many on an axis
WIDE, NARROW = 80, 32  # characters that fit under a plot, side by side
SLANTED_WIDE, SLANTED_NARROW = 40, 14  # slanted labels that fit
SLANTED_CHARACTERS = 13
BAR_SHARE = 0.8  # of a row's width
MAX_BAR_WIDTH = 12
MAX_DOTS = 60  # a line of more points has no dot on each


class Cell(NamedTuple):
    value: float | None
    text: str
    link: str = ""


class Row(NamedTuple):
    label: str
    cells: list[Cell]  # one for each series
    x: float | None = None  # if the rows are not simply evenly spaced
    total: Cell | None = None


class Mark(NamedTuple):
    """A bar, or a dot if it has no width."""

    title: str
    x: str
    y: str
    width: str = ""
    height: str = ""


class Series(NamedTuple):
    name: str
    marks: list[Mark]
    lines: list[str]  # the points of each unbroken stretch


class Label(NamedTuple):
    text: str
    x: str
    is_optional: bool  # a narrow plot has no room for it


@dataclass
class Plot:
    title: str
    kind: str  # "bar", "stacked", "line" or "scatter"
    key: str  # the name of the x axis
    names: list[str]  # of the series
    rows: list[Row]
    show: Callable[[float], str]  # a figure on the y axis
    show_x: Callable[[float], str] | None = None  # if the x axis is one of numbers
    is_ordered: bool = False  # the reader can tell the labels that are left out, as of days
    newest_first: bool = False  # in the table

    def __post_init__(self) -> None:
        self.has_bars = self.kind in ("bar", "stacked")
        values = [cell.value for row in self.rows for cell in row.cells if cell.value is not None]
        if self.kind == "stacked":
            values = [sum(cell.value or 0 for cell in row.cells) for row in self.rows]
        self.ticks = ticks([*values, 0] if self.has_bars or not values else values)
        self.y = scale(self.ticks[-1], self.ticks[0])
        xs = [row.x for row in self.rows if row.x is not None]
        self.x_ticks = ticks(xs) if xs and self.show_x else []
        self.places: Sequence[float | None] = [100 * (at + 0.5) / len(self.rows) for at in range(len(self.rows))]
        if xs:
            self.x = scale(min(self.x_ticks or xs), max(self.x_ticks or xs), margin=6)
            self.places = [None if row.x is None else self.x(row.x) for row in self.rows]

    @property
    def y_labels(self) -> list[str]:
        """The labels of the vertical axis, from the top, evenly spaced."""
        return [self.show(tick) for tick in reversed(self.ticks)]

    @property
    def rules(self) -> list[tuple[str, bool]]:
        """The height of each horizontal line, and whether it is that of zero."""
        return [(percent(self.y(tick)), tick == 0) for tick in self.ticks]

    @property
    def table(self) -> list[Row]:
        return self.rows[::-1] if self.newest_first else self.rows

    @property
    def slant(self) -> str:
        """Where the labels under the plot are slanted: "always", only where it is "narrow", or "never"."""
        length = len(self.rows) * (max((width_of(row.label) for row in self.rows), default=0) + 1)
        if self.x_ticks or length <= NARROW or (self.is_ordered and not (self.kind == "bar" and len(self.rows) <= 12)):
            return "never"
        return "narrow" if length <= WIDE else "always"

    @property
    def x_labels(self) -> list[Label]:
        """As many labels of the horizontal axis as have room."""
        if self.x_ticks and self.show_x:
            labels = [(self.x(tick), self.show_x(tick)) for tick in self.x_ticks]
        else:
            labels = [(x, row.label) for x, row in zip(self.places, self.rows, strict=True) if x is not None]
        if self.slant == "never":
            length = max((width_of(text) for _x, text in labels), default=0) + 1
            wide, narrow = WIDE / length, NARROW / length
        else:
            wide, narrow = SLANTED_WIDE, SLANTED_NARROW
            labels = [(x, shorten(text, SLANTED_CHARACTERS)) for x, text in labels]
        shown = list(spaced(sorted(labels), 100 / wide))
        needed = set(spaced(shown, 100 / narrow))
        return [Label(text, percent(x), (x, text) not in needed) for x, text in shown]

    @property
    def series(self) -> list[Series]:
        draw = self.bars if self.has_bars else self.points
        return [draw(index, name) for index, name in enumerate(self.names)]

    def bars(self, index: int, name: str) -> Series:
        beside = 1 if self.kind == "stacked" else len(self.names)
        width = min(MAX_BAR_WIDTH, 100 * BAR_SHARE / len(self.rows) / beside)
        marks = []
        for row, place in zip(self.rows, self.places, strict=True):
            if (value := row.cells[index].value) and place is not None:
                base = sum(cell.value or 0 for cell in row.cells[:index]) if self.kind == "stacked" else 0
                top, bottom = sorted((self.y(base), self.y(base + value)))
                left = place + width * (index % beside - beside / 2)
                marks.append(Mark(self.title_of(row, index), *map(percent, (left, top, width, bottom - top))))
        return Series(name, marks, [])

    def points(self, index: int, name: str) -> Series:
        """A missing value breaks a line."""
        placed = [(x, row) for x, row in zip(self.places, self.rows, strict=True) if x is not None]
        placed.sort(key=lambda each: each[0])
        marks, lines = [], []
        for is_missing, stretch in groupby(placed, key=lambda each: each[1].cells[index].value is None):
            points = [] if is_missing else [(x, self.y(row.cells[index].value or 0), row) for x, row in stretch]
            if self.kind == "line" and len(points) > 1:
                lines.append(" ".join(f"{x:.2f},{y:.2f}" for x, y, _row in points))
            if self.kind == "scatter" or len(placed) <= MAX_DOTS or len(points) == 1:
                marks += [Mark(self.title_of(row, index), percent(x), percent(y)) for x, y, row in points]
        return Series(name, marks, lines)

    def title_of(self, row: Row, index: int) -> str:
        return f"{row.label} · {self.names[index]}: {row.cells[index].text}"


def ticks(values: Sequence[float]) -> list[float]:
    """Round numbers, evenly spaced, that enclose the values. They are whole if the values are."""
    low, high = (Decimal(f"{each:.12g}") for each in (min(values), max(values)))
    if low == high:
        low, high = min(low, Decimal(0)), max(high, Decimal(low == 0))
    rough = (high - low) / STEPS
    step = next(size for factor in (1, 2, 5, 10) if (size := Decimal(factor).scaleb(rough.adjusted())) >= rough)
    if all(value == int(value) for value in values):
        step = max(step, Decimal(1))
    return [float(step * count) for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


def scale(start: float, end: float, margin: float = 0) -> Scale:
    if start == end:
        return lambda _value: 50
    return lambda value: margin + (100 - 2 * margin) * min(1, max(0, (value - start) / (end - start)))


def spaced(labels: list[tuple[float, str]], gap: float) -> Iterator[tuple[float, str]]:
    last = -math.inf
    for label in labels:
        if label[0] - last >= gap - 1e-6:
            last = label[0]
            yield label


def width_of(text: str) -> int:
    """The text's width, in Latin letters. A Chinese character takes two."""
    return len(text) + sum(character >= "\u2e80" for character in text)


def percent(value: float) -> str:
    return f"{value:.2f}%"
