"""How other clients sign in by OAuth, what ends that, and who may use them."""

import io
import json
import random
import re
import tomllib
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from allauth.idp.oidc.models import Client
from allauth.idp.oidc.models import Token as OAuthToken
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from django.db.models import F
from django.test import override_settings
from django.utils import timezone

from chatapp.accounts import consents, totp
from chatapp.accounts.credentials import from_token, issue_token, live_keys, may_use_clients
from chatapp.accounts.models import Group, Token, User
from chatapp.audit.models import Entry
from chatapp.audit.versions import current_config
from chatapp.catalog.models import Settings
from chatapp.console.clients import registration
from chatapp.operations import rotation
from chatapp.review.privacy import erasure
from tests.support.consenting import REDIRECT, OAuthClient, answer_in, register
from tests.support.forms import open_form
from tests.support.pages import visitor
from tests.support.peers import json_response

pytestmark = pytest.mark.usefixtures("site")


def user(name="clerk"):
    return User.objects.get(username=name)


def entries():
    return list(Entry.objects.filter(action__startswith="token.").order_by("number").values_list("actor", "action"))


def test_a_client_gets_the_scope_tools_alone_and_stays_one_credential_as_it_refreshes():
    client = OAuthClient(scope="openid chat", grant_types=["client_credentials"])
    client.sign_in(scope="openid email chat approve", resource="http://localhost/mcp")
    first, credential = client.tokens, from_token(client.access_token)
    assert (first["scope"], "id_token" in first) == ("tools", False)
    assert (credential.user, credential.scopes, credential.client_name) == (user(), ["tools"], "Editor")
    assert client.refresh(scope="chat", resource="http://localhost/api/tool-calls").json()["scope"] == "tools"
    assert from_token(client.access_token).key == credential.key
    assert client.refresh(refresh_token=first["refresh_token"]).json()["error"] == "invalid_grant"
    assert from_token(client.tokens["refresh_token"]) is None
    program = visitor(HTTP_AUTHORIZATION=f"Bearer {client.access_token}")
    for path in ("/api/conversations", "/api/approvals", "/api/me/data.jsonl"):
        assert program.get(path).status_code == 403
    assert program.get("/settings/clients").status_code == 302
    assert entries() == [("clerk", "token.created")]
    stored = str([*OAuthToken.objects.values(), *Token.objects.values(), *Entry.objects.values()])
    assert REDIRECT in Entry.objects.get(action="token.created").content
    assert not any(client.tokens[name] in stored for name in ("access_token", "refresh_token"))
    OAuthToken.objects.filter(type="at").update(expires_at=timezone.now())
    assert from_token(client.access_token) is None
    assert live_keys([credential.key]) == {credential.key}  # so its waiting calls stay


