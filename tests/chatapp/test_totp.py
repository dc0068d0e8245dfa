"""The authenticator app, and the page of one's own sign-ins."""

import io
import re

import pytest
from allauth.mfa.models import Authenticator
from allauth.usersessions.models import UserSession
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connection
from django.test import override_settings
from django.test.utils import CaptureQueriesContext

from chatapp.accounts.authentication import from_handshake
from chatapp.accounts.credentials import from_token, issue_token, still_valid
from chatapp.accounts.models import Identity, IdentityProvider, User
from chatapp.audit.models import Entry
from chatapp.review.privacy import erasure, personal_data, retention
from tests.support.identity import code_for
from tests.support.pages import visitor

PASSWORD = "a long enough password"
FIREFOX = "Mozilla/5.0 (Windows NT 10.0; rv:140.0) Gecko/20100101 Firefox/140.0"


@pytest.fixture(autouse=True)
def quick_hashes(site):
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        for user in User.objects.all():
            user.set_password(PASSWORD)
            user.save()
        yield


def sign_in(username, code=None, password=PASSWORD, **options):
    browser = visitor(**options)
    browser.post("/accounts/login/", {"login": username, "password": password})
    if code:
        browser.post("/accounts/code/", {"code": code})
    return browser


def is_in(browser):
    return browser.get("/api/conversations").status_code == 200


def enrol(browser):
    """Gives the key and the recovery codes."""
    key = re.search(r'class="key">(\w+)', browser.get("/accounts/totp/on/").text)[1]
    page = browser.post("/accounts/totp/on/", {"code": code_for(key)}, follow=True).text
    return key, re.findall(r"<code>(\d{8})<", page)


def handshake(browser):
    cookie = f"countersign_session={browser.session.session_key}"
    return from_handshake({"origin": "http://localhost", "host": "localhost", "cookie": cookie})


def test_once_enrolled_a_sign_in_needs_a_code_and_each_works_once():
    other, browser = visitor("clerk"), sign_in("clerk")
    key, codes = enrol(browser)
    assert (is_in(browser), is_in(other), len(codes)) == (True, False, 10)
    assert codes[0] not in browser.get("/accounts/totp/codes/").text
    assert key not in str([*Authenticator.objects.values(), *(each.get_decoded() for each in Session.objects.all())])
    assert not is_in(sign_in("clerk"))
    for code in (code_for(key), codes[0]):
        assert [is_in(sign_in("clerk", code)) for _ in range(2)] == [True, False]
    browser.post("/accounts/totp/codes/new/")
    assert not is_in(sign_in("clerk", codes[1]))
    browser.post("/accounts/totp/off/", follow=True)
    assert is_in(sign_in("clerk"))
    actions = set(Entry.objects.values_list("action", flat=True))
    assert {"user.totp_enabled", "user.recovery_codes_renewed", "user.totp_disabled", "user.sign_in_failed"} <= actions


def test_five_wrong_codes_stop_the_right_one():
    key, _codes = enrol(sign_in("clerk"))
    browser = sign_in("clerk")
    for code in [*["wrong"] * 5, code_for(key)]:
        reply = browser.post("/accounts/code/", {"code": code})
    assert "Too many" in reply.text
    assert not is_in(browser)


@pytest.mark.parametrize(("role", "username"), [("admins", "admin"), ("reviewers", "reviewer"), ("signers", "signer")])
def test_whoever_must_enrol_can_do_nothing_else_until_they_have(site, role, username):
    site.rule("args.amount > 500")
    old, secret = visitor(username), issue_token(User.objects.get(username=username), [])
    bearer, sockets = {"authorization": f"Bearer {secret}"}, {handshake(old), from_token(secret)}
    assert still_valid(sockets) == sockets
    site.apply(f"[settings]\ntotp_for_{role} = true")
    assert [name for name in ("clerk", "admin", "reviewer", "signer") if not is_in(visitor(name))] == [username]
    assert {old.get(path)["Location"] for path in ("/", "/admin/", "/settings/")} == {"/accounts/totp/on/"}
    assert "authenticator app" in visitor().get("/api/conversations", headers=bearer).json()["detail"]
    assert not any([handshake(old), from_handshake(bearer), still_valid(sockets)])
    assert "Sign in again" in old.get("/accounts/totp/on/").text
    enrol(browser := sign_in(username))
    browser.post("/accounts/totp/off/")
    assert (is_in(browser), is_in(old)) == (True, False)
    with CaptureQueriesContext(connection) as queries:
        assert from_token(secret)
    assert len(queries) == 2


