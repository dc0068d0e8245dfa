"""Figures laid out for the templates, which draw them as SVG. A chart of bars is also its own table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from django.utils.translation import gettext as _

from chatapp.usage.figures import at_least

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


class Part(NamedTuple):
    text: str
    link: str
    y: str
    height: str


class Stack(NamedTuple):
    label: str
    link: str
    text: str
    x: str
    parts: list[Part]


class Timeline(NamedTuple):
    title: str
    series: list[str]
    stacks: list[Stack]
    width: str
    top: str

    @classmethod
    def of(
        cls,
        title: str,
        spans: list[Span],
        groups: Mapping[tuple[Span, str], Counter[str]],
        column: Column,
        link: Callable[[Span, str], str],
    ) -> "Timeline":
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
        wholes = {span: sum(each, Counter[str]()) for span, each in series.items()}
        top, step = max(column.value(sums) or 0 for sums in wholes.values()), 100 / len(spans)
        stacks = [
            Stack(
                label(span),
                link(span, ""),
                column.text(wholes[span]),
                f"{(at + 0.1) * step:.2f}%",
                stacked(each, [*(link(span, name) for name in names), ""], top or 1, column),  # no filter gives Others
            )
            for at, (span, each) in enumerate(series.items())
        ]
        return cls(title, names + [_("Others")] * others, stacks, f"{0.8 * step:.2f}%", column.show(top))


def label(span: Span) -> str:
    return span[0].isoformat() if span[0] == span[1] else span[0].isoformat()[:7]


def stacked(series: list[Counter[str]], links: list[str], top: float, column: Column) -> list[Part]:
    shares = [100 * (column.value(sums) or 0) / top for sums in series]
    return [
        Part(column.text(sums), links[at], f"{100 - sum(shares[: at + 1]):.2f}%", f"{shares[at]:.2f}%")
        for at, sums in enumerate(series)
    ]
