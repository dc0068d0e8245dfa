"""A tool that is one operation of an API."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any
from urllib.parse import quote, quote_plus

import httpx

from agents.text import mask
from agents.tools.arguments import InvalidArguments, canonical
from agents.tools.base import Arguments, Context, Failed, Result
from agents.tools.openapi import styles
from agents.tools.openapi.parts import Part
from agents.tools.openapi.payloads import Payload
from agents.tools.openapi.security import name_of, named_secrets, parts_of
from agents.tools.web.client_credentials import ClientCredentials, access_token, forget
from agents.tools.web.sending import PLACE, SHORTEST_SECRET, checked_segment, header_secrets, join_address, send
from agents.wording import Phrase, joined

HEADER_VALUE = re.compile(r"[ -~]*")
BEARER = {"in": "bearer"}

ReadFile = Callable[[str, Arguments], Awaitable[bytes]]  # by the call's id and a file argument. Raises Failed.


@dataclass(frozen=True)
class OperationTool:
    base_url: str
    request: dict[str, Any]
    credential: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    client: ClientCredentials | None = None
    read_file: ReadFile | None = None

    def destination(self, arguments: Arguments) -> Phrase:
        self.argument_headers(arguments)  # these two refuse what they cannot carry
        payload = Payload.of(self.request, arguments)
        words = Phrase("Sends a %(method)s to %(url)s", method=self.request["method"], url=self.address(arguments))
        return joined([words, *(file_in_words(*each) for each in (payload.files() if payload else ()))], " · ")

    def secrets(self) -> list[str]:
        forms, is_basic = [], any(part["in"] == "basic" for part in parts_of(self.request["credential"]))
        for secret in (self.credential.strip(), *named_secrets(self.credential).values()):
            forms += [secret, styles.encoded(secret), quote_plus(secret), b64encode(secret.encode()).decode()]
            if is_basic:
                user, _, password = secret.partition(":")
                forms += [password or user, basic(secret)]  # some APIs take their key as the user name
        forms += [self.client.client_secret] if self.client else []
        return [form for form in dict.fromkeys(forms) if len(form) >= SHORTEST_SECRET] + header_secrets(self.headers)

    async def run(self, arguments: Arguments, context: Context) -> Result:
        if not self.client or self.request["credential"]["in"] == "none":
            return await self.send(arguments, context, "")
        token = await access_token(self.client)
        try:
            return replace(await self.send(arguments, context, token), secrets=[token])
        except Failed as error:
            if error.phrase.values.get("status") == httpx.codes.UNAUTHORIZED:
                forget(self.client, token)  # the call itself is never sent again
            raise Failed(error.phrase, mask(error.detail, [token])) from None

    async def send(self, arguments: Arguments, context: Context, token: str) -> Result:
        url, headers, body = self.address(arguments), httpx.Headers(self.argument_headers(arguments)), None
        if payload := Payload.of(self.request, arguments):
            headers["Content-Type"], body = await self.written(payload, context)
        for scheme, secret in self.credentials(token):
            if scheme["in"] == "query":
                url += ("&" if "?" in url else "?") + styles.written([(scheme["name"], styles.encoded(secret))])
                continue
            name, value = credential_header(scheme, secret)
            if not HEADER_VALUE.fullmatch(value):
                raise Failed(Phrase("The credential has characters that a header cannot carry. Nothing was sent."))
            headers[name] = f"{headers[name]}; {value}" if name == "Cookie" and name in headers else value
        headers.update(self.headers)
        return await send(self.request["method"], url, headers, body, context)

    async def written(self, payload: Payload, context: Context) -> tuple[str, bytes]:
        if not (files := payload.files()):
            return payload.written({})
        assert self.read_file
        contents = {file["id"]: await self.read_file(context.call_id, file) for _field, file in files}
        return await asyncio.to_thread(payload.written, contents)

    def credentials(self, token: str) -> list[tuple[Part, str]]:
        """Each scheme with its secret. An access token takes the place of any other that would go in its header."""
        schemes, secret = parts_of(self.request["credential"]), self.credential.strip()
        if token:
            schemes = [each for each in schemes if name_of(each).lower() != "authorization"]
        found = [(BEARER, token)] if token else []
        if not secret:
            return found
        named = named_secrets(secret)
        if len(schemes) == 1:
            return [*found, (schemes[0], named.get(name_of(schemes[0]).lower(), secret))]
        if any(name_of(each).lower() not in named for each in schemes):
            form = " ".join(f"{name_of(each)}=…" for each in schemes)
            raise Failed(Phrase("The toolset's secret must hold %(form)s. Nothing was sent.", form=form))
        return found + [(each, named[name_of(each).lower()]) for each in schemes]

    def placed(self, where: str, arguments: Arguments) -> list[tuple[str, Any, Part]]:
        return [
            (name, canonical(arguments[name]) if place.get("json") else arguments[name], place)
            for name, place in self.request["arguments"].items()
            if place["in"] == where and arguments.get(name) is not None
        ]

    def address(self, arguments: Arguments) -> str:
        """The request's URL, without the credential."""
        values = {place["name"]: styles.in_path(value, place) for _, value, place in self.placed("path", arguments)}
        for name in PLACE.findall(self.request["path"]):
            if not values.get(name):
                raise InvalidArguments(Phrase("The argument “%(name)s” cannot be empty.", name=name))
        segments = [filled(segment, values) for segment in re.findall(r"/((?:\{[^{}]*\}|[^/])*)", self.request["path"])]
        base, _, fixed = self.base_url.partition("?")
        fixed = "&".join(filter(None, [fixed, self.request.get("query")]))
        return join_address("/".join([base.rstrip("/"), *segments]), [fixed, self.query(arguments, fixed)])

    def query(self, arguments: Arguments, fixed: str) -> str:
        """The query string.

        An object's keys can become parameters, and must not pass for another argument or the credential.
        """
        places = [*self.request["arguments"].values(), *parts_of(self.request["credential"])]
        taken = {place["name"] for place in places if place["in"] == "query"}
        pairs = []
        for name, value, place in self.placed("query", arguments):
            if place.get("whole"):  # it is the only one
                return styles.encoded(value)
            others = (taken - {place["name"]}) | set(httpx.QueryParams(fixed))
            pairs += styles.own_pairs(name, styles.in_query(place["name"], value, place), others)
        return styles.written(pairs)

    def argument_headers(self, arguments: Arguments) -> dict[str, str]:
        headers = {}
        for name, value, place in self.placed("header", arguments):
            headers[place["name"]] = styles.in_header(value, place)
            if not HEADER_VALUE.fullmatch(headers[place["name"]]):
                raise InvalidArguments(Phrase("The argument “%(name)s” must be one line of ASCII.", name=name))
        return headers


def file_in_words(field_name: str, file: Arguments) -> Phrase:
    name, size = file["name"], Decimal(file["size"])
    if field_name:
        return Phrase("the file “%(name)s” (%(size)s bytes) as “%(field)s”", name=name, size=size, field=field_name)
    return Phrase("the file “%(name)s” (%(size)s bytes) as the body", name=name, size=size)


def filled(segment: str, values: dict[str, str]) -> str:
    parts = enumerate(PLACE.split(segment))
    return checked_segment(
        segment, "".join(values[part] if index % 2 else quote(part, safe="%:@!$&'()*+,;=") for index, part in parts)
    )


def basic(secret: str) -> str:
    return b64encode((secret if ":" in secret else f"{secret}:").encode()).decode()


def credential_header(scheme: Part, secret: str) -> tuple[str, str]:
    match scheme["in"]:
        case "header":
            return scheme["name"], secret
        case "cookie":
            return "Cookie", f"{scheme['name']}={secret}"
        case "basic":
            return "Authorization", f"Basic {basic(secret)}"
    return "Authorization", f"Bearer {secret}"
