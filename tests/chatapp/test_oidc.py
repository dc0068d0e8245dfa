import base64
import hashlib
import io
import json
import threading

import flask
import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import override_settings

from chatapp.accounts.models import Group, Identity, IdentityProvider, User
from chatapp.audit.models import Entry
from tests.support.identity import ISSUER_WARNINGS, Issuer
from tests.support.pages import visitor
from tests.support.peers import Response, Service

pytestmark = pytest.mark.filterwarnings(*ISSUER_WARNINGS)
METHODS = ["client_secret_basic", "client_secret_post"]


@pytest.fixture(scope="module")
def running_issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def issuer(running_issuer, site):
    running_issuer.register(site, "http://localhost")
    running_issuer.knows("u1", preferred_username="ada", groups=["support"])
    return running_issuer


def way_back(issuer, browser, **form):
    onward = browser.post("/accounts/oidc/company/", {"next": "/settings/"})["Refresh"].removeprefix("0; url=")
    return issuer.request("POST", onward, data=form or {"sub": "u1"}).headers["Location"]


def sign_in(issuer, **form):
    """Gives the username, or the page that refuses."""
    browser = visitor()
    reply = browser.get(way_back(issuer, browser, **form))
    if reply.status_code == 403:
        assert "_auth_user_id" not in browser.session
        return reply.text
    assert reply["Location"] == "/settings/"
    return User.objects.get(pk=browser.session["_auth_user_id"]).username


def groups_of(username):
    return [group.name for group in User.objects.get(username=username).groups.all()]


def test_a_first_sign_in_makes_a_user_whose_groups_follow_the_claim(issuer):
    issuer.knows("u1", preferred_username="ada", email="a@example.com", groups=["Support", "admin"], is_admin=True)
    assert sign_in(issuer) == "ada"
    ada = User.objects.get(username="ada")
    assert groups_of("ada") == ["admin", "support"]
    assert not any([ada.is_admin, ada.is_reviewer, ada.has_usable_password(), ada.email])
    for claims, groups in (({"groups": "finance"}, ["finance"]), ({}, ["finance"]), ({"groups": []}, [])):
        issuer.knows("u1", preferred_username="renamed", **claims)
        assert (sign_in(issuer), groups_of("ada")) == ("ada", groups)
    last = Entry.objects.filter(action="user.changed").latest("number")
    assert (last.actor, json.loads(last.content)) == ("(identity provider company)", {"groups removed": ["finance"]})


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}], ids=str)
def test_too_many_groups_for_the_token_refuse_the_sign_in_and_change_nothing(issuer, overage):
    sign_in(issuer)
    issuer.knows("u1", **overage)
    assert "group overage" in sign_in(issuer)
    assert groups_of("ada") == ["support"]


@pytest.mark.parametrize("claimed", ["/équipe", "ÉQUIPE", "temps"])
def test_a_group_is_found_under_another_spelling_and_its_former_name(issuer, claimed):
    group = Group.objects.create(name="temps")
    group.name = "Équipe"
    group.save()
    issuer.knows("u1", preferred_username="ada", groups=[claimed])
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["Équipe"])


def test_a_claim_may_be_nested_or_unused_but_not_malformed(issuer, site):
    site.apply('[identity_providers.company]\ngroups_claim = "realm.roles"')
    issuer.knows("u1", preferred_username="ada", realm={"roles": ["finance"]})
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["finance"])
    issuer.knows("u1", realm={"roles": [7]})
    assert "at most 200 names" in sign_in(issuer)
    site.apply('[identity_providers.company]\ngroups_claim = ""')
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["finance"])


def test_only_active_members_of_the_allowed_groups_get_in(issuer, site):
    site.apply('[identity_providers.company]\nallowed_groups = ["Support"]\nadmit_everyone = false')
    issuer.knows("u2", preferred_username="bob", groups=["finance"])
    assert "no group that may sign in" in sign_in(issuer, sub="u2")
    assert not User.objects.filter(username="bob")
    assert sign_in(issuer) == "ada"
    issuer.knows("u1", groups=[])
    assert "no group that may sign in" in sign_in(issuer)
    assert groups_of("ada") == []
    issuer.knows("u1", groups=["support"])
    site.apply("[users.ada]\nactive = false")
    assert "deactivated" in sign_in(issuer)
    assert Entry.objects.filter(action="user.sign_in_failed").count() == 3


