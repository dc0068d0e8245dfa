import re
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from playwright.sync_api import expect

from chatapp.accounts.models import Group, IdentityProvider
from tests.support.identity import ISSUER_WARNINGS, Issuer, code_for
from tests.support.peers import Service, json_response

pytestmark = pytest.mark.filterwarnings(*ISSUER_WARNINGS)


def test_a_signer_comes_through_the_identity_provider_enrols_and_returns_with_a_code(open_page, server, site, check):
    def sign_in(subject):
        page.get_by_role("button", name="Continue with Company").click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()

    def arrive(heading):
        expect(page.get_by_role("heading", name=heading, level=1)).to_be_visible()
        page.wait_for_load_state()
        check(page, heading)

    site.rule("args.amount > 500")
    site.apply("[settings]\ntotp_for_signers = true")
    page = open_page(server.url)
    page.route(re.compile("^https:"), lambda route: route.abort())  # the provider's page names a CDN
    with Issuer() as issuer:
        issuer.register(site, server.url)
        issuer.knows("u1", preferred_username="ada", groups=["finance"])
        issuer.knows("u2", preferred_username="admin")
        page.goto("/")
        arrive("Sign in")
        sign_in("u2")
        arrive("You were not signed in")
        page.get_by_role("link", name="Try again").click()
        sign_in("u1")
        arrive("Set up an authenticator app")
        key = page.locator(".key").inner_text()
        page.get_by_label("Authenticator code").fill(code_for(key))
        page.get_by_role("button", name="Turn on").click()
        arrive("Recovery codes")
        page.context.clear_cookies()
        page.goto("/settings/sign-ins")
        sign_in("u1")
        arrive("Enter your code")
    page.get_by_label("Code").fill(code_for(key))
    page.get_by_role("button", name="Sign in").click()
    arrive("Your sign-ins")
    expect(page.get_by_text("company, authenticator app")).to_be_visible()
    page.get_by_role("button", name="Sign out everywhere else").click()
    expect(page.get_by_role("main").get_by_role("button", name="Sign out", exact=True)).to_have_count(0)
    [key] = [each["value"] for each in page.context.cookies() if each["name"] == "countersign_session"]
    assert Session.objects.get(pk=key).expire_date < timezone.now() + timedelta(hours=10)  # also after a second step


def test_an_administrator_tests_a_provider_and_a_webhook(open_page, server, site, check, monkeypatch):
    page = open_page(server.url, "admin")
    page.route(re.compile("^https:"), lambda route: route.abort())
    with Issuer() as issuer:
        issuer.register(site, server.url, 'preset = "entra"')
        issuer.knows("u1", preferred_username="ada", groups=["finance", "3f2a9c1e-0000-4000-8000-00000000000a"])
        page.goto(f"/admin/accounts/identityprovider/{IdentityProvider.objects.get().pk}/change/")
        check(page, "identity provider")
        page.get_by_role("button", name="Test sign-in").click()
        page.get_by_placeholder("sub").fill("u1")
        page.get_by_role("button", name="Authorize").click()
        expect(page.get_by_text("These IDs are mapped to no group: 3f2a9c1e")).to_be_visible()
        check(page, "test sign-in")
    with Service() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        site.apply('[groups.finance]\nwebhook_url_env = "HOOK"\nwebhook_format = "wecom"')
        hook.script(json_response({"errcode": 93000, "errmsg": "invalid webhook url"}))
        page.goto(f"/admin/accounts/group/{Group.objects.get(name='finance').pk}/change/")
        page.get_by_role("button", name="Test the webhook").click()
        expect(page.get_by_text("invalid webhook url")).to_be_visible()
        expect(page.get_by_text("One is stored, and gets the format “WeCom”.")).to_be_visible()
        check(page, "group")
