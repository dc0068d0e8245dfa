import base64
import hashlib
import html
import io
import json
import re
import threading
from datetime import timedelta

import flask
import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.db.models import ProtectedError
from django.test import override_settings
from django.utils import timezone

from chatapp.accounts.credentials import Credential, from_token, issue_token, still_valid
from chatapp.accounts.models import Group, Identity, IdentityProvider, User
from chatapp.accounts.sso.lapsing import has_lapsed
from chatapp.audit.models import Entry
from chatapp.calls.models import ToolCall
from chatapp.common.errors import Conflict
from chatapp.routines import runs
from chatapp.routines.models import Routine, Timer
from tests.support.consenting import OAuthClient, answer_in
from tests.support.identity import ISSUER_WARNINGS, Issuer
from tests.support.pages import visitor
from tests.support.peers import Response, Service
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls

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
    for claims, groups in (({"groups": "finance"}, ["finance"]), ({}, []), ({"groups": []}, [])):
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


def test_a_provider_that_trickles_is_given_up(issuer, monkeypatch):
    def spaces():
        while not done.wait(0.02):
            yield b" "

    monkeypatch.setattr("chatapp.accounts.sso.oidc.DEADLINE_SECONDS", 0.2)
    done = threading.Event()
    with Service() as slow:
        slow.script(Response(spaces()))
        IdentityProvider.objects.update(issuer=slow.url)
        page = visitor().post("/accounts/oidc/company/").text
        done.set()
    assert "did not answer within 0.2 s" in page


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
    form |= {"session_hours": 10, "token_days": 30}
    admin.post("/admin/accounts/identityprovider/add/", form | {"secret": "hush"})
    page = f"/admin/accounts/identityprovider/{IdentityProvider.objects.get().pk}/change/"
    for change, secret in (({"label": "A"}, "hush"), ({"issuer": "https://b.example"}, "")):
        assert admin.post(page, form | change).status_code == 302
        assert IdentityProvider.objects.get().client_secret == secret
    with pytest.raises(CommandError, match=r"identity_providers\.a\.issuer: Give an https address"):
        site.apply('[identity_providers.a]\nissuer = "http://a.example"')
    assert visitor().post("/accounts/oidc/a/").status_code == 404  # the form left it off


TEMPS, STAFF = "3f2a9c1e-0000-4000-8000-00000000000a", "3f2a9c1e-0000-4000-8000-00000000000b"
DENY_TEMPS = '[[permissions]]\ntool = "current_time"\ngroup = "temps"\nlevel = "deny"'


def configure(site, keys):
    return site.apply(f"[identity_providers.company]\n{keys}")


def email_of(username):
    return User.objects.get(username=username).email


def test_entra_ids_object_ids_are_mapped_and_its_own_claim_verifies_an_address(issuer, site):
    configure(site, f'preset = "entra"\ngroup_map = ["groups = {TEMPS.upper()} -> temps"]')
    name = "o'brien@example.com"
    for proof, email in (({"email_verified": True}, ""), ({"xms_edov": False}, ""), ({"xms_edov": True}, name)):
        issuer.knows("u1", preferred_username=name, email=name, groups=[TEMPS, STAFF], **proof)
        assert (sign_in(issuer), groups_of(name), email_of(name)) == (name, ["temps"], email)
    assert not Group.objects.filter(name=STAFF)
    with pytest.raises(CommandError, match="your own tenant"):
        configure(site, 'enabled = false\nissuer = "https://login.example.com/organizations/v2.0"')


def test_an_id_that_nobody_has_mapped_lifts_no_denial(issuer, site):
    site.apply(DENY_TEMPS)
    issuer.knows("u1", preferred_username="ada", groups=["temps"])
    sign_in(issuer)
    configure(site, 'preset = "entra"')
    issuer.knows("u1", groups=[STAFF])
    issuer.knows("u2", preferred_username="bob", groups=[STAFF])
    for subject in ("u1", "u2"):
        assert "IDs that are not known here" in sign_in(issuer, sub=subject)
    assert groups_of("ada") == ["temps"]
    configure(site, f'group_map = ["groups = {TEMPS} -> temps"]')
    assert (sign_in(issuer), groups_of("ada")) == ("ada", [])


