"""Numbers as a reader wants them, in their language."""

from decimal import Decimal

from django.template.defaultfilters import floatformat
from django.utils.translation import gettext as _


def number(value: float) -> str:
    return floatformat(value, "0g")


def percent(share: float) -> str:
    return floatformat(100 * share, 1 if 0 < share < 0.1 else 0) + "%"


def dollars(amount: float | Decimal) -> str:
    places = 2 if amount >= 1 or not amount else 4 if amount >= 0.001 else 6
    return _("$%(amount)s") % {"amount": floatformat(amount, f"{places}g")}


def at_least(amount: str | None) -> str:
    """Words a sum of which some parts are unknown. With None, all of them are."""
    return _("at least %(amount)s") % {"amount": amount} if amount else _("unknown")


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{number(milliseconds)} ms"
    if milliseconds < 120_000:
        return f"{floatformat(milliseconds / 1000, 1)} s"
    if milliseconds < 7_200_000:
        return f"{number(milliseconds / 60_000)} min"
    return f"{floatformat(milliseconds / 3_600_000, 1)} h"
