"""The OAuth endpoints that a client calls without a browser. Their errors are in ASCII, as RFC 6749 asks."""

from allauth.core import ratelimit
from allauth.idp.oidc.models import Client
from allauth.idp.oidc.models import Token as OAuthToken
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.module_loading import import_string
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from chatapp.accounts import consents
from chatapp.accounts.credentials import admitted_users, may_use_clients
from chatapp.accounts.models import Scope
from chatapp.audit import chain
from chatapp.audit.changes import acting_as
from chatapp.audit.versions import current_config
from chatapp.catalog.models import Settings
from chatapp.common.addresses import origin_of
from chatapp.console.clients import refreshing
from chatapp.db.transactions import writing

# For each grant type, the parameter that holds its secret, and that secret's kind.
GRANTS = {
    "authorization_code": ("code", OAuthToken.Type.AUTHORIZATION_CODE),
    "refresh_token": ("refresh_token", OAuthToken.Type.REFRESH_TOKEN),
}
GRANT_TYPES = list(GRANTS)
RESOURCE_PATHS = ("", "/mcp", "/api/tool-calls")  # a token for one of them is good for all


def refusal(error: str, description: str, status: int = 400) -> HttpResponse:
    return JsonResponse({"error": error, "error_description": description}, status=status)


def are_own_resources(request: HttpRequest, resources: list[str]) -> bool:
    """Whether a client asks for a token for this installation (RFC 8707), and not for a server that points to it."""
    own = {origin_of(request) + path for path in RESOURCE_PATHS}
    return all(each.lower().removesuffix("/") in map(str.lower, own) for each in resources)


@require_GET
def resource_metadata(request: HttpRequest, path: str = "") -> HttpResponse:
    """RFC 9728."""
    address = origin_of(request)
    metadata = {
        "resource": address + path,
        "resource_name": "Countersign",
        "authorization_servers": [address],
        "scopes_supported": [Scope.TOOLS],
        "bearer_methods_supported": ["header"],
    }
    return JsonResponse(metadata)


@require_GET
def server_metadata(request: HttpRequest) -> HttpResponse:
    """RFC 8414."""
    address = origin_of(request)
    metadata = {
        "issuer": address,
        "authorization_endpoint": address + reverse("oauth_authorize"),
        "token_endpoint": address + reverse("oauth_token"),
        "registration_endpoint": address + reverse("oauth_register"),
        "revocation_endpoint": address + reverse("oauth_revoke"),
        "scopes_supported": [Scope.TOOLS],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": True,
        "client_id_metadata_document_supported": bool(Settings.objects.get().metadata_hosts),
    }
    return JsonResponse(metadata)


@csrf_exempt
@require_POST
def token(request: HttpRequest) -> HttpResponse:
    """Hands a request to allauth only if its consent is live, so that a stranger's takes no lock."""
    form = request.POST
    if form.get("grant_type") not in GRANTS:
        return refusal("unsupported_grant_type", f"Use {' or '.join(GRANTS)}.")
    if form.get("client_secret") or request.headers.get("Authorization", "").lower().startswith("basic"):
        return refusal("invalid_client", "Clients have no secret here. Send client_id alone, in the body.", 401)
    if "\0" in (client_id := form.get("client_id", "")) or not Client.objects.filter(pk=client_id).exists():
        return refusal("invalid_client", "This client is not registered.", 401)
    if not are_own_resources(request, form.getlist("resource")):
        return refusal("invalid_target", f"Tokens are only for {origin_of(request)}/mcp.")
    parameter, kind = GRANTS[form["grant_type"]]
    given = OAuthToken.objects.filter(client=client_id).lookup(kind, secret := form.get(parameter, ""))
    if not given and (present := refreshing.successor_of(client_id, secret)):
        end_consent(present, chain.SYSTEM)
    if not (given and is_in_force(given)):
        return refusal("invalid_grant", f"The {parameter} is used, expired or revoked, or its user has no access now.")
    if not ratelimit.consume(request, action="client_sign_in", key=given.get_grant_id()):
        return refusal("temporarily_unavailable", "Too many requests for a token. Wait a minute.", 429)
    passed_on = form.copy()
    passed_on.pop("scope", None)  # a client may repeat what it first asked for, of which it got only `tools`
    request.POST = passed_on  # type: ignore[assignment]
    with writing():
        response: HttpResponse = import_string("allauth.idp.oidc.views.token")(request)
        if response.status_code == 200:
            refreshing.sign_new_token(response, given)
    if OAuthToken.objects.filter(pk=given.pk, data__reused=True).exists():  # someone else may have the code
        end_consent(given, chain.SYSTEM)
    return response


@csrf_exempt
@require_POST
def revoke(request: HttpRequest) -> HttpResponse:
    """RFC 7009. Any of a consent's tokens ends all of them, and one that is unknown is no error."""
    if not (secret := request.POST.get("token")):
        return refusal("invalid_request", "The parameter token is missing.")
    if given := OAuthToken.objects.by_value(secret).first():
        if given.client_id != request.POST.get("client_id"):
            return refusal("invalid_client", "The token is not of this client_id.", 401)
        end_consent(given, given.user.username)
    return HttpResponse()


def is_in_force(given: OAuthToken) -> bool:
    is_live = consents.live_consents(given.get_grant_id(), timezone.now())
    return bool(is_live and admitted_users(given.user_id) and may_use_clients(current_config(), given.user_id))


def end_consent(given: OAuthToken, actor: str) -> None:
    with writing(), acting_as(lambda: actor):
        chain.lock()  # of two at once, only one finds it and records its end
        consents.stored().filter(grant_id=given.get_grant_id()).delete()
