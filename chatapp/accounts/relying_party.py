"""The address to which passkeys belong. WebAuthn calls it the relying party."""

import hashlib
import ipaddress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import gettext as _

from chatapp.common.addresses import origin_of
from chatapp.common.errors import Conflict

if TYPE_CHECKING:
    from fido2.server import Fido2Server

PROMPT_SECONDS = 300  # how long a browser waits for the person


@dataclass(frozen=True)
class RelyingParty:
    origin: str
    host: str

    @property
    def host_digest(self) -> bytes:
        """By this an authenticator says for which host it has made or used a passkey."""
        return hashlib.sha256(self.host.encode()).digest()

    def server(self) -> "Fido2Server":
        """A fido2 server that takes this origin alone. The default would take any port and any subdomain."""
        from fido2.server import Fido2Server, reject_cross_origin
        from fido2.webauthn import PublicKeyCredentialRpEntity

        return Fido2Server(
            PublicKeyCredentialRpEntity(name="Countersign", id=self.host),
            verify_origin=lambda origin: origin == self.origin,
            verify_top_origin=reject_cross_origin,
            timeout=PROMPT_SECONDS * 1000,
        )


def relying_party(request: HttpRequest) -> RelyingParty:
    """The public address, or else that of the request. Raises `Conflict` if browsers allow no passkeys there."""
    origin = origin_of(request)
    parts = urlsplit(origin)
    host = parts.hostname or ""
    if not is_ip_address(host) and (parts.scheme == "https" or host.rpartition(".")[2] == "localhost"):
        return RelyingParty(origin, host)
    if settings.PUBLIC_URL:
        words = _(
            "Passkeys do not work at %(address)s. "
            "Ask an administrator to set COUNTERSIGN_URL to an https address with a host name."
        )
        raise Conflict(words % {"address": origin})
    words = _("Passkeys do not work at an IP address. Open %(address)s, or set COUNTERSIGN_URL to an https address.")
    raise Conflict(words % {"address": f"http://localhost:{parts.port}" if parts.port else "http://localhost"})


def is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
