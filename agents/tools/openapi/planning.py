"""From an operation to its arguments' schema, and the plan that says where each argument goes."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from agents.text import clean
from agents.tools.http import METHODS
from agents.tools.openapi.parts import Part, Unsupported, follow, malformed, mapping, sequence, text
from agents.tools.openapi.schemas import MAX_NOTE_CHARACTERS, Converter
from agents.tools.openapi.security import TOKEN, credential_plan
from agents.tools.schema import Schema
from agents.tools.sending import PLACE
from agents.wording import Phrase

FORM = "application/x-www-form-urlencoded"
JSON = re.compile(r"application/([\w.-]+\+)?json", re.ASCII)
STYLES = {  # the first is the default
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
}
RESERVED_HEADER = re.compile(
    "authorization|host|cookie|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|idempotency-key"
    "|accept(-encoding)?|content-(type|length|encoding)|proxy-.*|(x-)?forwarded(-.*)?|x-(http-)?method(-override)?"
    "|x-(original|rewrite)-url"
)


def plan(method: str, path: str, item: Part, operation: Part, converter: Converter) -> tuple[Schema, Part]:
    if method not in (*METHODS, "HEAD"):
        raise Unsupported(Phrase("The method %(method)s is not supported.", method=method))
    path = checked_path(path)
    planner = Planner(converter, credential_plan(operation, converter.root))
    for parameter in parameters_of(path, item, operation, converter.root):
        planner.add_parameter(parameter)
    wanted, reads = follow(operation.get("requestBody"), converter.root, "requestBody"), method in ("GET", "HEAD")
    if reads and wanted.get("required") is True:
        raise Unsupported(Phrase("It needs a body, which a %(method)s does not have.", method=method))
    body = None if reads else planner.add_body(wanted)
    request = {"method": method, "path": path, "arguments": planner.places, "body": body}
    return planner.schema(), request | {"credential": planner.credential}


def checked_path(path: str) -> str:
    path = path.partition("#")[0]  # a way to list several operations under one path
    climbs = {".", ".."} & set(re.split(r"[/\\;]", unquote(path)))
    if climbs or clean(path) != path or not path.startswith("/") or re.search(r"[{}?\\]", PLACE.sub("", path)):
        raise Unsupported(Phrase("Its path is not a plain path below the API's address."))
    return path


def parameters_of(path: str, item: Part, operation: Part, root: Part) -> list[Part]:
    """The path's come first, and are those that it has places for, whether or not they are declared."""
    found = {("path", name): {"in": "path", "name": name, "schema": {"type": "string"}} for name in PLACE.findall(path)}
    for entry in sequence(item.get("parameters"), "parameters") + sequence(operation.get("parameters"), "parameters"):
        parameter = follow(entry, root, "parameters")
        place, name = text(parameter.get("in"), 20), text(parameter.get("name"), 200)
        if not name or place not in (*STYLES, "cookie"):
            raise malformed("parameters")
        if place != "path" or (place, name) in found:
            found[place, name.lower() if place == "header" else name] = parameter | {"in": place, "name": name}
    return list(found.values())


def style_of(source: Part, place: str) -> Part:
    if (style := source.get("style", STYLES[place][0])) not in STYLES[place]:
        raise malformed("style")
    return {"style": style, "explode": bool(source.get("explode", style == "form"))}


def media_type(content: Part) -> tuple[str, Part] | None:
    offered = {name.partition(";")[0].strip().lower(): media for name, media in content.items()}
    for name in ("application/json", *filter(JSON.fullmatch, offered), FORM, "*/*"):
        if name in offered:
            return name.replace("*/*", "application/json"), mapping(offered[name], "content")
    return None


def has_fixed_fields(schema: Schema) -> bool:
    """Whether `properties` names all fields, with none that only one of several forms has."""
    forms = [*schema.get("anyOf", []), *schema.get("allOf", [])]
    if "$ref" in schema or not all(form.keys() <= {"required", "description", "type"} for form in forms):
        return False
    return bool(schema.get("properties")) or schema.get("additionalProperties") is False


@dataclass
class Planner:
    converter: Converter
    credential: Part
    places: dict[str, Part] = field(default_factory=dict)
    properties: Schema = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    others: Schema | bool = False

    def add(self, place: Part, schema: Schema, *, required: bool) -> None:
        name = place["name"]
        while name in self.places:
            name = f"{place['in']}_{name}"
        self.places[name], self.properties[name] = place, schema
        if required:
            self.required.append(name)

    def add_parameter(self, parameter: Part) -> None:
        place, name = parameter["in"], parameter["name"]
        if (place, name.lower()) == (self.credential["in"], self.credential.get("name", "").lower()):
            return
        required = place == "path" or parameter.get("required") is True
        if place == "cookie" and required:
            raise Unsupported(Phrase("It needs the cookie “%(name)s”.", name=name))
        if place == "cookie" or (place == "header" and RESERVED_HEADER.fullmatch(name.lower().replace("_", "-"))):
            return
        if place == "header" and not TOKEN.fullmatch(name):
            raise malformed("parameters")
        where = {"in": place, "name": name, **style_of(parameter, place)}
        source = parameter.get("schema")
        for kind, media in mapping(parameter.get("content"), "content").items():
            source, where["json"] = mapping(media, "content").get("schema"), "json" in kind
        schema = self.converter.convert(source)
        if description := text(parameter.get("description"), MAX_NOTE_CHARACTERS):
            schema["description"] = description
        self.add(where, schema, required=required)

    def add_body(self, body: Part) -> Part | None:
        if not (content := mapping(body.get("content"), "content")):
            return None
        if not (chosen := media_type(content)):
            raise Unsupported(Phrase("Its body is %(kind)s, not JSON or a form.", kind=text(", ".join(content), 100)))
        kind, media = chosen
        schema, required = self.converter.convert(media.get("schema")), body.get("required") is True
        if flat := has_fixed_fields(schema):
            for name, each in schema.get("properties", {}).items():
                self.add({"in": "body", "name": name}, each, required=required and name in schema.get("required", []))
            self.others = schema.get("additionalProperties", False)
        else:
            self.add({"in": "body", "name": "body"}, schema, required=required)
        encodings = mapping(media.get("encoding"), "encoding") if kind == FORM else {}
        styles = {clean(name): style_of(mapping(each, "encoding"), "query") for name, each in encodings.items()}
        return {"type": kind, "flat": flat, "required": required, "styles": styles}

    def schema(self) -> Schema:
        schema: Schema = {"type": "object", "properties": self.properties, "additionalProperties": self.others}
        if self.required:
            schema["required"] = self.required
        return self.converter.finished(schema)
