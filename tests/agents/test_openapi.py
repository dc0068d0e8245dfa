import asyncio
import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import httpx
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from agents.tools.arguments import InvalidArguments
from agents.tools.base import Context, Failed, User
from agents.tools.openapi import InvalidDocument, OperationTool, fetch, loading, read_document
from agents.tools.schemas.validation import validate
from agents.tools.web.http import HttpTool
from tests.support.peers import Service, json_response

CONTEXT = Context(User("ann", "Ann", "", ()), "call-1", 1000, print)
NODE = {"$ref": "#/components/schemas/Node"}


def read(paths, **more):
    return read_document(json.dumps({"openapi": "3.0.3", "paths": paths, **more}).encode()).operations


def body(schema, kind="application/json"):
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}


def sent(operation, arguments, credential="", headers=None):
    with Service() as api:
        tool = OperationTool(api.url, operation.request, credential, headers or {})
        asyncio.run(tool.run(arguments, CONTEXT))
        return api.requests[0], tool


def test_yaml_is_read_by_the_rules_of_version_1_2():
    source = """\ufeffopenapi: 3.1.0
servers: [{url: "/{v}", variables: {v: {default: v2}}}]
paths: {/a: {get: {parameters: [{name: q, in: query, schema: {enum: [on, 2020-01-01, 1:30, 1e3, {1: true}]}}]}}}"""
    document = read_document(source.replace("\n", "\r\n").encode(), "https://shop.test/api.yaml")
    assert document.base_url == "https://shop.test/v2"
    assert document.operations[0].parameters["properties"]["q"]["enum"] == [
        "on",
        "2020-01-01",
        "1:30",
        1000,
        {"1": True},
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("swagger: '1.2'", "nor a Swagger 2.0"),
        ("words", "not an OpenAPI"),
        ("\n<!DOCTYPE html><style>a: b: c</style>", "a web page"),
        ("{", "neither"),
        ("a: " + "[" * 500, "more than 100 levels"),
        ("a: " + "[" * 5000, "more than 100 levels"),
        ("a: &a0 x\n" + "".join(f"a: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases"),
    ],
    ids=range(7),
)
def test_a_bad_document_is_refused_with_its_cause(source, cause):
    with pytest.raises(InvalidDocument, match=cause):
        read_document(source.encode())


@pytest.mark.parametrize(
    ("path", "operation", "cause"),
    [
        ("/a", body({"$ref": "other.json"}), "another document"),
        ("/a", body({"properties": {"a": {}}}, "text/xml"), "text/xml"),
        ("/a", body({"allOf": [{}] * 2000}), "more than 2000 parts"),
        ("/a", {"parameters": 3}, "malformed"),
        ("/%2e%2e/a", {}, "plain path"),
        ("@other.test/", {}, "plain path"),
    ],
)
def test_a_bad_operation_has_a_reason_and_the_rest_import(path, operation, cause):
    bad, good = read({path: {"post": operation}, "/b": {"get": {}}})
    assert cause in str(bad.unsupported)
    assert (good.name, good.unsupported) == ("get_b", None)


def test_shared_ids_become_names_that_do_not_depend_on_order():
    paths = {path: {"get": {"operationId": "same"}} for path in ("/a", "/b")}
    first, second = (each.name for each in read(paths))
    assert first != second
    assert [each.name for each in read(dict(reversed(paths.items())))] == [second, first]


def test_a_body_is_converted_and_flattened():
    fields = {
        "made": {"readOnly": True},
        "id": {"type": "string", "nullable": True, "pattern": "(?=a)", "example": "a"},
        "amount": {"minimum": 0, "exclusiveMinimum": True},
        "next": NODE,
    }
    [operation] = read(
        {"/a/{id}": {"post": body({"allOf": [NODE, {"required": ["made", "amount"]}]})}},
        components={"schemas": {"Node": {"properties": fields}}},
    )
    assert operation.parameters["properties"]["body_id"] == {"type": ["string", "null"]}
    validate(arguments := {"id": "7", "body_id": None, "amount": 1}, operation.parameters)
    with pytest.raises(InvalidArguments, match=r"next\.next\.amount"):
        validate(arguments | {"next": {"next": {"amount": 0}}}, operation.parameters)
    seen, _ = sent(operation, arguments)
    assert (seen.path, seen.body, seen.headers["idempotency-key"]) == ("/a/7", {"id": None, "amount": 1}, "call-1")


