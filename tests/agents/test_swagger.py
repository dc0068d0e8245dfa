"""Swagger 2.0 documents, as far as they differ from OpenAPI 3."""

import json

import pytest

from agents.tools.arguments import InvalidArguments
from agents.tools.openapi import read_document
from agents.tools.schemas.validation import validate
from tests.agents.test_openapi import sent
from tests.agents.test_openapi_requests import LOGO, PNG, parts, send

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
NOTE = {"in": "formData", "name": "note", "type": "string"}
PHOTO = {"in": "formData", "name": "photo", "type": "file"}
BODY = {"in": "body", "name": "order", "required": True, "schema": {"properties": {"note": {"type": "string"}}}}


def read(paths, address="", **more):
    return read_document(json.dumps({"swagger": "2.0", "paths": paths, **more}).encode(), address)


def post(*parameters, root=None, **more):
    return read({"/a": {"post": {"parameters": parameters, **more}}}, **root or {}).operations[0]


def tags(place, **more):
    return {"in": place, "name": "tags", "type": "array", "items": {"type": "string"}, **more}


@pytest.mark.parametrize(
    ("root", "address", "base_url"),
    [
        ({"host": "api.test:81", "basePath": "/v1/", "schemes": ["http", "https"]}, "", "https://api.test:81/v1"),
        ({"host": "api.test", "schemes": ["https", "http"]}, "http://docs.test/a/b.json", "https://api.test"),
        ({"host": "api.test", "schemes": ["ws", "http"]}, "", "http://api.test"),
        ({"host": "api.test"}, "https://docs.test/b.json", "https://api.test"),
        ({"basePath": "/v1", "schemes": ["https", "http"]}, "http://git.test:3000/b.json", "http://git.test:3000/v1"),
        ({"schemes": ["https"]}, "http://git.test/a/b.json", "https://git.test"),
        ({"basePath": "//other.test"}, "https://git.test/b.json", "https://git.test/other.test"),
        ({"basePath": "/v1", "schemes": ["https"]}, "", ""),
        ({"host": "api.test"}, "", ""),
        ({"host": "api.test", "schemes": ["wss"]}, "https://git.test/b.json", ""),
        ({"host": "api.test", "schemes": 7}, "https://git.test/b.json", ""),
    ],
)
def test_the_base_url_comes_from_the_document_and_else_from_its_address(root, address, base_url):
    assert read({}, address, **root).base_url == base_url


def test_a_version_that_yaml_reads_as_a_number_is_known():
    assert read_document(b"swagger: 2.0\npaths: {/a: {get: {}}}").operations[0].name == "get_a"


def test_parameters_and_a_body_are_found_through_their_references_and_sent():
    own = [{"$ref": "#/parameters/order"}, {"in": "query", "name": "limit", "type": "integer", "maximum": 5}]
    common = [{"$ref": "#/parameters/id"}, {"in": "query", "name": "limit", "type": "string"}, BODY | {"name": "old"}]
    [operation] = read(
        {"/orders/{id}": {"parameters": common, "put": {"parameters": own, "responses": {"200": {"$ref": "#/no"}}}}},
        parameters={
            "id": {"in": "path", "name": "id", "type": "integer", "required": True, "description": "Its number."},
            "order": BODY | {"schema": {"$ref": "#/responses/Order/schema"}},
        },
        responses={"Order": {"schema": {"$ref": "#/definitions/Order"}}},
        definitions={"Order": {"required": ["item"], "properties": {"item": {}, "made": {"readOnly": True}}}},
    ).operations
    assert operation.parameters["properties"] == {
        "id": {"type": "integer", "description": "Its number."},
        "limit": {"type": "integer", "maximum": 5},
        "item": {},
    }
    assert operation.parameters["required"] == ["id", "item"]
    request, _tool = sent(operation, {"id": 7, "limit": 2, "item": "tea"})
    assert request.path == "/orders/7?limit=2"
    assert request.headers["content-type"] == "application/json"
    assert request.body == {"item": "tea"}


@pytest.mark.parametrize(
    ("more", "written"),
    [
        ({}, "tags=a,b"),
        ({"collectionFormat": "csv"}, "tags=a,b"),
        ({"collectionFormat": "ssv"}, "tags=a%20b"),
        ({"collectionFormat": "pipes"}, "tags=a%7Cb"),
        ({"collectionFormat": "multi"}, "tags=a&tags=b"),
    ],
)
def test_a_list_is_written_in_its_collection_format(more, written):
    assert sent(post(tags("query", **more)), {"tags": ["a", "b"]})[0].path == f"/a?{written}"
    assert sent(post(tags("formData", **more)), {"tags": ["a", "b"]})[0].raw == written.encode()


