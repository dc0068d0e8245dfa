"""Reads and writes tables. The work is done in a process of its own, and only bytes come back to the server."""

import asyncio
import json
from dataclasses import asdict
from typing import Any

from anyio.lowlevel import RunVar

from agents.confinement import ParserFailed, output_of
from agents.tables.base import MAX_BYTES, MAX_JSON_BYTES, REFUSED, TableError, checked_options, too_large
from agents.tables.charts import chart_data
from agents.wording import Phrase

__all__ = ["MAX_BYTES", "TableError", "as_spreadsheet", "chart_data", "describe", "read_rows", "view", "write_file"]

MAX_PROCESSES = 2  # at once
MAX_WAIT_SECONDS = 60  # for one of those to end
MAX_SECONDS = 90

processes = RunVar[asyncio.Semaphore]("table processes")


async def read_rows(data: bytes, sheet: str | int | None = None, **options: Any) -> bytes:
    """JSON with the `columns`, the `rows` as lists, and `notes` on what was skipped or assumed."""
    return await run("read", data, asdict(checked_options({"sheet": sheet, **options})))


async def view(data: bytes, sheet: int | None = None) -> bytes:
    """As `read_rows`, for a person to look at: totals are kept, and an ambiguous column stays as it is written.

    It adds the names of a workbook's `sheets`, which `sheet` this is, and how many rows are `hidden` in it.
    Text that is not clearly a table is refused.
    """
    return await run("view", data, sheet)


async def as_spreadsheet(data: bytes, sheet: int | None = None) -> bytes:
    """The table that `view` gives, as an .xlsx file."""
    return await run("spreadsheet", data, sheet)


async def describe(data: bytes) -> str:
    """The shape of a result, in a few lines of English for a model."""
    try:
        return (await run("describe", data, None)).decode()
    except TableError:
        return f"{len(data):,} bytes."


async def write_file(name: str, content: bytes) -> bytes:
    """A file of the kind that the name's ending says. `content` is JSON: a list of dicts or of lists, or a string."""
    return await run("write", content, name[-100:], limit=MAX_JSON_BYTES)


async def run(job: str, data: bytes, argument: object, limit: int = MAX_BYTES) -> bytes:
    if len(data) > limit:
        raise too_large(limit)
    if (places := processes.get(None)) is None:
        processes.set(places := asyncio.Semaphore(MAX_PROCESSES))
    try:
        await asyncio.wait_for(places.acquire(), MAX_WAIT_SECONDS)
    except TimeoutError:
        raise TableError(Phrase("The server is busy with other tables. Try again in a minute.")) from None
    try:
        output = await output_of(["-m", "agents.tables.worker", job, json.dumps(argument)], data, seconds=MAX_SECONDS)
    except ParserFailed:
        raise TableError(Phrase("The data is damaged, or takes too much time or memory. Use a part of it.")) from None
    finally:
        places.release()
    if output.startswith(REFUSED):
        template, values = json.loads(output.removeprefix(REFUSED))
        raise TableError(Phrase(template, **values))
    return output
