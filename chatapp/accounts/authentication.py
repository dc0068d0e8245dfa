"""Finds the credential in an API request, a page request or a socket's handshake."""

from collections.abc import Mapping
from urllib.parse import unquote

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host
from django.utils import translation
from django.utils.translation import gettext as _
from ninja.security import APIKeyCookie, HttpBearer
from ninja.utils import check_csrf

from chatapp.accounts.credentials import Credential, admitted_users, from_token
from chatapp.accounts.locale import language_of
from chatapp.accounts.models import User
from chatapp.common.errors import Forbidden

PAGE_USER = "X-Page-User"  # the username for which an open chat page was drawn


class ApiRequest(HttpRequest):
    auth: Credential


class BearerAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Credential | None:
        """The middleware chose a language before the token's user was known. It also undoes this choice."""
        if credential := from_token(token):
            translation.activate(language_of(credential.user, request.headers.get("Accept-Language", "")))
        return credential


class SessionAuth(APIKeyCookie):
    param_name = settings.SESSION_COOKIE_NAME

    def __init__(self) -> None:
        super().__init__(csrf=False)  # checked below instead, so that a wrong token is not told about CSRF

    def authenticate(self, request: HttpRequest, key: str | None) -> Credential | None:
        """Refuses a page whose user has since been renamed, or replaced in another tab. That page then loads again."""
        if not request.user.is_authenticated:
            return None
        if PAGE_USER in request.headers and unquote(request.headers[PAGE_USER]) != request.user.get_username():
            return None
        if check_csrf(request):
            raise Forbidden(_("The CSRF token is missing or wrong. Reload the page."))
        return from_page(request)


def from_page(request: HttpRequest) -> Credential:
    assert isinstance(request.user, User)
    return Credential(request.user, session_key=request.session.session_key or "")


def from_handshake(headers: Mapping[str, str]) -> Credential | None:
    scheme, _space, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        try:
            return from_token(secret)
        except Forbidden:
            return None
    # A browser sends its cookies with a socket that any site opens.
    if not is_own_origin(headers.get("origin", ""), headers.get("host", "")):
        return None
    request = HttpRequest()
    request.session = SessionStore(parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME))
    request.user = auth.get_user(request)
    return from_page(request) if isinstance(request.user, User) and admitted_users(request.user.pk) else None


def is_own_origin(origin: str, host: str) -> bool:
    if settings.PUBLIC_URL and origin == settings.PUBLIC_URL:
        return True
    return origin == f"http://{host}" and validate_host(split_domain_port(host)[0], settings.LOOPBACK_HOSTS)
