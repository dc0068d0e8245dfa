"""An auditor follows a signed payment through the ledger and its transcript, and finds one call among many."""

from playwright.sync_api import expect

from tests.support.browsing import button
from tests.support.payments import Desk
from tests.support.streams import calls


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def test_from_the_ledger_to_a_payment_its_preview_and_its_undo(open_page, server, site, check):
    story, page = Desk(site).play(), open_page(server.url, "reviewer")
    page.goto("/review/tool-calls")
    expect(page.locator("tbody tr")).to_have_count(3)
    for words in ("Preview, which changed", "Comments", "Shown to signers"):
        page.locator("summary", has_text=words).click()
    check(page, "review-ledger-signed")
    link(page, "Undo 2").click()
    expect(page.locator(f"#call-{story.undos[1]}:target")).to_be_in_viewport()
    page.locator(":target").get_by_role("link", name="Original call").click()
    expect(page.locator(f"#call-{story.call}:target")).to_contain_text("deputy (finance) in place of away")
    page.get_by_text("Shown to signers").click()
    check(page, "review-transcript-signed")
    link(page, "Told to the model later").click()
    expect(page.locator(":target")).to_contain_text("The user asked to undo the call")

    link(page, "Tool calls").click()
    page.get_by_label("Kind").select_option("previews")
    button(page, "Show").click()
    expect(page.locator("tbody tr")).to_have_count(len(story.previews))
    link(page, "order").click()
    expect(page.locator(f"#call-{story.previews[-1]}:target")).to_be_in_viewport()
    check(page, "review-transcript-preview")
    page.goto("/usage/tools")
    expect(page.get_by_role("region", name="Previews")).to_contain_text("order")
    check(page, "usage-previews")


def test_one_call_of_a_large_batch_is_found_in_portuguese(open_page, server, clerk, site, model, check):
    site.apply("[settings]\nmax_calls_per_response = 1000\nmax_calls_per_conversation = 2000")
    model.script(calls(*(("refund", {"order_id": f"B{n}x", "amount": 1.5}) for n in range(1000))))
    clerk.ask()
    page = open_page(server.url, "reviewer", locale="pt-BR")
    page.goto("/review/tool-calls?q=B777x")
    link(page, "refund").click()
    expect(page.locator(":target")).to_contain_text("B777x")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator(".entry > .pages").first).to_contain_text("1.000")
    check(page, "review-batch")
    page.locator(".entry > .pages a").last.click()
    expect(page.locator(".call").first).to_contain_text("B800x")
    page.locator(".batch-outcomes .badge").click()
    expect(page.locator("tbody tr")).to_have_count(50)
