"""Hands letters to the mail server, after signing in with a password or with an OAuth token."""

import asyncio
from smtplib import SMTPAuthenticationError, SMTPRecipientsRefused
from typing import Any, NamedTuple

from django.core import mail
from django.core.mail.backends import smtp
from django.utils.translation import gettext as _

from agents.tools.base import Failed
from agents.tools.web.client_credentials import ClientCredentials, access_token, forget
from chatapp.calls.notices import faults
from chatapp.catalog.models import Settings
from chatapp.catalog.models.settings import EXCHANGE_SCOPE
from chatapp.common.phrases import say


class Letter(NamedTuple):
    to: str
    subject: str
    text: str


class OAuthBackend(smtp.EmailBackend):
    """Signs in by SASL XOAUTH2. Django's own backend knows only passwords."""

    def __init__(self, token: str, **options: Any) -> None:
        super().__init__(**options)
        self.token = token

    def open(self) -> bool | None:
        if opened := super().open():
            assert self.connection
            proof = f"user={self.username}\1auth=Bearer {self.token}\1\1"
            try:
                self.connection.ehlo()
                # After a refusal the server may send its reason as a challenge, and waits for an empty line.
                self.connection.auth("XOAUTH2", lambda challenge=None: "" if challenge else proof)
            except OSError:
                self.connection.close()
                self.connection = None
                raise
        return opened


async def send(server: Settings, letters: list[Letter]) -> str:
    """Gives the fault, which is empty only if the server has taken them."""
    token = ""
    try:
        if not server.smtp_url:
            raise faults.NotTaken(_("No mail server is set, under Site settings."))
        if not letters:
            raise faults.NotTaken(_("No signer has an email address."))
        if server.smtp_token_url and not server.smtp_client_secret:
            raise faults.NotTaken(_("Mail with OAuth needs a client secret, and a new address needs it again."))
        token = await access_token(client_of(server)) if server.smtp_token_url else ""
        await asyncio.to_thread(deliver, server, token, letters)
    except Failed as error:
        return str(say(error.phrase))
    except faults.FAULTS as error:
        if isinstance(error, SMTPAuthenticationError):
            forget(client_of(server), token)  # a permission that is granted later is only in a new one
        return faults.describe(error, [server.smtp_password, token])
    return ""


def client_of(server: Settings) -> ClientCredentials:
    scope = server.smtp_scope or EXCHANGE_SCOPE
    return ClientCredentials(server.smtp_token_url, server.smtp_client_id, server.smtp_client_secret, scope)


def deliver(server: Settings, token: str, letters: list[Letter]) -> None:
    """Sends the letters.

    One address that the server refuses must not keep the others from being told, or have them told again.
    """
    options: dict[str, Any] = server.smtp_options() | {"timeout": faults.SECONDS}
    if token:
        options |= {"username": options["username"] or server.email_from, "password": ""}
    connection, refused = OAuthBackend(token, **options) if token else mail.get_connection(**options), []
    for letter in letters:
        try:
            mail.EmailMessage(letter.subject, letter.text, server.email_from, [letter.to], connection=connection).send()
        except SMTPRecipientsRefused as error:
            refused.append(error)
    if len(refused) == len(letters):
        raise refused[0]
