"""Sends a request to a model and streams its response, trying again where that can help."""

import asyncio
import json
import math
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from itertools import chain

import httpx
from httpx_sse import EventSource, SSEError

from agents import http
from agents.messages import Retrying, StreamEvent, Usage
from agents.network import Connection
from agents.prompting.request import Request
from agents.providers import anthropic, chat_completions, overflow, responses
from agents.providers.dialect import Dialect, Reader
from agents.providers.errors import PASSING, Cause, Oversized, ProviderError, refusal, unreachable
from agents.providers.intake import Intake
from agents.providers.models import Model
from agents.wording import Phrase

DIALECTS: dict[str, Dialect] = {"chat-completions": chat_completions, "anthropic": anthropic, "responses": responses}

BACKOFF_SECONDS = (1, 2, 4)
LONGEST_WAIT_SECONDS = 60  # past this, the user is better served by an error and Retry
SILENCE_SECONDS = 600  # GLM sends no keep-alive while it works, and DeepSeek queues a request for up to ten minutes
RESPONSE_SECONDS = 7200
DRAIN_SECONDS = 0.2
MAX_EVENT_BYTES = 16 * 2**20
MAX_STREAM_BYTES = 256 * 2**20  # at about 400 bytes an event, that is 600,000 tokens


async def stream(model: Model, request: Request, *, retry: bool = True) -> AsyncGenerator[StreamEvent]:
    """Ends with Finished, or raises ProviderError. A request is not repeated once its response has begun to show."""
    waits = list(BACKOFF_SECONDS) if retry else []
    while True:
        begun = False
        try:
            async with aclosing(attempt(model, request)) as events:
                async for event in events:
                    begun = begun or not isinstance(event, Usage)
                    yield event
            return
        except ProviderError as error:
            if begun or not waits or error.cause not in PASSING or error.retry_after > LONGEST_WAIT_SECONDS:
                raise error.without(model.secrets) from None
            wait = max(error.retry_after, waits.pop(0) * random.uniform(0.75, 1))  # noqa: S311
        notice = Phrase(
            "“%(provider)s” is not available. Trying again in %(seconds)s s.",
            provider=model.provider,
            seconds=math.ceil(wait),
        )
        yield Retrying(notice)
        await asyncio.sleep(wait)


async def attempt(model: Model, request: Request) -> AsyncGenerator[StreamEvent]:
    dialect, timeout = DIALECTS[model.facts.dialect], httpx.Timeout(SILENCE_SECONDS, connect=http.CONNECT_SECONDS)
    try:
        body = dialect.body(await overflow.fitted(model, request, timeout), request)
        headers = {"Accept": "text/event-stream", **dialect.headers(model)}
        outgoing = http.client(keep_alive=True).build_request(
            "POST", model.base_url + dialect.PATH, headers=headers, json=body, timeout=timeout
        )
        async with aclosing(await send(outgoing)) as response:
            if not response.is_success:
                raise await refusal(response)
            intake = Intake(model.secrets_in_replies, request)
            async with aclosing(read(response, dialect.reader(), intake)) as events:
                async for event in events:
                    yield event
    except httpx.ReadTimeout:
        raise ProviderError(Cause.SILENT, f"Nothing came for {SILENCE_SECONDS} s.") from None
    except (SSEError, httpx.DecodingError, *http.WRONG_SHAPE) as error:
        raise ProviderError(Cause.GARBLED, f"{type(error).__name__}: {error}") from None
    except httpx.RequestError as error:
        raise unreachable(error) from None


async def send(request: httpx.Request) -> httpx.Response:
    """Sends the request, and once more on a new connection if the first breaks.

    A kept connection may be closing just as it is used, as llama.cpp's do after each stream. That is no failure.
    """
    try:
        return await http.client(keep_alive=True).send(request, stream=True)
    except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
        return await http.client(keep_alive=False).send(request, stream=True)


async def read(response: httpx.Response, reader: Reader, intake: Intake) -> AsyncGenerator[StreamEvent]:
    """The body says what it is: hosts label events as text/plain or JSON, and UTF-8 as any charset."""
    claims_events = "text/event-stream" in response.headers.get("Content-Type", "").lower()
    response.headers["Content-Type"], response.encoding = "text/event-stream", "utf-8-sig"
    assert isinstance(response.stream, httpx.AsyncByteStream)
    response.stream = bounded = BoundedStream(response.stream)
    connection: Connection = response.extensions["network_stream"]
    try:
        async with aclosing(EventSource(response).aiter_sse()) as source:
            async for sse in source:
                bounded.unparsed, bounded.start = 0, None
                for raw in reader.read(sse.event, sse.data) if sse.data else ():
                    for event in intake.take(raw):
                        yield event
                connection.paced = intake.characters > 0 and not reader.done  # the first delta waits for nothing
                if reader.done:
                    await drain(source)
                    break
    except (httpx.ReadError, httpx.RemoteProtocolError) as error:
        if not reader.finished:
            raise ProviderError(Cause.BROKEN, repr(error)) from None
    is_other_body = bounded.start is not None and (not claims_events or bounded.start.lstrip().startswith(b"{"))
    whole = reader.read("", await as_event(response, bytes(bounded.start or b""))) if is_other_body else ()
    for raw in chain(whole, reader.end()):
        for event in intake.take(raw):
            yield event


async def as_event(response: httpx.Response, body: bytes) -> str:
    """Turns a response that was not streamed into one event. Raises ProviderError for any other body."""

    def again() -> httpx.Response:
        return httpx.Response(response.status_code, headers=response.headers, stream=httpx.ByteStream(body))

    with suppress(*http.WRONG_SHAPE):
        if chunk := chat_completions.as_chunk(json.loads(await http.read_start(again(), MAX_EVENT_BYTES))):
            return json.dumps(chunk)
    raise await refusal(again())


async def drain(source: AsyncIterator[object]) -> None:
    """Reads a stream to its end, for a limited time.

    Only a connection that was read to its end is used again, which spares the next round a TLS handshake.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _ in source:
                pass


class BoundedStream(httpx.AsyncByteStream):
    """httpx-sse would buffer an endless event, and wait on endless keep-alives."""

    def __init__(self, inner: httpx.AsyncByteStream) -> None:
        self.inner, self.unparsed, self.total = inner, 0, 0
        self.deadline = time.monotonic() + RESPONSE_SECONDS
        self.start: bytearray | None = bytearray()  # all that has come, until an event has been read

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self.inner:
            self.unparsed += len(piece)
            self.total += len(piece)
            if self.unparsed > MAX_EVENT_BYTES or self.total > MAX_STREAM_BYTES:
                sizes = {"total": MAX_STREAM_BYTES // 2**20, "event": MAX_EVENT_BYTES // 2**20}
                raise Oversized(Phrase("The limit is %(total)s MiB, and %(event)s MiB for one event.", **sizes))
            if time.monotonic() > self.deadline:
                raise ProviderError(Cause.SILENT, f"No end after {RESPONSE_SECONDS} s.")
            if self.start is not None:
                self.start += piece
            yield piece

    async def aclose(self) -> None:
        await self.inner.aclose()
