"""Adding and removing passkeys, signing in with one, and how they meet the other ways in."""

import io
import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.core.management import call_command
from django.test import override_settings
from django.utils.http import urlsafe_base64_encode as encode

from chatapp.accounts import passkeys
from chatapp.accounts.models import IdentityProvider, User
from chatapp.audit.models import Entry
from chatapp.console.accounts.passkeys import SIGNING_IN
from chatapp.review.privacy import erasure, personal_data
from tests.support.forms import open_form, words_of
from tests.support.identity import code_for
from tests.support.pages import visitor
from tests.support.passkeys import PRESENT, Passkey
from tests.support.server import Server

PASSWORD, ORIGIN = "a long enough password", "http://localhost"
ADD, OPTIONS = "/settings/sign-ins/passkeys/add", "/settings/sign-ins/passkeys/options"


@pytest.fixture(autouse=True)
def quick_hashes(site):
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        for user in User.objects.all():
            user.set_password(PASSWORD)
            user.save()
        yield


@pytest.fixture
def user(quick_hashes):
    return User.objects.get(username="clerk")


def with_password(username="clerk"):
    (browser := visitor()).post("/accounts/login/", {"login": username, "password": PASSWORD})
    return browser


def signed(browser, passkey, **changes):
    options = browser.post("/accounts/passkey/options").json()
    return {"credential": json.dumps(passkey.sign(options, ORIGIN, **changes))}


def with_passkey(passkey, **changes):
    browser = visitor()
    browser.reply = browser.post("/accounts/passkey/", signed(browser, passkey, **changes))
    return browser


def made(browser, passkey, name="Laptop", origin=ORIGIN, **changes):
    options = browser.post(OPTIONS, {"name": name}).json()
    return {"name": name, "credential": json.dumps(passkey.create(options, origin, **changes))}


def is_in(browser):
    return browser.get("/api/conversations").status_code == 200


def enrol(browser):
    form = open_form(browser, "/accounts/totp/on/", "code")
    form.send(code=code_for(key := form.element.xpath("//code[@class='key']")[0].text))
    return key


def recorded(action):
    return [json.loads(each.content) for each in Entry.objects.filter(action=action).order_by("number")]


def test_an_added_passkey_is_on_the_record_with_the_key_that_its_proofs_carry(user):
    browser, passkey = with_password(), Passkey()
    page = words_of(reply := browser.post(ADD, made(browser, passkey, "<b>Mine"), follow=True))
    assert "<b>Mine Added" in page
    options = passkeys.request_options(reply.wsgi_request, user, b"c" * 32)
    proof = passkeys.verify(reply.wsgi_request, user, b"c" * 32, passkey.sign(options, ORIGIN))
    assert recorded("user.passkey_added") == [
        {"name": "<b>Mine", "host": "localhost", "credential_id": encode(passkey.id), "public_key": proof.public_key}
    ]
    assert is_in(with_passkey(passkey))
    assert recorded("user.signed_in")[-1]["methods"] == ["passkey"]


@pytest.mark.parametrize(("asked", "led_to"), [("/approvals", "/approvals"), ("//example.com", "/settings/sign-ins")])
def test_adding_leads_back_only_to_a_page_of_this_site(asked, led_to):
    browser = with_password()
    assert browser.post(ADD, made(browser, Passkey()) | {"next": asked})["Location"] == led_to


@pytest.mark.parametrize("changes", [{"flags": PRESENT}, {"origin": "http://localhost:1"}])
def test_a_passkey_made_without_verification_or_elsewhere_is_not_added(user, changes):
    browser = with_password()
    assert "was not accepted" in browser.post(ADD, made(browser, Passkey(), **changes)).text
    assert not passkeys.passkeys_of(user)


@pytest.mark.parametrize(
    "junk", ["", "{", "[]", "7", '"a"', '{"rawId": 7}', '{"rawId": "\\u0000"}', "[" * 9000], ids=len
)
def test_a_malformed_response_adds_nothing_and_signs_nobody_in(user, junk):
    browser, stranger = with_password(), visitor()
    assert browser.post(ADD, made(browser, Passkey()) | {"credential": junk}).status_code == 200
    assert not passkeys.passkeys_of(user)
    stranger.post("/accounts/passkey/options")
    assert stranger.post("/accounts/passkey/", {"credential": junk}).status_code == 422


