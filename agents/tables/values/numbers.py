"""Numbers as people write them: 1,234.50, 1.234,50 €, (12), 12-, 15%."""

import math
import re
import unicodedata
from typing import NamedTuple

CODES = "USD|EUR|GBP|BRL|CNY|RMB|JPY|CHF|CAD|AUD|NZD|INR|MXN|SEK|NOK|DKK|PLN|CZK|HKD|SGD|KRW|ZAR|TRY|RUB"
SIGNS = r"(?:US|R|A|C|NZ|HK|S|MX|NT)?\$|[€£¥₹₩₽₺₪₫฿]"
WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<before>{SIGNS}|(?:{CODES})(?= )) ?)?(?P<inner>-?)"
    r"(?P<digits>[0-9][0-9.,' ]*?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<minus>-?) ?(?P<after>{SIGNS}|{CODES}|%|元|円|kr\.?|zł|Kč)?"
)
# By the decimal mark. The last group has three digits, and those before it two in India.
DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])(?:(?:[0-9]{{3}}\1)*|(?:[0-9]{{2}}\1)*)[0-9]{{3}})"
        rf"(?:[{mark}][0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.[0-9]+)?")
AMBIGUOUS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
BRACKETS = re.compile(rf"((?:{SIGNS}) ?)?\((.+)\)( ?\D{{1,3}})?")
LOOKALIKES = str.maketrans("\u2212\u2013\u2019", "--'")
IDENTIFIER = re.compile(r"0[0-9].*|[0-9]{16,}")
MAX_CHARACTERS = 60


class Number(NamedTuple):
    """Its value if the decimal mark is a point, and if it is a comma. None where it cannot be read so."""

    point: int | float | None
    comma: int | float | None
    unit: str = ""

    def value(self, mark: str) -> int | float | None:
        return self.point if mark == "." else self.comma


def parse(text: str) -> Number | None:
    """None for all else, and for digits that would not survive as a number, such as 007 or a telephone's."""
    if len(text) > MAX_CHARACTERS:
        return None
    if plain := PLAIN.fullmatch(text):
        if not plain[1]:
            return Number(whole := int(text), whole)
        return Number(float(text), int(text.replace(".", "")) if AMBIGUOUS.fullmatch(text) else None)
    if not text.isascii():
        if any(unicodedata.category(character) == "No" for character in text):  # 10² is not 102
            return None
        text = unicodedata.normalize("NFKC", text).translate(LOOKALIKES)
    if brackets := BRACKETS.fullmatch(text):
        text = "-" + "".join(brackets.groups(""))
    return parse_written(text)


def parse_written(text: str) -> Number | None:
    found = WRITTEN.fullmatch(text)
    if not found or IDENTIFIER.fullmatch(digits := found["digits"]) or (found["before"] and found["after"]):
        return None
    sign, exponent = found["sign"] + found["inner"] + found["minus"], found["exponent"] or ""
    unit = found["before"] or found["after"] or ""
    is_telephone = sign == "+" and len(digits) > 6 and not unit and digits.replace(" ", "").isdigit()
    is_code = digits.isdigit() and exponent[1:].isdigit()  # 12E3
    if len(sign) > 1 or is_telephone or is_code:
        return None
    values = [value_of(digits, mark, sign, int(exponent[1:] or 0) - 2 * (unit == "%")) for mark in ".,"]
    if exponent and None not in values and values[0] != values[1]:  # nobody groups the digits of 1.234E+5
        values["." in digits] = None
    return None if values == [None, None] else Number(values[0], values[1], unit)


def value_of(digits: str, mark: str, sign: str, exponent: int) -> int | float | None:
    if not DIGITS[mark].fullmatch(digits):
        return None
    plain = sign + re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".")
    if mark not in digits and not exponent:
        return int(plain)
    return value if math.isfinite(value := float(f"{plain}e{exponent}")) else None
