"""Rows that hold what the product would never have written. A reviewer must still get to see them, and the rest."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any
from uuid import UUID

from django.db.models import Model, TextField
from django.db.models.functions import Cast

from chatapp.db.unreadable import UNREADABLE

YEARS = range(1970, 3000)  # near the calendar's ends, a change of time zone overflows
# The columns that are not named as their fields. One that is, in some other table, keeps its name there.
SOURCES = {"id": "pk", "user": "user__username", "tool": "name", "conversation": "conversation_id", "message": "batch"}


def as_stored(model: type[Model], pk: Any, columns: Iterable[str]) -> dict[str, Any]:
    """The row's own text for each of these columns, undecoded. A column that its table lacks is None."""
    fields, row = {"pk", *(field.name for field in model._meta.fields)}, dict.fromkeys(columns)
    paths = {name: path for name in row for path in (name, SOURCES.get(name, name)) if path.split("__")[0] in fields}
    texts = model._default_manager.filter(pk=pk).values_list(*map(as_text, paths.values())).first()
    row |= zip(paths, texts or (), strict=False)
    for name in row.keys() & {"conversation", "message"}:
        with suppress(*UNREADABLE):
            row[name] = UUID(row[name])  # SQLite stores no hyphens, and a link needs them
    return row | {"id": pk, "unreadable": True}


def as_text(column: Any) -> Cast:
    return Cast(column, TextField())


def time_in(text: str) -> datetime | None:
    """Reads a time that was selected `as_text`. With None, it is no time."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC) if time.year in YEARS else None


def check_times(values: Iterable[object]) -> None:
    """Raises ValueError for a date among these that a page could not show."""
    if any(isinstance(each, date) and each.year not in YEARS for each in values):
        raise ValueError("A time is out of range.")
