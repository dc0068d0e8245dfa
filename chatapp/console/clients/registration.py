"""How an OAuth client becomes known: it registers (RFC 7591), or its ID is the address of a metadata document.

allauth's own registration hashes a secret inside a write transaction, and takes any grant and any redirect URI.
"""

import asyncio
import re
import uuid
from typing import Annotated
from urllib.parse import urlsplit

import httpx
from allauth.core import ratelimit
from allauth.idp.oidc.models import Client
from asgiref.sync import async_to_sync
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from agents import http
from agents.text import one_line
from chatapp.accounts import consents
from chatapp.accounts.models import Scope, is_protected
from chatapp.catalog.models import Settings
from chatapp.common.errors import Invalid
from chatapp.common.visible import visible
from chatapp.console.clients.oauth import GRANT_TYPES, refusal
from chatapp.db.transactions import writing

MAX_METADATA_BYTES = 2**13
MAX_UNUSED_CLIENTS = 5000  # beyond it the oldest go, since a refusal would let a flood keep everyone else out
MAX_ID_CHARACTERS = MAX_NAME_CHARACTERS = 100  # allauth's columns
FETCH_SECONDS = 5

LOOPBACK = re.compile(r"\A(http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::\d{1,5})?(?=[/?]|\Z)", re.ASCII)
HTTPS = re.compile(r"https://[a-z0-9.-]+(:\d{1,5})?(?=[/?]|\Z)", re.ASCII)
# A reversed domain, as RFC 8252 asks, or an editor's own. Any other might run a script, or open a file or a program.
APP_SCHEME = re.compile(
    r"([a-z][a-z0-9-]*(\.[a-z0-9-]+){2,}|vscode|vscode-insiders|vscodium|cursor|windsurf|kiro|zed|jetbrains):/"
)
URI_CHARACTERS = re.compile(r"[\w.~:/?\[\]@!$&()+,;=%-]{1,500}", re.ASCII)  # no fragment, wildcard or backslash


def without_port(uri: str) -> str:
    """A program on the user's computer listens on whichever port is free (RFC 8252, section 7.3)."""
    return LOOPBACK.sub(r"\1", uri)


def is_safe_redirect(uri: str) -> bool:
    try:
        _port = urlsplit(uri).port
    except ValueError:
        return False
    return bool(URI_CHARACTERS.fullmatch(uri)) and any(kind.match(uri) for kind in (LOOPBACK, HTTPS, APP_SCHEME))


def checked_redirect(uri: str) -> str:
    if not is_safe_redirect(uri):
        raise ValueError("use https, http on a loopback address or an app's own scheme, with no fragment")
    return uri


class Metadata(BaseModel):
    """What is taken from a client. The rest is the same for all: the scope `tools`, PKCE, and no secret."""

    client_id: str | None = None
    client_name: str | None = None
    redirect_uris: list[Annotated[str, AfterValidator(checked_redirect)]] = Field(min_length=1, max_length=10)


def described(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))


def store(client_id: str, metadata: Metadata) -> Client:
    name = visible(one_line(metadata.client_name or "")) or "OAuth client"
    values = {
        "name": name[:MAX_NAME_CHARACTERS],
        "type": Client.Type.PUBLIC,
        "secret": UNUSABLE_PASSWORD_PREFIX,
        "scopes": Scope.TOOLS.value,
        "grant_types": "\n".join(GRANT_TYPES),
        "redirect_uris": "\n".join(map(without_port, metadata.redirect_uris)),
    }
    with writing():
        surplus = consents.unused_clients().order_by("-created_at")[MAX_UNUSED_CLIENTS - 1 :]
        Client.objects.filter(pk__in=list(surplus.values_list("pk", flat=True))).delete()
        return Client.objects.update_or_create(pk=client_id, defaults=values)[0]


@csrf_exempt
@require_POST
def register(request: HttpRequest) -> HttpResponse:
    if not Settings.objects.get().clients_enabled:
        return refusal("access_denied", "An administrator has turned other clients off.", 403)
    if len(request.body) > MAX_METADATA_BYTES:
        return refusal("invalid_client_metadata", f"The metadata is larger than {MAX_METADATA_BYTES} bytes.", 413)
    try:
        metadata = Metadata.model_validate_json(request.body)
    except ValidationError as error:
        is_redirect = "redirect_uris" in error.errors()[0]["loc"]
        return refusal("invalid_redirect_uri" if is_redirect else "invalid_client_metadata", described(error))
    if not ratelimit.consume(request, action="client_registration"):
        return refusal("temporarily_unavailable", "Too many registrations from this address. Wait a minute.", 429)
    client = store(uuid.uuid4().hex, metadata)
    registered = {
        "client_id": client.pk,
        "client_id_issued_at": int(client.created_at.timestamp()),
        "client_name": client.name,
        "redirect_uris": metadata.redirect_uris,
        "token_endpoint_auth_method": "none",
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "scope": client.scopes,
    }
    return JsonResponse(registered, status=201)


def client_named(client_id: str, *, refresh: bool) -> Client:
    """The OAuth client that has this ID. With `refresh`, a metadata document is read anew. Raises Invalid."""
    if is_protected(client_id):
        if (host := urlsplit(client_id).hostname) not in Settings.objects.get().metadata_hosts:
            words = _(
                "This client describes itself at %(host).100s. An administrator must list that host in Site settings."
            )
            raise Invalid(words % {"host": host})
        if refresh:
            return store(client_id, document_at(client_id))
    if URI_CHARACTERS.fullmatch(client_id) and (client := Client.objects.filter(pk=client_id).first()):
        return client
    raise Invalid(_("This client is not registered here. Remove Countersign from it, and add it again."))


def document_at(url: str) -> Metadata:
    """Raises Invalid."""
    try:
        if len(url) > MAX_ID_CHARACTERS:
            raise ValueError(f"client_id: over {MAX_ID_CHARACTERS} characters")
        metadata = Metadata.model_validate_json(async_to_sync(fetch)(url))
        if metadata.client_id != url:
            raise ValueError("client_id: not the document's address")
    except (ValueError, TimeoutError, httpx.HTTPError, httpx.InvalidURL, http.TooLarge) as error:
        cause = described(error) if isinstance(error, ValidationError) else str(error) or type(error).__name__
        raise Invalid(_("The client's metadata document cannot be used: %(cause).300s") % {"cause": cause}) from None
    return metadata


async def fetch(url: str) -> bytes:
    async with asyncio.timeout(FETCH_SECONDS), http.client(keep_alive=False).stream("GET", url) as reply:
        if reply.status_code != 200:  # also a redirect, which could lead to a host that is not listed
            raise ValueError(f"HTTP {reply.status_code}")
        return await http.read_whole(reply, MAX_METADATA_BYTES)
