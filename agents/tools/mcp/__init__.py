"""Tools on MCP servers. Importing this package does not import the SDK."""

from agents.tools.mcp.api import McpTool, begin_authorization, close_all, finish_authorization, list_tools
from agents.tools.mcp.server import GrantTooNarrow, NotConnected, OAuthGrant, Server, Store, definition_digest

__all__ = [
    "GrantTooNarrow",
    "McpTool",
    "NotConnected",
    "OAuthGrant",
    "Server",
    "Store",
    "begin_authorization",
    "close_all",
    "definition_digest",
    "finish_authorization",
    "list_tools",
]
