"""Compares two values. An amount that is text counts as its number, and one in doubt is an error."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from agents.rules.functions import Unevaluable, exact, is_number, looks_like_amount
from agents.wording import Phrase

ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NOT_A_NUMBER = Phrase("a text that is not a number is compared with one")
PADDED = re.compile(r"\s*0\d")


def compare(sign: str, left: Any, right: Any, may_be_text: bool = False) -> bool:
    """`may_be_text` says that one side is a text in the condition itself, so the other need not be an amount."""
    if sign in ORDERS:
        return ORDERS[sign](*in_one_order(left, right, may_be_text=may_be_text))
    if sign != "in":
        return is_equal(left, right) == (sign == "==")
    if not isinstance(right, list | dict):
        raise Unevaluable(Phrase("“in” needs a list or a map"))
    return any(is_equal(left, each) for each in right)


def in_one_order(left: Any, right: Any, *, may_be_text: bool) -> tuple[Any, Any]:
    """The two as values of one kind. As texts, "1950.00" would come before "500"."""
    amounts = exact(left), exact(right)
    if None not in amounts:
        return amounts
    if (is_number(left) and isinstance(right, str)) or (isinstance(left, str) and is_number(right)):
        raise Unevaluable(NOT_A_NUMBER)
    if type(left) is not type(right) or not isinstance(left, str | bytes | bool | datetime | timedelta):
        raise Unevaluable(Phrase("two values of these kinds have no order"))
    if isinstance(left, str):
        like_amounts = [looks_like_amount(left), looks_like_amount(right)]
        if all(like_amounts) or (any(like_amounts) and not may_be_text):
            raise Unevaluable(NOT_A_NUMBER)
    return left, right


def is_equal(left: Any, right: Any) -> bool:
    if is_number(left) and isinstance(right, str):
        return spells(right, left)
    if isinstance(left, str) and is_number(right):
        return spells(left, right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(is_equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(is_equal(left[key], right[key]) for key in left)
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def spells(text: str, number: float) -> bool:
    """Whether the text is that number. "none" is not, while "5,000" may be 5000, and "007" may be 7 or a code."""
    amount = exact(text)
    is_same = amount == exact(number)
    if (amount is None and looks_like_amount(text)) or (is_same and PADDED.match(text)):
        raise Unevaluable(Phrase("a text that may or may not be a number is compared with one"))
    return is_same
