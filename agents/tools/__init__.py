"""Tools. The names here are all that the author of a Python tool needs."""

from agents.tools.base import Context, File, ToolError, User
from agents.tools.python import tool

__all__ = ["Context", "File", "ToolError", "User", "tool"]
