"""How a condition reads amounts that are text, and names that are spelt in another case."""

import pytest

from agents import rules
from agents.rules.totals import NOTHING
from agents.tools import User

SCHEMA = {"type": "object", "additionalProperties": True}
ADA = User("Ada", "Ada L", "ada@Example.com", ("Trainees", "support"))


def evaluated(when, arguments):
    rules.check(when, SCHEMA)
    return rules.evaluate(when, arguments, SCHEMA, ADA, lambda path, window, everyone: NOTHING)


@pytest.mark.parametrize(
    ("when", "a", "b", "matched"),
    [
        ("args.a + args.b > 500", "499.00", "400", True),
        ("args.a + args.b > 500", "100", "100", False),
        ("double(args.a + args.b) > 500", "0.5", "900", True),
        ("args.a * 2 - args.b > 500", "300", 100, False),
        ("args.a > args.b", "1950.00", "500", True),
        ("args.a > args.b", "900", 1000, False),
        ("args.a > '500'", "1950.00", None, True),
        ("args.a == 5 * 100", "500", None, True),
        ("args.a == total('b', '1h')", "500", 500, True),
        ("args.a == count('1h')", "1", None, True),
        ("args.a == args.b", "500.00", 500, True),
        ("5 in args.a", ["5"], None, True),
        ("args.a == args.b", "5.0", "5", False),
        ("args.a == args.b", True, 1, False),
        ("args.a == args.b", {"n": [1.0]}, {"n": [1]}, True),
        ("args.a in args.b", "n", {"n": 1}, True),
        ("args.a == 0 || args.a == 'all'", "none", None, False),
        ("args.a in [1, 2]", "A1", None, False),
        ("args.a != 0", "none", None, True),
        ("args.a == 1", "02", None, False),
        ("args.a < args.b", "2027-01-02", "2027-02-01", True),
        ("args.a >= '2027'", "2027-01-02", None, True),
        ("args.a + args.b == '5551234'", "555", "1234", True),
        ("(args.a + args.b).startsWith('5551')", "555", "1234", True),
        ("args.a + '.' + args.b == args.b", "1", "2", False),
        ("size(args.a + args.b) == 5", "Main", "5", True),
        ("type(args.a) == double && type(args.b) == string", 5, "5", True),
        ("int(args.a) / int(args.b) == 2", 5, 2, True),
        ("(int(args.a) + int(args.b)) / int(args.b) == 3", 5, 2, True),
        ("int(args.a) / 2 == 2.5", 5, None, True),
    ],
)
def test_an_amount_is_a_number_and_other_text_is_text(when, a, b, matched):
    found = evaluated(when, {"a": a, "b": b})
    assert found.error is None
    assert found.matched is matched


@pytest.mark.parametrize(
    ("when", "a", "b"),
    [
        ("args.a > args.b", "1,950.00", "500"),
        ("args.a > args.b", "1,950.00", "5,000.00"),
        ("args.a > args.b", "a lot", 500),
        ("args.a < args.b", "lots", "500"),
        ("args.a < args.b", [2], [1]),
        ("args.a > 500", True, None),
        ("args.a + args.b > 500", "0.", "900"),
        ("args.a == 5000", "5,000", None),
        ("args.a == 5000", "5e3", None),
        ("args.a in [5000]", "R$ 5000", None),
        ("args.a in [5000]", "5000 EUR", None),
        ("args.a != 7", "007", None),
    ],
)
def test_an_amount_that_cannot_be_read_for_sure_is_a_match(when, a, b):
    found = evaluated(when, {"a": a, "b": b})
    assert found.matched
    assert found.error


@pytest.mark.parametrize(
    "when",
    [
        "user.email == 'ada@Example.com'",
        "user.email == 'ada@example.com'",
        "user.email in ['bob@example.com', 'ada@Example.com']",
        "user.email.endsWith('@Example.com')",
        "user.email.endsWith('@example.com')",
        "['@EXAMPLE.com'].exists(domain, user.email.endsWith(domain))",
        "user.email.matches('Example')",
        r"user.email.matches(r'^\S+@example\.com$')",
        "args.to == user.email",
        "'trainees' in user.groups && args.x || user.groups.exists(g, g.startsWith('Train'))",
        "user.username in ['bob', 'ADA'] && args.x || user.username == 'Ada'",
        "user.username == 'ada' && args.owner == user.username",
        "'trainees' in user.groups && 'TRAINEES' in user.groups && size(user.groups) == 2",
    ],
)
def test_case_does_not_count_in_a_name_and_one_test_does_not_change_what_another_sees(when):
    arguments = {"x": False, "owner": "Ada", "to": "ada@Example.com"}
    assert evaluated(when, arguments) == rules.Evaluation(True)
    assert evaluated(f"!({when})", arguments) == rules.Evaluation(False)


@pytest.mark.parametrize(
    ("when", "old", "new"),
    [
        ("user.groups.exists(g, g.lowerAscii() == 'NAME')", "trainees", "juniors"),
        ("user.groups.exists(g, g.trim().upperAscii() in ['A', 'NAME'])", "TRAINEES", "JUNIORS"),
        ("'NAME' in user.groups.map(g, g.lowerAscii())", "trainees", "juniors"),
        ("'NAME' in user.groups.filter(g, size(g) > 1)", "trainees", "Juniors"),
        ("user.groups.exists(g, g.lowerAscii() == 'NAME'.lowerAscii())", "Trainees", "juniors"),
    ],
)
def test_a_rename_is_followed_through_a_change_of_case(when, old, new):
    assert rules.renamed(when.replace("NAME", old), "groups", "Trainees", "Juniors") == when.replace("NAME", new)
