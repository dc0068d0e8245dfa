"""Brings back what ships, where it was deleted, and marks the MCP writes that reported an error as partial."""

import json

from django.db import migrations
from django.db.models import Q

from agents.tools import builtin, pages, sandbox
from agents.wording import Phrase


def restore_built_in_tools(apps, schema_editor):
    """With no permission, so that nobody gains a tool by an upgrade."""
    toolsets, tools = apps.get_model("catalog", "Toolset").objects, apps.get_model("catalog", "Tool").objects
    if not (toolset := toolsets.filter(module=builtin.__name__).first()):
        name = "builtin tools" if toolsets.filter(name="builtin").exists() else "builtin"
        toolset = toolsets.create(name=name, module=builtin.__name__)
    for spec in (builtin.current_time.as_tool, pages.SPEC, sandbox.SPEC):
        if not tools.filter(Q(name=spec.name) | Q(toolset=toolset, function=spec.name)).exists():
            tools.create(
                name=spec.name,
                toolset=toolset,
                function=spec.name,
                description=spec.description,
                parameters=json.dumps(spec.parameters, ensure_ascii=False),
                read_only=True,
                trusted=spec.name == "current_time",
                open_destination=spec is pages.SPEC,
            )


def mark_partial_calls(apps, schema_editor):
    toolsets = apps.get_model("catalog", "Toolset").objects.all()
    failed = apps.get_model("conversations", "ToolCall").objects.filter(status="failed", read_only=False)
    of_mcp = failed.filter(tool__toolset__in=[each for each in toolsets if each.command or each.url])
    of_mcp.filter(notice=Phrase("The tool reported an error.")).update(partial=True)


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0001_initial"),
        ("catalog", "0002_names_at_providers_and_servers"),
        ("conversations", "0003_toolcall_partial"),
    ]
    operations = [migrations.RunPython(step) for step in (restore_built_in_tools, mark_partial_calls)]
