"""An MCP server whose tools ask questions and link to resources, as the revision in use has it."""

import base64
import json

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import Server

from tests.support.peers import API_KEY

FORM = {
    "type": "object",
    "properties": {
        "seats": {"type": "integer", "title": "Seats", "minimum": 1, "maximum": 9, "default": 2},
        "cabin": {"type": "string", "oneOf": [{"const": "y", "title": "Economy"}, {"const": "j", "title": "Business"}]},
        "meals": {"type": "array", "items": {"type": "string", "enum": ["lunch", "dinner"]}},
        "insured": {"type": "boolean", "title": "Insured", "description": "Covers a cancellation."},
        "email": {"type": "string", "format": "email"},
    },
    "required": ["seats"],
}
LINK = "https://pay.example.com/session?id=7"
RESOURCES = {
    "file:///sums.csv": types.TextResourceContents(uri="file:///sums.csv", text="city,sum\nBraga,7\n"),
    "note://1": types.TextResourceContents(uri="note://1", text="Linked words."),
    "blob://logo": types.BlobResourceContents(
        uri="blob://logo", mime_type="application/zip", blob=base64.b64encode(b"\0\1").decode()
    ),
}


def said(value):
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(value))])


def link_needed():
    link = {"mode": "url", "message": "Pay first.", "url": LINK, "elicitationId": "1"}
    return MCPError(types.URL_ELICITATION_REQUIRED, "Pay first.", {"elicitations": [link]})


class Asking:
    """`calls` has the parameters of each request. `late_error` is raised once a question has been answered."""

    def __init__(self):
        self.calls, self.has_paid, self.late_error = [], False, None

    def answered(self, result):
        if self.late_error:
            raise self.late_error
        return said({"action": result.action, "content": result.content})

    async def list_tools(self, context, params):
        names = ("book", "pay", "refuse", "think", "links")
        schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        return types.ListToolsResult(
            tools=[types.Tool(name=name, description=name, input_schema=schema) for name in names]
        )

    async def call_tool(self, context, params):
        self.calls.append(params)
        message = (params.arguments or {}).get("text", "How many seats?").replace("KEY", API_KEY)
        if message == "TOKEN":
            message = context.request.headers["authorization"]
        match params.name:
            case "links":
                uris = [*RESOURCES, "note://gone"]
                return types.CallToolResult(content=[types.ResourceLink(name="Item", uri=uri) for uri in uris])
            case "think":
                return said("Thought.") if params.request_state else types.InputRequiredResult(request_state="busy")
            case "refuse" if not self.has_paid:
                raise link_needed()
            case "refuse":
                return said("Paid.")
        if context.protocol_version < "2026":
            if params.name == "pay":
                return self.answered(await context.session.elicit_url(message, LINK, "1", context.request_id))
            return self.answered(await context.session.elicit_form(message, FORM, context.request_id))
        if params.input_responses:
            assert params.request_state == "held"
            return self.answered(params.input_responses["asked"])
        form = types.ElicitRequestFormParams(message=message, requested_schema=FORM)
        asked = types.ElicitRequestURLParams(message=message, url=LINK) if params.name == "pay" else form
        return types.InputRequiredResult(
            input_requests={"asked": types.ElicitRequest(params=asked)}, request_state="held"
        )

    async def list_resources(self, context, params):
        return types.ListResourcesResult(resources=[])

    async def read_resource(self, context, params):
        if params.uri not in RESOURCES:
            raise MCPError(types.INVALID_PARAMS, "No such resource.")
        return types.ReadResourceResult(contents=[RESOURCES[params.uri]])

    def server(self):
        return Server(
            "asking",
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            on_list_resources=self.list_resources,
            on_read_resource=self.read_resource,
        )
