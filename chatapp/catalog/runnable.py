"""From a stored tool to one that can run for a user."""

import json

from agents.tools import User, base
from agents.tools.schemas.binding import Bound, bound_arguments, bound_headers
from agents.tools.web.http import HttpTool
from chatapp.catalog.connections import connection_of
from chatapp.catalog.models import Tool


def runnable(tool: Tool, user: User) -> base.Tool:
    """Raises InvalidArguments if the tool is bound to something that the user lacks."""
    headers = bound_headers((tool.toolset or tool).bound_headers, user)
    if tool.toolset:
        unbound = tool.toolset.source.runnable(tool, connection_of(tool.toolset, user.username), headers)
    else:
        unbound = HttpTool(tool.method, tool.url, tool.headers | headers)
    return Bound(unbound, bound_arguments(tool.bound, json.loads(tool.parameters), user), headers)