def test_by_default_only_those_who_are_linked_get_in(issuer, site):
    IdentityProvider.objects.update(admit_everyone=IdentityProvider().admit_everyone)
    assert "You have no account here." in sign_in(issuer)
    Identity.objects.create(
        user=User.objects.get(username="clerk"), provider=IdentityProvider.objects.get(), subject="u1"
    )
    assert sign_in(issuer) == "clerk"
    with pytest.raises(CommandError, match="either everyone or some groups"):
        site.apply('[identity_providers.company]\nallowed_groups = ["support"]\nadmit_everyone = true')


def test_an_existing_account_is_reached_only_through_an_administrators_link(issuer):
    for claims in ({"preferred_username": "SIGNER"}, {"email": "signer@example.com", "email_verified": True}):
        issuer.knows("u1", **{"preferred_username": "new"} | claims)
        assert "which is “u1”" in sign_in(issuer)
    link = {"user": User.objects.get(username="signer").pk, "provider": IdentityProvider.objects.get().pk}
    visitor("admin").post("/admin/accounts/identity/add/", link | {"subject": "u1"})
    assert sign_in(issuer) == "signer"
    assert Entry.objects.get(action="identity.created").actor == "admin"


def test_a_new_issuer_gets_neither_the_secret_nor_the_accounts(issuer, site):
    assert sign_in(issuer) == "ada"
    assert "secret was removed" in site.apply(f'[identity_providers.company]\nissuer = "{issuer.url}/"')
    assert "client ID or secret may be wrong" in sign_in(issuer)
    site.apply('[identity_providers.company]\nclient_secret_env = "TEST_CLIENT_SECRET"')
    assert "issuer has changed" in sign_in(issuer)
    Identity.objects.get().save()
    assert sign_in(issuer) == "ada"


def test_a_sign_in_has_pkce_and_a_state_that_works_once_in_one_browser(issuer):
    back = way_back(issuer, browser := visitor())
    assert "another browser" in visitor().get(back).text
    assert browser.get(back).status_code == 302
    assert browser.get(back).status_code == 403
    asked, verifier = issuer.forms["/oauth2/authorize"], issuer.forms["/oauth2/token"]["code_verifier"]
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    assert (asked["code_challenge_method"], asked["code_challenge"]) == ("S256", challenge)


def test_a_faulty_provider_signs_nobody_in(issuer):
    earlier = {}
    issuer.changes["/oauth2/token"] = lambda reply: earlier.update(reply) or reply
    assert sign_in(issuer) == "ada"
    for path, change, words in [
        ("/oauth2/token", {"id_token": earlier["id_token"]}, "another sign-in"),
        ("/oauth2/token", {"id_token": earlier["id_token"][:-12] + "A" * 12}, "Signature verification failed"),
        ("/oauth2/token", {"id_token": ""}, "ID token is not valid"),
        ("/userinfo", {"sub": "u2"}, "someone other"),
        ("/userinfo", {"picture": "x" * 2**20}, "larger than 1 MiB"),
        ("/jwks", {"keys": None}, "not OpenID Connect"),
    ]:
        issuer.changes = {path: lambda reply, change=change: reply | change}
        assert words in sign_in(issuer)
    back = way_back(issuer, browser := visitor(), action="deny")  # this provider leaves the state out of a denial
    assert "access_denied" in browser.get(f"{back}&state={issuer.forms['/oauth2/authorize']['state']}").text
    for change, words in (({"issuer": "elsewhere"}, "names itself"), ({"token_endpoint": "none"}, "not https")):
        issuer.changes = {"/.well-known/openid-configuration": lambda reply, change=change: reply | change}
        assert words in visitor().post("/accounts/oidc/company/").text


