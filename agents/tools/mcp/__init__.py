"""Tools on MCP servers. Importing this package does not import the SDK."""

from agents.tools.mcp.api import (
    McpTool,
    begin_authorization,
    close_all,
    finish_authorization,
    list_tools,
    revoke_authorization,
)
from agents.tools.mcp.server import (
    CLIENT_NAME,
    GrantTooNarrow,
    NotConnected,
    OAuthClient,
    OAuthGrant,
    Server,
    Store,
    definition_digest,
    schema_digest,
)

__all__ = [
    "CLIENT_NAME",
    "GrantTooNarrow",
    "McpTool",
    "NotConnected",
    "OAuthClient",
    "OAuthGrant",
    "Server",
    "Store",
    "begin_authorization",
    "close_all",
    "definition_digest",
    "finish_authorization",
    "list_tools",
    "revoke_authorization",
    "schema_digest",
]
