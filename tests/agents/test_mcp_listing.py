"""Lists of tools that no SDK would write."""

import math

import pytest

from agents.tools.mcp import Server, list_tools, schema_digest
from tests.agents.test_mcp import run
from tests.support.mcp_server import SCHEMA
from tests.support.peers import Peer, json_response


class Lister(Peer):
    """`pages` has a result for each cursor that it knows."""

    def __init__(self, pages, modern):
        self.pages, self.modern = pages, modern
        super().__init__()

    def answer(self, seen):
        message, result = seen.body or {}, None
        match message.get("method"):
            case "server/discover" if self.modern:
                result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
                result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            case "initialize":
                about = {"name": "lister", "version": "1"}
                result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
            case "tools/list":
                result = self.pages.get(message.get("params", {}).get("cursor"))
        outcome = {"result": result} if result else {"error": {"code": -32602, "message": "Unknown."}}
        return json_response({"jsonrpc": "2.0", "id": message.get("id")} | outcome, 200 if "id" in message else 202)


def listed(pages, *, modern=False):
    with Lister(pages, modern) as peer:
        return {tool.name: tool for tool in run(list_tools(Server(url=peer.url)))}


def tool(name, schema=SCHEMA, **more):
    return {"name": name, "inputSchema": schema, **more}


@pytest.mark.parametrize("modern", [False, True])
def test_an_odd_tool_costs_only_itself(modern):
    usable = [
        tool("sound"),
        tool("sound"),
        tool("empty", {}),
        {"name": "bare"},
        tool("either", {"anyOf": [SCHEMA]}),
        tool("anything", {"type": "object", "properties": {"a": True}, "required": None}),
        tool("listed", {"properties": []}),
        tool("decorated", outputSchema={"type": "array"}, annotations={"readOnlyHint": "?"}, icons=3, description=7),
    ]
    odd = [None, {"name": 5}, tool("text", "{}"), tool("endless", {"maximum": math.inf}), tool("two"), tool("two", {})]
    header = tool("header", {"type": "object", "properties": {"a": {"type": "array", "x-mcp-header": "A"}}})
    tools = listed({None: {"tools": [*odd, *usable, header]}}, modern=modern)
    faulty = {name for name, each in tools.items() if each.fault}
    assert faulty == {"?", "text", "endless", "two", *["header"] * modern}
    assert all(tools[each["name"]].parameters == each.get("inputSchema", {}) for each in usable)


@pytest.mark.parametrize(
    ("after", "names"),
    [
        ({"": {"tools": [tool("b")]}}, ["a", "b"]),
        ({"": {"tools": [tool("a")], "nextCursor": ""}}, ["a"]),
        ({}, ["a"]),
    ],
    ids=["goes on", "starts again", "is refused"],
)
def test_an_empty_cursor_is_followed(after, names):
    assert list(listed({None: {"tools": [tool("a")], "nextCursor": ""}} | after)) == names


def test_only_wording_is_left_out_of_a_schemas_digest():
    def schema(words="Yours.", argument="description", default="a"):
        properties = {argument: {"description": words, "default": {"title": default}}}
        return schema_digest({"title": words, "anyOf": [{"properties": properties}]})

    assert schema() == schema(words="Ada's.")
    assert len({schema(), schema(argument="title"), schema(default="b")}) == 3
