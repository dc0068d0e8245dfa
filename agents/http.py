"""Outbound HTTP: the shared clients, and reading a reply up to a limit."""

import ssl
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from io import BytesIO
from typing import Any

import httpx

from agents.network import Backend

CONNECT_SECONDS = 10
HEADERS = {"User-Agent": "Countersign", "Accept-Encoding": "identity"}
NEVER_PROXIED = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])
# What reading a reply raises when it is not JSON, or JSON of another shape.
WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


class TooLarge(Exception):
    pass


@cache
def tls() -> ssl.SSLContext:
    """Loading the certificates costs about 60 ms of CPU, so it happens once."""
    return httpx.create_ssl_context()


@cache
def client(*, keep_alive: bool) -> httpx.AsyncClient:
    """A client for all users, which therefore keeps no cookies. It follows no redirect and retries nothing."""
    shared = httpx.AsyncClient(
        verify=tls(),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        headers=HEADERS,
        # httpx's default would queue the 101st stream, and its CPU cost grows with the idle connections that it keeps.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20 if keep_alive else 0),
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        mounts=NEVER_PROXIED,
    )
    # httpx has no public way to pass httpcore a backend. The mounts are those for HTTPS_PROXY and the like.
    transport: Any
    for transport in filter(None, [shared._transport, *shared._mounts.values()]):
        transport._pool._network_backend = Backend()
    return shared


async def read_start(response: httpx.Response, limit: int) -> bytes:
    """The body's first `limit` bytes. httpx would inflate each compressed piece whole, whatever its size."""
    compressed = response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # takes a gzip or a zlib header
    body = BytesIO()  # whose `getvalue` makes no copy
    pieces: AsyncIterator[bytes]
    async with aclosing(response.aiter_raw()) as pieces:  # type: ignore[type-var]  # it is a generator
        async for piece in pieces:
            room = limit - body.tell()
            try:
                body.write(inflater.decompress(piece, room) if compressed else piece[:room])
            except zlib.error as error:
                raise httpx.DecodingError(str(error)) from error
            if body.tell() >= limit or inflater.eof:
                break
    return body.getvalue()


async def read_whole(response: httpx.Response, limit: int) -> bytes:
    """The whole body. Raises TooLarge if it is over `limit` bytes."""
    if len(body := await read_start(response, limit + 1)) > limit:
        raise TooLarge
    return body
