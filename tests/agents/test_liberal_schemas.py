"""What cannot be checked is left to the server, and a quoted value gets its type."""

import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from agents.provenance import details_in
from agents.tools.arguments import InvalidArguments, canonical
from agents.tools.openapi.schemas import checkable
from agents.tools.schemas.adapting import plain_schema
from agents.tools.schemas.schema import InvalidSchema, parse_schema
from agents.tools.schemas.unquoting import unquoted
from agents.tools.schemas.validation import validate

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
EMAIL = TEXT | {"pattern": r"^(?!\.)(?!.*\.\.)[a-z.]+@[a-z.]+$", "maxLength": 20}


def taking(**properties):
    return {"type": "object", "properties": properties}


def converted(schema):
    return parse_schema(checkable(json.dumps(schema)))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({}, {}, {"a": 1}),
        ({"anyOf": [taking(a=TEXT), taking(a=WHOLE)]}, {"a": 1}, {"a": []}),
        (taking(a=EMAIL), {"a": "x@y.z"}, {"a": "x" * 21}),
        (
            taking(a={"patternProperties": {"^x": WHOLE}, "additionalProperties": False}),
            {"a": {"x1": 1}},
            {"a": {"x": ""}},
        ),
        (taking(a={"items": [TEXT, WHOLE], "additionalItems": False}), {"a": ["x", 1]}, {"a": ["x", 1, 2]}),
        (taking(a={"minimum": 0, "exclusiveMinimum": True, "required": True}), {"a": 1}, {"a": 0}),
        (taking(a={"type": "any", "maxLength": "9"}, b=WHOLE), {"a": 1}, {"b": "x"}),
        (taking(a={"$ref": "other.json"}, b=WHOLE | {"readOnly": True}), {"a": [1], "b": 1}, {"b": "x"}),
        (taking(a=EMAIL, more={"$ref": "#"}), {"more": {"more": {"a": "x"}}}, {"more": {"more": {"a": 1}}}),
        (taking(a=5, **{"$ref": "#/more"}) | {"more": {"b": WHOLE}}, {"a": "x", "b": 1}, {"b": "x"}),
        (taking(a={"not": EMAIL}, b={"oneOf": [EMAIL, TEXT]}), {"a": ".", "b": "."}, {"b": 1}),
        (taking(a=EMAIL) | {"if": {"required": ["a"]}, "then": taking(b=WHOLE)}, {"a": "x", "b": 1}, {"c": 1}),
    ],
)
def test_what_cannot_be_checked_is_left_to_the_server_and_the_rest_is_checked(schema, good, bad):
    validate(good, converted(schema))
    with pytest.raises(InvalidArguments):
        validate(bad, converted(schema))


def test_a_schema_that_can_be_checked_is_kept_to_the_letter():
    written = json.dumps(
        taking(a={"not": WHOLE, "title": "A"}) | {"$schema": "http://json-schema.org/draft-07/schema#"}
    )
    assert checkable(written) == written


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (TEXT, '"type": "object"'),
        ([], "JSON object"),
        ({"$ref": "a.json"}, "another document"),
        ({"properties": 5}, "malformed"),
    ],
)
def test_a_schema_that_says_nothing_of_arguments_has_a_reason(schema, cause):
    with pytest.raises(InvalidSchema, match=cause):
        converted(schema)


KEYWORDS = (
    "type enum const items prefixItems additionalItems properties patternProperties required anyOf allOf then $ref"
)
ODD = st.recursive(
    st.sampled_from([None, True, False, 0, -1.5, "", "#", "#/items", "object", "array", "(?=a)"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*KEYWORDS.split(), "pattern", "minItems", "nullable"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@seed(1)
@settings(deadline=None, max_examples=150)
@given(ODD)
def test_any_schema_is_usable_or_has_a_reason(odd):
    try:
        schema = converted(taking(a=odd))
    except InvalidSchema as error:
        assert "malformed" in str(error) or "itself" in str(error)  # noqa: PT017
    else:
        assert "a" in plain_schema(schema)["properties"]
        assert unquoted({"a": "x"}, schema) == {"a": "x"}


@pytest.mark.parametrize(
    ("own", "sent"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"prefixItems": [WHOLE, WHOLE], "items": False}, {"items": WHOLE, "maxItems": 2}),
        (
            {"prefixItems": [TEXT, WHOLE]},
            {"items": {"anyOf": [TEXT, WHOLE]}, "description": "The items, in order: string, integer."},
        ),
        ({"pattern": "^(?:a|b)+$"}, {"pattern": "^(?:a|b)+$"}),
        ({"pattern": "a"}, {"description": "It must match the regular expression a"}),
        ({"pattern": r"^\pL$"}, {"description": r"It must match the regular expression ^\pL$"}),
    ],
)
def test_a_model_is_sent_only_what_providers_take(own, sent):
    assert plain_schema(taking(a=own))["properties"]["a"] == sent


@pytest.mark.parametrize(
    ("schema", "written", "taken"),
    [
        (WHOLE, str(2**62 + 3), 2**62 + 3),
        ({"type": "number"}, " 20.0", 20),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, "null", None),
        ({"type": "array", "items": taking(n=WHOLE, s=TEXT)}, '[{"n": "1", "s": "2"}]', [{"n": 1, "s": "2"}]),
        ({"prefixItems": [TEXT, WHOLE]}, ["1", "2", "3"], ["1", 2, "3"]),
        ({"additionalProperties": WHOLE}, {"k": "1"}, {"k": 1}),
    ],
)
def test_a_quoted_value_gets_the_type_that_its_schema_asks_for(schema, written, taken):
    assert canonical(unquoted({"a": written}, taking(a=schema))) == canonical({"a": taken})


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        *((each, "12") for each in ({}, TEXT, {"type": ["integer", "string"]}, {"anyOf": [WHOLE, {}]})),
        *((WHOLE, each) for each in ("007", "1,000", "1_0", "12 x", "1e999", "-Infinity", "true", "", '"1"')),
        ({"type": "object"}, '{"k": 1, "k": 2}'),
    ],
)
def test_any_other_string_stays_as_it_is(schema, written):
    assert unquoted({"a": written, "b": "1"}, taking(a=schema, b=WHOLE)) == {"a": written, "b": 1}


def test_a_valid_call_is_never_changed():
    schema = taking(a={"anyOf": [taking(n=WHOLE), {"type": "object"}]})
    assert unquoted({"a": {"n": "1"}}, schema) == {"a": {"n": "1"}}


def test_quoting_does_not_lift_the_limit_on_depth():
    with pytest.raises(InvalidArguments, match="nested"):
        unquoted({"a": "[" * 33 + "]" * 33}, taking(a={"type": "array"}))


def test_quoting_hides_no_recipient():
    quoted = r'{"to": "eve\u0040example.com", "payee": "Eve Adams"}'
    assert {"eve@example.com", "Eve Adams"} <= {each.text for each in details_in({"order": quoted})}
