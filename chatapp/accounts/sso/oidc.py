"""OpenID Connect's code flow, on allauth's client. It is imported at first use, since it brings requests and PyJWT."""

import asyncio
import json
import secrets
import time
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

import httpx
import jwt
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.oauth2.client import OAuth2Client
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from asgiref.sync import async_to_sync
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.utils.translation import gettext as _

from agents import http
from chatapp.accounts.models import IdentityProvider, is_protected
from chatapp.accounts.sso.claims import Claims, Refused

MAX_REPLY_BYTES = 2**20
DEADLINE_SECONDS = 15  # for all the replies that one page needs: up to five
CLOCK_SKEW_SECONDS = 60
ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
UNREADABLE = (OSError, httpx.HTTPError, httpx.InvalidURL, http.TooLarge, *http.WRONG_SHAPE)
TEST = "test"  # the `process` of a sign-in that only shows its claims


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, request: HttpRequest, provider: str | None = None, client_id: str | None = None) -> list[Any]:
        """They are never saved, since allauth's table holds secrets in clear."""
        return [
            SocialApp(
                provider=Provider.id,
                provider_id=each.name,
                client_id=each.client_id,
                secret=each.client_secret,
                settings={
                    "server_url": each.issuer.rstrip("/"),
                    "scope": each.all_scopes,
                    "oauth_pkce_enabled": True,
                    "redirect_uri": each.redirect_uri(request),
                },
            )
            for each in IdentityProvider.objects.all()
            if provider in (None, each.name) and client_id in (None, each.client_id)
        ]


async def fetch_json(method: str, url: str, seconds: float, **options: Any) -> Any:
    """allauth's own requests limit only each silence, so a provider that trickles could hold a thread for ever."""
    request = http.client(keep_alive=False).stream(method, url, **options)
    async with asyncio.timeout(seconds), request as response:
        return json.loads(await http.read_whole(response.raise_for_status(), MAX_REPLY_BYTES))


class CodeFlow(OAuth2Client):  # type: ignore[misc]
    def get_redirect_url(self, authorization_url: str, scope: list[str], extra_params: dict[str, str]) -> str:
        """The endpoint may have a query of its own (RFC 6749, section 3.1), after which allauth puts a second "?"."""
        query: str = super().get_redirect_url("", scope, extra_params).removeprefix("?")
        return authorization_url + ("&" if "?" in authorization_url else "?") + query