def test_parameters_and_forms_follow_their_styles():
    parameters = [{"name": "q", "in": "query", "explode": False}, {"name": "p", "in": "path", "style": "matrix"}]
    parameters += [{"name": name, "in": "header"} for name in ("X-A", "X-B", "Host", "Idempotency-Key")]
    form = body({"properties": {"items": {}}}, "application/x-www-form-urlencoded")
    [operation] = read({"/{p}": {"parameters": parameters, "post": form}})
    assert list(operation.parameters["properties"]) == ["p", "q", "X-A", "X-B", "items"]
    arguments = {"p": 1, "q": [1, "a,b"], "X-A": [1, 2], "X-B": "mine", "items": [{"n": 2}]}
    seen, tool = sent(operation, arguments, headers={"x-b": "fixed"})
    assert (seen.path, seen.headers["x-a"], seen.headers["x-b"]) == ("/;p=1?q=1,a%2Cb", "1,2", "fixed")
    assert unquote(seen.raw.decode()) == "items[0][n]=2"
    with pytest.raises(InvalidArguments, match="X-A"):
        tool.destination(arguments | {"X-A": "a\r\nb"})


@pytest.mark.parametrize(
    ("scheme", "place", "before", "secret"),
    [
        ({"type": "oauth2"}, "authorization", "Bearer ", "me:pass"),
        ({"type": "http", "scheme": "basic"}, "authorization", "Basic ", "bWU6cGFzcw=="),
        ({"type": "apiKey", "in": "header", "name": "K"}, "k", "", "me:pass"),
        ({"type": "apiKey", "in": "cookie", "name": "k"}, "cookie", "k=", "me:pass"),
        ({"type": "apiKey", "in": "query", "name": "k"}, "path", "/a?k=", "me%3Apass"),
    ],
)
def test_the_credential_is_sent_as_the_scheme_says_and_never_shown(scheme, place, before, secret):
    [operation] = read({"/a": {"get": {}}}, components={"securitySchemes": {"s": scheme}})
    seen, tool = sent(operation, {}, "me:pass")
    assert {**seen.headers, "path": seen.path}[place] == before + secret
    assert secret in tool.secrets()
    assert secret not in f"{tool.destination({})} {tool}"
    assert "idempotency-key" not in seen.headers


def secured(security, **schemes):
    [operation] = read({"/a": {"get": {"security": security}}}, components={"securitySchemes": schemes})
    return operation


KEYS = {"a": {"type": "apiKey", "in": "header", "name": "X-A"}, "b": {"type": "apiKey", "in": "query", "name": "b"}}


def test_several_credentials_are_given_by_name():
    seen, tool = sent(secured([{"a": [], "b": []}], **KEYS), {}, "b=second== x-a=first")
    assert (seen.headers["x-a"], seen.path) == ("first", "/a?b=second%3D%3D")
    assert {"first", "second=="} <= set(tool.secrets())
    seen, _ = sent(secured([{"a": [], "b": []}, {"a": []}], **KEYS), {}, "b=second x-a=first")
    assert (seen.headers["x-a"], seen.path) == ("first", "/a")
    with pytest.raises(Failed, match="must hold X-A=… b=…"):
        sent(secured([{"a": [], "b": []}], **KEYS), {}, "only-one")


def test_two_flows_of_oauth_are_one_token():
    operation = secured([{"a": [], "b": []}], a={"type": "oauth2"}, b={"type": "oauth2"})
    assert operation.request["credential"] == {"in": "bearer"}


@pytest.mark.parametrize(("headers", "key"), [({}, "call-1"), ({"idempotency-key": "own"}, "own")])
def test_a_write_of_an_http_tool_has_an_idempotency_key(headers, key):
    with Service() as api:
        asyncio.run(HttpTool("DELETE", api.url, headers).run({}, CONTEXT))
    assert api.requests[0].headers["idempotency-key"] == key


def test_only_a_document_is_fetched():
    with Service() as api:
        api.script(json_response({}), json_response({}, 404), json_response({}, 303, Location="/v2"))
        assert asyncio.run(fetch(api.url)) == b"{}"
        with pytest.raises(InvalidDocument, match="404"):
            asyncio.run(fetch(api.url))
        with pytest.raises(InvalidDocument, match=f"redirects to {api.url}/v2"):
            asyncio.run(fetch(api.url))


