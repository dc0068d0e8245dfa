"""Rows as a download that is written while it is sent."""

import csv
import io
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Literal

from django.core.cache import cache
from django.core.serializers.json import DjangoJSONEncoder
from django.http import StreamingHttpResponse
from django.utils import timezone, translation
from django.utils.http import content_disposition_header

from agents.tables.formulas import defuse
from agents.text import shorten
from chatapp.accounts.models import User
from chatapp.common.errors import Refusal
from chatapp.common.visible import in_order
from chatapp.db.threads import Pool, on_thread
from chatapp.review.lists.rows import Row

Form = Literal["csv", "jsonl"]

KINDS = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl; charset=utf-8"}
CELL_CHARACTERS = 16_000  # Excel spills a cell of over 32,767 UTF-16 units into the next row
SHORT_CHARACTERS = 200  # names and reasons, which come again in row after row
PROGRESS_SECONDS = 3600

threads = Pool(2)
as_json = DjangoJSONEncoder(ensure_ascii=False).encode
# Some readers end a line at the first three, and an editor would show the rest of a line reversed after the others.
ESCAPED = (0x85, *range(0x2028, 0x202F), *range(0x2066, 0x206A))
ONE_LINE = {code: f"\\u{code:04x}" for code in ESCAPED}


def cell(value: object) -> object:
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return short_cell(value) if len(value) <= SHORT_CHARACTERS else text_cell(value)
    if isinstance(value, datetime):  # with a T or an offset, a spreadsheet would take it for text
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "seconds")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return cell(", ".join(value))
    return text_cell(as_json(value)) if isinstance(value, list | dict) else value


def text_cell(text: str) -> str:
    return shorten(defuse(in_order(text[: CELL_CHARACTERS + 1])), CELL_CHARACTERS)


short_cell = lru_cache(maxsize=20_000)(text_cell)


def as_csv(batches: Iterator[list[Row]], columns: list[str]) -> Iterator[str]:
    yield "\ufeff" + csv_lines([columns])  # without the mark, Excel reads UTF-8 as the system's code page
    for batch in batches:
        yield csv_lines([[row.get(name) for name in columns] for row in batch])


def csv_lines(lines: Sequence[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(cell, line) for line in lines)
    return text.getvalue()


def as_lines(batches: Iterator[list[Row]]) -> Iterator[str]:
    for batch in batches:
        yield "".join(as_json(row).translate(ONE_LINE) + "\n" for row in batch)


def progress_key(user: User, ticket: str) -> str:
    return f"export:{user.pk}:{ticket}"


def reporting(batches: Iterator[list[Row]], user: User, ticket: str) -> Iterator[list[Row]]:
    """Passes rows on, and notes the export's progress.

    A browser tells a page nothing of a download, so the page asks the server.
    """
    rows = 0
    for batch in batches:
        yield batch
        rows += len(batch)
        cache.set(progress_key(user, ticket), {"rows": rows, "done": False}, PROGRESS_SECONDS)
    cache.set(progress_key(user, ticket), {"rows": rows, "done": True}, PROGRESS_SECONDS)


@contextmanager
def reporting_refusal(user: User, ticket: str) -> Iterator[None]:
    """Nor does a browser show why a download was refused, so that too is kept for the page to ask for."""
    try:
        yield
    except Refusal as refusal:
        if ticket:
            cache.set(progress_key(user, ticket), {"rows": 0, "done": False, "detail": str(refusal)}, PROGRESS_SECONDS)
        raise


def streamed(pieces: Iterator[str], form: Form, name: str = "") -> StreamingHttpResponse:
    """Django would read a plain iterator to its end before it sent any of it."""

    language = translation.get_language() or "en"

    async def send() -> AsyncIterator[bytes]:
        translation.activate(language)  # for this task alone
        while (piece := await on_thread(threads, lambda: next(pieces, None))) is not None:
            if piece:
                yield piece.encode()

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    if name:
        headers["Content-Disposition"] = content_disposition_header(True, f"{name}-{timezone.localdate()}.{form}") or ""
    return StreamingHttpResponse(send(), KINDS[form], headers=headers)
