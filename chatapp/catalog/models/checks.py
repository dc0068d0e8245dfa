"""Checks that several models share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from agents.tools.schemas.binding import FACTS
from agents.wording import WordedError
from chatapp.common.phrases import say

HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+): *([!-~](?:[ -~]*[!-~])?)", re.ASCII)
VARIABLE = re.compile(r"[^\s=\0]{1,200}")
MAX_VARIABLES, MAX_VARIABLE_CHARACTERS = 100, 8000
OWN_HEADERS = {"content-length", "transfer-encoding", "accept-encoding", "connection"}

# What providers take is narrower, so a model may know the tool under an alias.
valid_name = RegexValidator(r"\A\w([\w ./:-]*\w)?\Z", _("Use letters and digits, with spaces or _ . / : - between."))


def valid_headers(text: str) -> None:
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not ((header := HEADER.fullmatch(line.strip())) and header[1].lower() not in OWN_HEADERS):
            raise ValidationError(
                _("Header %(number)s must read “Name: value” in ASCII, and cannot be one that frames the request."),
                params={"number": number},
            )


def parsed_headers(text: str) -> dict[str, str]:
    found = (HEADER.fullmatch(line.strip()) for line in text.splitlines())
    return {header[1]: header[2] for header in found if header}


def valid_bindings(bound: object) -> None:
    if not isinstance(bound, dict) or not all(fact in FACTS for fact in bound.values()):
        raise ValidationError(_("Each name must be bound to username, name, email or groups."))


def valid_bound_headers(bound: dict[str, str]) -> None:
    valid_bindings(bound)
    for name in bound:
        if not HEADER.fullmatch(f"{name}: x") or ":" in name or name.lower() in {*OWN_HEADERS, "host", "authorization"}:
            raise ValidationError(_("The header “%(name)s” cannot be bound."), params={"name": name})


def valid_plain_headers(headers: dict[str, str]) -> None:
    valid_variables(headers)
    for name, value in headers.items():
        if ":" in name or not HEADER.fullmatch(f"{name}: {value}") or name.lower() in {*OWN_HEADERS, "host"}:
            raise ValidationError(_("The header “%(name)s” cannot be sent as it is."), params={"name": name})
        if name.lower() == "authorization":
            raise ValidationError(_("These headers are shown and recorded. Give the token as the secret."))


def valid_variables(variables: object) -> None:
    if not isinstance(variables, dict) or not all(
        VARIABLE.fullmatch(name) and isinstance(value, str) and "\0" not in value for name, value in variables.items()
    ):
        raise ValidationError(_("Each needs a name with no space or =, and text as its value."))
    if len(variables) > MAX_VARIABLES or any(len(value) > MAX_VARIABLE_CHARACTERS for value in variables.values()):
        limits = {"count": MAX_VARIABLES, "length": MAX_VARIABLE_CHARACTERS}
        raise ValidationError(_("There can be %(count)s of them, each of up to %(length)s characters."), params=limits)


@contextmanager
def checking(field: str) -> Iterator[None]:
    """Lets the checks in `agents` speak as a form's errors."""
    try:
        yield
    except WordedError as error:
        raise ValidationError({field: say(error.phrase) or ""}) from None
