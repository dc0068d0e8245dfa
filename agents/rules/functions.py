"""The functions that we give CEL. With them, sums of money are exact, and times are read as CEL defines."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

AMOUNT = re.compile(r"\s*[+-]?\d{1,40}(\.\d{1,40})?\s*", re.ASCII)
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


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def exact(value: object) -> Fraction | None:
    """A number as it was written, also if that was as text: 1.15 is 115/100. None for anything else."""
    if is_number(value) or (isinstance(value, str) and AMOUNT.fullmatch(value)):
        return Fraction(str(value).strip())
    return None


def for_cel(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 and abs(number) <= LARGEST_WHOLE else float(number)


def arithmetic(operators: str, *values: Any) -> Any:
    """Works out a run such as `a * b / c`. Text, lists and times can only be added or subtracted."""
    result, *rest = (exact(value) if is_number(value) else value for value in values)
    for sign, value in zip(operators.split(), rest, strict=True):
        numbers = [isinstance(each, Fraction) for each in (result, value)]
        if not all(numbers) and (any(numbers) or sign not in "+-" or isinstance(value, bool)):
            raise TypeError(f"{sign} needs two numbers")
        result = OPERATIONS[sign](result, value)
    return for_cel(result) if isinstance(result, Fraction) else result


def as_number(value: object) -> object:
    """For a comparison with a number, in which CEL would take the text "5000" for something other than 5000."""
    if not isinstance(value, str):
        return value
    if (number := exact(value)) is None:
        raise TypeError("a text that is not a number is compared with one")
    return for_cel(number)


def time_part(name: str, value: datetime | timedelta, zone: str = "UTC") -> int:
    """The library would give a time's hour in its own offset, and knows no zones."""
    if isinstance(value, timedelta):
        return int(value / DURATION_PARTS[name])
    return TIME_PARTS[name](value.astimezone(zone_named(zone)))


def zone_named(name: str) -> tzinfo:
    """Raises ValueError."""
    if offset := OFFSET.fullmatch(name):
        distance = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-distance if offset[1] == "-" else distance)
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError(f"there is no time zone {name}") from None


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **TEXT_FUNCTIONS,
    "arithmetic": arithmetic,
    "asNumber": as_number,
    "timePart": time_part,
}