@override_settings(SOCIALACCOUNT_REQUESTS_TIMEOUT=0.1)
def test_a_provider_that_falls_silent_is_given_up(issuer):
    with Service() as silent:
        silent.script(Response([b"{", threading.Event()]))
        IdentityProvider.objects.update(issuer=silent.url)
        assert "silent for 0.1 s" in visitor().post("/accounts/oidc/company/").text


def describes_itself(issuer, **fields):
    issuer.changes["/.well-known/openid-configuration"] = lambda reply: reply | fields


@pytest.mark.parametrize("method", METHODS)
def test_a_provider_that_lists_both_methods_may_take_only_the_registered_one(issuer, method):
    body = {"redirect_uris": ["http://localhost/accounts/oidc/company/return"], "token_endpoint_auth_method": method}
    client = issuer.request("POST", "/oauth2/clients", json=body).json()
    IdentityProvider.objects.update(client_id=client["client_id"], client_secret=client["client_secret"])
    describes_itself(issuer, token_endpoint_auth_methods_supported=METHODS)
    assert sign_in(issuer) == "ada"


def test_a_secret_is_form_encoded_inside_basic(issuer):
    IdentityProvider.objects.update(client_secret="a+b%41:é")
    sent = []
    issuer.changes["/oauth2/token"] = lambda reply: sent.append(flask.request.authorization.password) or reply
    sign_in(issuer)
    assert sent == ["a%2Bb%2541%3A%C3%A9"]


def test_an_authorization_endpoint_keeps_its_own_query(issuer):
    describes_itself(issuer, authorization_endpoint=f"{issuer.url}/oauth2/authorize?policy=staff")
    assert (sign_in(issuer), issuer.forms["/oauth2/authorize"]["policy"]) == ("ada", "staff")


def test_the_redirect_uri_is_at_the_public_address(issuer):
    with override_settings(PUBLIC_URL="https://chat.example.com"):
        onward = visitor().post("/accounts/oidc/company/")["Refresh"]
    assert "redirect_uri=https%3A%2F%2Fchat.example.com%2Faccounts%2Foidc%2Fcompany%2Freturn&" in onward


def test_no_secret_token_or_unused_claim_is_stored_shown_or_exported(issuer, site):
    tokens = {}
    issuer.changes["/oauth2/token"] = lambda reply: tokens.update(reply) or reply
    issuer.knows("u1", preferred_username="ada", shoe="Size forty")
    assert sign_in(issuer) == "ada"
    call_command("export", stdout=(exported := io.StringIO()))
    page = visitor("admin").get(f"/admin/accounts/identityprovider/{IdentityProvider.objects.get().pk}/change/").text
    assert "http://localhost/accounts/oidc/company/return" in page
    seen = [page, exported.getvalue(), *(each.get_decoded() for each in Session.objects.all())]
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            seen += cursor.fetchall()
    for secret in (issuer.secret, tokens["access_token"], tokens["id_token"], "Size forty"):
        assert secret not in str(seen)
    entries = Entry.objects.count()
    assert "[identity_providers.company]" in exported.getvalue()
    site.apply(exported.getvalue())
    assert (Entry.objects.count(), IdentityProvider.objects.get().client_secret) == (entries, issuer.secret)


def test_the_admin_keeps_a_secret_until_the_issuer_changes(site):
    admin, form = visitor("admin"), {"name": "a", "issuer": "https://a.example", "client_id": "c"}
    admin.post("/admin/accounts/identityprovider/add/", form | {"secret": "hush"})
    page = f"/admin/accounts/identityprovider/{IdentityProvider.objects.get().pk}/change/"
    for change, secret in (({"label": "A"}, "hush"), ({"issuer": "https://b.example"}, "")):
        assert admin.post(page, form | change).status_code == 302
        assert IdentityProvider.objects.get().client_secret == secret
    with pytest.raises(CommandError, match=r"identity_providers\.a\.issuer: Give an https address"):
        site.apply('[identity_providers.a]\nissuer = "http://a.example"')
    assert visitor().post("/accounts/oidc/a/").status_code == 404  # the form left it off
