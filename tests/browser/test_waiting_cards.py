"""A card keeps what is typed into it, and what a page says of a waiting call stays true."""

import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from chatapp.accounts.models import User
from tests.support.browsing import button
from tests.support.server import until
from tests.support.streams import answer, calls

PASSWORD = "a long enough password"
REFUND = ("refund", {"order_id": "A1", "amount": 900})


def visit_another_conversation(page):
    page.get_by_role("link", name="Other").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Other")
    page.go_back()


def sign_in_again(page):
    user = User.objects.get(username="clerk")
    user.set_password(PASSWORD)
    user.save()
    Session.objects.all().delete()
    page.wait_for_url("**/login/**")
    page.locator("[name=login]").fill("clerk")
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")


@pytest.fixture
def card_page(open_page, server, clerk, model):
    def card_page(**options):
        clerk.chat(title="Other")
        model.script(calls(REFUND), answer())
        page = open_page(server.url, "clerk", **options)
        page.goto(f"/c/{clerk.ask().id}")
        return page

    return card_page


@pytest.mark.parametrize(
    ("leave", "locale", "typed"), [(visit_another_conversation, "pt-BR", "40,50"), (sign_in_again, "en-US", "40.50")]
)
def test_an_edit_is_kept_and_the_old_amount_is_not_offered(card_page, service, check, leave, locale, typed):
    page = card_page(locale=locale)
    page.locator("approval-card .edit").click()
    page.get_by_label("Amount").fill(typed)
    leave(page)
    expect(page.get_by_label("Amount")).to_have_value(typed)
    expect(page.locator(".approve")).to_be_hidden()
    expect(page.get_by_label("Amount")).not_to_be_focused()
    expect(page.locator(".approve-edited")).to_be_enabled()
    check(page, f"edit-kept-{locale}")
    page.locator(".approve-edited").click()
    assert until(lambda: service.requests)[0].body == {"amount": 40.5}


def test_an_edit_that_was_cancelled_is_forgotten_and_a_reason_for_denying_is_kept(card_page):
    page = card_page()
    button(page, "Edit").click()
    page.get_by_label("Amount").fill("40")
    button(page, "Cancel").click()
    visit_another_conversation(page)
    button(page, "Deny…").click()
    page.get_by_label("Reason for denying").fill("A duplicate")
    visit_another_conversation(page)
    expect(page.get_by_label("Reason for denying")).to_have_value("A duplicate")
    expect(page.get_by_label("Reason for denying")).to_be_visible()


@pytest.fixture
def two_groups(open_page, server, site, clerk, model):
    site.apply('[users.lawyer]\ngroups = ["legal"]')
    site.rule("true")
    site.rule("true", name="lawful", approvers="legal")
    model.script(calls(REFUND), answer())
    chat, inbox = clerk.ask().approve(), open_page(server.url, "signer")
    inbox.goto("/approvals")
    return chat, inbox


def test_a_row_that_is_signed_follows_its_call_to_the_end(two_groups, site):
    chat, inbox = two_groups
    button(inbox, "Countersign").click()
    expect(inbox.locator(".over")).to_have_text("Countersigned by signer. It now waits for legal.")
    site.client("lawyer").decide(chat.calls[0], "deny")
    expect(inbox.locator(".over")).to_have_text("Denied by lawyer.")


def test_a_row_whose_outcome_cannot_be_fetched_says_that_and_tries_again(two_groups):
    _chat, inbox = two_groups
    inbox.route(address := re.compile(r"/tool-calls\?id="), lambda route: route.abort())
    button(inbox, "Countersign").click()
    expect(inbox.locator(".over")).to_have_text("What became of it could not be read. This page keeps trying.")
    inbox.unroute(address)
    expect(inbox.locator(".over")).to_contain_text("Countersigned by signer.")


def test_another_branch_says_that_the_waiting_call_must_be_decided_first(page, clerk, model, check):
    model.script(answer("A zebra"), calls(REFUND), answer())
    chat = clerk.ask("Hello")
    first = chat.snapshot()["leaf"]
    chat.post("regenerate").rest()
    page.goto(f"/c/{chat.id}#message-{first}")
    expect(page.locator(".preview-bar")).to_contain_text("go back and decide the call")
    expect(button(page, "Go on from this branch")).to_be_disabled()
    check(page, "preview-while-waiting")
    clerk.decide(chat.calls[0], "deny")
    expect(button(page, "Go on from this branch")).to_be_enabled()
    expect(page.get_by_text("decide the call")).to_be_hidden()
