"""Three hundred refunds from a sheet, with no figure retyped, and one signature."""

from playwright.sync_api import expect

from tests.support.browsing import button, say
from tests.support.data import code
from tests.support.documents import xlsx
from tests.support.streams import answer

OWED = {f"{number:05}": number + 0.25 for number in range(1, 301)}
CODE = """for row in rows("march.xlsx"):
    propose("refund", {"order_id": row["Order"], "amount": row["Refund"]})"""


def test_a_sheet_becomes_one_batch_that_shows_its_code_and_is_signed_once(page, open_page, site, model, service, check):
    site.permit("run_python", "allow")
    site.rule("true", name="refunds")
    sheet = xlsx([["Refunds for March"], [], ["Order", "Refund"], *map(list, OWED.items())])
    page.locator("input[type=file]").set_input_files({"name": "march.xlsx", "mimeType": "", "buffer": sheet})
    expect(page.locator("attachment-tray a")).to_be_visible()
    model.script(code(CODE), answer("All 300 are refunded."))
    say(page, "Refund each row of this sheet.")
    card = page.get_by_role("group", name="Refund · 300 calls")
    card.get_by_text("Proposed by code that read march.xlsx").click()
    expect(card.locator(".proposing-code pre")).to_have_text(CODE)
    expect(card.locator(".reading-notes")).to_contain_text("Refunds for March")
    check(page, "proposed")
    button(card, "Approve 300 and send to finance · Amount 45,225.00").click()

    signer = open_page(site.server.url, "signer")
    signer.goto("/approvals")
    signer.get_by_text("Proposed by code that read march.xlsx").click()
    expect(signer.locator(".proposing-code pre")).to_have_text(CODE)
    check(signer, "proposed-to-sign")
    assert service.requests == []
    button(signer, "Countersign 300 · Amount 45,225.00").click()
    expect(page.locator(".prose").get_by_text("All 300 are refunded.")).to_be_visible(timeout=60_000)
    assert sorted((seen.path, seen.body["amount"]) for seen in service.requests) == [
        (f"/orders/{order}/refund", amount) for order, amount in OWED.items()
    ]
    assert '{"succeeded": 300}' in model.results()[0]