def test_nobody_adds_a_passkey_with_the_id_of_another(user):
    browser, taken = with_password("colleague"), Passkey(user)
    assert "has been added already" in browser.post(ADD, made(browser, taken)).text


def test_a_name_is_used_once_and_the_eleventh_passkey_is_refused_also_from_an_older_tab(user):
    browser = with_password()
    for number in range(9):
        Passkey(user, f"Key {number}")
    assert "Choose another name" in browser.post(OPTIONS, {"name": "KEY 1"}).json()["detail"]
    assert "1 to 60 characters" in browser.post(OPTIONS, {"name": " "}).json()["detail"]
    begun = made(browser, Passkey())
    Passkey(user, "Tenth")
    assert "You can have 10 passkeys" in browser.post(ADD, begun).text
    assert passkeys.passkeys_of(user).count() == 10


def test_adding_and_removing_need_a_recent_sign_in(user):
    browser, kept = with_password(), Passkey(user, "Kept")
    begun = made(browser, Passkey())
    (session := browser.session)["signed_in_at"] -= 15 * 60
    session.save()
    assert browser.post(OPTIONS, {"name": "Laptop"}).status_code == 409
    assert "Sign in again" in browser.post(ADD, begun).text
    assert "Sign in again" in browser.post(f"/settings/sign-ins/passkeys/{kept.row.pk}/remove").text
    assert list(passkeys.passkeys_of(user)) == [kept.row]


def test_only_its_owner_removes_a_passkey_and_then_it_signs_nobody_in(user):
    passkey, other = Passkey(user), Passkey(user, "Phone")
    page = f"/settings/sign-ins/passkeys/{passkey.row.pk}/remove"
    with_password("admin").post(page)
    (browser := with_password()).get(page)
    assert is_in(with_passkey(passkey))
    browser.post(page)
    assert "no longer among yours" in browser.post(page, follow=True).text
    assert recorded("user.passkey_removed") == [{"name": "Laptop", "credential_id": encode(passkey.id)}]
    assert "has been removed" in with_passkey(passkey).reply.text
    assert is_in(with_passkey(other))


def test_a_challenge_serves_once_in_its_own_browser_for_five_minutes(user):
    passkey, browser, other = Passkey(user), visitor(), visitor()
    response = signed(browser, passkey)
    other.post("/accounts/passkey/options")
    assert other.post("/accounts/passkey/", response).status_code == 422
    challenge = browser.session[SIGNING_IN]
    assert browser.post("/accounts/passkey/", response | {"next": "/approvals"})["Location"] == "/approvals"
    (session := other.session)[SIGNING_IN] = challenge  # as a request would see it that began at the same moment
    session.save()
    assert other.post("/accounts/passkey/", response).status_code == 422
    response = signed(other, passkey)
    (session := other.session)[SIGNING_IN] = [session[SIGNING_IN][0], time.time() - 301]
    session.save()
    assert "took over 5 minutes" in other.post("/accounts/passkey/", response).text


def test_a_touch_alone_signs_nobody_in_and_its_owner_sees_the_attempt(user):
    assert not is_in(with_passkey(Passkey(user), flags=PRESENT))
    assert recorded("user.sign_in_failed")[-1]["methods"] == ["passkey"]
    assert "Failed" in words_of(visitor("clerk").get("/settings/sign-ins"))


@pytest.mark.parametrize(("path", "status"), [("/accounts/passkey/options", 200), ("/accounts/passkey/", 422)])
def test_an_address_has_thirty_tries_a_minute(path, status):
    assert [visitor().post(path).status_code for _ in range(31)] == [status] * 30 + [429]


def test_a_deactivated_user_is_refused(user):
    User.objects.filter(pk=user.pk).update(is_active=False)
    assert "has been deactivated" in with_passkey(Passkey(user)).reply.text


