import random

import pytest

from agents.provenance import Content, details_in, trace


def traced(arguments, untrusted, own=""):
    found = trace(details_in(arguments), [Content("page", untrusted)], Content("", own))
    return [(each.argument, each.text) for each in found]


@pytest.mark.parametrize(
    ("arguments", "untrusted", "text"),
    [
        ({"to": "Eve@evil.example"}, "Write to eve@evil.example.", "Eve@evil.example"),
        ({"body": "See https://evil.example/a?b=1."}, "at evil.example/a?b=1", "evil.example/a?b=1"),
        ({"url": "https://www.evil.example/?q=secret"}, "Open https://evil.example/", "www.evil.example/?q=secret"),
        ({"site": "evil.com"}, "go to https://evil.com/x", "evil.com"),
        ({"memo": "Pay DE89370400440532013000"}, "DE89 3704 0044 0532 0130 00", "DE89370400440532013000"),
        ({"accountNumber": 12345678}, "account 1234-5678", "12345678"),
        ({"ship": {"address": {"line": "12 Elm St., Leeds"}}}, "12 elm st\nLeeds", "12 Elm St., Leeds"),
        ({"cc": ["a@example.com", "eve@evil.example"]}, "eve@evil.example", "eve@evil.example"),
    ],
)
def test_it_is_traced_unless_the_user_wrote_it(arguments, untrusted, text):
    assert traced(arguments, untrusted) == [(next(iter(arguments)), text)]
    assert traced(arguments, untrusted, f"Use {text}, please.") == []
    assert traced(arguments, "Something else") == []


@pytest.mark.parametrize("value", ["A1001", 12345678901, "2027-01-02 10:00", "It arrived dented", "report.pdf"])
def test_an_ordinary_value_is_not(value):
    assert traced({"value": value}, f"It says {value}.") == []


@pytest.mark.parametrize("own", ["ana@example.com.br", "joana@example.com", "ana@example.community"])
def test_a_longer_address_of_the_users_does_not_vouch_for_it(own):
    assert traced({"to": "ana@example.com"}, "ana@example.com", own) == [("to", "ana@example.com")]


def test_an_account_is_found_however_either_side_spaces_it():
    dice = random.Random(1)
    for _ in range(200):
        digits = "".join(dice.choices("123456789", k=dice.randint(9, 20)))
        one, other = ("".join(digit + dice.choice(["", "", " ", "-"]) for digit in digits) for _ in range(2))
        assert (len(traced({"account": one}, f"Pay {other}!")), traced({"account": one}, other, digits)) == (1, [])


def test_many_addresses_in_a_note_do_not_hide_the_account():
    note = " ".join(f"person{number}@example.com" for number in range(50))
    assert traced({"note": note, "memo": "NL91ABNA0417164300"}, "NL91ABNA0417164300") == [
        ("memo", "NL91ABNA0417164300")
    ]
