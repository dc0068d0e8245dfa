"""Where a document says that its API is."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from agents.addresses import InvalidAddress, check_address
from agents.tools.openapi.parts import Part, Unsupported, mapping, sequence, text
from agents.tools.web.sending import PLACE
from agents.wording import Phrase, WordedError

NO_SERVER = Phrase("The document names no server, so give its address.")
MADE_UP_HOST = re.compile(r"\byour(\b|domain|company|org|site|host|server|instance)|\bexample\.(com|org|net)$")
ORIGIN = re.compile(r"(?:[^/]*//)?([^/]*?)(:[^/:]*)?(/.*)?")


class NoServer(WordedError):
    """The administrator must give the address, or a variable."""


def base_url(root: Part, address: str, given: Mapping[str, str]) -> str:
    """The first server that has all of the `given` variables. `address` is the document's own. Raises NoServer."""
    try:
        servers = [each for each in servers_of(root) if text(each.get("url"), 2000)] or [{"url": "/"}]
        if not (fitting := [each for each in servers if given.keys() <= set(PLACE.findall(template_of(each)))]):
            words = Phrase("No server of the document has these variables: %(names)s.", names=", ".join(given))
            raise NoServer(words)
        check_variables(fitting[0], given)
        check_address(url := urljoin(address, filled(fitting[0], given)))
    except (Unsupported, InvalidAddress, ValueError):
        raise NoServer(NO_SERVER) from None
    host = urlsplit(url).hostname or ""
    if re.search("[{}<>]", url) or (MADE_UP_HOST.search(host) and host != urlsplit(address).hostname and not given):
        raise NoServer(Phrase("The document's server, %(url)s, is only an example. Give the real address.", url=url))
    return url.rstrip("/")


def check_variables(server: Part, given: Mapping[str, str]) -> None:
    """A default that is free text in the host is a stand-in, and may be someone else's account. It is never taken."""
    template = template_of(server)
    host = origin[1] if (origin := ORIGIN.fullmatch(template)) else ""
    for name in PLACE.findall(template):
        variable = variable_of(server, name)
        choices = [text(each, 200) for each in sequence(variable.get("enum"), "servers")]
        if name in given and choices and given[name] not in choices:
            raise NoServer(
                Phrase("The variable “%(name)s” must be one of: %(values)s.", name=name, values=", ".join(choices[:50]))
            )
        is_path = text(variable.get("default"), 200).startswith("/")
        is_open = "default" not in variable or (f"{{{name}}}" in host and not choices and not is_path)
        if name not in given and is_open:
            raise NoServer(
                Phrase(
                    "The document's server is %(url)s. Give the variable “%(name)s”, or the whole address.",
                    url=template,
                    name=name,
                )
            )


def own_server(parts: list[Part], root: Part) -> str:
    """The server of the first of these that names any, unless it is one of the document's. Raises Unsupported."""
    own = next(filter(None, map(servers_of, parts)), [])
    common = {without_scheme(each) for each in servers_of(root)}
    return filled(own[0], {}) if own and common and not common & set(map(without_scheme, own)) else ""


def token_url(root: Part) -> str:
    """The token URL of the document's first flow for client credentials."""
    with suppress(Unsupported):
        schemes = mapping(mapping(root.get("components"), "components").get("securitySchemes"), "securitySchemes")
        for scheme in schemes.values():
            flow = mapping(mapping(scheme, "securitySchemes").get("flows"), "flows").get("clientCredentials")
            if url := text(mapping(flow, "flows").get("tokenUrl"), 2000):
                return url
    return ""


def servers_of(part: Part) -> list[Part]:
    return [mapping(server, "servers") for server in sequence(part.get("servers"), "servers")]


def template_of(server: Part) -> str:
    return text(server.get("url"), 2000)


def variable_of(server: Part, name: str) -> Part:
    return mapping(mapping(server.get("variables"), "servers").get(name), "servers")


def filled(server: Part, given: Mapping[str, str]) -> str:
    def value(place: re.Match[str]) -> str:
        return given.get(place[1], text(variable_of(server, place[1]).get("default", place[0]), 200))

    return re.sub(r"(?<=.)/$", "", PLACE.sub(value, template_of(server)))


def without_scheme(server: Part) -> str:
    return re.sub("^https?:", "", filled(server, {}))