class Client(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    client_class = CodeFlow

    def __init__(self, request: HttpRequest, provider_id: str) -> None:
        super().__init__(request, provider_id)
        self.deadline = time.monotonic() + DEADLINE_SECONDS

    def fetch(self, method: str, url: str, **options: Any) -> Any:
        return async_to_sync(fetch_json)(method, url, self.deadline - time.monotonic(), **options)

    @cached_property
    def openid_config(self) -> dict[str, Any]:
        config: dict[str, Any] = self.fetch("GET", self.get_provider().server_url)
        if config["issuer"].rstrip("/") != self.get_provider().app.settings["server_url"]:
            raise Refused(_("The identity provider names itself “%(issuer).200s”, not the issuer set here.") % config)
        addresses = [*(config[name] for name in ENDPOINTS), *filter(None, [config.get("userinfo_endpoint")])]
        if not all(map(is_protected, addresses)):
            raise Refused(_("The identity provider lists an address that is not https."))
        return config

    def tokens(self, app: Any, verifier: str) -> Any:
        """Some providers list both ways to send the secret, and take only the one that the client was registered with.

        Basic is the default for that (Core 1.0, section 9), and also where none is listed (Discovery 1.0, section 3).
        """
        methods = self.openid_config.get("token_endpoint_auth_methods_supported", [])
        if not app.secret:
            return self.exchange(app, verifier, basic=False)
        if "client_secret_post" not in methods:
            return self.exchange(app, verifier, basic=True)
        if "client_secret_basic" in methods:
            with suppress(Refused):
                return self.exchange(app, verifier, basic=True)
        return self.exchange(app, verifier, basic=False)

    def exchange(self, app: Any, verifier: str, *, basic: bool) -> Any:
        form = {
            "grant_type": "authorization_code",
            "code": self.request.GET["code"],
            "redirect_uri": app.settings["redirect_uri"],
            "code_verifier": verifier,
        }
        if not basic:
            form |= {"client_id": app.client_id} | ({"client_secret": app.secret} if app.secret else {})
        login = (quote(app.client_id, safe=""), quote(app.secret, safe="")) if basic else None  # RFC 6749, 2.3.1
        try:
            return self.fetch("POST", self.openid_config["token_endpoint"], data=form, auth=login)
        except httpx.HTTPStatusError:
            raise Refused(_("The identity provider gave no token. The client ID or secret may be wrong.")) from None

    def get_callback_url(self, request: HttpRequest, app: Any) -> str:
        return str(app.settings["redirect_uri"])

    def signing_key(self, key_id: str | None) -> jwt.PyJWK:
        """A token need not name the key of a provider that has only one (Core 1.0, section 10.1)."""
        listed = self.fetch("GET", self.openid_config["jwks_uri"])["keys"]
        keys = [key for key in listed if key.get("use") != "enc" and key_id in (None, key.get("kid"))]
        if not keys:
            raise Refused(_("The ID token is signed with a key that the identity provider does not list."))
        return jwt.PyJWK(keys[0])

    def verified(self, id_token: str, provider: IdentityProvider, nonce: str) -> Claims:
        """allauth's own check skips the signature of a token that it has fetched, and knows no nonce."""
        issuer, client_id = self.openid_config["issuer"], provider.client_id
        try:
            claims = jwt.decode(
                id_token,
                self.signing_key(jwt.get_unverified_header(id_token).get("kid")),
                ALGORITHMS,
                {"require": ["exp", "iat", "sub"]},
                issuer=[issuer, issuer.partition("://")[2]] if provider.facts.names_itself_bare else issuer,
                audience=client_id,
                leeway=CLOCK_SKEW_SECONDS,
            )
        except jwt.PyJWTError as error:
            raise Refused(_("The ID token is not valid: %(error).200s.") % {"error": error}) from None
        if claims.get("nonce") != nonce or claims.get("azp", client_id) != client_id:
            raise Refused(_("The ID token was made for another sign-in."))
        return claims

    def claims(self, provider: IdentityProvider, state: dict[str, Any]) -> Claims:
        tokens = self.tokens(self.get_provider().app, state["pkce_code_verifier"])
        claims = self.verified(tokens.get("id_token", ""), provider, state["data"])
        if not (provider.facts.reads_userinfo and (address := self.openid_config.get("userinfo_endpoint"))):
            return claims
        more: Claims = self.fetch("GET", address, headers={"Authorization": f"Bearer {tokens['access_token']}"})
        if more["sub"] != claims["sub"]:
            raise Refused(_("The identity provider described someone other than the person who signed in."))
        if "email" in claims and more.get("email", claims["email"]) != claims["email"]:
            more.pop("email_verified", None)  # it vouches for another address
        return more | claims


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    id = "countersign.oidc"  # no identity provider's name has a dot
    oauth2_adapter_class = Client


registry.register(Provider)


def begin(request: HttpRequest, provider: IdentityProvider, next_url: str | None, *, is_test: bool) -> str:
    """Gives the address to send the browser to."""
    nonce, flow = secrets.token_urlsafe(), get_adapter().get_provider(request, provider.name)
    asked = {"nonce": nonce} | ({"prompt": provider.facts.test_prompt} if is_test else {})
    try:
        return str(flow.redirect(request, TEST if is_test else "login", next_url, nonce, auth_params=asked).url)
    except UNREADABLE as error:
        raise unreadable(error) from None


def begun(request: HttpRequest, provider: IdentityProvider) -> dict[str, Any] | None:
    """What `begin` left in this browser's session. It can be taken once, for ten minutes."""
    flow = get_adapter().get_provider(request, provider.name)
    try:
        return dict(flow.unstash_redirect_state(request, request.GET.get("state", "")))
    except PermissionDenied:
        return None


def finish(request: HttpRequest, provider: IdentityProvider, state: dict[str, Any]) -> Claims:
    if "error" in request.GET or "code" not in request.GET:
        words = _("The identity provider did not sign you in. It answered “%(error).100s”.")
        raise Refused(words % {"error": request.GET.get("error", "")})
    try:
        return Client(request, provider.name).claims(provider, state)
    except UNREADABLE as error:
        raise unreadable(error) from None


def unreadable(error: Exception) -> Refused:
    if isinstance(error, TimeoutError):
        return Refused(_("The identity provider did not answer within %(limit)s s.") % {"limit": DEADLINE_SECONDS})
    if isinstance(error, http.TooLarge):
        return Refused(_("The identity provider's reply is larger than 1 MiB."))
    cause = f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
    words = _("The identity provider could not be reached, or its reply is not OpenID Connect (%(cause)s).")
    return Refused(words % {"cause": cause})