def test_a_list_in_a_header_or_a_path_has_commas():
    assert sent(post(tags("header")), {"tags": ["a", "b"]})[0].headers["tags"] == "a,b"
    [operation] = read({"/a/{tags}": {"get": {"parameters": [tags("path")]}}}).operations
    assert sent(operation, {"tags": ["a", "b"]})[0].path == "/a/a,b"


@pytest.mark.parametrize("consumes", [[], ["application/json"], [MULTIPART, f"{FORM}; charset=utf-8"]])
def test_form_data_is_sent_as_a_form(consumes):
    operation = post(NOTE | {"required": True}, consumes=consumes)
    assert operation.parameters["properties"] == {"note": {"type": "string"}}
    assert operation.parameters["required"] == ["note"]
    request, _tool = sent(operation, {"note": "a&b"})
    assert request.headers["content-type"] == FORM
    assert request.raw == b"note=a%26b"


@pytest.mark.parametrize(
    ("own", "kind"),
    [
        ({}, "application/vnd.shop+json"),
        ({"consumes": ["text/plain", FORM]}, FORM),
        ({"consumes": []}, "application/json"),
    ],
)
def test_an_operation_replaces_or_clears_what_the_document_consumes(own, kind):
    operation = post(BODY, root={"consumes": ["application/vnd.shop+json"]}, **own)
    assert sent(operation, {"note": "a"})[0].headers["content-type"] == kind


def test_only_a_field_with_x_nullable_takes_null():
    fields = {"due": {"type": "string", "x-nullable": True}, "title": {"type": "string"}}
    operation = post(BODY | {"schema": {"properties": fields}})
    validate({"due": None}, operation.parameters)
    with pytest.raises(InvalidArguments):
        validate({"title": None}, operation.parameters)


@pytest.mark.parametrize(
    ("security", "path", "authorization"),
    [
        ({}, "/a", "Basic YW5uOnB3"),
        ({"security": [{"key": []}]}, "/a?key=ann%3Apw", None),
        ({"security": [{"oauth": ["write"]}]}, "/a", "Bearer ann:pw"),
        ({"security": []}, "/a", None),
    ],
)
def test_the_credential_is_sent_as_its_security_definition_says(security, path, authorization):
    definitions = {
        "key": {"type": "apiKey", "in": "query", "name": "key"},
        "password": {"type": "basic"},
        "oauth": {"type": "oauth2", "flow": "application"},
    }
    operation = post(root={"securityDefinitions": definitions, "security": [{"password": []}]}, **security)
    request, _tool = sent(operation, {}, "ann:pw")
    assert request.path == path
    assert request.headers.get("authorization") == authorization


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        ({"parameters": [PHOTO | {"in": "query"}]}, "“parameters” is malformed"),
        ({"parameters": [BODY], "consumes": ["application/xml"]}, "Its body is application/xml"),
        ({"parameters": [tags("query", collectionFormat="tsv")]}, "The list “tags”"),
        ({"parameters": [tags("header", collectionFormat="pipes")]}, "The list “tags”"),
        ({"parameters": [tags("query", items={"type": "array"})]}, "The list “tags”"),
        ({"parameters": [BODY, NOTE]}, "“parameters” is malformed"),
        ({"parameters": [{"in": "formData"}]}, "“parameters” is malformed"),
        ({"parameters": [{"in": [], "name": {}}]}, "“parameters” is malformed"),
        ({"parameters": [BODY], "consumes": "application/json"}, "“consumes” is malformed"),
        ({"parameters": [{"$ref": "#/parameters/gone"}]}, "leads nowhere"),
        ({"parameters": [BODY | {"schema": {"$ref": "order.json"}}]}, "another document"),
        ({"schemes": ["wss"]}, "a scheme of its own: wss"),
    ],
)
def test_an_operation_that_cannot_be_sent_costs_only_itself(operation, reason):
    refused, usable = read({"/a": {"post": operation, "get": {"schemes": ["https"]}}}).operations
    assert reason in str(refused.unsupported)
    assert usable.unsupported is None


@pytest.mark.parametrize("consumes", [[], [FORM], [MULTIPART]])
def test_a_form_with_a_file_is_multipart(consumes):
    operation = post(tags("formData"), PHOTO, consumes=consumes)
    assert parts(send(operation, {"tags": ["a b", "c"], "photo": LOGO})) == [
        ("tags", None, None, b"a b,c"),
        ("photo", "logo.png", "image/png", PNG),
    ]


def test_the_flow_for_applications_gives_the_token_url():
    scheme = {"type": "oauth2", "flow": "application", "tokenUrl": "https://id.test/token"}
    assert read({}, securityDefinitions={"a": scheme}).token_url == "https://id.test/token"
