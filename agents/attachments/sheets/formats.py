"""Writes a cell's value with what its number format adds to its meaning. No value is rounded."""

import re
from datetime import timedelta
from functools import cache
from itertools import dropwhile
from typing import NamedTuple

from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel
from python_calamine import CellError

PIECE = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|General|[Ee][+-]|.', re.I | re.S)
PADDED = re.compile(r"0[0\\.\-/ ]*0")  # postcodes and the like
DIGITS = ("0", "#", "?", "general", "@")
SILENT = ("(", ")", "-", "+")  # the number's own sign says it
LAST_DAY = 2_958_466  # the year 10000

is_date = cache(is_date_format)


class Section(NamedTuple):
    before: str  # the digits
    after: str = ""
    has_digits: bool = True
    is_percentage: bool = False


def formatted(number: float, form: str) -> str:
    if is_date(form):
        return str(from_excel(number)).removesuffix(" 00:00:00") if 0 <= number < LAST_DAY else spelt(number)
    if PADDED.fullmatch(form) and not re.search(r"(?<!\\)\.", form) and number >= 0 and number == int(number):
        digits = f"{int(number):0{form.count('0')}}"
        if len(digits) == form.count("0"):
            return form.replace("\\", "").replace("0", "{}").format(*digits)
    parts = sections(form)
    place = 1 if number < 0 else 2 if number == 0 else 0
    before, after, has_digits, is_percentage = parts[place if place < len(parts) else 0]
    if not has_digits:
        return f"{spelt(number)} (shown as {before.strip()})" if before.strip() else spelt(number)
    size = f"{abs(number) * 100:.15g}%" if is_percentage else spelt(abs(number))
    return f"{'-' * (number < 0)}{before.lstrip()}{size}{after.rstrip()}"


@cache
def sections(form: str) -> list[Section]:
    """A number format's sections: for positive numbers, negative ones and zero, as far as it tells them apart."""
    split: list[list[str]] = [[]]
    for piece in PIECE.findall(form):
        if piece == ";":
            split.append([])
        else:
            split[-1].append(piece)
    if re.search(r"\[[<>=]", form):  # conditions choose the section, so only a currency is sure to hold
        split = [[piece for piece in split[0] if piece.startswith("[$") or piece in ("$", "%", *DIGITS)]]
    return [section(pieces) for pieces in split]


def section(pieces: list[str]) -> Section:
    if not (places := [place for place, piece in enumerate(pieces) if piece.lower() in DIGITS]):
        return Section(literal(pieces), has_digits=False)
    after = pieces[places[-1] + 1 :]
    if after[:1] == ["/"]:  # a fraction's fixed denominator
        after = list(dropwhile(str.isdecimal, after[1:]))
    if after[:1] == [","]:  # shown in thousands, so that its "K" would be wrong beside the whole number
        after = [piece for piece in after if piece.startswith("[$") or piece.strip('"\\ ') in ("$", "€", "£", "¥")]
    return Section(literal(pieces[: places[0]]), literal(after), is_percentage="%" in pieces)


def literal(pieces: list[str]) -> str:
    text = ""
    for piece in pieces:
        if piece.startswith("[$"):
            text += piece[2:-1].partition("-")[0]
        elif piece[0] not in "[_*%,." and (shown := piece.strip('"').removeprefix("\\")) not in SILENT:
            text += shown
    return text


def duration(value: timedelta) -> str:
    """Hours, minutes and seconds, such as 36:05:00."""
    minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
    return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def spelt(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():
            return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"  # Excel's digits
        case timedelta():
            return duration(value)
        case CellError():
            return value.value
    return str(value)
