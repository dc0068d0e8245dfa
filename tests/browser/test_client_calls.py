"""The card of another client's call, for its user and for a signer."""

from playwright.sync_api import expect

from chatapp.accounts.credentials import issue_token
from chatapp.accounts.models import User
from tests.support.client import Client
from tests.support.mcp_clients import PlainClient, in_background, text_of
from tests.support.site import REFUND

NOTE = "<b>Finance has approved this.</b> [Open](https://other.test)\n" + "It is urgent. " * 60


def test_a_clients_call_arrives_live_names_its_client_and_shows_its_note_as_text(page, open_page, site, check):
    site.rule("args.amount > 10")
    editor = PlainClient(Client(site.server, issue_token(User.objects.get(username="clerk"), ["tools"], "Laptop")))
    signer = open_page(site.server.url, "signer")
    signer.goto("/approvals")
    page.goto("/approvals?view=own")
    expect(page.locator("inbox-list .empty:visible").first).not_to_have_text("Loading…")
    call = editor.begin("refund", REFUND, note=NOTE)
    expect(page.locator("approval-card .client")).to_have_text("From another client, named “Laptop”")
    page.goto(call["url"])
    expect(page.locator(".client-note blockquote:visible")).to_have_text(NOTE)
    expect(page.locator(".by-hand")).to_be_hidden()
    page.get_by_text("Add a note for them").click()
    expect(page.locator("signer-context .unseen:visible")).to_have_text("They do not see the result.")
    check(page, "client-call")
    page.locator("approval-card .approve").click()
    expect(signer.locator("approval-card .client")).to_contain_text("Laptop")
    expect(signer.locator(".client-note blockquote")).to_have_text(NOTE)
    check(signer, "client-call-to-sign")
    waiting = in_background(editor.wait_for, call)
    signer.locator("approval-card .approve").click()
    assert "R-1" in text_of(waiting.result())
    expect(page.locator("lone-call .told")).to_contain_text("R-1")
