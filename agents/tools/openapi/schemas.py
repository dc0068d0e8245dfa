"""From OpenAPI's schemas to self-contained JSON Schema 2020-12. What cannot be checked here is left to the API."""

from dataclasses import dataclass, field
from typing import Any

import re2

from agents.tools.openapi.parts import Part, Unsupported, look_up, mapping, sequence, text
from agents.tools.schema import MAX_SCHEMA_CHARACTERS, Schema, compile_pattern
from agents.wording import Phrase

MAX_PARTS = 2000  # in one operation; more would hardly fit in MAX_SCHEMA_CHARACTERS
MAX_DEPTH = 40
MAX_NOTE_CHARACTERS = 1000

KEPT = {
    *("type", "enum", "const", "default", "format", "readOnly", "multipleOf", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("minItems", "maxItems", "minProperties", "maxProperties"),
}
FIRST_WINS = ("description", "default", "format", "additionalProperties")


class TooLarge(Unsupported):
    def __init__(self) -> None:
        super().__init__(
            Phrase(
                "Its schemas have more than %(parts)s parts, %(levels)s levels or %(characters)s characters.",
                parts=MAX_PARTS,
                levels=MAX_DEPTH,
                characters=MAX_SCHEMA_CHARACTERS,
            )
        )


@dataclass
class Converter:
    """For one operation. References are written out, unless they form a cycle or `compact` is set."""

    root: Part
    compact: bool
    nullable: str  # the keyword that lets a value be null
    parts: int = 0
    shared: list[str] = field(default_factory=list)

    def definitions(self) -> Schema:
        found: Schema = {}
        while (index := len(found)) < len(self.shared):
            found[f"d{index}"] = self.convert({"$ref": self.shared[index]})
        return found

    def convert(self, source: Any, trail: tuple[str, ...] = ()) -> Schema:
        return without_read_only(self.combined(source, trail))

    def combined(self, source: Any, trail: tuple[str, ...]) -> Schema:
        """`trail` holds the keywords and references that led here."""
        self.parts += 1
        if self.parts > MAX_PARTS or len(trail) > MAX_DEPTH:
            raise TooLarge
        if isinstance(source, bool):
            return {} if source else {"not": {}}
        source = mapping(source, "schema")
        others = [self.combined(other, (*trail, "allOf")) for other in sequence(source.get("allOf"), "allOf")]
        if "$ref" in source:
            others.append(self.referred(source["$ref"], trail))
        for keyword in ("anyOf", "oneOf"):  # forms that only a dropped keyword tells apart would fail a oneOf
            if forms := sequence(source.get(keyword), keyword):
                others.append({"anyOf": [self.convert(form, (*trail, keyword)) for form in forms]})
        schema = own_keywords(source) | self.children(source, (*trail, "properties"))
        for other in others:
            schema = merged(schema, other)
        return or_null(schema) if source.get(self.nullable) is True else schema

    def referred(self, reference: Any, trail: tuple[str, ...]) -> Schema:
        target = look_up(reference, self.root)
        if reference in trail and "properties" not in trail[trail.index(reference) :]:
            return {}  # a subtype that includes the parent which lists it
        if reference not in trail and not (self.compact and "properties" in trail):
            return self.combined(target, (*trail, reference))
        if reference not in self.shared:
            self.shared.append(reference)
        read_only = {"readOnly": True} if isinstance(target, dict) and target.get("readOnly") else {}
        return {"$ref": f"#/$defs/d{self.shared.index(reference)}", **read_only}

    def children(self, source: Part, trail: tuple[str, ...]) -> Schema:
        found: Schema = {}
        if properties := mapping(source.get("properties"), "properties"):
            found["properties"] = {name: self.convert(each, trail) for name, each in properties.items()}
        if first := sequence(source.get("prefixItems"), "prefixItems"):
            found["prefixItems"] = [self.convert(each, trail) for each in first]
        for keyword in ("items", "additionalProperties"):
            if (inner := source.get(keyword)) is not None:
                found[keyword] = inner if isinstance(inner, bool) else self.convert(inner, trail)
        if "patternProperties" in source:
            found["additionalProperties"] = True
        return found


def own_keywords(source: Part) -> Schema:
    schema = {keyword: value for keyword, value in source.items() if keyword in KEPT}
    if description := text(source.get("description"), MAX_NOTE_CHARACTERS):
        schema["description"] = description
    if isinstance(required := source.get("required"), list):
        schema["required"] = list(dict.fromkeys(text(name, 1000) for name in required))
    if isinstance(pattern := source.get("pattern"), str) and compiles(pattern):
        schema["pattern"] = pattern
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    return schema


def compiles(pattern: str) -> bool:
    try:
        compile_pattern(pattern)
    except (re2.error, UnicodeError):
        return False
    return True


def merged(first: Schema, second: Schema) -> Schema:
    """One schema that asks for both. Only keywords that disagree stay in an allOf."""
    schema, disputed = dict(first), {}
    for keyword, value in second.items():
        if keyword not in schema:
            schema[keyword] = value
        elif keyword == "properties":
            mine = schema[keyword]
            schema[keyword] = mine | {name: merged(mine.get(name, {}), each) for name, each in value.items()}
        elif keyword in ("required", "allOf"):
            schema[keyword] = schema[keyword] + [each for each in value if each not in schema[keyword]]
        elif keyword not in FIRST_WINS and schema[keyword] != value:
            disputed[keyword] = value
    return schema | {"allOf": [*schema.get("allOf", []), disputed]} if disputed else schema


def or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "allOf", "anyOf", "const"}:
        outer = {keyword: schema.pop(keyword) for keyword in ("description", "readOnly") if keyword in schema}
        return outer | {"anyOf": [without_read_only(schema), {"type": "null"}]}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def without_read_only(schema: Schema) -> Schema:
    if dropped := {name for name, each in schema.get("properties", {}).items() if each.get("readOnly")}:
        schema["properties"] = {name: each for name, each in schema["properties"].items() if name not in dropped}
        schema["required"] = [name for name in schema.get("required", []) if name not in dropped]
    return schema
