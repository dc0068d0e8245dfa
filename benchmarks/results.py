"""What a result of 25 MiB costs in memory, and to another user. Linux only. It exits with 1 if an aim is missed."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from benchmarks.installation import installation

# isort: split
from agents.tools.base import MAX_KEPT_BYTES
from benchmarks.processes import listening, peak_resident_mib
from benchmarks.uploads import MAX_PAUSE_SECONDS, Bystander
from tests.support.client import Chat
from tests.support.data import code
from tests.support.peers import Response
from tests.support.server import free_port
from tests.support.site import REFUND, Site
from tests.support.streams import answer, calls

MAX_ADDED_MIB = 100
MCP_TOOLS = {"MCP": "mcp_orders", "MCP-HTTP": "mcp_orders", "MCP-rows": "mcp_rows"}
TOTAL = "table = rows(0)\nsum(row['amount'] for row in table), len(table)"
PROPOSE = "for row in rows(0)[:1000]:\n    propose('refund', {'order_id': row['order'], 'amount': row['amount']})"
MCP_SERVER = """
import json, sys
from pathlib import Path
from typing import Any
from mcp.server.mcpserver import MCPServer

server = MCPServer("orders", log_level="ERROR")

@server.tool(structured_output=False)
def orders(size: int) -> str:
    "Lists orders, as one text."
    return Path(str(size)).read_text()

@server.tool()
def rows(size: int) -> list[dict[str, Any]]:
    "Lists orders, with a block for each and as structured content too. Written twice, a third of them take 25 MiB."
    found = json.loads(Path(str(size)).read_text())
    return found[: len(found) // 3]

server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
"""


def orders(size: int) -> bytes:
    """The emoji would make Python keep the whole text at four bytes a character."""
    row = '{"order": "%07d", "day": "2026-03-04", "customer": "Conceição 😀", "amount": 12.5}'
    count = size // (len((row % 0).encode()) + 1) - 1
    return f"[{','.join(row % number for number in range(count))}]".encode()


def turn(site: Site, chat: Chat, reply: Response) -> None:
    site.model.script(reply, answer())
    chat.send().rest()
    site.model.queue.clear()


@contextmanager
def connected(site: Site, bodies: list[bytes], route: str) -> Iterator[None]:
    (site.folder / "orders.py").write_text(MCP_SERVER)
    for body in bodies:
        (site.folder / str(len(body))).write_bytes(body)
    command = [sys.executable, "orders.py"]
    with ExitStack() as stack:
        if route == "MCP-HTTP":
            port = free_port()
            stack.enter_context(listening([*command, str(port)], port, site.folder))
            site.apply(f'[toolsets.mcp]\nurl = "http://127.0.0.1:{port}/mcp"')
        else:
            site.apply(f"[toolsets.mcp]\ncommand = {json.dumps(command)}")
        site.tool("query", "allow", method="GET")
        for name in ("run_python", "mcp_orders", "mcp_rows"):
            site.permit(name, "allow")
        yield


def measure(route: str) -> bool:
    """On a new server, after a small result has made it import all that it needs."""
    small, large = orders(2**19), orders(MAX_KEPT_BYTES)
    with installation() as site, connected(site, [small, large], route):
        user, bystander, pid = site.client("clerk"), Bystander(site), site.server.process.pid
        for body in (small, large):
            chat, is_met = user.chat(), True
            site.service.script(Response([body]))
            query = calls(("query", REFUND) if route == "HTTP" else (MCP_TOOLS[route], {"size": len(body)}))
            steps = {"the result": query, "a total in code": code(TOTAL), "1,000 proposals": code(PROPOSE)}
            before = peak_resident_mib(pid)
            for name, reply in steps.items():
                begun = time.monotonic()
                figures = bystander.during(partial(turn, site, chat, reply))
                added = peak_resident_mib(pid) - before
                if body is large:
                    print(
                        f"{route}, {name}: {time.monotonic() - begun:.1f} s; longest pause "
                        f"{figures.pause * 1000:.0f} ms; longest write {figures.write * 1000:.0f} ms; "
                        f"the server's peak is up by {added} MiB"
                    )
                is_met &= name != "the result" or (added < MAX_ADDED_MIB and figures.pause < MAX_PAUSE_SECONDS)
            assert chat.statuses == ["succeeded"] * 3 + ["pending"] * 1000, chat.calls[:3]
    return is_met


if __name__ == "__main__":
    sys.exit(not measure(sys.argv[1] if len(sys.argv) > 1 else "HTTP"))
