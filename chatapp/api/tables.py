"""The API for a result or a file as a table, and for a call's charts."""

import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import PurePath
from uuid import UUID

from asgiref.sync import async_to_sync
from django.http import HttpResponseBase, StreamingHttpResponse
from django.template.loader import render_to_string
from django.utils.cache import patch_cache_control
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from ninja import Router
from typing_extensions import TypedDict

from agents import tables
from chatapp.accounts.authentication import ApiRequest
from chatapp.api.conversations import chatter
from chatapp.common.errors import Invalid, TooMany
from chatapp.common.phrases import say
from chatapp.conversations.access import access_result
from chatapp.conversations.models import File
from chatapp.conversations.storage.files import PART_BYTES, access_file, bytes_of
from chatapp.conversations.storage.outputs import result_file
from chatapp.usage.call_charts import plot_of

LARGE_BYTES = 2 * 2**20
MAX_WAIT_SECONDS = 15

router = Router(tags=["tables and charts"])
large_file = threading.Lock()  # one is in memory at a time, which also leaves a process for code and for small tables


class Table(TypedDict):
    columns: list[str]
    rows: list[list[str | float | bool | None]]  # a nested value, or a whole number above 2**53, is text
    notes: list[str]  # in English, on what was skipped or assumed
    sheets: list[str]  # of a workbook
    sheet: int  # which of those this is
    hidden: int  # rows that the sheet hides, which are left out


class Chart(TypedDict):
    html: str


@router.get("/tool-calls/{uuid:id}/table", response=Table)
def read_result_table(request: ApiRequest, id: UUID, sheet: int | None = None) -> HttpResponseBase:
    """The whole result, if it is CSV, a spreadsheet or JSON with an array of rows."""
    return as_table(result_file(access_result(chatter(request), id)), sheet)


@router.get("/tool-calls/{uuid:id}/table.xlsx")
def download_result_table(request: ApiRequest, id: UUID, sheet: int | None = None) -> HttpResponseBase:
    return as_spreadsheet(result_file(access_result(chatter(request), id)), sheet)


@router.get("/files/{uuid:id}/table", response=Table)
def read_file_table(request: ApiRequest, id: UUID, sheet: int | None = None) -> HttpResponseBase:
    """`sheet` is an index, from 0."""
    return as_table(access_file(chatter(request), id), sheet)


@router.get("/files/{uuid:id}/table.xlsx")
def download_file_table(request: ApiRequest, id: UUID, sheet: int | None = None) -> HttpResponseBase:
    return as_spreadsheet(access_file(chatter(request), id), sheet)


@router.get("/files/{uuid:id}/chart", response=Chart)
def read_chart(request: ApiRequest, id: UUID) -> Chart:
    """One of a call's `charts`, drawn for the chat page. The file itself has its figures, as JSON."""
    file = access_file(chatter(request), id)
    if file.kind != File.Kind.CHART:
        raise Invalid(_("This file is not a chart."))
    return {"html": render_to_string("parts/chart.html", {"chart": plot_of(file), "in_call": True})}


def as_table(file: File, sheet: int | None) -> HttpResponseBase:
    return sent(converted(file, tables.view, sheet), "application/json")


def as_spreadsheet(file: File, sheet: int | None) -> HttpResponseBase:
    response = sent(converted(file, tables.as_spreadsheet, sheet), "application/octet-stream")
    response["Content-Disposition"] = content_disposition_header(True, f"{PurePath(file.name).stem}.xlsx") or ""
    return response


def converted(file: File, convert: Callable[[bytes, int | None], Awaitable[bytes]], sheet: int | None) -> bytes:
    is_large = file.size > LARGE_BYTES
    if is_large and not large_file.acquire(timeout=MAX_WAIT_SECONDS):
        raise TooMany(_("The server is busy with other tables. Try again in a minute."))
    try:
        return async_to_sync(convert)(bytes_of(file), sheet)
    except tables.TableError as error:
        raise Invalid(say(error.phrase)) from None
    finally:
        if is_large:
            large_file.release()


def sent(data: bytes, media_type: str) -> HttpResponseBase:
    async def parts() -> AsyncIterator[bytes]:
        for start in range(0, len(data), PART_BYTES):
            yield data[start : start + PART_BYTES]

    response = StreamingHttpResponse(parts(), media_type, headers={"Content-Length": str(len(data))})
    patch_cache_control(response, private=True, no_store=True)
    return response
