"""Chooses among the media types that an operation takes, and says what its body is to be made of."""

import re
from dataclasses import dataclass
from typing import Any

from agents.tools.openapi.parts import Part, Unsupported, follow, text
from agents.tools.openapi.schemas import Converter
from agents.tools.schemas.adapting import plain_schema
from agents.tools.schemas.file_arguments import file_schema, is_file
from agents.tools.schemas.schema import Schema
from agents.wording import Phrase

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
JSON = re.compile(r"(application|text)/([\w.*-]+\+)?json", re.ASCII)
JSON_LINES = re.compile(r"application/(x-)?(ndjson|jsonl|jsonlines)")
XML = re.compile(r".*[/+]xml")
TEXT = re.compile(r"text/.*|.*[/+-](xml|yaml|jwt|sql|graphql|toml|ndjson|jsonl|jsonlines|javascript)")
CHARSET = re.compile(r"\s*;\s*(charset=[^;]*|utf-8)", re.IGNORECASE)  # it is always UTF-8
MEDIA_TYPE = re.compile(r"[\w.*+-]+/[\w.*+-]+(;[ -~]*)?", re.ASCII)


@dataclass(frozen=True)
class Body:
    media_type: str
    schema: Schema
    media: Part
    raw: str = ""  # "file", "text" or "lines" for one that is neither JSON nor a form


def chosen_body(content: Part, converter: Converter) -> Body:
    """JSON or a plain form if it takes one, unless it needs a file. Raises Unsupported."""
    offered = sorted((name for name in content if MEDIA_TYPE.fullmatch(name.strip())), key=preference)
    for name in offered:
        if body := body_of(name, content[name], converter):
            fields, forms = body.schema.get("properties", {}), [each for each in offered if bare(each) == MULTIPART]
            needs_file = any(is_binary(fields.get(field, {})) for field in body.schema.get("required", ()))
            return (needs_file and forms and body_of(forms[0], content[forms[0]], converter)) or body
    raise Unsupported(Phrase("Its body is %(kind)s, which cannot be written.", kind=text(", ".join(content), 100)))


def bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def preference(media_type: str) -> tuple[bool, ...]:
    kind = bare(media_type)
    is_json = bool(JSON.fullmatch(kind))
    liked = (kind == "application/json", is_json and "*" not in kind, is_json, kind == FORM, kind == "*/*")
    return tuple(not each for each in (*liked, kind == MULTIPART))


def body_of(media_type: str, source: Any, converter: Converter) -> Body | None:
    """The request body for this media type, or None if arguments cannot be written as that."""
    kind, media = bare(media_type), follow(source, converter.root, "content")
    schema = converter.convert(media.get("schema"))
    exact = CHARSET.sub("", media_type.strip()) if ";" in media_type else kind  # with any version that it names
    if JSON.fullmatch(kind) or (kind == "*/*" and not is_binary(schema)):
        return Body("application/json" if "*" in kind else exact, schema, media)
    if kind == FORM:
        return Body(kind, schema, media)
    if kind == MULTIPART:
        return multipart_body(schema, media, converter)
    if kind.startswith("multipart/"):
        return None
    is_structured = bool(schema.keys() & {"properties", "items", "anyOf", "$ref"})
    if is_binary(schema) or not (is_structured or TEXT.fullmatch(kind)):
        return Body(exact, file_schema(schema.get("description", "")), media, "file")
    if JSON_LINES.fullmatch(kind) and "itemSchema" in media:
        return Body(exact, {"type": "array", "items": converter.convert(media["itemSchema"])}, media, "lines")
    if JSON_LINES.fullmatch(kind) and is_structured:
        return Body(exact, schema if "items" in schema else {"type": "array", "items": schema}, media, "lines")
    if not TEXT.fullmatch(kind) or (is_structured and XML.fullmatch(kind)):
        return None
    exact = exact.replace("text/*", "text/plain")
    if not is_structured:  # a structure is sent as JSON, which is YAML too
        schema = {"description": f"The content, as {exact}."} | schema | {"type": "string"}
    return Body(exact, schema, media, "text")


def multipart_body(schema: Schema, media: Part, converter: Converter) -> Body | None:
    """A multipart body, or None if its schema names no fields.

    Its fields must be arguments of their own, for a file among them to be found.
    """
    if schema.keys() & {"$ref", "anyOf", "allOf"}:
        schema = plain_schema(converter.finished(schema | {"type": "object"}))
    if not (fields := schema.get("properties")):
        return None
    if re.match(r"3\.[1-9]", text(converter.root.get("openapi"), 20)):  # since then, a part with no type is binary
        fields = {name: each | {"format": "binary"} if is_untyped(each) else each for name, each in fields.items()}
    return Body(MULTIPART, schema | {"properties": {name: as_part(each) for name, each in fields.items()}}, media)


def as_part(schema: Schema) -> Schema:
    """A field's schema, with a file in place of binary content."""
    forms = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    for form in forms:
        if is_binary(form):
            return file_schema(schema.get("description", ""))
        if isinstance(item := form.get("items"), dict) and is_binary(item):
            kept: Schema = {key: schema[key] for key in ("description", "minItems", "maxItems") if key in schema}
            return {"type": "array", "items": file_schema(), **kept}
    return schema


def is_binary(schema: Schema) -> bool:
    return schema.get("format") in ("binary", "file")


def is_untyped(schema: Schema) -> bool:
    return schema.keys() <= {"description"}


def file_fields(schema: Schema) -> list[str]:
    return [name for name, each in schema.get("properties", {}).items() if is_file(each) or is_file(each.get("items"))]
