"""Why a notice was not taken, in words that are fit for the record."""

from collections.abc import Iterable

import httpx
from django.utils.translation import gettext as _

from agents.text import clean, mask, one_line, shorten

SECONDS = 20
FAULTS = (OSError, httpx.HTTPError, httpx.InvalidURL, ValueError)  # smtplib's errors are OSErrors


class NotTaken(OSError):
    """Its message is the whole fault."""


def describe(error: Exception, secrets: Iterable[str]) -> str:
    if isinstance(error, TimeoutError):
        return _("No answer within %(limit)s s.") % {"limit": SECONDS}
    words = str(error) if isinstance(error, NotTaken) else f"{type(error).__name__}: {error}"
    return shorten(one_line(clean(mask(words, secrets))), 300)
