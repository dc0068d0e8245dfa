"""From a stored tool to one that can run for a user."""

import json
from dataclasses import dataclass

from django.utils import timezone

from agents.tools import User, base, mcp, pages, sandbox, searxng
from agents.tools.binding import Bound, bound_arguments, bound_headers
from agents.tools.http import HttpTool
from agents.tools.openapi import OperationTool
from agents.tools.python import PythonTool
from agents.tools.zai import ZaiTool
from agents.wording import Phrase
from chatapp.catalog.connections import ask_for_scopes, connection_of, mcp_server, secret_for
from chatapp.catalog.models import Connection, Model, Reading, Tool, Toolset
from chatapp.catalog.models.toolsets import BUILT_IN
from chatapp.db.threads import in_thread

BUILT_INS: dict[str, base.Tool] = {pages.SPEC.name: pages.PageReader(), sandbox.SPEC.name: sandbox.Sandbox()}


def runnable(tool: Tool, user: User) -> base.Tool:
    """Raises InvalidArguments if the tool is bound to something that the user lacks."""
    headers = bound_headers((tool.toolset or tool).bound_headers, user)
    if tool.toolset:
        unbound = of_toolset(tool, tool.toolset, connection_of(tool.toolset, user.username), headers)
    else:
        unbound = HttpTool(tool.method, tool.url, tool.headers | headers)
    return Bound(unbound, bound_arguments(tool.bound, json.loads(tool.parameters), user), headers)


def of_toolset(tool: Tool, toolset: Toolset, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
    if toolset.is_mcp:
        server = mcp_server(toolset, connection, headers)
        return Watched(mcp.McpTool(server, tool.function, json.loads(tool.request)), toolset.pk, connection)
    if toolset.openapi:
        return OperationTool(toolset.base_url, json.loads(tool.request), secret_for(toolset, connection), headers)
    if toolset.searxng:
        return searxng.Search(toolset.searxng)
    if toolset.provider:
        model = Model(name=toolset.model, provider=toolset.provider).ready()
        return ZaiTool(tool.function, model, toolset.knowledge_id)
    if toolset.module == BUILT_IN and tool.function in BUILT_INS:
        return BUILT_INS[tool.function]
    return PythonTool(toolset.module, tool.function, toolset.folder, toolset.version)


@dataclass(frozen=True)
class Watched:
    """What a call learns of its MCP server reaches the console, and a lapsed grant brings “Connect” back."""

    tool: base.Tool
    toolset_id: int
    connection: Connection | None

    def destination(self, arguments: base.Arguments) -> Phrase:
        return self.tool.destination(arguments)

    def secrets(self) -> list[str]:
        return self.tool.secrets()

    async def run(self, arguments: base.Arguments, context: base.Context) -> base.Result:
        connection_id = self.connection.pk if self.connection else 0
        try:
            return await self.tool.run(arguments, context)
        except mcp.GrantTooNarrow as error:
            await in_thread(ask_for_scopes, connection_id, error.scopes)
            raise
        except mcp.NotConnected:
            await in_thread(Connection.objects.filter(pk=connection_id).delete)
            raise
        except (base.Failed, base.CutOff) as error:
            if not getattr(error, "detail", ""):  # with one, the server is well, and has refused the call
                await in_thread(Reading.objects.filter(toolset=self.toolset_id).update, due_at=timezone.now())
            raise
