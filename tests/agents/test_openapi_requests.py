"""Bodies, encodings, servers and OpenAPI 3.2, as a real server receives them."""

import asyncio
import json
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from agents.tools.arguments import InvalidArguments
from agents.tools.openapi import OperationTool, read_document
from agents.tools.openapi.payloads import Payload
from agents.tools.schemas.adapting import plain_schema
from agents.tools.schemas.validation import validate
from tests.agents.test_openapi import CONTEXT, body, read
from tests.support.peers import Service

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
TEXT, OBJECT, BINARY = {"type": "string"}, {"type": "object"}, {"type": "string", "format": "binary"}
PNG = b"\x89PNG\r\n--\0\xff"
LOGO = {"name": "logo.png", "size": len(PNG), "id": "1"}


def posting(content, **more):
    return read({"/a": {"post": {"requestBody": {"required": True, "content": content}}}}, **more)[0]


def form(kind, encoding=None, **fields):
    return posting({kind: {"schema": {"properties": fields}, "encoding": encoding}})


def send(operation, arguments):
    async def read_file(_call_id, _file):
        return PNG

    validate(arguments, operation.parameters)
    with Service() as api:
        asyncio.run(OperationTool(api.url, operation.request, "", {}, read_file=read_file).run(arguments, CONTEXT))
        return api.requests[0]


def parts(seen):
    head = f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(head + seen.raw, policy=policy.HTTP).iter_parts()
    ]


def test_each_field_of_a_multipart_form_is_a_part_of_its_type():
    encoding = {"cover": {"contentType": "image/x-icon"}, "scans": {"contentType": "image/*"}}
    operation = form(
        MULTIPART, encoding, cover=BINARY, scans={"items": BINARY}, meta=OBJECT, n={}, tags={"items": TEXT}
    )
    arguments = {"cover": LOGO, "scans": [LOGO, LOGO], "meta": {"é": None}, "n": 2**62 + 3, "tags": ["a", ""]}
    assert parts(send(operation, arguments)) == [
        ("cover", "logo.png", "image/x-icon", PNG),
        *[("scans", "logo.png", "image/png", PNG)] * 2,
        ("meta", None, "application/json", '{"é": null}'.encode()),
        ("n", None, None, b"4611686018427387907"),
        ("tags", None, None, b"a"),
        ("tags", None, None, b""),
    ]


@pytest.mark.parametrize(
    "field",
    [
        BINARY | {"nullable": True},
        {"anyOf": [TEXT | {"contentMediaType": "application/octet-stream"}, {"type": "null"}]},
        {"description": "A scan."},
    ],
)
def test_a_model_is_asked_for_a_files_name_however_the_document_says_binary(field):
    operation = posting({MULTIPART: {"schema": {"oneOf": [{"properties": {"scan": field}}]}}}, openapi="3.1.0")
    asked = plain_schema(operation.parameters)["properties"]["scan"]
    assert asked["type"] == "string"
    assert "name of a file" in asked["description"]


@pytest.mark.parametrize(("required", "kind"), [([], "application/json"), (["scan"], MULTIPART)])
def test_json_is_preferred_unless_a_file_is_needed(required, kind):
    media = {"schema": {"properties": {"scan": BINARY}, "required": required}}
    assert posting({MULTIPART: media, "application/json": media}).request["body"]["type"] == kind


@pytest.mark.parametrize(
    ("kind", "media", "value", "sent_as", "raw"),
    [
        ("application/octet-stream", {}, LOGO, "application/octet-stream", PNG),
        ("image/*", {"schema": BINARY}, LOGO, "image/png", PNG),
        ("*/*", {"schema": BINARY}, LOGO, "image/png", PNG),
        ("text/plain; charset=latin-1", {}, 'é "a"\n', "text/plain; charset=utf-8", 'é "a"\n'.encode()),
        ("application/yaml", {"schema": {"properties": {"a": {}}}}, {"a": 1}, "application/yaml", b'{"a": 1}'),
        ("application/jsonl", {"itemSchema": OBJECT}, [{"a": 1}, {}], "application/jsonl", b'{"a":1}\n{}\n'),
        ("application/json; version=2", {}, None, "application/json; version=2", b"null"),
    ],
)
def test_a_body_that_is_no_form_is_sent_whole(kind, media, value, sent_as, raw):
    seen = send(posting({kind: media}), {"body": value})
    assert (seen.headers["content-type"], seen.raw) == (sent_as, raw)


@pytest.mark.parametrize("scans", [[LOGO] * 21, [LOGO | {"size": 25 * 2**20}] * 5], ids=["many", "large"])
def test_the_files_of_one_call_are_limited(scans):
    with pytest.raises(InvalidArguments, match="20 files, of 100 MiB"):
        Payload.of(form(MULTIPART, scans={"items": BINARY}).request, {"scans": scans})


