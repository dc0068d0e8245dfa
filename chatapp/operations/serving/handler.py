"""Answers a request in one hop to a pool of threads.

Django's own handler starts a thread and opens a database connection for each request, and changes thread for each
middleware, which took longer than most of our views.
"""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from io import BytesIO
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponseBase

from chatapp.api.mcp import endpoint as mcp
from chatapp.common import metrics
from chatapp.db.threads import chat_pool
from chatapp.operations.serving.request_bodies import UPLOAD_PATH, Body, BodyRefused, received

# These can wait on a hash, a file's reader, a long query or another server, and must not hold up the chat.
SLOW_PATHS = ("/admin/", "/accounts/", "/setup/", "/settings/", "/review/", "/usage/", "/api/review/")
TABLE_PATH = re.compile(r"/api/[^/]+/[^/]+/(table|table\.xlsx|chart)")

slow, uploads, tables = ThreadPoolExecutor(12, "slow"), ThreadPoolExecutor(4, "upload"), ThreadPoolExecutor(6, "table")


def pool_for(path: str) -> ThreadPoolExecutor | None:
    """The threads that serve this path, or None for the chat's own."""
    if path == UPLOAD_PATH:
        return uploads
    if TABLE_PATH.fullmatch(path):
        return tables
    return slow if path.startswith(SLOW_PATHS) else None


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if settings.HTTPS and (b"x-forwarded-proto", b"http") not in scope["headers"]:
            scope = {**scope, "scheme": "https"}  # TLS ends at the proxy, whether or not it says so
        scope = {**scope, "root_path": ""}  # Daphne lets a client set that
        if scope["path"] in mcp.PATHS:
            await mcp.serve(scope, receive, send)
            return
        try:
            async with received(scope, receive) as body:
                response = await self.answer(scope, body)
        except BodyRefused as refusal:
            response = await self.answer({**scope, "body_refused": refusal}, Body(BytesIO(), 0))
        except RequestAborted:
            return
        with closing(response):
            if response.streaming:
                await self.stream(response, receive, send)
            else:
                await self.send_response(response, send)

    async def answer(self, scope: Any, body: Body) -> HttpResponseBase:
        request, refusal = self.create_request(scope, body.file)
        if not request:
            assert refusal
            return refusal
        request.META["CONTENT_LENGTH"] = str(body.size)  # without it, Django takes a chunked form to be empty
        with closing(request):  # frees its uploads now, and not when the client has read the response
            return await self.get_response_async(request)

    async def stream(self, response: HttpResponseBase, receive: Any, send: Any) -> None:
        """Sends a response until it ends or its client leaves. A view itself is never cut short."""
        async with asyncio.TaskGroup() as tasks:
            sending, leaving = tasks.create_task(self.send_response(response, send)), tasks.create_task(receive())
            sending.add_done_callback(lambda _: leaving.cancel())
            leaving.add_done_callback(lambda _: sending.cancel())

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        begun = time.monotonic()
        if pool := pool_for(request.path):
            # Through asgiref, so that a view can have this loop run a coroutine.
            response = await sync_to_async(self.respond, thread_sensitive=False, executor=pool)(request)
        else:
            response = await chat_pool.run(partial(self.respond, request))
        metrics.requests.labels(response.status_code).observe(time.monotonic() - begun)
        return response

    def respond(self, request: HttpRequest) -> HttpResponseBase:
        close_old_connections()
        return self.get_response(request)
