"""The clock, lists, sums and totals for one record; and what a rule for many tools comes to for one."""

import json
import random
from datetime import UTC, datetime

import pytest

from agents import rules
from agents.rules.totals import earlier_among
from agents.tools import User
from agents.tools.schemas.validation import validate

SCHEMA = {"type": "object", "properties": dict.fromkeys(["repo", "amount", "lines", "order"], {})}
LISTS = {"repos": rules.Items(("shop/web", "shop/api", 7)), "tools": rules.Items(("git_push",))}
SUMMER = datetime(2027, 7, 1, 17, 30, tzinfo=UTC)


def evaluated(when, arguments, earlier=(), tool="git_push"):
    setting = rules.Setting(rules.ToolFacts(tool, False), LISTS, "chat", SUMMER)
    return rules.evaluate(when, arguments, SCHEMA, User("dev", "", "", ()), earlier_among(earlier), setting)


@pytest.mark.parametrize(
    ("when", "arguments", "matched", "figure"),
    [
        ("now.getHours('Europe/Lisbon') >= 18", {}, True, "It was judged at 2027-07-01 18:30, in Europe/Lisbon."),
        ("now.getHours() >= 18", {}, False, "It was judged at 2027-07-01 17:30, in UTC."),
        ("now > timestamp('2027-07-01T00:00:00Z') + duration('18h')", {}, False, None),
        ("!(args.repo in lists.repos)", {"repo": "x"}, True, "“x” is not in the list repos."),
        ("!(args.repo in lists.repos)", {"repo": "shop/web"}, False, "“shop/web” is in the list repos."),
        ("args.order in lists.repos", {"order": 7}, True, "“7” is in the list repos."),
        ("lists.tools.exists(name, args.repo.startsWith(name))", {"repo": "git_push/x"}, True, None),
        (
            "sum(args.lines.map(line, line.price)) > 0.3",
            {"lines": [{"price": 0.1}, {"price": "0.20"}]},
            False,
            "The sum is 0.3.",
        ),
        ("sum(args.lines) == 0", {"lines": []}, True, "The sum is 0."),
        ("tool.name == 'git_push' && !tool.read_only && origin == 'chat'", {}, True, None),
    ],
)
def test_what_a_rule_reads_and_the_figure_that_it_gives(when, arguments, matched, figure):
    rules.check(when, SCHEMA, None, LISTS)
    found = evaluated(when, arguments)
    assert (found.matched, found.error, list(map(str, found.figures))) == (matched, None, [figure] * bool(figure))


@pytest.mark.parametrize("value", ["Shop/Web", " shop/web", "7", "007", None, ["shop/web"]])
def test_a_value_that_may_or_may_not_be_in_a_list_matches_whether_that_allows_or_forbids(value):
    found = [evaluated(f"{sign}(args.repo in lists.repos)", {"repo": value}) for sign in ("", "!")]
    assert [(each.matched, bool(each.error)) for each in found] == [(True, True)] * 2


def test_a_records_total_counts_each_spelling_of_it_and_no_other_record():
    earlier = [{"order": order, "amount": 0.1} for order in ("A1", "a1 ", "A2")] + [{"amount": 5}]
    found = evaluated(
        "total_for('order', 'amount', '30d') == 0.3 && count_for('order', '1h') == 3",
        {"order": "A1", "amount": 0.1},
        earlier,
    )
    assert (found.matched, found.error) == (True, None)
    assert str(found.figures[0]) == "With this call, the total of amount for this order over 30d is 0.3."
    assert "names no record" in str(evaluated("count_for('order', '1h') > 9", {}).error)
    sevens = [{"order": order} for order in ("7", "007", "7e0", "70E-1", "7.", ".7e1", "7e1")]
    assert evaluated("count_for('order', '1h') != 7", {"order": 7}, sevens).matched is False


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ("args.repo in lists.repo", "column 20: there is no list “repo”"),
        ("size(lists) > 0", "write a list as lists.NAME"),
        ("origin in ['chat', 'api']", "an origin is one of"),
        ("tool.title == 'x'", "there is no “title” here"),
        ("now.hour > 1", "not an object"),
        ("total_for('ordr', 'amount', '1h') > 1", "there is no “ordr” here"),
        ("total_for('order', '1h') > 1", "write total_for"),
    ],
)
def test_a_mistake_is_refused(when, words):
    with pytest.raises(rules.InvalidRule, match=words):
        rules.check(when, SCHEMA, None, LISTS)


def fit(when, name="git_list", arguments=("owner",)):
    schema = json.dumps({"type": "object", "properties": dict.fromkeys(arguments, {})})
    return rules.fit(when, rules.Target(rules.ToolFacts(name, False), schema, None), LISTS, covers_many=True)


