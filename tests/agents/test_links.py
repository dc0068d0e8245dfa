"""A preview's or an undo's arguments, and the part of a result that a card shows."""

import json

import pytest

from agents import rules
from agents.previews import Unshowable, shown_part
from agents.rules.links import InvalidLink, Link, check_link, parse_link

OWN = {"type": "object", "properties": {"order_id": {"type": "string"}, "amount": {}, "note": {}}}
OTHER = {"type": "object", "properties": {"id": {}, "full": {}}, "required": ["id"]}


def test_arguments_are_cel_an_identifier_keeps_its_digits_and_null_is_left_out():
    sources = {
        "a": "result.id",
        "b": "-args.amount * 1.1",
        "c": "has(args.note) ? args.note : null",
        "d": "[args.order_id]",
    }
    made = Link("t", sources).arguments_for({"args": {"order_id": "A1", "amount": 100}, "result": {"id": 10**30 + 1}})
    assert made == {"a": 10**30 + 1, "b": -110, "d": ["A1"]}


@pytest.mark.parametrize(
    "source", ["args.note", "args.amount / 0", "args.amount.x", "timestamp('2027-01-01T00:00:00Z')"]
)
def test_one_that_cannot_be_made_is_named(source):
    with pytest.raises(InvalidLink, match="Its argument “id” could not be made"):
        Link("t", {"id": source}).arguments_for({"args": {"amount": 1}})


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ({"arguments": {}}, "tool: Give the name"),
        ({"tool": "t", "args": {}}, "args: There is no such key"),
        ({"tool": "t", "arguments": {"id": 5}}, "arguments.id: Give CEL as a text"),
        ({"tool": "t", "arguments": {"id": "args.order"}}, "arguments.id: Line 1, column 6: there is no “order” here"),
        ({"tool": "t", "arguments": {"id": "result.id"}}, "arguments.id: Line 1, column 1: “result” is unknown"),
        ({"tool": "t", "arguments": {"id": "count('1h')"}}, "only in a rule"),
        ({"tool": "t", "arguments": {"id": "1 +"}}, "arguments.id: Line 1"),
        (
            {"tool": "t", "arguments": {"id": "1", "ful": "true"}},
            "arguments.ful: t has no such argument, only: full, id",
        ),
        ({"tool": "t"}, "arguments: t also needs “id”"),
        ({"tool": "t", "show": "total"}, "show: Give a list"),
    ],
)
def test_a_mistake_is_refused_with_its_place(stored, words):
    with pytest.raises(InvalidLink) as refused:
        check_link(parse_link(stored, is_undo=False), OWN, OTHER, is_undo=False)
    assert words in str(refused.value)


@pytest.mark.parametrize(
    ("result", "show", "shown"),
    [
        ({"a": 1, "b": {"c": 2, "d": 3}, "e": 4}, ["b.c", "a", "lost"], {"b": {"c": 2}, "a": 1}),
        ([{"a": 1, "b": 2}, {"a": 3}], ["a"], [{"a": 1}, {"a": 3}]),
        ({"rows": [{"a": 1, "b": 2}]}, ["rows.a"], {"rows": [{"a": 1}]}),
        ([], ["a"], []),
        ({"a": 1}, [], {"a": 1}),
    ],
)
def test_the_shown_part(result, show, shown):
    assert json.loads(shown_part(json.dumps(result), show)) == shown


@pytest.mark.parametrize("result", ["Fine.", '{"b": 1}', '[{"b": 1}]', '{"a": 1, "a": 2}'])
def test_a_result_without_the_fields_is_no_empty_preview(result):
    with pytest.raises(Unshowable):
        shown_part(result, ["a"])


def test_a_rule_can_read_only_what_a_preview_shows():
    rules.check("preview.customer.name == 'x' || preview.total > 1", OWN, ["total", "customer.name"])
    rules.check("preview.anything > 1", OWN, [])
    for shown, words in ((["total"], "there is no “totl” here"), (None, "has no preview")):
        with pytest.raises(rules.InvalidRule, match=words):
            rules.check("preview.totl > 1", OWN, shown)
