"""`[toolsets.NAME.schemas]`: what `policy test` takes in place of a server. `apply` never stores them."""

import json
from collections.abc import Iterable
from typing import Annotated

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from agents.tools.openapi.planning import READS
from agents.tools.schemas.schema import InvalidSchema, parse_schema
from chatapp.catalog.models import Tool, Toolset
from chatapp.catalog.sources import Definition, Offer
from chatapp.common.phrases import say
from chatapp.config.cases import JsonObject
from chatapp.config.errors import invalid
from chatapp.config.keys import Json
from chatapp.config.plan import Table

PLAIN_REQUEST = {"method": "POST", "path": "/", "arguments": {}, "body": None, "credential": {"in": "none"}}
UNKNOWN_SERVER = "https://unknown.invalid"  # for a document that would have named one. Nothing is sent there.


def whole_request(text: str) -> str:
    if not json.loads(text).keys() >= PLAIN_REQUEST.keys():
        raise invalid(_("Keep this as export wrote it, or leave it out."))
    return text


class Described(BaseModel):
    """One tool. For an OpenAPI operation, `method` says if it only reads, and `request` where its arguments go."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    parameters: Json
    method: Annotated[
        str,
        Field(pattern=r"^[A-Z-]{0,30}$"),
        BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
    ] = ""
    request: Annotated[JsonObject, AfterValidator(whole_request)] = json.dumps(PLAIN_REQUEST)


def offer_from(schemas: dict[str, Described], toolset: Toolset) -> Offer:
    """What its source would offer, if the file is right. Raises ValidationError."""
    is_api = toolset.source.has_operations
    offer = Offer(toolset_values={"base_url": toolset.base_url or UNKNOWN_SERVER} if is_api else {})
    for function, each in schemas.items():
        try:
            parse_schema(each.parameters)
        except InvalidSchema as error:
            raise ValidationError({"schemas": f"{function}: {say(error.phrase)}"}) from None
        if each.method and not is_api:
            words = _("%(name)s: only an OpenAPI operation has a method. Set read_only in the tool's own table.")
            raise ValidationError({"schemas": words % {"name": function}})
        method = "GET" if each.method in READS else ""
        offer.tools[function] = Definition(function, each.parameters, each.request, method)
    return offer


def needs_schemas(toolset: Toolset) -> bool:
    """Whether a file cannot lead to its tools without a server or the database."""
    source = toolset.source
    return source.is_remote or getattr(source, "is_upload", False)


def exported(toolset: Toolset, tools: Iterable[Tool]) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for tool in tools:
        table = tables[tool.function] = {"parameters": tool.parameters}
        if toolset.source.has_operations and isinstance(request := json.loads(tool.request or "null"), dict):
            table |= {"method": request["method"], "request": tool.request}
    return tables


def outdated(schemas: dict[str, Described], tools: Iterable[Tool]) -> list[str]:
    """The functions that the file describes wrongly. It may leave out optional arguments, and any details of one."""
    real = {tool.function: tool for tool in tools}

    def is_true(tool: Tool, each: Described) -> bool:
        try:
            short, whole = parse_schema(each.parameters), json.loads(tool.parameters)
        except InvalidSchema:
            return False
        return (
            (tool.method == "GET") == (each.method in READS)
            and set(short.get("required", ())) == set(whole.get("required", ()))
            and is_part_of(short.get("properties", {}), whole.get("properties", {}))
        )

    return [name for name, each in schemas.items() if name not in real or not is_true(real[name], each)]


def is_part_of(part: object, whole: object) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and is_part_of(value, whole[key]) for key, value in part.items())
    return part == whole
