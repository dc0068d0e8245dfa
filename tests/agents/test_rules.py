import re
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents import rules
from agents.rules.totals import sums_of
from agents.tools import User

ITEM = {"type": "object", "properties": {"sku": {"type": "string"}, "price": {"type": "number"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "amount": {"type": "number"},
        "to": {"type": "string"},
        "item": {"$ref": "#/$defs/item"},
        "items": {"type": "array", "items": ITEM},
        "extra": {"type": "object"},
    },
    "$defs": {"item": ITEM},
}
CLERK = User("clerk", "", "clerk@example.com", ("support",))


def earlier(path, window, whose):
    everyone = whose.everyone
    own = [{"amount": 0.1}, {"amount": -900}, {}] + [{"amount": 1000}] * (window > timedelta(hours=24))
    return sums_of(own + [{"amount": 50}] * everyone, path)


@pytest.mark.parametrize(
    ("when", "arguments", "matched"),
    [
        ("args.amount > 500", {"amount": 500}, False),
        ("args.amount > 500", {"amount": 500.5}, True),
        ("args.amount > 500", {"amount": 10**30}, True),
        ("args.amount / 100 > 5", {"amount": 550}, True),
        ("args.amount / 100 > 5 && size(args.to) - 1 > 0", {"amount": 550, "to": "ab"}, True),
        ("args.items[0].price / 100 > 5 && 1 in [1]", {"items": [{"price": 550}]}, True),
        ("args.items[ 1 ].price * 2 > 500", {"items": [{}, {"price": 1.5}]}, False),
        ("args.items.size() * 1.5 > 2", {"items": [{}]}, False),
        ("args.items[size(args.items) - 1].price > 2", {"items": [{"price": 1}]}, False),
        ("args.items.exists(i, i.price > 9) || [user].exists(i, i.username == 'a')", {"items": []}, False),
        ("args.amount * 1.5 + 1 > 10", {"amount": 4}, False),
        ("args.amount % 2 == 1", {"amount": 4}, False),
        ("args.amount / 2 % 2 == 1 && -7 % 3 == -1 && int(args.amount) / 4 == 1.5", {"amount": 6}, True),
        ("args.amount * 1.15 >= 115", {"amount": 100}, True),
        ("args.amount - 1000 > 0.1 || (0.1 + 0.2) * 10 != 3", {"amount": 1000.1}, False),
        ("args.to + 'b' == 'ab' && [1] + [2] == [1, 2]", {"to": "a"}, True),
        ("args.to == 5000 && args.to in [1, 5000] && args.to > 500", {"to": "5000.00"}, True),
        ("timestamp(args.to).getHours() == 18", {"to": "2027-01-01T13:30:00-05:00"}, True),
        ("timestamp(args.to).getHours('Asia/Tokyo') == 3", {"to": "2027-01-01T13:30:00-05:00"}, True),
        ("timestamp(args.to).getDayOfWeek('+09:00') == 6", {"to": "2027-01-01T13:30:00-05:00"}, True),
        ("(timestamp(args.to) + duration('6h')).getDate() == 2", {"to": "2027-01-01T13:30:00-05:00"}, True),
        ("duration('90m').getHours() == 1 && duration('90m').getMinutes() == 90", {}, True),
        ("'Support' in user.groups && user.groups.exists(g, g == 'SUPPORT') && user.username == 'Clerk'", {}, True),
        ("total('extra.n', '1h') == 1950", {"extra": {"n": "1950.00"}}, True),
        ("args.amount in [1, 2] || args.amount > 1e+3", {"amount": 3}, False),
        ("args.items[0].sku == '5' // 5 or args.nothing", {"items": [{"sku": "6"}]}, False),
        ("args.items.exists(i, i.price > 9) && size(args.items) > 1", {"items": [{"price": 10}]}, False),
        ("!args.to.lowerAscii().endsWith('@example.com')", {"to": "A@Example.com"}, False),
        (r"args.to.matches(r'^\d+ args.x$') || args['to'] == user.email", {"to": "a"}, False),
        ("has(args.item) && args.item.price > 1 || 'finance' in user.groups", {}, False),
        ("has(args.extra.anything)", {"extra": {}}, False),
        ("total('amount', '24h') > 0.3", {"amount": 0.2}, False),
        ("total('amount', '24h') > 0.3", {"amount": 0.21}, True),
        ("total('amount', '24h') > 0.05", {"amount": -5}, True),
        ('total("amount", "7d") == 1000.1', {}, True),
        ("total('amount', '24h', 'everyone') == 51.1", {"amount": 1}, True),
        ("total('item.price', '1h') > 1", {"item": {"price": 1}}, False),
        ("count('30m') == 4 && count('30m', 'everyone') * 2 == 10", {}, True),
    ],
)
def test_a_condition_that_is_accepted_means_what_it_says(when, arguments, matched):
    rules.check(when, SCHEMA)
    found = rules.evaluate(when, arguments, SCHEMA, CLERK, earlier)
    assert (found.matched, found.error) == (matched, None)


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("args.amount > 5", {}),
        ("int(args.to) > 5", {"to": "A1"}),
        ("args.to * 2 == 'aa'", {"to": "a"}),
        ("args.to > 5", {"to": "five"}),
        ("args.amount / 0 < 0", {"amount": 1}),
        ("user.name.startsWith('Temp')", {}),
        ("args.amount", {"amount": 0}),
        ("total('extra.n', '1h') > 9", {"extra": {"n": "1,950.00"}}),
    ],
)
def test_an_error_or_anything_but_false_is_a_match(when, arguments):
    rules.check(when, SCHEMA)
    found = rules.evaluate(when, arguments, SCHEMA, CLERK, earlier)
    assert found.matched
    assert found.error


