"""An MCP server made with the SDK: a stdio script (`mcp_server.py [folder]`), or `HttpServer` on a real socket.

Its settings and its log are files in a folder, so that a test steers both kinds alike.
"""

import asyncio
import json
import os
import socket
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError, stdio_server
from mcp.server.lowlevel import Server
from mcp.server.sse import SseServerTransport
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = {
    "echo": "Repeats the text.",
    "slow": "Reports progress, and waits until it is released.",
    "picture": "Draws one pixel.",
    "fail": "Reports an error.",
    "refuse": "Answers with the JSON-RPC error whose code is the text.",
    "ask": "Asks to use a model.",
    "surroundings": "Tells its process, folder, variables and Authorization header.",
}


class Controls:
    def __init__(self, folder):
        self.folder = Path(folder)

    def settings(self):
        path = self.folder / "settings.json"
        return json.loads(path.read_text()) if path.exists() else {"tools": TOOLS}

    def change(self, **changes):
        (self.folder / "next.json").write_text(json.dumps(self.settings() | changes))
        (self.folder / "next.json").replace(self.folder / "settings.json")

    def describe(self, name, description):
        """None takes the tool away."""
        self.change(tools={key: text for key, text in (self.settings()["tools"] | {name: description}).items() if text})

    def release(self):
        self.change(released=True)

    def note(self, log, entry):
        with (self.folder / log).open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def read(self, log):
        path = self.folder / log
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def calls(self):
        """Each has name, arguments, meta and headers."""
        return self.read("calls")

    @property
    def cancelled(self):
        return self.read("cancelled")


def said(text, **more):
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], **more)


class Handlers(Controls):
    async def list_tools(self, context, params):
        settings = self.settings()
        tools = [
            types.Tool(
                name=name,
                description=text,
                input_schema=settings.get("schema", SCHEMA),
                annotations={"read_only_hint": name == "echo"},
            )
            for name, text in settings["tools"].items()
        ]
        start = int(params.cursor) if params and params.cursor else 0
        following = str(start + 2) if start + 2 < len(tools) else None
        return types.ListToolsResult(tools=tools[start : start + 2], next_cursor=settings.get("cursor", following))

    async def call_tool(self, context, params):
        headers = dict(context.request.headers) if context.request else {}
        arguments = params.arguments or {}
        self.note("calls", {"name": params.name, "arguments": arguments, "meta": params.meta, "headers": headers})
        text = arguments.get("text", "")
        match params.name:
            case "echo" if "reply" in self.settings():
                return types.CallToolResult.model_validate(self.settings()["reply"])
            case "slow":
                return await self.slow(context)
            case "picture":
                return types.CallToolResult(
                    content=[types.ImageContent(type="image", data=PIXEL, mime_type="image/png")]
                )
            case "fail":
                return said("Out of stock.", is_error=True)
            case "refuse":
                raise MCPError(int(text), "Not today.")
            case "ask":
                wish = types.CreateMessageRequest(params=types.CreateMessageRequestParams(messages=[], max_tokens=9))
                return types.InputRequiredResult(input_requests={"words": wish})
            case "surroundings":
                facts = {"pid": os.getpid(), "folder": str(Path.cwd()), "authorization": headers.get("authorization")}
                return said(json.dumps(facts | {"env": {} if headers else dict(os.environ)}))
        return said(text)

    async def slow(self, context):
        try:
            await context.session.report_progress(1, 2, "Half way")
            while not self.settings().get("released"):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            self.note("cancelled", "slow")
            raise
        return said("Done.")

    async def list_resources(self, context, params):
        return types.ListResourcesResult(resources=[])

    async def read_resource(self, context, params):
        return types.ReadResourceResult.model_validate({"contents": self.settings()["resources"][params.uri]})

    def server(self):
        resources = {"on_list_resources": self.list_resources, "on_read_resource": self.read_resource}
        offered = resources if "resources" in self.settings() else {}
        return Server("test", on_list_tools=self.list_tools, on_call_tool=self.call_tool, **offered)


class StdioServer(Controls):
    @property
    def command(self):
        return (sys.executable, __file__, str(self.folder))


def sse_app(server, path, hang_ups):
    transport = SseServerTransport("/messages/")

    async def stream(request):
        async with transport.connect_sse(request.scope, request.receive, request._send) as streams:
            with anyio.CancelScope() as scope:
                hang_ups.append(partial(asyncio.get_running_loop().call_soon_threadsafe, scope.cancel))
                await server.run(*streams, server.create_initialization_options())
            for each in streams:
                await each.aclose()
        return Response()

    return Starlette(routes=[Route(path, stream), Mount("/messages/", transport.handle_post_message)])


class HttpServer(Controls):
    """`legacy` makes it keep sessions, as before protocol 2026-07-28. `oauth` is the OAuthServer that guards it.

    `instead` holds replies to give to the next tool calls, and `posted` the method of each message that arrived.
    With `sse_path`, it speaks only the old transport, there.
    """

    def __init__(self, *, legacy=False, oauth=None, handlers=None, sse_path=""):
        self.temporary = tempfile.TemporaryDirectory()
        super().__init__(self.temporary.name)
        self.legacy, self.oauth, self.port = legacy, oauth, 0
        self.instead, self.posted, self.handlers = [], [], handlers or Handlers(self.folder)
        self.sse_path, self.hang_ups = sse_path, []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *args):
        self.stop()
        self.temporary.cleanup()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}{self.sse_path or '/mcp'}"
        server = self.handlers.server()
        self.app = sse_app(server, self.sse_path, self.hang_ups) if self.sse_path else server.streamable_http_app()
        options = {"interface": "asgi3", "ws": "none", "log_config": None, "timeout_graceful_shutdown": 0.1}
        self.uvicorn = uvicorn.Server(uvicorn.Config(self.serve, **options))
        self.thread = threading.Thread(target=self.uvicorn.run, args=[[listener]], daemon=True)
        self.thread.start()

    def end_streams(self):
        while self.hang_ups:
            self.hang_ups.pop()()

    def stop(self):
        self.end_streams()
        while self.thread.is_alive() and not self.uvicorn.started:
            self.thread.join(0.01)
        self.uvicorn.should_exit = True
        self.thread.join()

    async def serve(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        unread = [{"type": "http.request", "body": await request.body()}]

        async def replay():
            return unread.pop() if unread else await receive()

        method = json.loads(unread[0]["body"] or "{}").get("method")
        self.posted.append(method)
        return await (self.intercept(request, method) or self.app)(scope, replay, send)

    def intercept(self, request, method):
        if self.oauth and request.url.path.startswith("/.well-known/oauth-protected-resource"):
            return JSONResponse({"resource": self.url, "authorization_servers": [self.oauth.url]})
        if self.oauth and request.headers.get("authorization", "").removeprefix("Bearer ") not in self.oauth.access:
            return Response(status_code=401, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'})
        if self.legacy and method == "server/discover":
            return Response(status_code=400)
        return self.instead.pop(0) if self.instead and method == "tools/call" else None


async def serve_stdio(folder):
    server = Handlers(folder).server()
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as spare:
        asyncio.run(serve_stdio(sys.argv[1] if sys.argv[1:] else spare))
