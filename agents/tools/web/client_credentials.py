"""Access tokens by OAuth's client credentials grant (RFC 6749, section 4.4), each kept until it is about to expire."""

import asyncio
import json
import re
import time
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus
from weakref import WeakValueDictionary

import httpx

from agents import http
from agents.tools.base import Failed
from agents.wording import Phrase

TOKEN_SECONDS = 15
MAX_REPLY_BYTES = 2**20
ASSUMED_LIFE_SECONDS = 300  # of a token whose service does not say
MARGIN_SECONDS = 30  # for the call to arrive in
ACCESS_TOKEN = re.compile(r"[!-~]{1,16000}")
ERROR_CODE = re.compile(r"[a-z]+(_[a-z]+){1,4}")  # other text of the service's may echo the secret


@dataclass(frozen=True)
class ClientCredentials:
    token_url: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str = ""  # with spaces between
    resource: str = ""  # what the token is for (RFC 8707)


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    good_until: float


tokens: dict[ClientCredentials, Token] = {}
locks: WeakValueDictionary[tuple[object, ClientCredentials], asyncio.Lock] = WeakValueDictionary()


async def access_token(client: ClientCredentials) -> str:
    """Calls that need one at the same time share one request. Raises Failed."""
    async with locks.setdefault((asyncio.get_running_loop(), client), asyncio.Lock()):
        for each, kept in tokens.copy().items():
            if kept.good_until <= time.monotonic():
                tokens.pop(each, None)
        if not (token := tokens.get(client)):
            token = tokens[client] = await request_token(client)
        return token.value


def forget(client: ClientCredentials, refused: str) -> None:
    """Drops a token that its server has refused, so that the next call gets another."""
    if (token := tokens.get(client)) and token.value == refused:
        tokens.pop(client, None)


async def request_token(client: ClientCredentials) -> Token:
    """Each service should take the secret in a header, but some take it only in the body."""
    if not (client.token_url and client.client_id and client.client_secret):
        raise Failed(Phrase("The toolset lacks its token URL, its client id or its client secret."))
    form = {"grant_type": "client_credentials", "scope": client.scopes, "resource": client.resource}
    form = {name: value for name, value in form.items() if value}
    basic = b64encode(f"{quote_plus(client.client_id)}:{quote_plus(client.client_secret)}".encode()).decode()
    asked_at = time.monotonic()
    try:
        async with asyncio.timeout(TOKEN_SECONDS):
            status, reply = await post(client.token_url, form, {"Authorization": f"Basic {basic}"})
            if status in (400, 401, 403):
                form |= {"client_id": client.client_id, "client_secret": client.client_secret}
                status, reply = await post(client.token_url, form, {})
    except (TimeoutError, httpx.RequestError, http.TooLarge):
        raise Failed(Phrase("The sign-in service could not be reached, or did not answer in time.")) from None
    value, life, code = reply.get("access_token"), str(reply.get("expires_in")), str(reply.get("error"))
    if status != 200 or not (isinstance(value, str) and ACCESS_TOKEN.fullmatch(value)):
        reason = code if ERROR_CODE.fullmatch(code) and client.client_secret not in code else f"HTTP {status}"
        raise Failed(
            Phrase("The sign-in service gave no token for the client credentials (%(reason)s).", reason=reason)
        )
    seconds = float(life) if re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", life) else ASSUMED_LIFE_SECONDS
    return Token(value, asked_at + seconds - MARGIN_SECONDS)


async def post(url: str, form: dict[str, str], headers: dict[str, str]) -> tuple[int, dict[str, Any]]:
    """The status, and the reply if it is a JSON object."""
    headers = headers | {"Accept": "application/json"}
    async with http.client(keep_alive=False).stream("POST", url, data=form, headers=headers) as response:
        body = await http.read_whole(response, MAX_REPLY_BYTES)
    try:
        return response.status_code, {**json.loads(body)}
    except http.WRONG_SHAPE:
        return response.status_code, {}
