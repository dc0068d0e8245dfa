"""The charts that code has asked for, from what `agents.tables.chart_data` stored."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.utils.formats import number_format

from chatapp.calls.models import ToolCall
from chatapp.common.visible import in_order
from chatapp.conversations.models import File
from chatapp.conversations.storage.files import bytes_of
from chatapp.usage.plots import Cell, Plot, Row

MONTH = re.compile(r"(\d{4})-(\d\d)")
PLAIN_RANGE = (1e-9, 1e15)  # beyond it, numbers have an exponent


def charts_of(call: ToolCall) -> list[Plot]:
    ids = [each["id"] for each in call.files_of_kind(File.Kind.CHART)]
    return [plot_of(file) for file in sorted(File.objects.filter(pk__in=ids), key=lambda file: ids.index(str(file.pk)))]


def plot_of(file: File) -> Plot:
    chart = json.loads(bytes_of(file))
    kind, (key, *names), rows = chart["kind"], map(in_order, chart["columns"]), chart["rows"]
    keys = [row[0] for row in rows]
    is_numeric = not any(isinstance(each, str) for each in keys)
    positions = keys if is_numeric else moments(keys)
    places = [min(2, max(decimals(row[at]) for row in rows)) for at in range(1, len(names) + 1)]
    plotted = [
        Row(
            in_order(label) if isinstance(label, str) else as_key(label),
            [Cell(value, figure(value, least)) for value, least in zip(values, places, strict=True)],
            positions[index] if positions and kind != "bar" else None,
        )
        for index, (label, *values) in enumerate(rows)
    ]
    is_ordered = bool(positions) and (kind != "bar" or sorted(positions) in (positions, positions[::-1]))
    return Plot(in_order(chart["title"]), kind, key, names, plotted, figure, as_key if is_numeric else None, is_ordered)


def moments(labels: Sequence[Any]) -> list[float]:
    """Where ISO months, days or times lie on a line. It is empty if the labels are anything else."""
    if not all(isinstance(label, str) for label in labels):
        return []
    if all(months := [MONTH.fullmatch(label) for label in labels]):
        return [12 * int(month[1]) + int(month[2]) for month in months if month]
    try:
        times = list(map(datetime.fromisoformat, labels))
    except ValueError:
        return []
    return [each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in times]


def exact(value: float) -> Decimal:
    """The number as a Decimal, without the noise in the last digits of a sum of floats."""
    return Decimal(value) if isinstance(value, int) else Decimal(f"{value:.14g}")


def decimals(value: float | None) -> int:
    return max(0, -int(exact(value or 0).as_tuple().exponent))


def figure(value: float | None, least: int = 0, *, grouped: bool = True) -> str:
    """The number as the reader's language writes it, with at least `least` decimals."""
    if value is None:
        return "\N{EN DASH}"
    if value and not PLAIN_RANGE[0] <= abs(value) < PLAIN_RANGE[1]:
        return f"{value:.14g}"
    return number_format(exact(value), max(least, decimals(value)), force_grouping=grouped)


def as_key(value: float | None) -> str:
    """A year or an id is not written as 2,024."""
    return figure(value, grouped=False)