@seed(1)
@settings(deadline=None)
@given(st.text("./\\%?#:@ a2Fé\n", max_size=6))
def test_an_argument_fills_exactly_one_segment_or_is_refused(value):
    tool = OperationTool("https://shop.test/v1/", read({"/{id}/x": {"get": {}}})[0].request, "", {})
    if {"", ".", ".."} & set(value.replace("\\", "/").split("/")):
        with pytest.raises(InvalidArguments, match="“id”"):
            tool.address({"id": value})
        return
    url = httpx.URL(tool.address({"id": value}))
    assert [url.host, *map(unquote, url.raw_path.decode().split("/"))] == ["shop.test", "", "v1", value, "x"]


def test_the_keys_of_an_object_cannot_pass_for_other_parameters():
    [operation] = read({"/a": {"get": {"parameters": [{"name": name, "in": "query"} for name in ("filter", "limit")]}}})
    tool = OperationTool("https://shop.test?shop=7", operation.request, "", {})
    assert tool.address({"filter": {"size": 1}}) == "https://shop.test/a?shop=7&size=1"
    for key in ("limit", "shop"):
        with pytest.raises(InvalidArguments, match="“filter”"):
            tool.destination({"filter": {key: 1}})


def test_a_subtype_may_include_the_parent_that_lists_it():
    node = {"oneOf": [{"allOf": [NODE, {"properties": {"n": {"type": "integer"}}}]}]}
    [operation] = read({"/a": {"post": body(NODE)}}, components={"schemas": {"Node": node}})
    with pytest.raises(InvalidArguments, match="integer"):
        validate({"body": {"n": "x"}}, operation.parameters)
    assert sent(operation, {"body": {"n": 1}})[0].body == {"n": 1}


def test_schemas_that_would_multiply_are_shared():
    def level(number):
        return {"$ref": f"#/components/schemas/{number}"}

    schemas = {number: {"properties": dict.fromkeys("ab", level(number + 1))} for number in range(15)} | {15: {}}
    [operation] = read({"/a": {"post": body(level(0))}}, components={"schemas": schemas})
    assert (list(operation.parameters["properties"]), len(operation.parameters["$defs"])) == (["a", "b"], 15)


def test_a_schema_that_is_too_large_even_so_is_checked_in_its_outer_levels():
    def level(number):
        inner = {"next": {"$ref": f"#/levels/{number + 1}"}} if number < 30 else {}
        return {"type": "object", "properties": {f"n{each}": {"type": "integer"} for each in range(100)} | inner}

    [operation] = read({"/a": {"post": body({"$ref": "#/levels/0"})}}, levels=[level(each) for each in range(31)])
    validate({"next": {"next": {"next": {"next": {"n0": "unchecked"}}}}}, operation.parameters)
    with pytest.raises(InvalidArguments, match=r"next\.next\.next\.n0"):
        validate({"next": {"next": {"next": {"n0": "checked"}}}}, operation.parameters)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@seed(1)
@settings(deadline=None, max_examples=100)
@given(st.data(), st.sampled_from([None, True, 1, "\0\ud800", [], [[]], {}, {"$ref": "#/paths"}, {"a": 1}]))
def test_a_wrong_value_anywhere_costs_no_operation_its_place_in_the_list(data, wrong):
    document = json.loads((Path(__file__).parents[2] / "examples/order-desk/openapi.json").read_text())
    places = list(slots(document))
    parent, key = places[data.draw(st.integers(0, len(places) - 1))]
    parent[key] = wrong
    if parent is document or parent is document["paths"]:
        with suppress(InvalidDocument):
            read_document(json.dumps(document).encode())
    else:
        assert len(read_document(json.dumps(document).encode()).operations) == 7


def test_yaml_values_are_counted_where_there_is_no_alias(monkeypatch):
    monkeypatch.setattr(loading, "MAX_YAML_VALUES", 4)
    assert loading.load(b"[a, b, c]") == ["a", "b", "c"]
    with pytest.raises(InvalidDocument, match="more than 4 values"):
        loading.load(b"[a, b, c, d]")


def test_twenty_references_in_a_row_are_followed_and_no_more():
    chain = [*({"$ref": f"#/chain/{n + 1}"} for n in range(21)), {"in": "query", "name": "q"}]
    longer, longest_allowed = read({f"/{n}": {"get": {"parameters": [chain[n]]}} for n in (0, 1)}, chain=chain)
    assert "more than 20" in str(longer.unsupported)
    assert list(longest_allowed.parameters["properties"]) == ["q"]
