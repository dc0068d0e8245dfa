import json

from playwright.sync_api import expect

from tests.support.browsing import button, say
from tests.support.documents import pdf, png
from tests.support.streams import answer, calls


def cite(seen):
    [passage] = json.loads(seen.body["messages"][-1]["content"])["passages"]
    return answer(f"Within 14 days ([the policy]({passage['link']})).")


def test_an_uploaded_document_is_asked_about_and_its_citation_opens_at_the_passage(
    open_page, page, server, site, model, check
):
    admin = open_page(server.url, "admin")
    admin.goto("/admin/catalog/toolset/add/")
    admin.get_by_role("link", name="Documents").click()
    expect(admin.get_by_label("Embedding model")).to_be_visible()
    admin.get_by_label("Name:").fill("handbook")
    button(admin, "Save and read its tools").click()
    policy = pdf("Welcome.", "Nothing else is new this year. " * 240 + "Refunds are paid within 14 days.", "The end.")
    files = {"policy.pdf": policy, "photo.png": png(), "large.png": png() + bytes(5 * 2**20)}
    admin.get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files.items()]
    )
    button(admin, "Upload").click()
    expect(admin.locator("#indexing")).to_contain_text("Ready: 1. Waiting: 0. Could not be read: 2.")
    expect(admin.get_by_role("row", name="policy.pdf")).to_contain_text("3 pages")
    expect(admin.get_by_role("row", name="photo.png")).to_contain_text("no text to search")
    check(admin, "documents")
    site.permit("handbook_search", "allow")
    site.permit("handbook_read", "allow")

    model.script(calls(("handbook_search", {"query": "refund"})), cite)
    say(page, "When is a refund paid?")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="the policy").click()
    cited = opened.value
    expect(cited.locator("mark")).to_contain_text("Refunds are paid within 14 days.")
    expect(cited.locator("mark")).to_be_focused()
    expect(cited.locator("mark")).to_be_in_viewport()
    expect(cited.get_by_text("Page 2 of 3")).to_be_visible()
    assert page.locator(".sources a").evaluate("link => link.href") == cited.url
    check(cited, "citation")
    with cited.expect_download() as download:
        cited.get_by_role("link", name="Download the original").click()
    assert download.value.path().read_bytes() == policy
    cited.get_by_role("link", name="Next page").click()
    expect(cited.get_by_role("article")).to_contain_text("The end.")
