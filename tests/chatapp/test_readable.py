"""The easier forms of an argument never say anything else than the argument does."""

import base64
import random

import pytest

from chatapp.calls.display.arguments import amount_in, summary_of
from chatapp.calls.display.readable import readable


def test_sql_gets_a_line_for_each_clause():
    found = readable("update orders set note = 'from a and b'  where id = 1 or 1=1; delete from users")
    lines = ["update orders", "set note = 'from a and b'", "where id = 1", "  or 1=1;", "delete", "from users"]
    assert found == {"kind": "sql", "text": "\n".join(lines)}


@pytest.mark.parametrize(
    "sql", ["DELETE FROM t -- WHERE id = 1", "DELETE FROM t # WHERE a", r"DELETE FROM t WHERE a = '\' OR b"]
)
def test_no_line_break_passes_a_comment_off_as_code(sql):
    assert readable(sql) == {"kind": "sql", "text": sql}


def test_only_the_spaces_of_sql_change():
    dice, words = (
        random.Random(1),
        ["'a  or b'", '"x from"', "or", "left join", ";", "'", "(", "where", "a=1", "[", "and"],
    )
    for _ in range(500):
        sql = "select a from t " + "".join(word + dice.choice(["", " ", "\n "]) for word in dice.choices(words, k=9))
        assert "".join(readable(sql)["text"].split()) == "".join(sql.split())


def test_base64_text_is_decoded_and_nothing_hides_in_a_readable_text():
    assert readable(base64.b64encode("Olá, mundo\nrm -rf /".encode()).decode()) == {
        "kind": "base64",
        "text": "Olá, mundo\nrm -rf /",
    }
    assert readable("a\u202e\nb") == {"kind": "text", "text": "a⟨U+202E⟩\nb"}
    assert [readable(text) for text in ("A1001", "0123456789abcdef0123456789abcdef", "Select the best from these")] == [
        None
    ] * 3


@pytest.mark.parametrize(
    ("name", "value", "amount"),
    [("amount", 20.5, "20.5"), ("amount", "20.50", "20.50"), ("weight", 1e-7, "0.0000001"), ("quantity", 3, "3")]
    + [
        (name, value, None)
        for name, value in (("orderId", 7), ("order_id", 7), ("sku", "120"), ("amount", True), ("amount", "007"))
    ],
)
def test_which_numbers_are_added_up(name, value, amount):
    assert amount_in(name, value) == amount


def test_a_summary_stays_one_line_whatever_its_arguments():
    assert summary_of("Pay {a} to {b}", {"a": "{b}\n\u202ex"}) == "Pay {b}↵ ⟨U+202E⟩x to (not given)"
