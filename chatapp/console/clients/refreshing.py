"""Tells when a refresh token is used a second time, which means that two parties have it (OAuth 2.1).

allauth deletes one that has been used. So each names its consent under our signature, and no used one needs keeping.
"""

import json
from datetime import timedelta

from allauth.idp.oidc.models import Token as OAuthToken
from django.core.signing import BadSignature, Signer
from django.http import HttpResponse
from django.utils import timezone

from chatapp.accounts.credentials import digest

GRACE = timedelta(seconds=30)  # an editor's windows, or its parallel requests, may all refresh at once
SALT = "refresh token"


def sign_new_token(response: HttpResponse, used: OAuthToken) -> None:
    """Replaces the refresh token in allauth's reply, and its digest. Call it in the transaction that makes it."""
    tokens = json.loads(response.content)
    made = OAuthToken.objects.lookup(OAuthToken.Type.REFRESH_TOKEN, tokens["refresh_token"])
    tokens["refresh_token"] = Signer(salt=SALT, sep=".").sign(f"{made.get_grant_id()}.{tokens['refresh_token']}")
    made.set_value(tokens["refresh_token"])
    made.data["replaces"] = used.hash
    made.save()
    response.content = json.dumps(tokens)


def successor_of(client_id: str, secret: str) -> OAuthToken | None:
    """The consent's present refresh token, if `secret` is an earlier one that is past its grace."""
    try:
        grant_id = Signer(salt=SALT, sep=".").unsign(secret).partition(".")[0]
    except BadSignature:
        return None
    tokens = OAuthToken.objects.filter(client=client_id, type=OAuthToken.Type.REFRESH_TOKEN, data__grant_id=grant_id)
    if not (present := tokens.first()):
        return None
    in_grace = present.data["replaces"] == digest(secret) and timezone.now() - present.created_at < GRACE
    return None if in_grace else present
