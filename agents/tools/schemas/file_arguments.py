"""An argument that is one of the conversation's files.

A model gives the file's name. Before the call is judged, the name is replaced by the file's name, size and id. So an
approval is of that very file, and a later one of the same name cannot take its place.
"""

from collections.abc import Callable
from typing import Any

from agents.tools.base import Arguments
from agents.tools.schemas.schema import Schema

FORMAT = "conversation-file"
PARTS = {"name": {"type": "string"}, "size": {"type": "integer"}, "id": {"type": "string"}}
WANTED = "Give the exact name of a file in this conversation, and its content is sent."


def file_schema(description: str = "") -> Schema:
    schema: Schema = {"type": "object", "format": FORMAT, "properties": PARTS, "required": list(PARTS)}
    return schema | {"description": description} if description else schema


def is_file(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("format") == FORMAT


def for_model(schema: Schema) -> Schema:
    return {"type": "string", "description": f"{schema.get('description', '')} {WANTED}".strip()}


def with_files(arguments: Arguments, schema: Schema, find: Callable[[Any], Arguments]) -> Arguments:
    """`find` turns what was given for a file into the file's name, size and id, or raises InvalidArguments."""

    def found(value: Any, part: Any) -> Any:
        if isinstance(value, list) and isinstance(part, dict) and is_file(part.get("items")):
            return [find(item) for item in value]
        return find(value) if is_file(part) and value is not None else value

    return {name: found(value, schema.get("properties", {}).get(name)) for name, value in arguments.items()}