def test_a_code_needs_its_verifier_client_address_and_resource_and_a_second_use_ends_the_consent():
    client, other = OAuthClient(), OAuthClient()
    code = client.code()
    for changes, error in (
        ({"code_verifier": "w" * 50}, "invalid_grant"),
        ({"code_verifier": ""}, "invalid_grant"),
        ({"client_id": other.id}, "invalid_grant"),
        ({"client_id": "unknown"}, "invalid_client"),
        ({"client_secret": "guess"}, "invalid_client"),
        ({"redirect_uri": "http://127.0.0.1:1/callback"}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        *(({"grant_type": each}, "unsupported_grant_type") for each in ("password", "client_credentials", "")),
        ({"grant_type": "urn:ietf:params:oauth:grant-type:device_code"}, "unsupported_grant_type"),
    ):
        assert client.redeem(code, **changes).json()["error"] == error, changes
    assert client.redeem(code).status_code == 200
    assert client.redeem(code).json()["error"] == "invalid_grant"
    assert (from_token(client.access_token), Token.objects.count()) == (None, 0)


@pytest.mark.parametrize(("refreshes", "seconds", "ends"), [(1, 0, False), (1, 31, True), (2, 0, True)])
def test_a_second_use_of_a_refresh_token_ends_its_consent_unless_it_raced_the_first(refreshes, seconds, ends):
    client = OAuthClient().sign_in()
    other_consent, used = OAuthClient(client.id).sign_in(), client.tokens["refresh_token"]
    for _ in range(refreshes):
        assert client.refresh().status_code == 200
    OAuthToken.objects.update(created_at=F("created_at") - timedelta(seconds=seconds))
    for sender, secret in ((client, used + "x"), (client, used.rpartition(".")[0]), (OAuthClient(), used)):
        assert sender.post("/oauth/token", grant_type="refresh_token", refresh_token=secret).status_code == 400
    assert from_token(client.access_token)
    assert client.refresh(refresh_token=used).json()["error"] == "invalid_grant"
    assert (from_token(client.access_token) is None, client.refresh().status_code == 400) == (ends, ends)
    assert (entries()[-1] == ("(system)", "token.deleted")) == ends
    assert other_consent.refresh().status_code == 200


def test_an_administrator_finds_a_token_and_its_name_cannot_reorder_the_page():
    issue_token(user(), ["tools"], "Lap\u202epot")
    issue_token(user("colleague"), ["tools"], "Desktop")
    for path in ("?q=clerk", f"{user().tokens.get().pk}/change/"):
        page = visitor("admin").get(f"/admin/accounts/token/{path}").text
        assert ("Lap⟨U+202E⟩pot" in page, "\u202e" in page, "Desktop" in page) == (True, False, False)


def test_the_page_always_asks_and_a_faulty_request_is_sent_nowhere():
    client, browser = OAuthClient(client_name="<b>Bank\u202e\n</b>").sign_in(), visitor("clerk")
    for prompt in ("none", "login"):
        page = browser.get(client.page(prompt=prompt))
        assert (page.status_code, "Refresh" in page) == (200, False)
        assert "&lt;b&gt;Bank⟨U+202E⟩ &lt;/b&gt;" in page.text
    for changes in (
        {"client_id": "unknown\0"},
        *(
            {"redirect_uri": each}
            for each in ("", REDIRECT + "?more", REDIRECT + "#x", "https://other.example/callback")
        ),
        {"redirect_uri": [REDIRECT, REDIRECT]},
        {"response_type": "token"},
        {"code_challenge": ""},
        {"code_challenge_method": "plain"},
        {"state": "s" * 3000},
        {"resource": ["https://other.example/mcp", "http://localhost/mcp"]},
    ):
        for reply in (browser.get(client.page(**changes)), browser.post(client.page(**changes), {"allow": ""})):
            assert (reply.status_code, "Refresh" in reply) == (400, False), changes
    assert visitor().get(client.page(prompt="none"))["Location"].startswith("/accounts/login/")
    assert visitor("clerk", enforce_csrf_checks=True).post(client.page(), {"allow": ""}).status_code == 403
    denied = answer_in(browser.post(client.page(), {"deny": ""}))
    assert denied == {"error": "access_denied", "state": "a b&c", "iss": "http://localhost"}
    assert Token.objects.count() == 1


@pytest.mark.parametrize(
    ("registered", "used"),
    [
        ("http://localhost:8787/callback", "http://localhost:50123/callback"),
        ("http://[::1]/", "http://[::1]:50123/"),
        ("http://127.0.0.1:33418", "http://127.0.0.1:50123"),
        *((each, each) for each in ("cursor://anysphere.cursor-mcp/oauth/callback", "com.example.app:/done")),
        ("https://app.example/back?team=1", "https://app.example/back?team=1"),
    ],
)
def test_a_client_returns_to_any_loopback_port_its_own_scheme_or_its_site(registered, used):
    assert from_token(OAuthClient(redirect_uri=used, redirect_uris=[registered]).sign_in().access_token)


def test_a_redirect_uri_that_is_taken_leads_where_it_seems_to():
    pieces = ["localhost", "127.0.0.1", "a.example", "@", ":", "80", "/", "\\", "#", "?", ".", "\n", " ", "[", "%2f"]
    schemes, chance, taken = ["http://", "https://", "javascript:", "data:", "file:/", "ms-msdt:/"], random.Random(1), 0
    for _ in range(5000):
        uri = chance.choice(schemes) + "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        if registration.is_safe_redirect(uri):
            parts, taken = urlsplit(uri), taken + 1
            assert parts.scheme == "https" or (parts.scheme, parts.hostname) in {
                ("http", "localhost"),
                ("http", "127.0.0.1"),
            }
            assert not re.search(r"[\\#\s]", uri)
            assert "@" not in parts.netloc
    assert taken > 100


def test_registration_is_limited_in_form_size_rate_and_number(monkeypatch):
    for uris in (["http://app.example/"], ["javascript:alert(1)"], [], [REDIRECT] * 11, REDIRECT):
        assert register(redirect_uris=uris).json()["error"] == "invalid_redirect_uri"
    assert register(client_name=7).json()["error"] == "invalid_client_metadata"
    assert visitor().post("/oauth/register", "[", content_type="application/json").status_code == 400
    assert register(client_name="n" * 100_000).status_code == 413
    monkeypatch.setattr(registration, "MAX_UNUSED_CLIENTS", 2)
    used = OAuthClient(token_endpoint_auth_method="client_secret_post").sign_in()
    with override_settings(ACCOUNT_RATE_LIMITS={"client_registration": "5/h/ip"}):
        replies = [register() for _ in range(6)]
    assert (replies[0].json()["token_endpoint_auth_method"], replies[-1].status_code) == ("none", 429)
    assert (Client.objects.count(), used.refresh().status_code) == (3, 200)


def test_the_sweep_takes_only_what_is_of_no_more_use():
    kept, unredeemed, _unused = OAuthClient().sign_in(), OAuthClient(), OAuthClient()
    unredeemed.code("colleague")
    consents.forget_unused()
    assert (Client.objects.count(), Token.objects.count()) == (3, 2)
    Client.objects.update(created_at=F("created_at") - timedelta(days=2))
    OAuthToken.objects.update(expires_at=F("expires_at") - timedelta(days=2))
    consents.forget_unused()
    assert (Client.objects.count(), Token.objects.get().user, kept.refresh().status_code) == (2, user(), 200)
    Token.objects.update(expires_at=timezone.now())
    assert (from_token(kept.access_token), kept.refresh().status_code) == (None, 400)
    consents.forget_unused()
    assert not OAuthToken.objects.exists()


def test_a_metadata_document_is_read_only_from_a_listed_host(site, service):
    def is_offered():
        return visitor().get("/.well-known/oauth-authorization-server").json()["client_id_metadata_document_supported"]

    client, browser = OAuthClient(f"{service.url}/client.json"), visitor("clerk")
    document = {"client_id": client.id, "client_name": "Documented", "redirect_uris": [REDIRECT]}
    assert ("must list that host" in browser.get(client.page()).text, is_offered()) == (True, False)
    site.apply('settings.client_metadata_hosts = ["127.0.0.1"]')
    for reply, words in (
        (json_response(document | {"client_id": "other"}), "client_id"),
        (json_response(document | {"redirect_uris": ["javascript:1"]}), "redirect_uris"),
        (json_response(document | {"more": "m" * 100_000}), "TooLarge"),
        (json_response({}, 302, Location=client.id), "HTTP 302"),
        (json_response(document), "Documented"),
    ):
        service.script(reply)
        assert words in browser.get(client.page()).text
    assert (from_token(client.sign_in().access_token).client_name, is_offered()) == ("Documented", True)


def test_the_metadata_names_the_public_address():
    with override_settings(PUBLIC_URL="https://chat.example"):
        resource = visitor().get("/.well-known/oauth-protected-resource/mcp").json()
        server = visitor().get("/.well-known/oauth-authorization-server").json()
    assert (resource["resource"], resource["authorization_servers"]) == ("https://chat.example/mcp", [server["issuer"]])
    assert server["token_endpoint"] == "https://chat.example/oauth/token"


def new_password(site, client):
    (changed := user()).set_unusable_password()
    changed.save()


def off_and_on(site, client):
    site.apply("users.clerk.active = false")
    site.apply("users.clerk.active = true")


ENDINGS = {
    "settings": lambda site, client: visitor("clerk").post(f"/settings/clients/{consents.stored().get().pk}/revoke"),
    "by its access token": lambda site, client: client.post("/oauth/revoke", token=client.access_token),
    "by its refresh token": lambda site, client: client.post("/oauth/revoke", token=client.tokens["refresh_token"]),
    "sign out everywhere": lambda site, client: visitor("clerk").post("/settings/sign-ins/end"),
    "new password": new_password,
    "lost phone": lambda site, client: totp.reset(user()),
    "deactivation": off_and_on,
    "erasure": lambda site, client: erasure.anonymise(user()),
    "new secret key": lambda site, client: rotation.reencrypt(settings.SECRET_KEY),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_ends_a_consent_ends_all_its_tokens_and_is_recorded(site, ending):
    client, api_token = OAuthClient().sign_in(), issue_token(user(), ["tools"])
    visitor("colleague").post(f"/settings/clients/{consents.stored().get().pk}/revoke")
    assert OAuthClient().post("/oauth/revoke", token=client.access_token).status_code == 401
    key = from_token(client.access_token).key
    with transaction.atomic():
        ENDINGS[ending](site, client)
    assert (from_token(client.access_token), client.refresh().status_code, live_keys([key])) == (None, 400, set())
    assert not OAuthToken.objects.exists()
    assert entries()[-1][1] == "token.deleted"
    assert bool(from_token(api_token)) == (ending not in ("deactivation", "erasure"))


def test_a_required_authenticator_comes_first(site):
    client = OAuthClient().sign_in("admin")
    site.apply("settings.totp_for_admins = true")
    assert (from_token(client.access_token), client.refresh().status_code) == (None, 400)
    assert visitor("admin").post(client.page(), {"allow": ""})["Location"].startswith("/accounts/totp/on/")


def test_settings_shows_a_new_token_once_in_each_recipe_and_lists_last_use():
    browser = visitor("clerk")
    issue_token(user(), ["chat"], "Not a client")
    page = browser.post("/settings/clients", {"name": "Laptop", "days": 30, "scopes": "approve"}).text
    secret = re.search(r"cs_[\w-]{43}", page)[0]
    assert (page.count(f"Bearer {secret}"), "not used yet" in page, "Not a client" in page) == (4, True, False)
    assert from_token(secret).scopes == ["tools"]
    page = browser.get("/settings/clients").text
    assert (secret in page, "last used" in page, "http://localhost/mcp" in page) == (False, True, True)


def test_an_administrator_limits_clients_to_groups_and_no_rename_or_deletion_widens_that(site):
    def allowed():
        return {each.username for each in User.objects.all() if may_use_clients(current_config(), each.pk)}

    def exported():
        call_command("export", stdout=(output := io.StringIO()))
        return tomllib.loads(output.getvalue())["settings"]

    client = OAuthClient()
    assert len(allowed()) == User.objects.count()
    site.apply('settings.client_groups = ["editors"]\nusers.clerk.groups = ["support", "editors"]')
    assert (allowed(), exported()["client_groups"]) == ({"clerk"}, ["editors"])
    changes = [json.loads(each.content) for each in Entry.objects.filter(action="settings.changed")]
    assert {"client_groups added": ["editors"]} in changes
    assert visitor("signer").post(client.page(), {"allow": ""}).status_code == 403
    visitor("signer").post("/settings/clients", {"name": "Laptop", "days": 30})
    assert not Token.objects.exists()
    assert "more people may use other clients" in site.apply("settings.client_groups = []", "--dry-run")
    (group := Group.objects.get(name="editors")).name = "writers"
    group.save()
    assert allowed() == {"clerk"}
    group.delete()
    assert (allowed(), exported()["clients_restricted"]) == (set(), True)
    site.apply("settings.client_groups = []\nsettings.clients_enabled = false")
    assert (allowed(), register().status_code) == (set(), 403)


def test_choosing_a_group_in_the_admin_limits_clients_to_it():
    form = open_form(visitor("admin"), f"/admin/catalog/settings/{Settings.objects.get().pk}/change/", "_save")
    assert form.send(client_groups=Group.objects.get(name="finance").pk).status_code == 302
    assert [may_use_clients(current_config(), user(name).pk) for name in ("signer", "clerk")] == [True, False]


def test_a_user_who_may_not_use_clients_gets_no_new_tokens(site):
    client = OAuthClient().sign_in()
    site.apply("settings.clients_enabled = false")
    assert client.refresh().json()["error"] == "invalid_grant"
    site.apply("settings.clients_enabled = true")
    assert client.refresh().status_code == 200
