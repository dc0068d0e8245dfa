import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.tools.arguments import MAX_CHARACTERS, InvalidArguments, canonical, digest, parse_arguments
from agents.tools.schemas.schema import InvalidSchema, parse_schema
from agents.tools.schemas.validation import faults_in, undeclared, validate

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner),
    max_leaves=10,
)


def schema(**keywords):
    return parse_schema(json.dumps({"type": "object", **keywords}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"city":"Oslo"', "not valid JSON"),
        ('{"a":1} {"a":2}', "not valid JSON"),
        ('{"a":1,"a":2}', "“a” is given twice"),
        ('{"a":{"b":1,"b":2}}', "“b” is given twice"),
        (r'{"a\u0000":1,"a\ufffd":2}', "given twice"),
        ('{"a":NaN}', "not finite"),
        ('{"a":[-1e999]}', "not finite"),
        ('{"a":' + "9" * 5000 + "}", "not valid JSON"),
        ("[1]", "JSON object"),
        ('{"a":' + "[" * 40 + "]" * 40 + "}", "nested"),
        ('{"a":' + "[" * 90_000, "nested"),
        ('{"a":"' + "x" * MAX_CHARACTERS + '"}', "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_what_two_parsers_could_read_differently_is_refused(text, cause):
    with pytest.raises(InvalidArguments, match=cause):
        parse_arguments(text)


def test_equal_arguments_have_one_digest():
    assert digest(parse_arguments('{"a": 20.0, "b": "x"}')) == digest(parse_arguments('{"b":"\\u0078","a":2e1}'))
    assert digest(parse_arguments('{"a": 20}')) != digest(parse_arguments('{"a": "20"}'))


@given(st.dictionaries(st.text("abc"), JSON))
def test_canonical_text_reads_back_as_itself(arguments):
    text = canonical(parse_arguments(json.dumps(arguments)))
    assert canonical(parse_arguments(text)) == text


ITEM = {"type": "object", "properties": {"sku": {"type": "string"}}}


@pytest.mark.parametrize(
    ("keywords", "arguments", "fault"),
    [
        ({}, {"admin": True}, "admin: there is no such"),
        ({"properties": {"item": ITEM}}, {"item": {"price": 0}}, "item.price: there is no such"),
        ({"properties": {"items": {"items": ITEM}}}, {"items": [{}, {"price": 0}]}, "items[1].price"),
        ({"$defs": {"i": ITEM}, "properties": {"a": {"$ref": "#/$defs/i"}}}, {"a": {"x": 0}}, "a.x"),
        ({"additionalProperties": ITEM}, {"any": {"x": 0}}, "any.x"),
        ({"properties": {"query": {}}, "required": ["query"]}, {}, "“query” is required"),
        ({"properties": {"item": ITEM}}, {"item": {"sku": 5}}, "item.sku: it must be a string"),
        ({"properties": {"a": {"pattern": "^(a+)+$"}}}, {"a": "a" * 5000 + "!"}, "does not match"),
        ({"properties": {"a": {"pattern": "^a$"}}}, {"a": "a\n"}, "does not match"),
    ],
)
def test_the_wrong_argument_is_named(keywords, arguments, fault):
    with pytest.raises(InvalidArguments, match=re.escape(fault)):
        validate(arguments, schema(**keywords))


@pytest.mark.parametrize(
    ("keywords", "arguments"),
    [
        ({"additionalProperties": True}, {"any": {"thing": 1}}),
        ({"properties": {"data": {"type": "object"}}}, {"data": {"free": 1}}),
        ({"allOf": [ITEM, {"properties": {"n": {}}}]}, {"sku": "a", "n": 1}),
        ({"properties": {"child": {"$ref": "#"}}}, {"child": {"child": {}}}),
        ({"properties": {"a": {"pattern": r"^\p{L}+$"}}}, {"a": "Århus"}),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {}}}, {"a": 1}),
    ],
)
def test_what_a_schema_asks_for_passes(keywords, arguments):
    assert validate(arguments, schema(**keywords)) is None


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"type": "array"}, '"type": "object"'),
        ({"properties": {"a": {"type": "text"}}}, "properties.a.type"),
        ({"properties": {"a": {"$ref": "http://127.0.0.1:9/schema"}}}, "not within the schema"),
        ({"components": {"A": {"$ref": "#/no"}}, "properties": {"a": {"$ref": "#/components/A"}}}, "not within"),
        ({"components": {"A": {"type": 5}}, "properties": {"a": {"$ref": "#/components/A"}}}, "is wrong"),
        ({"$ref": "#"}, "refers to itself"),
        ({"not": {"$ref": "#"}}, "refers to itself"),
        ({"properties": {"a": {"pattern": "(?=a)"}}}, "not RE2"),
        ({"patternProperties": {"a": {}}}, "patternProperties"),
        ({"maximum": float("nan")}, "not valid JSON"),
    ],
)
def test_an_unsafe_or_broken_schema_is_refused(keywords, cause):
    with pytest.raises(InvalidSchema, match=cause):
        schema(**keywords)


