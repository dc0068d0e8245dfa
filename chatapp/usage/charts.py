"""The dashboards' charts: tables with bars in them, and sums over time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from django.utils.translation import gettext as _

from chatapp.usage.figures import at_least
from chatapp.usage.plots import Cell, Plot, Row

Span = tuple[date, date]

MAX_LINES = 25
MAX_SERIES = 5  # as many colours as can be told apart; the rest share a sixth


@dataclass(frozen=True)
class Column:
    label: str
    value: Callable[[Counter[str]], float | None]
    show: Callable[[float], str]
    bar: bool = False
    narrows: dict[str, str] = field(default_factory=dict)  # the filters that give just its rows
    missing: str = ""  # the sum that counts the parts of it that are unknown

    def text(self, sums: Counter[str]) -> str:
        value = self.value(sums)
        if sums[self.missing]:
            return at_least(self.show(value) if value else None)
        return "\N{EN DASH}" if value is None else self.show(value)


class Figure(NamedTuple):
    label: str
    text: str
    link: str
    width: str  # of its bar


class Table(NamedTuple):
    title: str
    key: str
    columns: list[Column]
    lines: list[tuple[str, list[Figure]]]
    left_out: int
    note: str = ""


def table(
    title: str,
    key: str,
    columns: list[Column],
    groups: Mapping[str, Counter[str]],
    link: Callable[[str, Column], str],
    labels: Mapping[str, str] | None = None,
) -> Table:
    """The greatest in the first column comes first. A line is headed by its name, unless `labels` has one for it."""
    values = {name: [column.value(sums) for column in columns] for name, sums in groups.items()}
    names = sorted(values, key=lambda name: ([-(value or 0) for value in values[name]], name))[:MAX_LINES]
    tops = [max((values[name][at] or 0 for name in names), default=0) or 1 for at in range(len(columns))]

    def figure(name: str, column: Column, value: float | None, top: float) -> Figure:
        width = f"{100 * (value or 0) / top:.1f}%" if column.bar else ""
        return Figure(column.label, column.text(groups[name]), link(name, column), width)

    lines = [
        (
            (labels or {}).get(name, name),
            [figure(name, *each) for each in zip(columns, values[name], tops, strict=True)],
        )
        for name in names
    ]
    return Table(title, key, columns, lines, len(values) - len(names))


def timeline(
    title: str,
    spans: list[Span],
    groups: Mapping[tuple[Span, str], Counter[str]],
    column: Column,
    link: Callable[[Span, str], str],
) -> Plot:
    """A stack for each span. The greatest names have a series each, and the rest share one."""
    totals = defaultdict[str, Counter[str]](Counter)
    for (_span, name), sums in groups.items():
        totals[name].update(sums)
    sizes = {name: column.value(sums) or 0 for name, sums in totals.items()}
    shown = [name for name in totals if sizes[name] or totals[name][column.missing]]
    names = sorted(filter(None, shown), key=lambda name: (-sizes[name], name))[:MAX_SERIES]
    others = len(shown) > len(names)
    series = {span: [Counter[str]() for _each in range(len(names) + others)] for span in spans}
    for (span, name), sums in groups.items():
        if name in shown:
            series[span][names.index(name) if name in names else -1].update(sums)

    def cell(sums: Counter[str], address: str) -> Cell:
        return Cell(column.value(sums), column.text(sums), address)

    def row(span: Span, parts: list[Counter[str]]) -> Row:
        links = [*(link(span, name) for name in names), ""]  # no filter gives Others
        return Row(label(span), list(map(cell, parts, links)), total=cell(sum(parts, Counter[str]()), link(span, "")))

    rows = [row(span, parts) for span, parts in series.items()]
    names += [_("Others")] * others
    return Plot(title, "stacked", _("Period"), names, rows, column.show, is_ordered=True, newest_first=True)


def label(span: Span) -> str:
    return span[0].isoformat() if span[0] == span[1] else span[0].isoformat()[:7]