def test_google_admits_by_the_workspaces_domain_and_not_by_the_address(issuer, site):
    site.apply(DENY_TEMPS)
    with pytest.raises(CommandError, match="name your own domains"):
        configure(site, 'preset = "google"')
    address = {"email": "ada@example.com", "email_verified": True}
    issuer.knows("u1", **address)
    IdentityProvider.objects.update(preset="google")  # as a row from before the check
    assert "no account here" in sign_in(issuer)
    configure(site, 'allowed_domains = ["Example.com"]')
    for domain in ({}, {"hd": "example.com.example.org"}, {"hd": ["example.com"]}):
        issuer.knows("u1", **address, **domain)
        assert "domain that may sign in" in sign_in(issuer)
    issuer.knows("u1", **address, hd="example.com")
    assert sign_in(issuer) == "ada@example.com"


def test_elsewhere_the_domain_is_that_of_a_verified_address(issuer, site):
    configure(site, 'allowed_domains = ["example.com"]')
    for is_verified, outcome in ((True, "ada"), (False, "domain that may sign in")):
        issuer.knows("u1", preferred_username="ada", email="a@example.com", email_verified=is_verified)
        assert outcome in sign_in(issuer)


def test_a_preset_follows_from_a_known_issuer_and_okta_is_asked_for_groups():
    assert IdentityProvider(issuer="https://accounts.google.com").facts.domain_claim == "hd"
    assert IdentityProvider(issuer=f"https://login.microsoftonline.com/{STAFF}/v2.0").facts.groups_are_ids
    for path, is_asked in (("", True), ("/oauth2/default", False)):
        assert ("groups" in IdentityProvider(preset="okta", issuer=f"https://a.example{path}").all_scopes) == is_asked


def test_a_member_of_a_keycloak_subgroup_is_one_of_its_parents(issuer, site):
    configure(site, 'preset = "keycloak"')
    issuer.knows("u1", preferred_username="ada", groups=["/temps/acme", "/r~/d"])
    assert (sign_in(issuer), set(groups_of("ada"))) == ("ada", {"temps", "temps/acme", "r~/d"})


def test_the_address_follows_the_provider_unless_it_is_in_doubt(issuer):
    for email, is_verified, stored in [
        ("a@example.com", True, "a@example.com"),
        ("b@example.com", True, "b@example.com"),
        ("c@example.com", False, "b@example.com"),
        ("no address", True, "b@example.com"),
        ("SIGNER@example.com", True, "b@example.com"),
    ]:
        issuer.knows("u1", preferred_username="ada", email=email, email_verified=is_verified)
        assert (sign_in(issuer), email_of("ada")) == ("ada", stored)
    issuer.knows("u1", email="d@example.com")
    issuer.changes["/userinfo"] = lambda reply: reply | {"email": "e@example.com", "email_verified": True}
    assert (sign_in(issuer), email_of("ada")) == ("ada", "b@example.com")


def test_any_claim_can_be_mapped_and_a_missing_one_lifts_no_denial(issuer, site):
    site.apply(DENY_TEMPS)
    configure(site, 'group_map = ["contract = OU=Temps,DC=firm -> temps", "roles = Approver -> finance"]')
    assert "“contract”" in sign_in(issuer)  # but not "roles", since finance restricts nobody
    for claims, groups in [
        ({"contract": "ou=temps,dc=firm", "groups": ["support"]}, ["support", "temps"]),
        ({"groups": [], "roles": ["Approver"]}, ["finance", "temps"]),
        ({"contract": "staff", "roles": []}, ["temps"]),  # the groups claim might give it
        ({"contract": "staff", "roles": [], "groups": ["support"]}, ["support"]),
    ]:
        issuer.knows("u1", preferred_username="ada", **claims)
        assert (sign_in(issuer), groups_of("ada")) == ("ada", groups)
    configure(site, 'groups_claim = ""')
    site.apply('[users.ada]\ngroups = ["support", "temps"]')
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["support"])
    Group.objects.filter(name="temps").update(name="renamed without a trace")
    assert "no group has that name" in sign_in(issuer)
    with pytest.raises(CommandError, match="not of the form"):
        configure(site, 'group_map = ["temps"]')


