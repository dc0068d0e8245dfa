"""Adding a passkey, signing in with it and removing it, with Chromium's virtual authenticator."""

import re

import pytest
from playwright.sync_api import expect

from chatapp.accounts.models import User
from tests.support.identity import ISSUER_WARNINGS, Issuer
from tests.support.passkeys import add_virtual_authenticator, on_localhost

pytestmark = pytest.mark.filterwarnings(*ISSUER_WARNINGS)
PASSWORD = "a long enough password"


def press(page, name, role="button"):
    page.wait_for_load_state()
    page.get_by_role(role, name=name, exact=True).click()


def arrive(page, heading):
    expect(page.get_by_role("heading", name=heading, level=1)).to_be_visible()
    page.wait_for_load_state()


def add(page, name):
    arrive(page, "Add a passkey")
    page.get_by_label("Name").fill(name)
    press(page, "Add a passkey")


def test_a_user_adds_a_passkey_signs_in_with_it_and_removes_it(open_page, server, site, check):
    (user := User.objects.get(username="signer")).set_password(PASSWORD)
    user.save()
    page = open_page(on_localhost(server.url), "signer")
    device = add_virtual_authenticator(page)
    page.goto("/settings/sign-ins")
    press(page, "Add a passkey", "link")
    press(page, "Sign in again")
    page.get_by_label("Username").fill("signer")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    add(page, "Work laptop")
    expect(page.get_by_text("not used yet")).to_be_visible()
    press(page, "Add a passkey", "link")
    add(page, "work laptop")
    expect(page.get_by_role("alert")).to_contain_text("Choose another name")
    add(page, "The same device")
    expect(page.get_by_role("alert")).to_contain_text("already has one of your passkeys")
    check(page, "add-passkey")

    page.context.clear_cookies()
    page.goto("/settings/sign-ins")
    device("setResponseOverrideBits", isBadUV=True)
    press(page, "Use a passkey")
    arrive(page, "You were not signed in")
    press(page, "Try again", "link")
    device("setResponseOverrideBits", isBadUV=False)
    arrive(page, "Sign in")
    page.goto("/settings/sign-ins")
    press(page, "Use a passkey")
    expect(page.get_by_text("last used")).to_be_visible()
    check(page, "passkeys")
    press(page, "Remove Work laptop", "link")
    arrive(page, "Remove a passkey")
    check(page, "remove-passkey")
    press(page, "Remove")
    expect(page.get_by_role("status")).to_have_text("The passkey “Work laptop” has been removed.")


def test_a_user_of_an_identity_provider_adds_a_passkey_that_does_not_sign_them_in(open_page, server, site):
    page = open_page(origin := on_localhost(server.url))
    add_virtual_authenticator(page)
    page.route(re.compile("^https:"), lambda route: route.abort())  # the provider's page names a CDN
    with Issuer() as issuer:
        issuer.register(site, origin)
        issuer.knows("u1", preferred_username="ada", groups=["finance"])
        page.goto("/settings/sign-ins/passkeys/add")
        press(page, "Continue with Company")
        page.get_by_placeholder("sub").fill("u1")
        press(page, "Authorize")
        add(page, "Phone")
    expect(page.get_by_text("not used yet")).to_be_visible()
    page.context.clear_cookies()
    page.goto("/")
    press(page, "Use a passkey")
    expect(page.get_by_text("Your passkey only signs tool calls.")).to_be_visible()


def test_at_an_ip_address_the_button_names_localhost(open_page, server, site, check):
    page = open_page(server.url)
    page.goto("/")
    press(page, "Use a passkey")
    expect(page.get_by_role("alert")).to_contain_text(f"Open http://localhost:{server.port},")
    check(page, "passkey-at-ip")
