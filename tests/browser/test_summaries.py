"""The summary of what no longer fits a model's context."""

from threading import Event

from playwright.sync_api import expect

from tests.support.browsing import button, say
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text

SUMMARY = "The user asked for a refund on order A1, and then denied it.\n<b>They want to see the invoice first.</b>"


def test_the_page_says_that_it_sums_up_and_shows_the_summary_where_the_context_begins(page, site, model, check):
    site.tool("lookup", "allow", method="GET")
    model.script(calls(("lookup", REFUND), ("refund", REFUND)), answer("Nothing was refunded. " * 40))
    say(page)
    button(page, "Deny…").click()
    button(page, "Deny").click()
    expect(page.locator(".prose").get_by_text("Nothing was refunded.")).to_be_visible()
    model.script(json_response({"error": {"code": "1261"}}, 400), answer("Here is the invoice."))
    model.summaries.append(stream(Event(), text(SUMMARY), finish()))
    say(page, "Show me the invoice.")
    expect(page.get_by_role("status").filter(has_text="Summing up earlier messages")).to_be_visible()
    check(page, "summing-up")
    until(lambda: model.held)
    model.release()
    expect(page.locator(".prose").get_by_text("Here is the invoice.")).to_be_visible()

    page.reload()
    button(page, "Show what it is told").click()
    mark = page.locator("trim-mark")
    expect(page.locator("trim-mark + user-message .bubble")).to_have_text("Show me the invoice.")
    expect(mark.get_by_text("<b>They want to see the invoice first.</b>")).to_be_visible()
    expect(mark.get_by_text("It draws on untrusted content")).to_be_visible()
    expect(mark.locator("li .outcome")).to_have_text(["succeeded", "denied"])
    check(page, "summary")