@pytest.mark.parametrize(
    ("when", "named"),
    [
        ("args.amount >", "Line 1, column 14: this is not valid CEL"),
        ("args.amount > 5 &&\n  args.amont < 9", "Line 2, column 8: there is no “amont” here, only: amount, extra"),
        ("args['amont'] > 5", "“amont”"),
        ("args.item.prize > 5", "column 11: there is no “prize” here, only: price, sku"),
        ("args.items[0].prise > 5", "column 15: there is no “prise” here, only: price, sku"),
        ("args.items.exists(i, i.prise > 5)", "column 24: there is no “prise”"),
        ("args.amount.euros > 1", "not an object"),
        ("total('items.price', '1h') > 5", "not an object"),
        ("timestamp(args.to).getHours('Europe/Lisboa') > 1", "column 29: there is no time zone “Europe/Lisboa”"),
        ("arithmetic('+', 1, 2) > 1", "there is no function"),
        ("A{a: 1} == 1", "column 2: this part of CEL"),
        ("has(args.nope)", "“nope”"),
        ("amount > 5", "column 1: “amount” is unknown"),
        ("user.group == 'a'", "“group”"),
        ("args.to.endswith('a')", "column 9: there is no function “endswith”"),
        ("total('amont', '24h') > 1", "“amont”"),
        ("total('', '24h') > 1", "there is no"),
        ("total('to', '24h') > 1", "“to” is not a number"),
        ("1 < total('amount', 'a day')", "column 5: write total("),
        ("total(args.amount, '24h') > 1", "write total("),
        ("count('24h', 'all') > 1", "write total("),
        ("count('60w') > 1", "up to a year"),
        ("true || " * 300 + "true", "at most 2000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_condition_is_refused_with_the_place_of_the_mistake(when, named):
    with pytest.raises(rules.InvalidRule, match=re.escape(named)):
        rules.check(when, SCHEMA)


CENTS = st.integers(1, 10**6).map(lambda cents: Decimal(cents) / 100)
SUMS = st.recursive(
    CENTS.map(lambda amount: (f"{amount:f}", amount)),
    lambda inner: st.tuples(inner, st.sampled_from("+-"), inner, st.integers(1, 9)).map(
        lambda drawn: (
            f"({drawn[0][0]} {drawn[1]} {drawn[2][0]} * {drawn[3]})",
            drawn[0][1] + drawn[2][1] * drawn[3] * (1 if drawn[1] == "+" else -1),
        )
    ),
    max_leaves=6,
)


@given(SUMS)
def test_sums_of_money_come_out_as_on_paper(drawn):
    source, amount = drawn
    assert rules.evaluate(f"{source} != {amount:f}", {}, SCHEMA, CLERK, earlier) == rules.Evaluation(False)


def test_an_earlier_call_that_lacks_a_required_amount_makes_the_rule_match():
    found = rules.evaluate(
        "total('amount', '1h') > 9", {"amount": 1}, SCHEMA | {"required": ["amount"]}, CLERK, earlier
    )
    assert (found.matched, str(found.error), found.figures) == (True, "amount is not a number in an earlier call", ())


@pytest.mark.parametrize(
    "when",
    [
        "args.to == 'temps' || NAME in user.groups",
        "user['groups'].exists(g, g in ['a', NAME] || g.startsWith('temps'))",
        "[NAME].exists(g, g in (user.groups)) // 'temps' in user.groups",
    ],
)
def test_a_rename_changes_only_what_is_compared_with_the_groups(when):
    assert rules.renamed(when.replace("NAME", '"Temps"'), "groups", "temps", "O'Neil") == when.replace(
        "NAME", '"O\'Neil"'
    )
