"""A form for a call's arguments, made from its tool's schema."""

import json
from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from typing_extensions import TypedDict

from agents.tools.base import Arguments
from agents.tools.schemas.adapting import plain_schema
from agents.tools.schemas.schema import Schema
from chatapp.calls.display.arguments import amount_in, label
from chatapp.common.numbers import check_json_number, read_number, write_number
from chatapp.common.visible import visible


class FormField(TypedDict):
    name: str
    label: str
    help: str
    required: bool
    kind: Literal["text", "number", "choice", "json"]
    choices: list[str]  # as JSON
    json: str | None  # the value now, as JSON text: parsed in a browser, a long number would lose digits
    text: str  # the same, as its control shows it


def form_fields(schema: Schema, arguments: Arguments) -> list[FormField]:
    plain = plain_schema(schema)
    declared = {name: each if isinstance(each, dict) else {} for name, each in plain["properties"].items()}
    return [field(name, declared.get(name, {}), arguments, plain) for name in dict.fromkeys([*arguments, *declared])]


def field(name: str, schema: Schema, arguments: Arguments, parent: Schema) -> FormField:
    if (value := arguments.get(name)) is not None or name not in arguments:
        schema = without_null(schema)
    choices = [True, False] if schema.get("type") == "boolean" else schema.get("enum", [])
    form: FormField = {
        "name": name,
        "label": label(name),
        "help": str(schema.get("description", "")),
        "required": name in parent.get("required", []),
        "kind": "json",
        "choices": list(map(visible_json, choices)),
        "json": visible_json(value) if name in arguments else None,
        "text": visible_json(value) if name in arguments else "",
    }
    is_text = schema.get("type") == "string" and not isinstance(value, dict)  # a file's name has become an object
    if choices and form["json"] in (None, *form["choices"]):
        form["kind"] = "choice"
    elif schema.get("type") in ("number", "integer") or type(value) in (int, float):
        form["kind"], form["text"] = "number", write_number(form["text"])
    elif is_text and visible(text := str(value or ""), line_ends=False) == text:
        form["kind"], form["text"] = "text", text
    return form


def json_of(field: FormField, typed: str) -> str | None:
    """What was typed into a field, as JSON text, or None for no value. Raises ValidationError."""
    if field["kind"] == "text":
        check_text(field["name"], typed)
        return json.dumps(typed) if typed or field["required"] else None
    if not typed.strip():
        return None
    if field["kind"] == "number":
        return read_number(typed)
    try:
        value = json.loads(typed)
    except (ValueError, RecursionError):
        raise not_json(typed) from None
    if isinstance(value, str):
        check_text(field["name"], value)
    else:
        check_json_number(typed.strip())
    return typed


def not_json(typed: str) -> ValidationError:
    """The error for a field that takes JSON. For a number such as 20,50, it gives JSON's spelling."""
    try:
        number = read_number(typed)
    except ValidationError:
        return ValidationError(_("This is not valid JSON. Text needs double quotes around it."))
    return ValidationError(_("This field takes JSON. Write the number as %(number)s.") % {"number": number})


def check_text(name: str, text: str) -> None:
    """Many services take an amount as a text, and read 1.100 in it as JSON would."""
    if amount_in(name, text.strip()) is not None:
        check_json_number(text.strip())


def as_arguments(values: dict[str, str | None]) -> str:
    """A JSON object of these JSON texts. They are not parsed, so that a long number keeps its digits."""
    return "{" + ",".join(f"{json.dumps(name)}:{value}" for name, value in values.items() if value is not None) + "}"


def without_null(schema: Schema) -> Schema:
    """Many services mark an optional text as "string or null". Nobody should have to type its quotes for that."""
    if isinstance(kinds := schema.get("type"), list) and len(others := set(kinds) - {"null"}) == 1:
        return schema | {"type": others.pop()}
    options = [each for each in schema.get("anyOf", []) if each != {"type": "null"}]
    return options[0] | schema if len(options) == 1 and isinstance(options[0], dict) else schema


def visible_json(value: Any) -> str:
    """Characters that cannot be seen are escaped, so that nothing hides in a field."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return text if visible(text, line_ends=False) == text else json.dumps(value, indent=2)
