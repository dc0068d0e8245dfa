"""The page on which a user allows an OAuth client to call their tools.

Anyone can register a client. So the page always asks, and sends nobody to a client's address before they have chosen.
"""

import re
from urllib.parse import parse_qs, urlencode, urlsplit

from allauth.core import ratelimit
from allauth.idp.oidc.models import Client
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from chatapp.accounts import consents
from chatapp.accounts.authentication import from_page
from chatapp.accounts.credentials import MAX_TOKENS, has_room_for_token, may_use_clients
from chatapp.accounts.models import Scope, User
from chatapp.accounts.sso.lapsing import SIGN_IN_AGAIN, has_lapsed
from chatapp.audit import chain
from chatapp.audit.versions import current_config
from chatapp.common.addresses import origin_of
from chatapp.common.errors import Forbidden, Invalid
from chatapp.console.clients.oauth import are_own_resources
from chatapp.console.clients.registration import client_named, is_safe_redirect, without_port
from chatapp.db.transactions import writing

MAX_STATE_CHARACTERS = 2000  # it goes back in a header, and nginx takes 4 KiB of those
PASSED_ON = ("client_id", "redirect_uri", "response_type", "code_challenge", "code_challenge_method")


@never_cache
@require_http_methods(["GET", "POST"])
@login_required
def authorize(request: HttpRequest) -> HttpResponse:
    """The form is sent to the same address, so what is allowed is what the page showed."""
    user = from_page(request).user
    try:
        check_user(request, user)
        client = client_named(request.GET.get("client_id", ""), refresh=request.method == "GET")
        check_query(request, client)
    except (Forbidden, Invalid) as error:
        status = 403 if isinstance(error, Forbidden) else 400
        return render(request, "clients/refused.html", {"detail": error.args[0]}, status=status)
    uri = request.GET["redirect_uri"]
    if request.method == "GET":
        context = {"client": client, "uri": uri, "host": web_host(uri), "days": consents.LASTS.days}
        return render(request, "clients/consent.html", context)
    allowed = "allow" in request.POST
    answer = {"code": issue_code(request.GET, user, client)} if allowed else {"error": "access_denied"}
    answer |= {"state": request.GET["state"]} if "state" in request.GET else {}
    onward = uri + ("&" if "?" in uri else "?") + urlencode(answer | {"iss": origin_of(request)})
    response = render(request, "clients/onward.html", {"onward": onward, "allowed": allowed})
    response["Refresh"] = f"0; url={onward}"  # the security policy lets no form lead to another site
    return response


def check_user(request: HttpRequest, user: User) -> None:
    if not may_use_clients(current_config(), user.pk):
        raise Forbidden(_("An administrator has not allowed you to use other clients."))
    if has_lapsed(user):
        raise Forbidden(SIGN_IN_AGAIN)
    if not has_room_for_token(user):
        raise Forbidden(_("You have %(limit)s API tokens. Revoke one.") % {"limit": MAX_TOKENS})
    if not ratelimit.consume(request, action="client_sign_in", key=f"user {user.pk}"):
        raise Forbidden(_("You have answered many clients just now. Wait a minute."))


def check_query(request: HttpRequest, client: Client) -> None:
    """Raises Invalid. It is stricter than allauth, which takes a redirect URI with more parameters or a fragment."""
    query, uri = request.GET, request.GET.get("redirect_uri", "")
    holds = {
        "redirect_uri": is_safe_redirect(uri) and without_port(uri) in client.get_redirect_uris(),
        "response_type": query.get("response_type") == "code",
        "code_challenge": re.fullmatch(r"[\w-]{43}", query.get("code_challenge", ""), re.ASCII),
        "code_challenge_method": query.get("code_challenge_method") == "S256",
        "state": len(urlencode({"": query.get("state", "")})) <= MAX_STATE_CHARACTERS,
    }
    for name, is_right in holds.items():
        if not is_right or len(query.getlist(name)) > 1:
            raise Invalid(_("In the client's request, “%(name)s” is missing or not accepted.") % {"name": name})
    if not are_own_resources(request, query.getlist("resource")):
        words = _("The client asks for access to another server. The address to give it is %(address)s.")
        raise Invalid(words % {"address": f"{origin_of(request)}/mcp"})


def issue_code(query: QueryDict, user: User, client: Client) -> str:
    """Whichever scopes the client asked for, it gets `tools`, and the reply with its token says so."""
    server = import_string("allauth.idp.oidc.internal.oauthlib.server.get_server")()
    uri = "/?" + urlencode({name: query[name] for name in PASSED_ON})
    with writing():
        chain.lock()  # before the client's row
        headers = server.create_authorization_response(uri, scopes=[Scope.TOOLS.value], credentials={"user": user})[0]
        code: str = parse_qs(urlsplit(headers["Location"]).query)["code"][-1]
        consents.give(user, client, code)
    return code


def web_host(uri: str) -> str:
    """The site that a redirect URI leads to, or nothing if it leads to a program on the user's computer."""
    return urlsplit(uri).netloc if uri.startswith("https:") else ""
