"""Adds the built-in tools for large attachments, allowed for everyone: they read only what a user has attached."""

import json
from typing import Any

from django.db import migrations

CITING = "Cite what you use with a Markdown link to its `link`, copied exactly."
NAME = {"type": "string", "minLength": 1, "maxLength": 1000}
TOOLS = {
    "search_attachments": (
        f"Search the whole of this conversation's files. Gives the best passages, with their pages. {CITING}",
        {
            "query": NAME | {"description": "A question or a few words, in the language of the files"},
            "document": NAME | {"description": "To search only one file, its name"},
        },
    ),
    "read_attachment": (
        f"Read a whole page of one of this conversation's files. {CITING}",
        {
            "document": NAME | {"description": "The file's name"},
            "page": {"type": "integer", "minimum": 1, "maximum": 1_000_000, "default": 1},
        },
    ),
}


def add_tools(apps: Any, schema_editor: Any) -> None:
    tools = apps.get_model("catalog", "Tool").objects
    built_in = tools.filter(toolset__module="agents.tools.builtin").order_by("pk").first().toolset
    for function, (description, properties) in TOOLS.items():
        name = function
        while tools.filter(name=name).exists():  # an administrator's own tool keeps its name
            name = f"builtin_{name}"
        tool = tools.create(
            name=name,
            toolset=built_in,
            function=function,
            description=description,
            parameters=json.dumps({"type": "object", "properties": properties, "required": [next(iter(properties))]}),
            read_only=True,
        )
        apps.get_model("permissions", "Permission").objects.create(tool=tool, level="allow")


class Migration(migrations.Migration):
    dependencies = [
        ("documents", "0002_passage_index"),
        ("operations", "0004_code_on_data"),
        ("permissions", "0003_wide_policy"),
    ]
    operations = [migrations.RunPython(add_tools)]
