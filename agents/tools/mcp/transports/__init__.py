"""The ways to reach a server, each under our limits: a command, streamable HTTP, and the older SSE."""
