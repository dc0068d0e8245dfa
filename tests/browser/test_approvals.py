"""Editing, standing approvals and withdrawing, as a user does them."""

import threading

from playwright.sync_api import expect

from tests.support.browsing import button, say
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text

PARCEL = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string"},
        "quantity": {"type": "integer", "minimum": 1},
        "serial": {"type": "integer"},
        "speed": {"enum": ["standard", "express"]},
        "insured": {"type": "boolean"},
        "address": {"type": "object", "properties": {"city": {"type": "string"}}},
        "note": {"type": "string"},
    },
    "required": ["order_id", "quantity"],
}


def test_a_call_is_edited_in_a_form_and_the_card_shows_what_changed(page, site, model, service):
    site.tool("ship", parameters=PARCEL)
    asked = {"order_id": "A1", "quantity": 10, "serial": 2**53 + 1, "speed": "standard", "address": {"city": "Oslo"}}
    model.script(calls(("ship", asked)), answer())
    say(page)
    button(page, "Edit").click()
    for wrong, reason in [("five", "Give a number"), ("0", "must be at least 1")]:
        page.get_by_label("Quantity").fill(wrong)
        expect(page.locator("approval-card .misread")).to_contain_text(reason)
    page.get_by_label("Quantity").fill("1")
    page.get_by_label("Speed").select_option(label="express")
    page.get_by_label("Insured").select_option(label="true")
    page.get_by_label("Address").fill('{"city": "Bergen"}')
    button(page, "Approve as edited").click()
    page.get_by_text("edited and approved by you").click()
    expect(page.locator("tool-call dd").nth(1)).to_have_text("10→ 1")
    edited = {"quantity": 1, "serial": 2**53 + 1, "speed": "express", "address": {"city": "Bergen"}, "insured": True}
    assert [seen.body for seen in service.requests] == [edited]


def test_a_standing_approval_is_given_on_the_card_and_revoked_in_settings(page, site, model):
    site.tool("lookup", method="GET")
    site.apply('[[budgets]]\nuser = "clerk"\ntokens = 1000')
    model.script(calls(("lookup", REFUND)), calls(("lookup", REFUND)), answer())
    say(page)
    page.get_by_label("Next time").select_option("30d any")
    button(page, "Approve").click()
    expect(page.locator(".prose").get_by_text("Done.")).to_be_visible()
    page.get_by_text("520 tokens left").click()
    expect(page.get_by_role("row", name="Refund ask")).to_contain_text("must approve each")
    button(page.get_by_role("row", name="any arguments"), "Revoke").click()
    expect(page.get_by_text("None. On a card")).to_be_visible()


def test_a_call_that_awaits_a_signature_outlives_a_new_message_and_stop_and_can_be_withdrawn(page, site, model):
    site.rule("true")
    model.script(calls(("refund", REFUND)), stream(text("Hm"), threading.Event(), finish()))
    say(page)
    button(page, "Approve and send to finance").click()
    expect(page.get_by_placeholder("Go on while the signers decide")).to_be_visible()
    say(page, "Meanwhile")
    expect(page.get_by_text("Hm")).to_be_visible()
    button(page, "Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    expect(page.locator("tool-call")).to_have_attribute("data-status", "awaiting_countersign")
    button(page, "Withdraw").click()
    expect(page.locator("tool-call")).to_have_attribute("data-status", "cancelled")
