"""A tool that is one HTTP request to an address that an administrator wrote."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode, urlsplit

import httpx

from agents.addresses import InvalidAddress, check_address
from agents.tools.arguments import InvalidArguments, canonical
from agents.tools.base import Arguments, Context, Result
from agents.tools.schemas.schema import Schema, in_place
from agents.tools.web.sending import PLACE, as_text, checked_segment, header_secrets, join_address, send
from agents.wording import Phrase

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
WITHOUT_BODY = ("GET", "DELETE")


def check_template(url: str, schema: Schema) -> None:
    check_address(url)
    if re.search("[{}]", urlsplit(url).netloc):
        raise InvalidAddress(Phrase("The host is fixed: an argument can fill only part of the path or the query."))
    if re.search("[{}]", PLACE.sub("", url)):
        raise InvalidAddress(Phrase("The address has a brace without its partner."))
    required = {name for part in in_place([schema], schema) for name in part.get("required", [])}
    for name in PLACE.findall(url):
        if name not in required:
            raise InvalidAddress(Phrase("The address uses “%(name)s”, which the schema does not require.", name=name))


@dataclass(frozen=True)
class HttpTool:
    method: str
    url: str
    headers: dict[str, str] = field(repr=False)

    def destination(self, arguments: Arguments) -> Phrase:
        return Phrase("Sends a %(method)s to %(url)s", method=self.method, url=self.address(arguments))

    def secrets(self) -> list[str]:
        return header_secrets(self.headers)

    async def run(self, arguments: Arguments, context: Context) -> Result:
        headers, body = httpx.Headers(), None
        if self.method not in WITHOUT_BODY:
            headers["Content-Type"], body = "application/json", canonical(self.remaining(arguments))
        headers.update(self.headers)
        return await send(self.method, self.address(arguments), headers, body, context)

    def remaining(self, arguments: Arguments) -> Arguments:
        placed = PLACE.findall(self.url)
        return {name: value for name, value in arguments.items() if name not in placed}

    def address(self, arguments: Arguments) -> str:
        path, _, query = self.url.partition("?")
        path = "/".join(checked_segment(segment, fill(segment, arguments)) for segment in path.split("/"))
        queries = [fill(query, arguments)]
        if self.method in WITHOUT_BODY:
            remaining = self.remaining(arguments)
            for name in remaining.keys() & httpx.QueryParams(query).keys():
                raise InvalidArguments(Phrase("The argument “%(name)s” is fixed by the tool's address.", name=name))
            pairs = [
                (name, as_text(item))
                for name, value in remaining.items()
                for item in (value if isinstance(value, list) else [value])
                if item is not None
            ]
            queries.append(urlencode(pairs, quote_via=quote))
        return join_address(path, queries)


def fill(template: str, arguments: Arguments) -> str:
    for name in PLACE.findall(template):
        if not isinstance(arguments.get(name), str | int | float):
            raise InvalidArguments(Phrase("The argument “%(name)s” must be a text or a number.", name=name))
    return PLACE.sub(lambda place: quote(as_text(arguments[place[1]]), safe=""), template)