def test_a_field_with_a_content_type_is_sent_in_that_type():
    operation = form(FORM, {"o": {"contentType": "application/json"}}, o=OBJECT)
    assert unquote(send(operation, {"o": {"a": 1}}).raw.decode()) == 'o={"a":1}'


@pytest.mark.parametrize(("kind", "value"), [(FORM, []), (FORM, {}), (FORM, {"b": [{}]}), (MULTIPART, [])])
def test_what_a_form_would_lose_is_refused(kind, value):
    with pytest.raises(InvalidArguments, match="“a” holds an empty list or object"):
        Payload.of(form(kind, a={}).request, {"a": value})


def reserved():
    parameter = {"name": "q", "in": "query", "allowReserved": True}
    return OperationTool("https://shop.test", read({"/a": {"get": {"parameters": [parameter]}}})[0].request, "", {})


def test_reserved_characters_stay_where_they_are_allowed():
    assert reserved().address({"q": "a/b:c,d@e"}) == "https://shop.test/a?q=a/b:c,d@e"


@seed(1)
@settings(deadline=None)
@given(st.text(":/?#[]@!$&'()*+,;=%2F é", min_size=1, max_size=8))
def test_a_value_with_reserved_characters_arrives_as_it_was_approved(value):
    assert parse_qsl(urlsplit(reserved().address({"q": value})).query) == [("q", value)]


def test_a_query_in_a_path_is_fixed_or_filled():
    parameters = [{"name": "words", "in": "path", "required": True}, {"name": "do", "in": "query"}]
    [operation] = read({"/rest?do=find&q={words}": {"get": {"parameters": parameters}}})
    assert list(operation.parameters["properties"]) == ["q"]
    assert send(operation, {"q": "a&do=drop"}).path == "/rest?do=find&q=a%26do%3Ddrop"
    with pytest.raises(InvalidArguments, match="not its own"):
        send(operation, {"q": {"do": "drop"}})


def test_what_is_new_in_version_3_2():
    def whole(kind):
        return {"parameters": [{"name": "q", "in": "querystring", "content": {kind: {"$ref": "#/media"}}}]}

    item = {"query": body(OBJECT), "get": whole(FORM), "put": whole("application/json")}
    item["additionalOperations"] = {"COPY": {}, "CONNECT": {}, "A B": {}}
    query, get, put, copy, *refused = read({"/a": item}, openapi="3.2.0", media={"schema": OBJECT})
    seen = send(query, {"body": {"a": 1}})
    assert (seen.method, seen.body) == ("QUERY", {"a": 1})
    assert send(get, {"q": {"a": 1, "b": "&"}}).path == "/a?a=1&b=%26"
    assert unquote(send(put, {"q": {"a": 1}}).path) == '/a?{"a":1}'
    assert copy.request["method"] == "COPY"
    assert [bool(each.unsupported) for each in refused] == [True, True]


@pytest.mark.parametrize(
    ("url", "given", "outcome"),
    [
        ("https://{region}.shop.test:{port}/{v}", {}, "https://eu.shop.test:443/v1"),
        ("https://{region}.shop.test/{v}", {"region": "us", "v": "v2"}, "https://us.shop.test/v2"),
        ("https://{team}.shop.test", {"team": "acme"}, "https://acme.shop.test"),
        ("https://shop.test{base}", {}, "https://shop.test/api"),
        ("https://{team}.shop.test", {}, "Give the variable “team”"),
        ("{team}/api", {}, "Give the variable “team”"),
        ("https://shop.test/{undeclared}", {}, "Give the variable “undeclared”"),
        ("https://{region}.shop.test", {"region": "mars"}, "must be one of: eu, us"),
        ("https://{region}.shop.test", {"regoin": "eu"}, "has these variables: regoin"),
        ("https://your-domain.shop.test", {}, "only an example"),
        ("https://api.example.com", {}, "only an example"),
    ],
)
def test_a_placeholder_never_becomes_the_base_url(url, given, outcome):
    defaults = {"team": "demo", "v": "v1", "port": "443", "base": "/api"}
    variables = {name: {"default": value} for name, value in defaults.items()}
    variables["region"] = {"default": "eu", "enum": ["eu", "us"]}
    root = {"openapi": "3.1.0", "paths": {}, "servers": [{"url": url, "variables": variables}]}
    document = read_document(json.dumps(root).encode(), "https://docs.test/api.json", given)
    assert document.base_url == outcome or (document.base_url == "" and outcome in str(document.no_server))


def test_json_that_needs_no_file_is_kept_beside_a_form_that_does():
    upload = {"schema": {"properties": {"scan": BINARY}, "required": ["scan"]}}
    operation = posting({MULTIPART: upload, "application/json": {"schema": {"properties": {"url": TEXT}}}})
    assert list(operation.parameters["properties"]) == ["url"]