def test_a_missing_claim_frees_nobody_from_a_group_that_asks_where_their_other_group_allows(issuer, site):
    site.apply("""permissions = [
        { tool = "refund", group = "temps", level = "ask" }, { tool = "refund", group = "finance", level = "allow" },
    ]""")
    configure(site, 'group_map = ["contract = short -> temps"]')
    issuer.knows("u1", preferred_username="ada", groups=["finance"])
    assert "“contract”" in sign_in(issuer)
    for claims, groups in [
        ({"contract": "short", "groups": ["finance"]}, ["finance", "temps"]),
        ({"groups": ["finance"]}, ["finance", "temps"]),
        ({"groups": ["support"]}, ["support"]),  # beside that one, temps only gives
    ]:
        issuer.knows("u1", preferred_username="ada", **claims)
        assert (sign_in(issuer), groups_of("ada")) == ("ada", groups)


def test_the_map_outlives_a_rename_also_in_an_export(issuer, site):
    configure(site, 'group_map = ["contract = short -> temps"]')
    group = Group.objects.get(name="temps")
    group.name = "contractors"
    group.save()
    call_command("export", stdout=(exported := io.StringIO()))
    site.apply(exported.getvalue())
    issuer.knows("u1", preferred_username="ada", contract="short")
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["contractors"])


def test_a_session_ends_after_a_working_day_however_it_is_used(issuer, monkeypatch):
    browser, begun = visitor(), timezone.now()
    browser.get(way_back(issuer, browser))
    credential = Credential(User.objects.get(username="ada"), session_key=browser.session.session_key)
    for hours, status, valid in ((9.9, 200, {credential}), (10.1, 302, set())):
        monkeypatch.setattr(timezone, "now", lambda hours=hours: begun + timedelta(hours=hours))
        assert (browser.get("/settings/").status_code, still_valid([credential])) == (status, valid)
        if valid:
            browser.session.save()


def trial_return(issuer, browser):
    reply = browser.post(f"/admin/accounts/identityprovider/{IdentityProvider.objects.get().pk}/test/")
    return issuer.request("POST", reply["Refresh"].removeprefix("0; url="), data={"sub": "u1"}).headers["Location"]


def test_a_test_sign_in_shows_the_claims_and_changes_nothing(issuer, site):
    configure(site, "enabled = false")
    issuer.knows("u1", preferred_username="ada", groups=["support", "<i>new</i>"], shoe="<b>forty</b>")
    browser, before = visitor("admin"), (Entry.objects.count(), User.objects.count(), Group.objects.count())
    page = browser.get(trial_return(issuer, browser)).text
    for words in ("get a new account", "&lt;b&gt;forty", "&lt;i&gt;new&lt;/i&gt;, support", "No address is taken"):
        assert words in page
    issuer.knows("u1", hasgroups=True)
    page = browser.get(trial_return(issuer, browser)).text
    assert all(words in page for words in ("would be refused", "group overage", "hasgroups"))
    assert (Entry.objects.count(), User.objects.count(), Group.objects.count()) == before
    assert User.objects.get(pk=browser.session["_auth_user_id"]).username == "admin"


def test_a_test_sign_in_is_no_way_in_for_someone_who_is_no_longer_an_administrator(issuer):
    back = trial_return(issuer, browser := visitor("admin"))
    User.objects.filter(username="admin").update(is_admin=False)
    assert browser.get(back).status_code == 404
    assert not User.objects.filter(username="ada")


def test_a_role_that_is_no_longer_sent_takes_away_the_group_that_it_gave(issuer, site):
    configure(site, 'preset = "entra"\ngroup_map = ["roles = Approver -> finance"]')
    for claim_of_groups in ("groups", ""):
        configure(site, f'groups_claim = "{claim_of_groups}"')
        for roles, groups in (({"roles": ["Approver"]}, ["finance", "support"]), ({}, ["support"])):
            issuer.knows("u1", preferred_username="ada", groups=["support"], **roles)
            assert (sign_in(issuer), groups_of("ada")) == ("ada", groups)


