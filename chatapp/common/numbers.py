"""Numbers as people type and read them, in their language."""

import re
import unicodedata

from django.core.exceptions import ValidationError
from django.utils.formats import get_format
from django.utils.translation import gettext as _

NUMBER = r"([+-]?)(\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{point}](\d+))?([eE][+-]?\d{{1,3}})?"
# Nobody writes 1.1 as 1.100, so this is probably another language's thousand.
DOUBTFUL = r"[+-]?[1-9]\d{{0,2}}[{point}]\d\d0"
LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}", re.ASCII)


def decimal_point() -> str:
    return str(get_format("DECIMAL_SEPARATOR"))


def write_number(json_text: str) -> str:
    """A number with the reader's decimal point. It has no separator for thousands, since it may be an identifier."""
    return json_text.replace(".", decimal_point())


def read_number(typed: str) -> str:
    """The number as JSON text, with all of its digits. Raises ValidationError.

    It is read as the user's language writes numbers. Failing that, as for 20,50 in English, it is read the other way.
    """
    text, own = unicodedata.normalize("NFKC", typed).strip().replace("\N{MINUS SIGN}", "-"), decimal_point()
    other = "," if own == "." else "."
    if re.fullmatch(DOUBTFUL.format(point=own), text):
        raise ambiguous(text, own)
    for point, group in ((own, other), (other, own)):
        if (found := re.fullmatch(NUMBER.format(point=point, group=group), text, re.ASCII)) and (found[2] or found[3]):
            sign, whole, fraction, exponent = found.groups("")
            digits = re.sub(r"\D", "", whole).lstrip("0") or "0"
            return sign.strip("+") + digits + (f".{fraction}" if fraction else "") + exponent
    raise ValidationError(_("Give a number, such as %(example)s.") % {"example": write_number("1234.50")})


def check_json_number(text: str) -> None:
    """Raises ValidationError for typed JSON such as 1.100, if `read_number` would not read it as JSON does."""
    if LIKE_THOUSANDS.fullmatch(text) and read_number(text) != text:
        raise ambiguous(text, ".")


def ambiguous(text: str, point: str) -> ValidationError:
    """The error for a number with three digits after its one separator. It offers a clear spelling of each reading."""
    small = text.rstrip("0").removesuffix(point) if text.endswith("0") else f"{text}0"
    words = _("“%(typed)s” can be read in two ways. Write %(large)s or %(small)s.")
    return ValidationError(words % {"typed": text, "large": text.replace(point, ""), "small": small})
