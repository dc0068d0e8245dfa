from chatapp.catalog.models.assistants import Assistant
from chatapp.catalog.models.providers import Effort, Model, Provider
from chatapp.catalog.models.settings import Settings
from chatapp.catalog.models.tools import Tool
from chatapp.catalog.models.toolsets import Connection, GrantRecord, OpenApiDocument, Reading, Toolset

__all__ = [
    "Assistant",
    "Connection",
    "Effort",
    "GrantRecord",
    "Model",
    "OpenApiDocument",
    "Provider",
    "Reading",
    "Settings",
    "Tool",
    "Toolset",
]
