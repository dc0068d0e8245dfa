"""Which addresses may be used. One that a model or a web page chose must not lead into the server's own network."""

import asyncio
import re
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit

import httpcore
import httpx

from agents.network import Backend, Connection
from agents.wording import Phrase, WordedError

NAT64 = ip_network("64:ff9b::/96")  # RFC 6052
GLOBAL_UNICAST = ip_network("2000::/3")  # RFC 3587
# Special ranges that some supported Pythons call global, and Azure's address for its host's services.
SPECIAL = [ip_network(text) for text in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16", "2001::/23", "3fff::/20")]


class NotPublic(WordedError):
    pass


class InvalidAddress(WordedError):
    pass


def check_address(url: str) -> None:
    try:
        parsed, _parts = httpx.URL(url), urlsplit(url)  # both read it later, and only the second refuses a stray "]"
        valid = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid or re.search(r"[\s#]", url):
        raise InvalidAddress(Phrase("Give a whole address that starts with http:// or https://, with no space or #."))
    if parsed.userinfo:
        raise InvalidAddress(Phrase("An address is shown and recorded, so it must not hold a password."))


def is_https_or_loopback(url: str) -> bool:
    parsed = httpx.URL(url)
    return parsed.scheme == "https" or parsed.host in ("localhost", "127.0.0.1", "::1")


def is_public(address: str) -> bool:
    """False also for anything that is not an IP address."""
    try:
        ip = unwrapped(ip_address(address))
    except ValueError:
        return False
    if ip.version == 6 and ip not in GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in SPECIAL)


def unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(ip, IPv4Address):
        return ip
    if ip in NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip


async def resolve(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise httpcore.ConnectError(str(error)) from error
    return [str(entry[4][0]) for entry in found]


@dataclass(frozen=True)
class GuardedBackend(Backend):
    """Connects to a checked address and never to the name, whose second lookup could give another answer."""

    allows: Callable[[str], bool] = is_public

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> Connection:
        addresses = await resolve(host)
        if not all(map(self.allows, addresses)):
            raise NotPublic(Phrase("%(host)s is not on the public internet.", host=host))
        for address in addresses[:-1]:
            try:
                return await super().connect_tcp(address, port, timeout)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return await super().connect_tcp(addresses[-1], port, timeout)
