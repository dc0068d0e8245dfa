"""Signing with a passkey. Its challenge is the digest of a statement that names each call, as its signer saw it."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.core import signing
from django.http import HttpRequest
from django.utils.translation import gettext as _

from agents.tools.arguments import digest
from chatapp.accounts import passkeys
from chatapp.accounts.models import User
from chatapp.calls.models import Approval, Assertion
from chatapp.common.errors import Invalid
from evidence import passkeys as signatures
from evidence.passkeys import challenge_of

TICKET_SECONDS = 300
Seen = Mapping[UUID, str]  # each call's digest


def tickets() -> signing.TimestampSigner:
    return signing.TimestampSigner(salt="passkey signature")


def statement_of(user: User, seen: Seen, ticket: str) -> str:
    calls = {str(call_id): call_digest for call_id, call_digest in seen.items()}
    statement = {"decision": "approve", "signer": user.pk, "ticket": ticket, "calls": calls}
    return json.dumps(statement, sort_keys=True, separators=(",", ":"))


def begin(request: HttpRequest, user: User, seen: Seen) -> tuple[str, dict[str, Any]]:
    """A ticket, which makes the challenge unique and dates it, and what to ask of the browser. Nothing is stored."""
    ticket = tickets().sign(secrets.token_urlsafe(16))
    return ticket, passkeys.request_options(request, user, challenge_of(statement_of(user, seen, ticket)))


def accept(request: HttpRequest, user: User, seen: Seen, ticket: str, response: dict[str, Any]) -> Assertion:
    """Verifies a passkey's response, and gives it as an unsaved assertion. Raises Invalid."""
    try:
        tickets().unsign(ticket, max_age=TICKET_SECONDS)
    except signing.BadSignature:
        raise Invalid(_("The passkey's challenge has expired. Sign again.")) from None
    statement = statement_of(user, seen, ticket)
    proof = asdict(passkeys.verify(request, user, challenge_of(statement), response))
    return Assertion(digest=digest([statement, proof]), user=user, statement=statement, proof=proof)


def is_genuine(assertion: Assertion) -> bool:
    """Whether it is unaltered, and its key signed its statement."""
    return assertion.digest == digest([assertion.statement, assertion.proof]) and signatures.is_genuine(
        signatures.Proof(**assertion.proof), challenge_of(assertion.statement)
    )


def covers(statement: Mapping[str, Any], approval: Approval) -> bool:
    """Whether an assertion's statement, as parsed, is its signer's yes to what this approval saw."""
    return (statement["signer"], statement["calls"].get(str(approval.call_id))) == (approval.user_id, approval.seen)