@pytest.mark.parametrize(
    "when",
    [
        "has(args.repo) && !(args.repo in lists.repos)",
        "tool.name == 'git_push' && args.branch == 'main'",
        "tool.name in lists.tools && preview.size > 1",
        "!(!has(args.a.b) || tool.read_only) && args.a.b > 1",
        "has(args.repo) ? args.repo != 'x' : false",
        "tool.name.startsWith('shop_') && total('amount', '1h') > 5",
    ],
)
def test_a_wide_rule_leaves_alone_a_tool_that_its_guard_excludes(when):
    assert fit(when).never_matches


def test_one_that_reads_what_a_tool_lacks_fails_there_at_its_own_line_and_column():
    assert "Line 2, column 9: there is no “repo” here" in str(fit("(has(args.a) && true)\n|| args.repo == 'x'").fault)


def test_what_is_left_for_a_tool_gives_the_same_verdict_as_the_whole():
    dice = random.Random(1)
    leaves = [
        "has(args.repo)",
        "has(args.order)",
        "tool.name == 'git_push'",
        "tool.read_only",
        "args.amount > 5",
        "true",
    ]

    def condition(depth):
        if not depth:
            return dice.choice(leaves)
        one, two, three = (condition(dice.randrange(depth)) for _ in range(3))
        return dice.choice(
            [f"({one} && {two} && {three})", f"({one} || {two})", f"!({one})", f"({one} ? {two} : {three})"]
        )

    for _ in range(300):
        when, name = condition(3), dice.choice(["git_push", "other"])
        arguments = {"amount": dice.choice([1, 9])} | dice.choice([{}, {"repo": "x"}])
        narrowed = fit(when, name, ("repo", "amount"))
        assert (narrowed.fault, evaluated(narrowed.source, arguments, tool=name)) == (
            None,
            evaluated(when, arguments, tool=name),
        ), when


TEXT = {"type": "string"}


def matches_narrowed(when, schema, arguments):
    """Whether the rule matches this valid call by its own test, and not for a fault."""
    validate(arguments, schema)
    found = rules.fit(when, rules.Target(rules.ToolFacts("a"), json.dumps(schema), None), LISTS, covers_many=True)
    result = evaluated(found.source, arguments)
    return result.matched and not (found.fault or result.error)


@pytest.mark.parametrize(
    "schema",
    [
        {"additionalProperties": {}},
        {"properties": {"a": TEXT}, "unevaluatedProperties": True},
        {"properties": {"to": {"properties": {"a": TEXT}, "additionalProperties": {}}}},
        {"properties": {"to": {"anyOf": [{"type": "null"}, {"properties": {"repo": TEXT}}]}}},
        {"properties": {"to": {"anyOf": [TEXT, True]}}},
        {"anyOf": [{"properties": {"to": TEXT}}, {"properties": {"to": {}}}]},
        {"anyOf": [{"properties": {"to": TEXT}}, {"additionalProperties": True}]},
    ],
)
def test_a_guard_lets_through_each_argument_that_a_valid_call_can_have(schema):
    assert matches_narrowed("has(args.to.repo) && args.to.repo == 'x'", schema, {"to": {"repo": "x"}})


@pytest.mark.parametrize("to", [TEXT, {"anyOf": [TEXT, {"type": "null"}]}, {"allOf": [{"$ref": "#/$defs/text"}]}])
def test_a_guard_excludes_a_tool_whose_argument_is_no_object(to):
    schema = json.dumps({"properties": {"to": to}, "$defs": {"text": TEXT}})
    target = rules.Target(rules.ToolFacts("a"), schema, None)
    assert rules.fit("has(args.to.repo) && args.to.repo == 'x'", target, LISTS, covers_many=True).never_matches


@pytest.mark.parametrize(
    "when", ["args.lines.exists(tool, tool.name == 'x')", "args.lines.exists(args, has(args.name))"]
)
def test_a_loops_variable_is_not_taken_for_the_tool_or_its_arguments(when):
    assert matches_narrowed(when, SCHEMA, {"lines": [{"name": "x"}]})


def test_what_a_tool_has_answered_for_some_rules_changes_no_other_rules_fit():
    dice, schema = random.Random(2), json.dumps({"properties": {"amount": {"type": "number"}, "repo": TEXT}})
    parts = ["args.amount > 1", "args.repo == 'x'", "args.lost > 1", "args.repo.deep == 1", "nothing(args.amount)"]
    parts += ["total('amount', '1h') > 1", "total('repo', '1h') > 1", "args.repo in lists.gone", "origin == 'mars'"]
    parts += ["[1].all(args, args.lost > 1)", "(args).lost > 1", "preview.size > 1", "args.repo in lists.repos"]
    target = rules.Target(rules.ToolFacts("shared", False), schema, None)
    for _ in range(300):
        when, fault = " || ".join(dice.sample(parts, 2)), None
        try:
            rules.check(when, json.loads(schema), None, LISTS)
        except rules.InvalidRule as error:
            fault = error.phrase
        assert rules.fit(when, target, LISTS, covers_many=True).fault == fault, when
