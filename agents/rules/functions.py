"""The functions that we give CEL. With them, sums of money are exact, and times are read as CEL defines."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from fractions import Fraction
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from agents.text import name_key, shorten
from agents.wording import Phrase, WordedError

AMOUNT = re.compile(r"\s*[+-]?\d{1,40}(\.\d{1,40})?\s*", re.ASCII)
# Also those that AMOUNT does not read, such as "1,950.00", "5e3", "R$ 5" and "5 EUR".
LIKE_AMOUNT = re.compile(r"(?:[A-Z]{1,3}[\s$])?\W*+\d[\d.,'\s]*+(?:[eE][+-]?\d+)?\W*+(?:[A-Z]{3})?")
OFFSET = re.compile(r"([+-]?)(\d\d):(\d\d)")
LARGEST_WHOLE = 2**63 - 1

TEXT_FUNCTIONS: dict[str, Callable[[str], str]] = {"lowerAscii": str.lower, "upperAscii": str.upper, "trim": str.strip}
TIME_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda time: time.year,
    "getMonth": lambda time: time.month - 1,
    "getDate": lambda time: time.day,
    "getDayOfMonth": lambda time: time.day - 1,
    "getDayOfWeek": lambda time: time.isoweekday() % 7,
    "getHours": lambda time: time.hour,
    "getMinutes": lambda time: time.minute,
}
DURATION_PARTS = {"getHours": timedelta(hours=1), "getMinutes": timedelta(minutes=1)}
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda left, right: left - right * int(left / right),  # CEL's remainder has the sign of its left side
}


class Unevaluable(WordedError):
    """An expression has no value for this call. The phrase is the cause."""


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def exact(value: object) -> Fraction | None:
    """A number as it was written, also if that was as text: 1.15 is 115/100. None for anything else."""
    if is_number(value) or (isinstance(value, str) and AMOUNT.fullmatch(value)):
        return Fraction(str(value).strip())
    return None


def looks_like_amount(text: str) -> bool:
    return bool(LIKE_AMOUNT.fullmatch(text.strip()))


def for_cel(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 and abs(number) <= LARGEST_WHOLE else float(number)


def arithmetic(operators: str, *values: Any) -> Any:
    """Works out a run such as `a * b / c`. An amount that is text counts as its number."""
    result, *rest = values
    for sign, value in zip(operators.split(), rest, strict=True):
        left, right = result if isinstance(result, Fraction) else exact(result), exact(value)
        if left is None or right is None:
            result = without_numbers(sign, result, value)
        elif sign in "/%" and not right:
            raise Unevaluable(Phrase("a number is divided by zero"))
        else:
            result = OPERATIONS[sign](left, right)
    return for_cel(result) if isinstance(result, Fraction) else result


def without_numbers(sign: str, left: Any, right: Any) -> Any:
    """Adds or subtracts texts, lists or times. Two texts may not join into an amount, as "0." and "900" would."""
    if sign in "+-" and not any(isinstance(each, int | float | Fraction) for each in (left, right)):
        result = OPERATIONS[sign](left, right)
        if not (isinstance(result, str) and looks_like_amount(result)):
            return result
    raise Unevaluable(Phrase("%(sign)s needs two numbers", sign=sign))


def sum_of(values: Any) -> int | float:
    amounts = [exact(value) for value in values] if isinstance(values, list) else [None]
    if None in amounts:
        raise Unevaluable(Phrase("sum needs a list of numbers"))
    return for_cel(sum(filter(None, amounts), Fraction()))


def as_double(value: Any) -> Any:
    """Makes any number a float, for `type`. JSON has one kind of number, which CEL calls a double."""
    return float(value) if is_number(value) else value


def keyed(key: Callable[[str], str], value: Any) -> Any:
    """The key of a text, or of each in a list."""
    if isinstance(value, list):
        return [keyed(key, each) for each in value]
    return key(value) if isinstance(value, str) else value


def time_part(name: str, value: datetime | timedelta, zone: str = "UTC") -> int:
    """The library would give a time's hour in its own offset, and knows no zones."""
    if isinstance(value, timedelta):
        return int(value / DURATION_PARTS[name])
    return TIME_PARTS[name](value.astimezone(zone_named(zone)))


def zone_named(name: str) -> tzinfo:
    """Raises Unevaluable."""
    try:
        if offset := OFFSET.fullmatch(name):
            distance = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
            return timezone(-distance if offset[1] == "-" else distance)
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise Unevaluable(Phrase("there is no time zone %(name)s", name=shorten(name, 100))) from None


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **TEXT_FUNCTIONS,
    "arithmetic": arithmetic,
    "asDouble": as_double,
    "nameKey": partial(keyed, name_key),
    "addressKey": partial(keyed, str.lower),
    "timePart": time_part,
    "sum": sum_of,
}
