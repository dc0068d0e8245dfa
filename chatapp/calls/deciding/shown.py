"""What a decision's entry keeps of the card, since the tool and the preview may change afterwards."""

import json

from agents.tools.arguments import digest
from chatapp.audit.versions import Config
from chatapp.calls.models import ToolCall
from chatapp.catalog import cached

MAX_DEFINITION_CHARACTERS = 10_000  # each decision has a copy, and a thousand can be made at once


def shown_of(config: Config, call: ToolCall) -> dict[str, object]:
    """The parts of `call.digest`. A receipt's verifier puts them together again."""
    preview = call.preview
    return {
        "arguments_digest": call.arguments_digest,
        "definition_digest": call.definition_digest,
        "definition": definition_of(config, call),
        "preview": preview and json.dumps([preview.key, preview.status, preview.value]),
        "revision": preview and preview.revision,
    }


def definition_of(config: Config, call: ToolCall) -> dict[str, object] | None:
    """The tool's definition as the call had it, or None if it has changed.

    It leaves out the address and bound values, which are not for its user to read.
    """
    tool = cached.tools(config).get(call.tool_id or 0)
    if not tool or cached.definition_digest(config, tool) != call.definition_digest:
        return None
    spec = cached.spec(config, tool)
    definition: dict[str, object] = {"name": spec.name, "title": call.title, "read_only": call.read_only}
    told = {"description": spec.description, "parameters": spec.parameters}
    is_short = len(tool.description) + len(tool.parameters) <= MAX_DEFINITION_CHARACTERS
    return definition | (told if is_short else {name + "_digest": digest(value) for name, value in told.items()})
