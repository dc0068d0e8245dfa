"""The MCP server at /mcp, through which other clients call a user's tools."""
