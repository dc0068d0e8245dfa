"""What HTTP tools and OpenAPI operations share: a safe address, one request, and its reply as a result."""

import json
import re

import httpx

from agents import http
from agents.tools.arguments import InvalidArguments
from agents.tools.base import Context, CutOff, Failed, Result
from agents.tools.web.replies import read_result
from agents.wording import Phrase, character_limit, joined

PLACE = re.compile(r"\{([^{}]*)\}")
MAX_URL_CHARACTERS = 8000  # RFC 9110, section 4.1: what every server should take
SHORTEST_SECRET = 4  # masking anything shorter would garble results
NO_SECRET = re.compile("accept|content-|user-agent")


def header_secrets(headers: dict[str, str]) -> list[str]:
    """Each header's value, and also the credential alone where it follows a scheme such as Bearer."""
    values = [value for name, value in headers.items() if not NO_SECRET.match(name.lower())]
    forms = [form for value in values for form in (value, *value.split(maxsplit=1)[-1:])]
    return [form for form in forms if len(form) >= SHORTEST_SECRET]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def checked_segment(segment: str, filled: str) -> str:
    """An empty segment or a dot segment leads elsewhere, and so can an encoded slash: some servers decode it first."""
    if (place := PLACE.search(segment)) and {"", ".", ".."} & set(re.split("%2F|%5C", filled)):
        raise InvalidArguments(Phrase("The argument “%(name)s” cannot be part of an address as it is.", name=place[1]))
    return filled


def join_address(path: str, queries: list[str]) -> str:
    address = f"{path}?{query}" if (query := "&".join(filter(None, queries))) else path
    if len(address) > MAX_URL_CHARACTERS:
        too_long = Phrase("The arguments are too long to go in an address.")
        raise InvalidArguments(joined([too_long, character_limit(MAX_URL_CHARACTERS)]))
    return address


async def send(method: str, url: str, headers: httpx.Headers, body: str | bytes | None, context: Context) -> Result:
    headers.setdefault("Accept", "application/json, */*;q=0.5")
    if method not in ("GET", "HEAD", "QUERY"):
        headers.setdefault("Idempotency-Key", context.call_id)
    # A kept connection can be closing just as it is used, which would turn a sound write into an unknown one.
    client = http.client(keep_alive=False)
    try:
        async with client.stream(method, url, headers=headers, content=body) as response:
            return await read_result(response, context)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
        raise Failed(Phrase("The system behind the tool could not be reached. Nothing was sent.")) from None
    except httpx.RequestError:
        raise CutOff(Phrase("The connection broke before the reply was complete.")) from None
