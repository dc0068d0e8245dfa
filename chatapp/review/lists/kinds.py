"""The lists that can be filtered, paged and exported."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.contrib.admin.utils import get_fields_from_path
from django.core.exceptions import ValidationError
from django.db.models import DateTimeField, Q, Subquery
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from chatapp.accounts.credentials import Credential
from chatapp.conversations.display.listing import bad_cursor
from chatapp.db.unreadable import load_each
from chatapp.review import access, unreadable
from chatapp.review.lists import filters, rows
from chatapp.review.lists.filters import Filters
from chatapp.review.lists.query_plans import Rows
from chatapp.review.lists.rows import Row
from chatapp.usage.models import ModelUse, ToolUse

PAGE = 50
BATCH = 250


@dataclass(frozen=True)
class List:
    name: str
    title: StrOrPromise
    form: type[Filters]
    load: Callable[[list[Any]], list[Row]]
    columns: list[str]
    order: str  # the latest comes first
    viewer: Callable[[Credential], access.Viewer] = access.reviewer
    add_extracts: Callable[[list[Row], str], None] | None = None  # of where a search found its words
    shown_order: str = ""  # of its web page, if that shows another time than the API's `order`

    def page(self, form: Filters, cursor: str, order: str = "") -> tuple[list[Row], str | None]:
        """The rows, and the cursor of the next page."""
        found, following = self.take(form.found(), order or self.order, cursor, PAGE)
        if self.viewer is access.reviewer:
            form.viewer.note("review.searched", self.name, filters=form.given, rows=len(found))
        if self.add_extracts and (query := form.given.get("q")):
            self.add_extracts(found, query)
        return found, following

    def batches(self, found: Rows) -> Iterator[list[Row]]:
        """All rows, by a time that never changes, so that none is missed or repeated while others write."""
        cursor = ""
        while True:
            batch, following = self.take(found, self.form.time, cursor, BATCH)
            yield batch
            if not following:
                return
            cursor = following

    def take(self, found: Rows, order: str, cursor: str, size: int) -> tuple[list[Row], str | None]:
        """A page of rows, and the next cursor.

        A cursor is a place in the order, so the thousandth page costs what the first does.
        """
        after = found.filter(before(found.model, order, cursor)) if cursor else found
        keys = list(after.order_by(f"-{order}", "-pk").values_list(unreadable.as_text(order), "pk")[: size + 1])
        following = cursor_at(found.model, order, *keys[size - 1]) if keys[size:] else None
        return self.rows([pk for _at, pk in keys[:size]]), following

    def rows(self, ids: list[Any]) -> list[Row]:
        """The rows with these ids, in this order.

        A row that cannot be read comes as it is stored, marked `unreadable`.
        """

        def load(ids: list[Any]) -> list[Row]:
            found = self.load(ids)
            for row in found:
                if row[self.form.time] is None:  # as SQLite's driver reads a time that is none
                    raise ValueError("A time is missing.")
                unreadable.check_times(row.values())
            return [dict.fromkeys(self.columns) | row | {"unreadable": False} for row in found]

        stand_in = partial(unreadable.as_stored, self.form.rows.model, columns=self.columns)
        loaded = {row["id"]: row for row in load_each(ids, load, stand_in)}
        return [loaded[pk] for pk in ids if pk in loaded]


def cursor_at(model: Any, order: str, stored_time: str, pk: object) -> str:
    """The place of a row whose time cannot be read is given by its id alone."""
    if not (at := unreadable.time_in(stored_time)):
        return f"_{pk}"
    has_hours = isinstance(get_fields_from_path(model, order)[-1], DateTimeField)
    return f"{(at if has_hours else at.date()).isoformat()}_{pk}".replace("+00:00", "Z")


def before(model: Any, order: str, cursor: str) -> Q:
    time, _mark, last = cursor.partition("_")
    try:
        pk = model._meta.pk.to_python(last)
        at = get_fields_from_path(model, order)[-1].to_python(time) if time else None
    except ValidationError:
        raise bad_cursor() from None
    if pk is None or (at and (at.year not in unreadable.YEARS or isinstance(at, datetime) != time.endswith("Z"))):
        raise bad_cursor()
    place = at or Subquery(model.objects.filter(pk=pk).values(order))
    return Q(**{f"{order}__lte": place}) & ~Q(**{order: place, "pk__gte": pk})


LISTS = {
    each.name: each
    for each in (
        List(
            "conversations",
            _("Conversations"),
            filters.ConversationFilters,
            rows.conversations,
            rows.CONVERSATION_COLUMNS,
            "updated_at",
            add_extracts=rows.add_extracts,
            shown_order="last_use__at",
        ),
        List("tool-calls", _("Tool calls"), filters.CallFilters, rows.calls, rows.CALL_COLUMNS, "created_at"),
        List("audit", _("Audit record"), filters.EntryFilters, rows.entries, rows.ENTRY_COLUMNS, "at"),
        List(
            "model-use",
            _("Models by day"),
            filters.ModelUseFilters,
            partial(rows.tallies, ModelUse),
            rows.tally_columns(ModelUse),
            "day",
            access.counter,
        ),
        List(
            "tool-use",
            _("Tools by day"),
            filters.ToolUseFilters,
            partial(rows.tallies, ToolUse),
            rows.tally_columns(ToolUse),
            "day",
            access.counter,
        ),
    )
}
