"""Converts Swagger 2.0 to the OpenAPI 3 that the importer reads: https://spec.openapis.org/oas/v2.0

Whatever a `$ref` can point at stays in its place. Each operation is converted when it is read, so a fault in one
costs only that one.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from agents.tools.openapi.bodies import FORM, MULTIPART, bare
from agents.tools.openapi.parts import Part, Unsupported, follow, malformed, mapping, sequence, text
from agents.wording import Phrase

WEB_SCHEMES = ("https", "http")  # the first is preferred
QUERY_STYLES: dict[str, Part] = {  # by collectionFormat. OpenAPI 3 has no style for tsv.
    "csv": {"style": "form", "explode": False},
    "ssv": {"style": "spaceDelimited", "explode": False},
    "pipes": {"style": "pipeDelimited", "explode": False},
    "multi": {"style": "form", "explode": True},
}


def is_swagger(root: Part) -> bool:
    return "swagger" in root


def converted_root(root: Part, address: str) -> Part:
    """Adds OpenAPI 3's `servers` and `components`. `address` is where the document came from, if that is known."""
    servers = []
    with suppress(Unsupported, ValueError):  # the administrator is then asked for the address
        servers = [{"url": server_url(root, address)}]
    schemes = root.get("securityDefinitions")
    if isinstance(schemes, dict):
        schemes = {name: security_scheme(scheme) for name, scheme in schemes.items()}
    return root | {"servers": servers, "components": {"securitySchemes": schemes}}


def server_url(root: Part, address: str) -> str:
    """A host or a scheme that the document leaves out is that of its own address."""
    origin, schemes = urlsplit(address), sequence(root.get("schemes"), "schemes")
    host = text(root.get("host"), 300) or origin.netloc
    if not schemes or (host == origin.netloc and origin.scheme in schemes):
        scheme = origin.scheme
    else:
        scheme = next((each for each in WEB_SCHEMES if each in schemes), "")
    if not (scheme and host):
        raise malformed("host")
    return f"{scheme}://{host}/{text(root.get('basePath'), 1000).lstrip('/')}"


def security_scheme(scheme: Any) -> Any:
    """A Swagger security scheme in OpenAPI 3's form.

    As far as they are read, all others are the same in both versions.
    """
    match scheme:
        case {"type": "basic"}:
            return {"type": "http", "scheme": "basic"}
        case {"type": "oauth2", "flow": "application"}:
            return {"type": "oauth2", "flows": {"clientCredentials": scheme}}
    return scheme


def converted_operation(item: Part, operation: Part, root: Part) -> Part:
    """It holds the parameters of its path's `item` too. Raises Unsupported."""
    check_schemes(operation, root)
    parameters = declared_parameters(item, operation, root)
    bodies = [each for each in parameters if each.get("in") == "body"]
    fields = [each for each in parameters if each.get("in") == "formData"]
    others = [each for each in parameters if each.get("in") not in ("body", "formData")]
    if bodies and fields:
        raise malformed("parameters")
    consumes = [text(kind, 200) for kind in sequence(operation.get("consumes", root.get("consumes")), "consumes")]
    converted = {key: value for key, value in operation.items() if key == "security"}
    if bodies:
        content = {kind: {"schema": bodies[0].get("schema")} for kind in consumes or ["application/json"]}
        converted["requestBody"] = {"required": bodies[0].get("required"), "content": content}
    elif fields:
        converted["requestBody"] = form_body(fields, consumes)
    return converted | {"parameters": [converted_parameter(each) for each in others]}


def check_schemes(operation: Part, root: Part) -> None:
    own, common = (sequence(part.get("schemes"), "schemes") for part in (operation, root))
    if own and not any(scheme in own and scheme in (common or WEB_SCHEMES) for scheme in WEB_SCHEMES):
        raise Unsupported(Phrase("It has a scheme of its own: %(scheme)s.", scheme=text(own[0], 20)))


def declared_parameters(item: Part, operation: Part, root: Part) -> list[Part]:
    """The operation's replace those of its path. There is one body at most, whatever its name."""
    found = {}
    for entry in sequence(item.get("parameters"), "parameters") + sequence(operation.get("parameters"), "parameters"):
        parameter = follow(entry, root, "parameters")
        place = text(parameter.get("in"), 20)
        found[place, "" if place == "body" else text(parameter.get("name"), 200)] = parameter
    return list(found.values())


def converted_parameter(parameter: Part) -> Part:
    """Swagger writes the keywords of a parameter's schema in the parameter itself."""
    if parameter.get("type") == "file":
        raise malformed("parameters")  # a file can only be in a form
    kept = {key: parameter.get(key) for key in ("in", "name", "required", "description")}
    return kept | {"schema": parameter} | list_style(parameter)


def form_body(fields: list[Part], consumes: list[str]) -> Part:
    """A form with a file is multipart, whatever `consumes` says."""
    named = {text(field.get("name"), 200): field for field in fields}
    if "" in named:
        raise malformed("parameters")
    kinds, files = set(map(bare, consumes)), [name for name, field in named.items() if is_file(field)]
    kind = MULTIPART if files or (MULTIPART in kinds and FORM not in kinds) else FORM
    required = [name for name, field in named.items() if field.get("required") is True]
    schema = {"type": "object", "properties": named, "required": required}
    encoding = {name: style for name, field in named.items() if name not in files and (style := list_style(field))}
    return {"required": bool(required), "content": {kind: {"schema": schema, "encoding": encoding}}}


def is_file(field: Part) -> bool:
    return "file" in (field.get("type"), mapping(field.get("items"), "items").get("type"))


def list_style(parameter: Part) -> Part:
    """The `style` and `explode` that write a list as its `collectionFormat` says. Other values need none."""
    if parameter.get("type") != "array":
        return {}
    form = text(parameter.get("collectionFormat", "csv"), 20)
    styles = QUERY_STYLES if parameter.get("in") in ("query", "formData") else {"csv": {"style": "simple"}}
    if form not in styles or mapping(parameter.get("items"), "items").get("type") == "array":
        name = text(parameter.get("name"), 200)
        raise Unsupported(Phrase("The list “%(name)s” is written in a way that is not supported.", name=name))
    return styles[form]
