"""Describes `run_python`'s new functions, and makes room for the calls that code proposes.

A limit that an administrator has set stays.
"""

from typing import Any

from django.db import migrations

from agents.tools import builtin, sandbox


def describe_functions(apps: Any, schema_editor: Any) -> None:
    tools = apps.get_model("catalog", "Tool").objects.filter(toolset__module=builtin.__name__, function="run_python")
    tools.update(description=sandbox.SPEC.description)


def raise_default(apps: Any, schema_editor: Any) -> None:
    changes = apps.get_model("audit", "Entry").objects.filter(action="settings.changed")
    if not changes.filter(content__contains='"max_calls_per_conversation"').exists():
        settings = apps.get_model("catalog", "Settings").objects
        settings.filter(max_calls_per_conversation=1000).update(max_calls_per_conversation=5000)


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0003_calls_in_a_response"),
        ("catalog", "0006_calls_in_a_conversation"),
    ]
    operations = [migrations.RunPython(step) for step in (describe_functions, raise_default)]
