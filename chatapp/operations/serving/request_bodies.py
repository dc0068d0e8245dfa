"""Takes in a request's body before its view runs: how much of it, from whom, and where it waits."""

import asyncio
import io
import logging
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from typing import IO, Any
from weakref import WeakValueDictionary

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import RequestAborted
from django.http import HttpRequest, HttpResponse, parse_cookie
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agents.attachments import MAX_FILE_BYTES
from chatapp.accounts.credentials import from_token
from chatapp.common.errors import Forbidden
from chatapp.db.threads import DB_UNAVAILABLE, in_thread
from chatapp.operations.serving.spool import Spool
from chatapp.operations.views import problem

logger = logging.getLogger(__name__)

UPLOAD_PATH = "/api/files"
DOCUMENTS_PATH = re.compile(r"/admin/toolsets/\d+/documents/")
SMALL_BYTES = 2**16  # anyone may send this much, and it waits in memory; the forms for signing in need far less
MAX_SPOOLED_A_USER = 20  # at once, which is 500 MiB of disk; a message takes as many files
LARGE_BYTES = 4 * 2**20
MAX_LARGE_AT_ONCE = 2  # in their views; a picture of 25 MB takes some 140 MiB there, with its reader

spooled: Counter[int] = Counter()  # by user
large_of_user: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
large_of_all = asyncio.Semaphore(MAX_LARGE_AT_ONCE)
disk_threads = ThreadPoolExecutor(2, "spool")


@dataclass(frozen=True)
class Body:
    file: IO[bytes]
    size: int


class BodyRefused(Exception):
    """Its sentence is translated later, by `answer_refusals`, once the user's language is known."""

    def __init__(self, status: int, words: StrOrPromise, **values: int) -> None:
        self.status, self.words, self.values = status, words, values


def answer_refusals(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware. It must come before any that reads the body, which a refused request does not have."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if refusal := getattr(request, "scope", {}).get("body_refused"):
            return problem(request, refusal.status, str(refusal.words) % refusal.values)
        return get_response(request)

    return middleware


@asynccontextmanager
async def received(scope: Any, receive: Any) -> AsyncIterator[Body]:
    """Gives the whole body, once its view may run. Raises BodyRefused or RequestAborted."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    check_size(scope["path"], int(headers.get("content-length", 0)))
    chunks, start = chunks_of(scope["path"], receive), b""
    async for chunk in chunks:
        if len(start := start + chunk) > SMALL_BYTES:
            break
    else:
        yield Body(io.BytesIO(start), len(start))
        return
    try:
        user_id = await identify_sender(scope["path"], headers)
    except BodyRefused:
        async for _dropped in chunks:  # a browser reads no reply until it has sent everything
            pass
        raise
    with counted(user_id), closing(await spool_of(start, chunks)) as spool:
        async with place_for(user_id, spool.size):
            yield Body(io.BufferedReader(spool, SMALL_BYTES), spool.size)


def check_size(path: str, size: int) -> None:
    if path == UPLOAD_PATH:
        if size > MAX_FILE_BYTES + SMALL_BYTES:  # with room for the form around the file
            words = _("The file is larger than %(limit)s MiB. Attach a part of it.")
            raise BodyRefused(413, words, limit=MAX_FILE_BYTES // 2**20)
    elif DOCUMENTS_PATH.fullmatch(path):
        if size > MAX_FILE_BYTES + SMALL_BYTES:
            words = _("The files are larger than %(limit)s MiB together, so none was taken. Go back, and choose fewer.")
            raise BodyRefused(413, words, limit=MAX_FILE_BYTES // 2**20)
    elif size > (limit := settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0):
        words = (
            _("The request is larger than %(limit)s MiB.")
            if path.startswith("/api/")
            else _(
                "The form is larger than %(limit)s MiB, so nothing was saved. "
                "Go back, and choose a smaller file or shorten the text."
            )
        )
        raise BodyRefused(413, words, limit=limit // 2**20)


async def chunks_of(path: str, receive: Any) -> AsyncIterator[bytes]:
    size, message = 0, {"more_body": True}
    while message.get("more_body"):
        if (message := await receive())["type"] == "http.disconnect":
            raise RequestAborted
        chunk: Any = message.get("body", b"")
        check_size(path, size := size + len(chunk))
        yield chunk


async def identify_sender(path: str, headers: dict[str, str]) -> int:
    """Gives the id of the user who is signed in. It permits nothing: the view checks the request again, whole."""
    try:
        user_id = await in_thread(user_id_in, headers)
    except Forbidden as refusal:
        raise BodyRefused(403, refusal.args[0]) from None
    except DB_UNAVAILABLE as error:
        raise unavailable(error) from None
    if user_id is not None:
        return user_id
    if path.startswith("/api/"):
        raise BodyRefused(401, _("Sign in, or send a valid API token."))
    raise BodyRefused(403, _("You are not signed in. Sign in in another tab, then go back and send the form again."))


def user_id_in(headers: dict[str, str]) -> int | None:
    scheme, _space, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (credential := from_token(secret)):
        return credential.user.pk
    request = HttpRequest()
    request.session = SessionStore(parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME))
    return auth.get_user(request).pk


def unavailable(error: Exception) -> BodyRefused:
    logger.error("A request's body could not be taken in: %s", error)
    return BodyRefused(503, _("The database is unavailable, or its disk is full. Try again."))


@contextmanager
def counted(user_id: int) -> Iterator[None]:
    if spooled[user_id] >= MAX_SPOOLED_A_USER:
        words = _("You are sending %(limit)s files or large requests at once, which is the limit. Wait for one.")
        raise BodyRefused(429, words, limit=MAX_SPOOLED_A_USER)
    spooled[user_id] += 1
    try:
        yield
    finally:
        spooled[user_id] -= 1


async def spool_of(start: bytes, rest: AsyncIterator[bytes]) -> Spool:
    loop = asyncio.get_running_loop()
    try:
        with ExitStack() as on_failure:
            spool = on_failure.enter_context(await loop.run_in_executor(disk_threads, Spool.create))
            await loop.run_in_executor(disk_threads, spool.append, start)
            async for chunk in rest:
                await loop.run_in_executor(disk_threads, spool.append, chunk)
            spool.rewind()
            on_failure.pop_all()
    except OSError as error:
        raise unavailable(error) from None
    return spool


@asynccontextmanager
async def place_for(user_id: int, size: int) -> AsyncIterator[None]:
    """Waits for room to handle a body of this size.

    A view has its whole body in memory, so large ones take turns. One user never has all the places.
    """
    if size <= LARGE_BYTES:
        yield
        return
    async with large_of_user.setdefault(user_id, asyncio.Lock()), large_of_all:
        yield
