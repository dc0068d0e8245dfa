"""Clients of /mcp: the official ones, and a plain one whose requests a test can shape and break."""

import asyncio
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from tests.support.client import HTTP

ACCEPT = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
TYPESCRIPT = Path(__file__).with_name("mcp-client.js")


def in_background(work, *arguments, **options):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *arguments, **options)
    pool.shutdown(wait=False)
    return future


def with_python_client(url, headers, work, mode="auto", verify=False):
    """Gives what `work` makes of a connected client of the Python SDK."""

    async def run():
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, verify=verify, timeout=90) as http,
            mcp.Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
        ):
            return await work(client)

    return in_background(lambda: asyncio.run(run()))


def with_typescript_client(url, headers, name, arguments, mode):
    """Gives the tools that the TypeScript SDK lists, and the progress and result of one call."""

    def run():
        task = json.dumps({"url": f"{url}/mcp", "headers": headers, "name": name, "arguments": arguments, "mode": mode})
        done = subprocess.run(["node", TYPESCRIPT, task], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return in_background(run)


def request_for(name, arguments, **meta):
    params = {"name": name, "arguments": arguments, "_meta": {f"countersign/{key}": each for key, each in meta.items()}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


class PlainClient:
    """It has the token, and the server, of a client of the API."""

    def __init__(self, api):
        self.api, self.url = api, f"{api.server.url}/mcp"

    def post(self, message, **headers):
        return HTTP.post(self.url, json=message, headers=ACCEPT | self.api.headers | headers, timeout=90)

    def call(self, name, arguments, wait=45, **meta):
        reply = self.post(request_for(name, arguments, **meta), Prefer=f"wait={wait}")
        assert reply.is_success, reply.text
        return reply.json()["result"]

    def begin(self, name, arguments, **meta):
        """Gives the call's id and status, without waiting for it."""
        return call_in(self.call(name, arguments, wait=0, **meta))

    def wait_for(self, call, wait=45):
        return self.call("countersign_wait", {"call": call["id"]}, wait)

    @contextmanager
    def unread(self, message):
        """Sends a request, and gives its connection, which takes in very little until it is read."""
        body = json.dumps(message)
        headers = ACCEPT | self.api.headers | {"Content-Type": "application/json", "Content-Length": len(body)}
        lines = ["POST /mcp HTTP/1.1", "Host: 127.0.0.1", *(f"{name}: {value}" for name, value in headers.items())]
        with socket.socket() as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            connection.settimeout(60)
            connection.connect(("127.0.0.1", self.api.server.port))
            connection.sendall("\r\n".join([*lines, "", body]).encode())
            yield connection


def call_in(result):
    return result["_meta"]["countersign/call"]


def text_of(result):
    return result["content"][0]["text"]
