"""From an operation to its arguments' schema, and the plan that says where each argument goes."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from agents.text import clean
from agents.tools.openapi.bodies import FORM, MEDIA_TYPE, MULTIPART, Body, bare, chosen_body, file_fields
from agents.tools.openapi.parts import Part, Unsupported, follow, malformed, mapping, sequence, text
from agents.tools.openapi.schemas import MAX_NOTE_CHARACTERS, Converter
from agents.tools.openapi.security import TOKEN, credential_plan, name_of, parts_of
from agents.tools.schemas.schema import Schema
from agents.tools.web.sending import PLACE
from agents.wording import Phrase

READS = ("GET", "HEAD", "QUERY")
REFUSED_METHODS = ("OPTIONS", "TRACE", "CONNECT")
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
    if method in REFUSED_METHODS or not TOKEN.fullmatch(method):
        raise Unsupported(Phrase("The method %(method)s is not supported.", method=method))
    path, _, query = path.partition("#")[0].partition("?")  # both are ways to list several operations under one path
    check_path(path)
    pairs = parse_qsl(query, keep_blank_values=True)
    fixed = [(name, value) for name, value in pairs if not PLACE.fullmatch(value)]
    if clean(query) != query or re.search("[{}]", "".join(map("".join, fixed))):
        raise not_plain()
    planner = Planner(converter, credential_plan(operation, converter.root))
    for parameter in parameters_of(path, pairs, item, operation, converter.root):
        planner.add_parameter(parameter)
    wanted, has_no_body = follow(operation.get("requestBody"), converter.root, "requestBody"), method in ("GET", "HEAD")
    if has_no_body and wanted.get("required") is True:
        raise Unsupported(Phrase("It needs a body, which a %(method)s does not have.", method=method))
    body = None if has_no_body else planner.add_body(wanted)
    request = {"method": method, "path": path, "arguments": planner.places, "body": body}
    return planner.schema(), request | {"credential": planner.credential} | given(query=urlencode(fixed))


def given(**values: Any) -> Part:
    """The values that are set. An empty key would change stored plans, and put their tools on hold for review."""
    return {name: value for name, value in values.items() if value}


def check_path(path: str) -> None:
    climbs = {".", ".."} & set(re.split(r"[/\\;]", unquote(path)))
    if climbs or clean(path) != path or not path.startswith("/") or re.search(r"[{}\\]", PLACE.sub("", path)):
        raise not_plain()


def not_plain() -> Unsupported:
    return Unsupported(Phrase("Its path is not a plain path below the API's address."))


def parameters_of(path: str, query: list[tuple[str, str]], item: Part, operation: Part, root: Part) -> list[Part]:
    """The path's come first, and are those that it has places for, whether or not they are declared.

    A path may end in a `query`. A place in that is a query parameter, and a fixed value is no argument.
    """
    moved = {whole[1]: name for name, value in query if (whole := PLACE.fullmatch(value))}
    fixed = {name for name, _value in query} - set(moved.values())
    placed = [*(("path", name) for name in PLACE.findall(path)), *(("query", name) for name in moved.values())]
    found = {(place, name): {"in": place, "name": name, "schema": {"type": "string"}} for place, name in placed}
    for entry in sequence(item.get("parameters"), "parameters") + sequence(operation.get("parameters"), "parameters"):
        parameter = follow(entry, root, "parameters")
        place, name = text(parameter.get("in"), 20), text(parameter.get("name"), 200)
        if not name or place not in (*STYLES, "cookie", "querystring"):
            raise malformed("parameters")
        if place == "path" and name in moved and (place, name) not in found:
            place, name, parameter = "query", moved[name], parameter | {"style": "form"}
        if (place != "path" or (place, name) in found) and not (place == "query" and name in fixed):
            found[place, name.lower() if place == "header" else name] = parameter | {"in": place, "name": name}
    return list(found.values())


def style_of(source: Part, place: str) -> Part:
    if (style := source.get("style", STYLES[place][0])) not in STYLES[place]:
        raise malformed("style")
    reserved = place != "header" and source.get("allowReserved") is True
    return {"style": style, "explode": bool(source.get("explode", style == "form"))} | given(reserved=reserved)


def encodings_of(body: Body) -> Part:
    """The style or else the media type of each field of a form, where the document gives one."""
    styles, types = {}, {}
    for name, source in mapping(body.media.get("encoding"), "encoding").items():
        encoding = mapping(source, "encoding")
        if encoding.keys() & {"style", "explode", "allowReserved"}:
            styles[clean(name)] = style_of(encoding, "query")
        elif kind := text(encoding.get("contentType"), 500):
            if not all(MEDIA_TYPE.fullmatch(each.strip()) for each in kind.split(",")):
                raise malformed("encoding")
            types[clean(name)] = kind
    return {"styles": styles} | given(types=types)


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
        if any((place, name.lower()) == (each["in"], name_of(each).lower()) for each in parts_of(self.credential)):
            return
        required = place == "path" or parameter.get("required") is True
        if place == "cookie" and required:
            raise Unsupported(Phrase("It needs the cookie “%(name)s”.", name=name))
        if place == "cookie" or (place == "header" and RESERVED_HEADER.fullmatch(name.lower().replace("_", "-"))):
            return
        if place == "header" and not TOKEN.fullmatch(name):
            raise malformed("parameters")
        place = "query" if (is_whole := place == "querystring") else place
        where = {"in": place, "name": name, **style_of(parameter, place)}
        source = parameter.get("schema")
        for kind, media in mapping(parameter.get("content"), "content").items():
            source, where["json"] = follow(media, self.converter.root, "content").get("schema"), "json" in kind
            where |= given(whole=is_whole and bare(kind) != FORM)
        schema = self.converter.convert(source)
        if description := text(parameter.get("description"), MAX_NOTE_CHARACTERS):
            schema["description"] = description
        self.add(where, schema, required=required)

    def add_body(self, body: Part) -> Part | None:
        if not (content := mapping(body.get("content"), "content")):
            return None
        chosen = chosen_body(content, self.converter)
        kind, schema, required = chosen.media_type, chosen.schema, body.get("required") is True
        if flat := not chosen.raw and has_fixed_fields(schema):
            for name, each in schema.get("properties", {}).items():
                self.add({"in": "body", "name": name}, each, required=required and name in schema.get("required", []))
            self.others = schema.get("additionalProperties", False)
        else:
            self.add({"in": "body", "name": "body"}, schema, required=required)
        encodings = encodings_of(chosen) if kind in (FORM, MULTIPART) else {"styles": {}}
        files = file_fields(schema) if kind == MULTIPART else []
        return {"type": kind, "flat": flat, "required": required, **encodings, **given(raw=chosen.raw, files=files)}

    def schema(self) -> Schema:
        schema: Schema = {"type": "object", "properties": self.properties, "additionalProperties": self.others}
        if self.required:
            schema["required"] = self.required
        return self.converter.finished(schema)
