"""Names and schemas in the forms that providers take. A call is still checked against the original."""

import hashlib
import json
import re
from typing import Any

from agents.providers.facts import ModelFacts
from agents.tools.schema import Schema, resolve

MAX_NAME = 64  # Z.ai's, Kimi's and OpenAI's
MAX_CHAIN = 12
MAX_INLINED = 60_000  # characters; references that each use the next twice would otherwise grow without bound
NAMED_CHILDREN = ("properties", "dependentSchemas")
LISTED_CHILDREN = ("allOf", "anyOf", "oneOf", "prefixItems")
CHILDREN = (
    "items",
    "additionalProperties",
    "unevaluatedProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
)
FOR_VALIDATORS = ("$defs", "definitions", "components", "$id", "$anchor", "$comment")
JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
CLAUDE_KEYWORDS = ("type", "description", "enum", "const", "required")


def alias(name: str, facts: ModelFacts) -> str:
    """The name itself if it is legal. Otherwise one that depends on nothing else, so it stays the same for good."""
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not legal or (facts.names_start_with_letter and not legal[0].isalpha()):
        legal = f"tool_{legal}"
    if legal == name and len(name) <= MAX_NAME:
        return name
    return f"{legal[: MAX_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def plain_schema(schema: Schema) -> Schema:
    """A plain object at the root, and no references. Kimi, Claude and OpenAI each refuse some of the alternatives."""
    plain = inlined(schema)
    for part in map(plain_schema, filter(is_table, plain.pop("allOf", []))):
        plain = merged(part, plain)
    for keyword in ("anyOf", "oneOf"):
        if parts := list(map(plain_schema, filter(is_table, plain.pop(keyword, [])))):
            plain = merged(united(parts), plain)
    for keyword in ("not", "enum", "const", "if", "then", "else"):
        plain.pop(keyword, None)
    return plain | {"type": "object", "properties": plain.get("properties", {})}


def united(parts: list[Schema]) -> Schema:
    """An object that allows whatever one of the parts does."""
    forms: dict[str, list[Any]] = {}
    for name, form in (item for part in parts for item in part["properties"].items()):
        if form not in forms.setdefault(name, []):
            forms[name].append(form)
    union: Schema = {
        "properties": {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}
    }
    common = [name for name in parts[0].get("required", []) if all(name in part.get("required", []) for part in parts)]
    return union | {"required": common} if common else union


def inlined(schema: Schema) -> Schema:
    return dict(Inliner(schema).walk(schema, ()))


def is_table(value: object) -> bool:
    return isinstance(value, dict)


class Inliner:
    def __init__(self, root: Schema) -> None:
        self.root, self.inlined = root, 0

    def walk(self, schema: Any, within: tuple[str, ...]) -> Any:
        if not isinstance(schema, dict):
            return schema
        plain = {key: self.child(key, value, within) for key, value in schema.items() if key not in FOR_VALIDATORS}
        if (reference := plain.pop("$ref", None)) is not None:
            plain = merged(self.follow(reference, within), plain)
        return typed(plain)

    def child(self, keyword: str, value: Any, within: tuple[str, ...]) -> Any:
        if keyword in NAMED_CHILDREN:
            return {name: self.walk(each, within) for name, each in value.items()}
        if keyword in LISTED_CHILDREN:
            return [self.walk(each, within) for each in value]
        return self.walk(value, within) if keyword in CHILDREN else value

    def follow(self, reference: str, within: tuple[str, ...]) -> Schema:
        target = resolve(reference, self.root)
        if not isinstance(target, dict):
            return {}
        if reference in within or len(within) >= MAX_CHAIN or self.inlined > MAX_INLINED:
            return {"type": target["type"]} if "type" in target else {}
        self.inlined += len(json.dumps(target))
        return dict(self.walk(target, (*within, reference)))


def merged(target: Schema, siblings: Schema) -> Schema:
    both = target | siblings
    if "properties" in target and "properties" in siblings:
        both["properties"] = target["properties"] | siblings["properties"]
    if "required" in target and "required" in siblings:
        both["required"] = list(dict.fromkeys(target["required"] + siblings["required"]))
    return both


def typed(schema: Schema) -> Schema:
    """Says the same as Kimi wants it said: an enum names its type, and `anyOf` has the type in its branches."""
    kinds = {JSON_TYPES.get(type(value)) for value in schema.get("enum", [])}
    if "type" not in schema and len(kinds) == 1 and None not in kinds:
        return {"type": kinds.pop(), **schema}
    if "type" in schema and "anyOf" in schema:
        rest = {key: value for key, value in schema.items() if key != "type"}
        return rest | {"anyOf": [{"type": schema["type"], **part} for part in filter(is_table, schema["anyOf"])]}
    return schema


class Inexpressible(Exception):
    pass


def closed_schema(schema: Schema) -> Schema | None:
    """In the part of JSON Schema that Claude's schema mode takes, or None if that would rule out a right answer."""
    try:
        return close(inlined(schema))
    except Inexpressible:
        return None


def close(schema: Any) -> Schema:
    if not isinstance(schema, dict) or schema.keys() & {"allOf", "prefixItems", "dependentSchemas", "if"}:
        raise Inexpressible
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        if "properties" in schema:
            raise Inexpressible
        return {"anyOf": [close(branch) for branch in branches]}
    closed = {key: schema[key] for key in CLAUDE_KEYWORDS if key in schema}
    kinds = schema.get("type", "")
    if "object" in kinds:
        named = schema.get("properties", {})
        if not named or schema.get("additionalProperties") or not named.keys() >= set(schema.get("required", [])):
            raise Inexpressible
        closed |= {"properties": {name: close(each) for name, each in named.items()}, "additionalProperties": False}
    if "array" in kinds:
        closed["items"] = close(schema.get("items"))
    if not closed.keys() & {"type", "enum", "const"}:
        raise Inexpressible
    return closed