def test_money_is_a_multiple_of_a_cent():
    cents = schema(properties={"a": {"multipleOf": 0.01}})
    assert [faults_in({"a": amount}, cents) for amount in (19.99, 10**400, 0.005)] == [
        "",
        "",
        "a: 0.005 is not a multiple of 0.01",
    ]


@pytest.mark.parametrize(("leaf", "fits"), [({"op": "is"}, True), ({"op": "maybe"}, False)])
def test_a_deeply_recursive_filter_is_checked_within_the_budget_of_steps(leaf, fits):
    forms = [{"properties": {"of": {"$ref": "#/$defs/f"}, "op": {"const": op}}} for op in ("and", "or", "not", "is")]
    filters = schema(**{"$defs": {"f": {"anyOf": forms}}, "properties": {"of": {"$ref": "#/$defs/f"}}})
    for _ in range(25):
        leaf = {"op": "not", "of": leaf}
    assert list(undeclared({"of": leaf}, [filters], filters)) == []
    assert faults_in({"of": leaf}, filters)[:15] == ("" if fits else "of: it has none")


def test_a_check_that_would_never_end_is_given_up():
    twice = schema(properties={"a": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}})
    assert faults_in(json.loads('{"a":' * 30 + "{}" + "}" * 30), twice) == "it is too involved to check"


def test_unique_items_and_one_of():
    rules = schema(properties={"a": {"uniqueItems": True}, "b": {"oneOf": [{"type": "integer"}, {"minimum": 5}]}})
    assert faults_in({"a": [{"x": 1}, {"x": 2}, 1, True], "b": 1}, rules) == ""
    assert faults_in({"a": [{"x": 1, "y": 2}, {"y": 2, "x": 1}], "b": 7}, rules) == (
        "a: an item is there twice; b: it has more than one of the allowed forms"
    )


@pytest.mark.parametrize("reference", ["#/minProperties/a", "#/default/a", "#/type/a", "#/required/a"])
def test_a_reference_through_a_plain_value_is_refused(reference):
    with pytest.raises(InvalidSchema, match="not within the schema"):
        schema(minProperties=1, default=None, required=[], properties={"a": {"$ref": reference}})


@pytest.mark.parametrize(
    ("keyword", "value"),
    [("maxLength", "x" * 500), ("maxItems", [0] * 500), ("maxProperties", dict.fromkeys(map(str, range(500))))],
    ids=range(3),
)
def test_a_value_that_is_too_long_is_told_its_limit(keyword, value):
    validate({"a": value, "b": 7}, {"properties": {"a": {keyword: 500}, "b": {keyword: 0}}})
    with pytest.raises(InvalidArguments, match=r"a: it has 500 \w+, and may have at most 499"):
        validate({"a": value}, {"properties": {"a": {keyword: 499}}})
