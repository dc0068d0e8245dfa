from playwright.sync_api import expect


def test_a_document_that_is_too_large_gets_a_page_that_names_the_limit(open_page, server, check):
    page = open_page(server.url, "admin")
    page.goto("/admin/catalog/toolset/add/?kind=openapi")
    page.get_by_label("Name").fill("shop")
    document = {"name": "openapi.json", "mimeType": "application/json", "buffer": bytes(5 * 2**20)}
    page.get_by_label("Or a file").set_input_files(document)
    page.locator("[name=_save]").click()
    expect(page.get_by_role("main")).to_contain_text("The form is larger than 4 MiB, so nothing was saved. Go back")
    check(page, "form-too-large")
    page.go_back()
    expect(page.get_by_label("Name")).to_have_value("shop")