@pytest.mark.parametrize(
    ("preset", "address", "doubtful", "proof"),
    [
        ("", "ada@example.com", {}, {"email_verified": True}),
        ("entra", "ada@example.com", {"email_verified": True}, {"xms_edov": True}),
        ("google", "ada@example.com", {"email_verified": True}, {"hd": "example.com"}),
        ("google", "ada@gmail.com", {}, {"email_verified": True}),
    ],
)
def test_only_a_verified_address_is_mapped_to_a_group(issuer, site, preset, address, doubtful, proof):
    keys = f'preset = "{preset}"\ngroup_map = ["email = {address} -> finance"]\n'
    configure(site, keys + 'allowed_groups = ["finance"]\nadmit_everyone = false')
    issuer.knows("u1", preferred_username="ada", email=address, **doubtful)
    assert "no group that may sign in" in sign_in(issuer)
    issuer.knows("u1", preferred_username="ada", email=address, **doubtful, **proof)
    assert (sign_in(issuer), groups_of("ada"), email_of("ada")) == ("ada", ["finance"], address)


@pytest.mark.parametrize(("mapped", "allowed"), [("temps", "contractors"), ("contractors", "temps")])
def test_a_mapped_group_may_sign_in_by_any_of_its_names_and_cannot_be_deleted(issuer, mapped, allowed):
    group = Group.objects.create(name="contractors", other_names="temps")
    provider = {"group_map": f"contract = short -> {mapped}", "allowed_groups": allowed, "admit_everyone": False}
    IdentityProvider.objects.update(**provider)
    page = visitor("admin").post(f"/admin/accounts/group/{group.pk}/delete/", {"post": "yes"})
    assert (page.status_code, "Identity provider: <a" in page.text) == (200, True)
    with pytest.raises(ProtectedError), transaction.atomic():
        group.delete()
    issuer.knows("u1", preferred_username="ada", contract="short")
    assert (sign_in(issuer), groups_of("ada")) == ("ada", ["contractors"])


def test_tokens_and_a_password_lapse_until_the_provider_admits_their_user_again(issuer, site):
    def what_works():
        browser = visitor()
        page = browser.post("/accounts/login/", {"login": "ada", "password": "a long enough password"})
        reply = visitor().get("/api/conversations", headers={"Authorization": f"Bearer {token}"})
        assert page.status_code == 302 or "Until then" in page.text
        assert reply.status_code == 200 or "identity provider" in reply.json()["detail"]
        is_valid = bool(still_valid([credential]))
        return {"_auth_user_id" in browser.session, reply.status_code == 200, is_valid, bool(from_token(access_token))}

    sign_in(issuer)
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        (ada := User.objects.get(username="ada")).set_password("a long enough password")
        ada.save()
        token, access_token = issue_token(ada, []), OAuthClient().sign_in("ada").access_token
        credential = from_token(token)
        Identity.objects.update(confirmed_at=timezone.now() - timedelta(days=29))
        assert what_works() == {True}
        site.apply("identity_providers.company.token_days = 28")
        assert what_works() == {False}
        assert sign_in(issuer) == "ada"
        assert what_works() == {True}
        site.apply('identity_providers.company = {admit_everyone = false, allowed_groups = ["finance"]}')
        assert "no group that may sign in" in sign_in(issuer)
        assert what_works() == {False}
        site.apply("identity_providers.company.enabled = false")
        assert what_works() == {False}
        page = visitor("admin").get(f"/admin/accounts/identityprovider/{IdentityProvider.objects.get().pk}/delete/")
        assert "will be deactivated: ada." in page.text
        IdentityProvider.objects.all().delete()
        assert (User.objects.get(username="ada").is_active, from_token(token)) == (False, None)