def test_a_permission_makes_signers_too(site):
    site.apply("[settings]\ntotp_for_signers = true")
    assert is_in(visitor("signer"))
    site.permit("refund", "countersign", group="support", approvers="finance")
    assert not is_in(visitor("signer"))


def test_an_administrator_resets_others_and_the_command_line_resets_anyone():
    enrol(clerk := sign_in("clerk"))
    enrol(admin := sign_in("admin"))
    chosen = list(User.objects.filter(username__in=["clerk", "admin"]).values_list("pk", flat=True))
    admin.post("/admin/accounts/user/", {"action": "reset_totp", "_selected_action": chosen})
    assert (is_in(clerk), is_in(sign_in("clerk")), is_in(sign_in("admin"))) == (False, True, False)
    call_command("resettotp", "admin", stdout=io.StringIO())
    assert is_in(sign_in("admin"))
    resets = Entry.objects.filter(action="user.totp_reset").order_by("number")
    assert [each.actor for each in resets] == ["admin", "(command line)"]


def test_an_invitation_does_not_stand_in_for_a_code():
    enrol(sign_in("clerk"))
    User.objects.filter(username="clerk").update(password="!", last_login=None)
    link = re.search(
        r"/invitation/[\w/-]+",
        visitor("admin").post("/admin/invite/", {"renew": User.objects.get(username="clerk").pk}).text,
    )[0]
    form = (browser := visitor()).get(link)["Location"]
    assert browser.post(form, {"new_password1": PASSWORD, "new_password2": PASSWORD}).status_code == 302
    assert not is_in(browser)


def test_users_see_and_end_their_own_sessions_only():
    here, there, third = sign_in("clerk"), sign_in("clerk", HTTP_USER_AGENT=FIREFOX), sign_in("clerk")
    colleague = sign_in("colleague", REMOTE_ADDR="192.0.2.7")
    sign_in("clerk", password="wrong", REMOTE_ADDR="192.0.2.9")
    page = here.get("/settings/sign-ins").text
    assert [words in page for words in ("Firefox · Windows", "192.0.2.9", "192.0.2.7")] == [True, True, False]
    for browser in (there, colleague):
        here.post(f"/settings/sign-ins/{UserSession.objects.get(session_key=browser.session.session_key).pk}/end")
    assert list(map(is_in, (there, third))) == [False, True]
    here.post("/settings/sign-ins/end")
    assert list(map(is_in, (here, third, colleague))) == [True, False, True]
    colleague.post("/accounts/logout/")
    retention.enforce()
    assert UserSession.objects.get().user.username == "clerk"


def test_an_export_lists_the_means_of_signing_in_and_an_erasure_removes_them():
    user, browser = User.objects.get(username="clerk"), sign_in("clerk")
    key, _codes = enrol(browser)
    Identity.objects.create(user=user, provider=IdentityProvider.objects.create(name="company"), subject="sub-1")
    rows = [row for batch in personal_data.all_of(user, User.objects.all()) for row in batch]
    session = browser.session.session_key
    assert {"identity", "authenticator", "session"} <= {row["type"] for row in rows}
    assert not any(secret in str(rows) for secret in (key, session, "gAAAA"))
    erasure.erase_user(user)
    assert not any(model.objects.exists() for model in (Identity, Authenticator, UserSession))
    assert not Session.objects.filter(pk=session)
    assert not Entry.objects.filter(content__contains="sub-1")
