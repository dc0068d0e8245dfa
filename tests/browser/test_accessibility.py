"""axe, and a check that nothing is wider than a phone, on every page and in every state of the chat page."""

from playwright.sync_api import expect

from tests.support import documents
from tests.support.browsing import button, say
from tests.support.peers import DROP, json_response
from tests.support.seeding import REPLY
from tests.support.site import REFUND
from tests.support.streams import answer, calls, stream, text


def test_the_chat_page(furnished, page, site, model, service, check):
    button(page, "Order desk").click()
    check(page, "welcome")
    service.script(
        json_response({"receipt": "R-1", "lines": [{"item": "Lamp", "price": 20}, {"item": "Bulb", "price": 2}]})
    )
    reply = REPLY.format(n=1) + "\n| Item | Price |\n|-|-|\n| Lamp | $20 |\n\n$$t = \\sum_{i=1}^n \\frac{p_i}{2}$$"
    model.script(calls(("refund", REFUND)), stream(text("Half"), DROP), answer(reply))
    files = {"box.png": documents.png(), "invoice.pdf": documents.pdf("Invoice")}
    page.locator("[type=file]").set_input_files([{"name": n, "mimeType": "", "buffer": b} for n, b in files.items()])
    expect(page.locator("attachment-tray a[href]")).to_have_count(2)
    check(page, "draft")
    say(page)
    expect(button(page, "Approve")).to_be_visible()
    check(page, "card")
    button(page, "Edit").click()
    expect(button(page, "Approve as edited")).to_be_visible()
    check(page, "card-editing")
    button(page, "Approve as edited").click()
    page.locator("tool-call .call summary").click()
    expect(button(page, "Retry")).to_be_visible()
    check(page, "result")
    button(page, "Retry").click()
    expect(button(page, "Regenerate")).to_be_visible()
    check(page, "reply")
    for name in ("Edit message", "Bad reply", "More", "Tools 1", "JSON"):
        button(page, name).click()
        expect(page.locator("dialog[open], message-editor")).to_be_visible()
        check(page, name)
        page.keyboard.press("Escape")
    page.keyboard.press("Control+/")
    check(page, "shortcuts")
    page.keyboard.press("Escape")
    page.keyboard.press("Control+k")
    page.keyboard.type("carrier")
    expect(page.locator("search-dialog mark")).to_be_visible()
    check(page, "search")
    model.script(calls(("refund", REFUND | {"amount": 900})))
    site.client("colleague").ask().approve()
    page.goto("/approvals")
    expect(button(page, "Countersign")).to_be_visible()
    check(page, "approvals")


def test_the_other_pages(furnished, page, open_page, server, clerk, model, check):
    model.script(calls(("refund", REFUND)), answer(REPLY.format(n=1)))
    chat = clerk.ask().approve().rest()
    for path in (
        "/settings/",
        "/accounts/password/",
        "/accounts/logout/",
        "/nowhere",
        "/review/",
        f"/review/{chat.id}",
    ):
        page.goto(path)
        check(page, path.replace(chat.id, "transcript"))
    stranger = open_page(server.url)
    for path in ("/accounts/login/", "/invitation/a/b/"):
        stranger.goto(path)
        check(stranger, path)