def test_a_client_s_request_survives_the_way_through_the_provider(issuer):
    browser, page = visitor(), OAuthClient().page()
    form = browser.get(page, follow=True).text
    [wanted] = set(re.findall(r'name="next" value="(.*?)"', form))
    onward = browser.post("/accounts/oidc/company/", {"next": html.unescape(wanted)})["Refresh"].removeprefix("0; url=")
    back = issuer.request("POST", onward, data={"sub": "u1"}).headers["Location"]
    assert browser.get(back)["Location"] == page
    assert "code" in answer_in(browser.post(page, {"allow": ""}))


def test_a_routine_stops_when_its_user_has_lapsed(issuer, site, node):
    sign_in(issuer)
    site.apply('[routines.morning]\nuser = "ada"\nprompt = "Look."\nschedule = "0 8 29 2 *"')
    Identity.objects.update(confirmed_at=timezone.now() - timedelta(days=31))
    routine = Routine.objects.get()
    with pytest.raises(Conflict, match="identity provider"):
        runs.request_run(routine.pk, User.objects.get(username="admin"))
    Timer.objects.update(due_at=timezone.now(), try_at=timezone.now())
    node.sweep()
    assert "identity provider" in str(Timer.objects.exclude(stopped_at=None).get().fault)
    assert not routine.runs.exists()
    sign_in(issuer)
    assert runs.obstacle_to(routine) is None


def test_a_lapse_ends_sessions_a_routines_run_and_a_clients_waiting_call(issuer, site, server, model):
    sign_in(issuer)
    site.tool("refund", "ask")
    site.apply('[routines.morning]\nuser = "ada"\nprompt = "Look."')
    model.script(calls(("refund", REFUND)))
    browser, program = visitor("ada"), site.client("ada")
    credential = Credential(ada := User.objects.get(username="ada"), session_key=browser.session.session_key)
    program.ok("POST", "/routines/morning/runs", {})
    program.ok("POST", "/tool-calls", {"tool": "refund", "arguments": REFUND})
    statuses = ToolCall.objects.filter(user=ada).values_list("status", flat=True)
    until(lambda: list(statuses.all()) == ["pending"] * 2)
    assert (browser.get("/api/conversations").status_code, bool(still_valid([credential]))) == (200, True)
    Identity.objects.update(confirmed_at=None)
    assert (bool(still_valid([credential])), browser.get("/api/conversations").status_code) == (False, 401)
    until(lambda: list(statuses.all()) == ["cancelled"] * 2)


def test_a_sign_in_from_another_domain_makes_a_linked_user_lapse(issuer, site):
    sign_in(issuer)
    configure(site, 'allowed_domains = ["elsewhere.example"]')
    assert "domain" in sign_in(issuer)
    assert has_lapsed(User.objects.get(username="ada"))


def test_a_missing_groups_claim_keeps_no_grant_for_ever(issuer, site):
    site.apply(DENY_TEMPS)
    issuer.knows("u1", preferred_username="ada", groups=["finance", "temps"])
    sign_in(issuer)
    Identity.objects.update(confirmed_at=(confirmed_at := timezone.now() - timedelta(days=29)))
    issuer.knows("u1")
    assert (sign_in(issuer), groups_of("ada"), Identity.objects.get().confirmed_at) == ("ada", ["temps"], confirmed_at)
    configure(site, "token_days = 28")
    assert "taken out of these here: temps" in sign_in(issuer)
    site.apply("users.ada.groups = []")
    assert sign_in(issuer) == "ada"


def test_a_token_countersigns_only_while_its_users_groups_are_fresh(issuer, site, clerk, model):
    issuer.knows("u1", preferred_username="ada", groups=["finance"])
    sign_in(issuer)
    site.tool("refund", "ask")
    site.rule("true", "countersign")
    model.script(calls(("refund", REFUND)), answer())
    [call], ada = clerk.ask().approve().rest().calls, site.client("ada")
    Identity.objects.update(confirmed_at=timezone.now() - timedelta(hours=11))
    assert "identity provider" in ada.decide(call).json()["detail"]
    sign_in(issuer)
    assert ada.decide(call).is_success
