"""Names and schemas in the forms that providers take. A call is still checked against the original."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

from agents.providers.facts import ModelFacts
from agents.tools.schemas.file_arguments import for_model, is_file
from agents.tools.schemas.schema import Schema, resolve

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
PORTABLE_PATTERN = re.compile(r"\^(?!.*(\\[pPzAQ]|\(\?[^:]|\[\[:)).*\$", re.DOTALL)  # without RE2's own syntax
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
    plain = inlined(schema, portable)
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


def inlined(schema: Schema, adapt: Callable[[Schema], Schema] = dict) -> Schema:
    """`adapt` is applied to each of its parts."""
    return dict(Inliner(schema, adapt).walk(schema, ()))


def is_table(value: object) -> bool:
    return isinstance(value, dict)


class Inliner:
    def __init__(self, root: Schema, adapt: Callable[[Schema], Schema]) -> None:
        self.root, self.adapt, self.inlined = root, adapt, 0

    def walk(self, schema: Any, within: tuple[str, ...]) -> Any:
        if not isinstance(schema, dict):
            return schema
        plain = {key: self.child(key, value, within) for key, value in schema.items() if key not in FOR_VALIDATORS}
        if (reference := plain.pop("$ref", None)) is not None:
            plain = merged(self.follow(reference, within), plain)
        return typed(self.adapt(plain))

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
            return self.adapt({"type": target["type"]}) if "type" in target else {}
        self.inlined += len(json.dumps(target))
        return dict(self.walk(target, (*within, reference)))


def merged(target: Schema, siblings: Schema) -> Schema:
    both = target | siblings
    if "properties" in target and "properties" in siblings:
        both["properties"] = target["properties"] | siblings["properties"]
    if "required" in target and "required" in siblings:
        both["required"] = list(dict.fromkeys(target["required"] + siblings["required"]))
    return both


def portable(schema: Schema) -> Schema:
    """Says in words what some providers refuse as keywords: a tuple, and a pattern that their engine may not take.

    OpenAI and Gemini want `items` in each array, and llama.cpp wants a pattern anchored at both ends.
    A file is asked for by its name.
    """
    if is_file(schema):
        return for_model(schema)
    schema, notes = dict(schema), []
    if first := schema.pop("prefixItems", None):
        forms = [each for each in (*first, schema.get("items")) if is_table(each)]
        forms = list({json.dumps(each): each for each in forms}.values())
        if schema.get("items") is False:
            schema.setdefault("maxItems", len(first))
        schema["items"] = {"anyOf": forms} if len(forms) > 1 else forms[0] if forms else {}
        kinds = [str(each.get("type", "any")) if is_table(each) else "any" for each in first]
        notes += [f"The items, in order: {', '.join(kinds)}."] * (len(forms) > 1)
    if "array" in schema.get("type", "") and not is_table(schema.get("items")):
        schema["items"] = {}
    if "pattern" in schema and not PORTABLE_PATTERN.fullmatch(schema["pattern"]):
        notes.append(f"It must match the regular expression {schema.pop('pattern')}")
    return schema | {"description": " ".join([schema.get("description", ""), *notes]).strip()} if notes else schema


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
