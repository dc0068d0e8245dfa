"""Allowed reads through `/mcp`, beside ContextForge in front of the same MCP server. Linux only.

Each gateway is one process on SQLite. It exits with 1 if Countersign's rate is under four times the other's.
"""

import json
import os
import secrets
import statistics
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.installation import installation

# isort: split
from benchmarks.processes import cpu_seconds, listening, resident_mib
from chatapp.calls.models import ToolCall
from tests.support.client import HTTP
from tests.support.server import free_port
from tests.support.site import Site

AIM = 4
REVISION = "2025-11-25"  # the newest that both gateways speak
MCP_SERVER = """
import sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="ERROR")

@server.tool(structured_output=False, annotations={"read_only_hint": True})
async def order(number: str) -> str:
    "Reads an order."
    return f"Order {number} has been sent."

server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
"""


class Gateway(NamedTuple):
    name: str
    pid: int
    port: int
    path: str
    tokens: list[str]


class Figures(NamedTuple):
    calls_a_second: float
    cpu_ms: float
    median_ms: float


class Client:
    """The least of MCP, on one connection. The official client would take more CPU than the gateway."""

    def __init__(self, gateway: Gateway, token: str) -> None:
        self.connection, self.path, self.count = HTTPConnection("127.0.0.1", gateway.port), gateway.path, 0
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": REVISION,
        }
        me = {"name": "benchmark", "version": "1"}
        self.ask("initialize", {"protocolVersion": REVISION, "capabilities": {}, "clientInfo": me})
        [self.tool] = [tool["name"] for tool in self.ask("tools/list", {})["tools"] if tool["name"].endswith("order")]

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        self.count += 1
        message = {"jsonrpc": "2.0", "id": self.count, "method": method, "params": params}
        self.connection.request("POST", self.path, json.dumps(message).encode(), self.headers)
        body = self.connection.getresponse().read().decode()
        reply = json.loads(f"\n{body}".rpartition("\ndata:")[2])
        assert "result" in reply, reply
        return reply["result"]

    def read_orders(self, seconds: float) -> list[float]:
        """The time of each call. No two are alike, so none can be answered from another."""
        times, deadline = [], time.monotonic() + seconds
        while (begun := time.monotonic()) < deadline:
            number = secrets.token_hex(6)
            result = self.ask("tools/call", {"name": self.tool, "arguments": {"number": number}})
            assert result["content"][0]["text"] == f"Order {number} has been sent.", result
            times.append(time.monotonic() - begun)
        return times

    def close(self) -> None:
        self.connection.close()


def measure(gateway: Gateway, seconds: float) -> Figures:
    with ExitStack() as stack, ThreadPoolExecutor(len(gateway.tokens)) as pool:
        clients = [stack.enter_context(closing(Client(gateway, token))) for token in gateway.tokens]
        list(pool.map(lambda client: client.read_orders(1), clients))
        begun, cpu = time.monotonic(), cpu_seconds(gateway.pid)
        times = [each for some in pool.map(lambda client: client.read_orders(seconds), clients) for each in some]
        taken, cpu = time.monotonic() - begun, cpu_seconds(gateway.pid) - cpu
    return Figures(len(times) / taken, 1000 * cpu / len(times), 1000 * statistics.median(times))


def countersign(site: Site, upstream: str, clients: int) -> Gateway:
    """Each client is a user of its own."""
    names = [f"client{number}" for number in range(clients)]
    site.apply(f'[toolsets.shop]\nurl = "{upstream}"\n' + "".join(f"[users.{name}]\n" for name in names))
    site.apply("[tools.shop_order]\nread_only = true\n[settings]\nmax_messages_per_minute = 100000")
    site.permit("shop_order", "allow")
    tokens = [site.client(name, "tools").headers["Authorization"].split()[1] for name in names]
    return Gateway("Countersign", site.server.process.pid, site.server.port, "/mcp", tokens)


@contextmanager
def contextforge(venv: Path, folder: Path, upstream: str, clients: int) -> Iterator[Gateway]:
    """With its defaults, but for its rate limits and its ban on loopback servers."""
    passwords = ("BASIC_AUTH_PASSWORD", "PLATFORM_ADMIN_PASSWORD", "DEFAULT_USER_PASSWORD")
    env = {
        name: f"Aa1!{secrets.token_urlsafe(40)}" for name in ("JWT_SECRET_KEY", "AUTH_ENCRYPTION_SECRET", *passwords)
    }
    env |= {"SSRF_ALLOW_LOCALHOST": "true", "RATE_LIMITING_ENABLED": "false", "TOOL_RATE_LIMIT": "1000000"}
    env |= {"PATH": os.environ["PATH"], "HOME": str(folder), "OTEL_ENABLE_OBSERVABILITY": "false"}
    port = free_port()
    with listening(
        [str(venv / "bin/mcpgateway"), "--host", "127.0.0.1", "--port", str(port)], port, folder, env
    ) as pid:
        command = [venv / "bin/python", "-m", "mcpgateway.utils.create_jwt_token", "--username", "admin@example.com"]
        made = subprocess.run([*command, "--admin"], cwd=folder, env=env, capture_output=True, text=True, check=True)  # noqa: S603
        token = made.stdout.split()[-1]
        HTTP.post(
            f"http://127.0.0.1:{port}/gateways",
            json={"name": "shop", "url": upstream, "transport": "STREAMABLEHTTP"},
            headers={"Authorization": f"Bearer {token}"},
        ).raise_for_status()
        yield Gateway("ContextForge", pid, port, "/mcp/", [token] * clients)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--contextforge", type=Path, metavar="VENV", help="where mcp-contextforge-gateway is installed")
    for name, default in {"clients": 10, "seconds": 10, "runs": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, port = parser.parse_args(), free_port()
    with installation() as site, ExitStack() as stack:
        stack.enter_context(listening([sys.executable, "-c", MCP_SERVER, str(port)], port, site.folder))
        upstream = f"http://127.0.0.1:{port}/mcp"
        gateways = [countersign(site, upstream, options.clients)]
        if options.contextforge:
            gateways += [
                stack.enter_context(contextforge(options.contextforge, site.folder, upstream, options.clients))
            ]
        runs = [[measure(gateway, options.seconds) for gateway in gateways] for _ in range(options.runs)]
        rates = []
        for gateway, figures in zip(gateways, zip(*runs, strict=True), strict=True):
            rate, cpu, median = map(statistics.median, zip(*figures, strict=True))
            rates.append(rate)
            print(
                f"{gateway.name}: {rate:.0f} calls a second, {cpu:.1f} ms of CPU each, median {median:.0f} ms,", end=" "
            )
            print(f"{resident_mib(gateway.pid)} MiB")
        print(f"{ToolCall.objects.filter(status='succeeded').count()} calls are stored.")
        print(site.server.run("audit", "verify").stdout, end="")
    if options.contextforge:
        print(f"Ratio: {rates[0] / rates[1]:.1f}; the aim is {AIM}.")
    return bool(options.contextforge) and rates[0] < AIM * rates[1]


if __name__ == "__main__":
    sys.exit(main())