def test_a_user_of_an_identity_provider_is_sent_there_even_once_unlinked(user):
    passkey, provider = Passkey(user), IdentityProvider.objects.create(name="company", issuer="https://example.com")
    provider.identity_set.create(user=user, subject="u1")
    assert "only signs tool calls" in with_passkey(passkey).reply.text
    assert "your identity provider does" in visitor("clerk").get("/settings/sign-ins").text
    provider.delete()
    User.objects.filter(pk=user.pk).update(password="!")
    assert not is_in(with_passkey(passkey))
    assert "since your account has no password" in visitor("clerk").get("/settings/sign-ins").text


def test_a_passkey_adds_no_step_to_a_password_and_earns_no_recovery_codes(user):
    Passkey(user)
    browser = with_password()
    assert is_in(browser)
    assert "Set one up first" in browser.post("/accounts/totp/codes/new/").text


def test_a_passkey_neither_meets_the_need_for_an_app_nor_stands_in_for_its_code(site):
    passkey = Passkey(User.objects.get(username="admin"))
    site.apply("[settings]\ntotp_for_admins = true")
    browser = with_passkey(passkey)
    assert not is_in(browser)
    key = enrol(browser)
    browser = with_passkey(passkey)
    assert not is_in(browser)
    assert browser.post("/accounts/code/", signed(browser, passkey))["Location"] == "/accounts/code/"
    browser.post("/accounts/code/", {"code": code_for(key)})
    assert is_in(browser)
    assert recorded("user.signed_in")[-1]["methods"] == ["passkey", "totp"]


def test_turning_the_app_off_ends_its_recovery_codes_and_keeps_the_passkeys(user):
    Passkey(user)
    enrol(browser := with_password())
    browser.post("/accounts/totp/off/")
    assert [each.type for each in Authenticator.objects.all()] == ["webauthn"]


def test_an_administrator_removes_the_passkeys_of_others_and_leaves_their_app(user):
    admin = User.objects.get(username="admin")
    Passkey(user), Passkey(admin)
    enrol(browser := with_password())
    visitor("admin").post(
        "/admin/accounts/user/", {"action": "remove_passkeys", "_selected_action": [user.pk, admin.pk]}
    )
    assert not is_in(browser)
    assert {each.type for each in Authenticator.objects.filter(user=user)} == {"totp", "recovery_codes"}
    assert passkeys.passkeys_of(admin).count() == 1
    assert Entry.objects.get(action="user.passkey_removed").actor == "admin"


def test_the_list_of_users_does_not_take_a_passkey_for_an_app(user):
    Passkey(user)
    assert 'has_totp"><img src="/static/admin/img/icon-no' in (
        page := visitor("admin").get("/admin/accounts/user/").text
    )
    assert 'has_totp"><img src="/static/admin/img/icon-yes' not in page


def test_the_reset_command_removes_passkeys_on_the_record(user):
    passkey = Passkey(user)
    call_command("resettotp", "clerk", stdout=io.StringIO())
    assert not is_in(with_passkey(passkey))
    assert Entry.objects.get(action="user.passkey_removed").actor == "(command line)"


def test_the_export_has_a_passkey_and_erasure_leaves_nothing_of_it(user):
    browser = with_password()
    browser.post(ADD, made(browser, Passkey(), "Blue key"))
    rows = [row for batch in personal_data.all_of(user, User.objects.all()) for row in batch]
    assert [row["kind"] for row in rows if row["type"] == "authenticator"] == ["webauthn"]
    assert "Blue key" in str(rows)
    erasure.erase_user(user)
    assert not Authenticator.objects.exists()
    assert not Entry.objects.filter(content__contains="Blue key").exists()


def test_a_passkey_comes_whole_through_a_backup_and_a_new_secret_key(user, tmp_path):
    passkey, copy = Passkey(user), Server(tmp_path / "copy")
    call_command("backup", tmp_path / "backup", stdout=io.StringIO())
    shutil.copy(settings.DATA_DIR / "secret_key", copy.folder)
    for words in (["restore", tmp_path / "backup"], ["rotatekey"]):
        assert copy.run(*words).returncode == 0
    with closing(sqlite3.connect(copy.folder / "countersign.sqlite3")) as database:
        [(stored,)] = database.execute("SELECT data FROM mfa_authenticator")
    assert json.loads(stored) == passkey.row.data
