from playwright.sync_api import expect

from chatapp.catalog.models import Toolset
from tests.chatapp.test_toolsets import document


def test_a_refused_form_names_the_file_that_it_keeps_and_a_kept_secret_can_be_discarded(
    open_page, server, service, check
):
    admin = open_page(server.url, "admin")
    admin.goto("/admin/catalog/toolset/add/?kind=openapi")
    admin.get_by_label("Name").first.fill("shop!")
    upload = {"name": "shop.json", "mimeType": "application/json", "buffer": document(service.url).encode()}
    admin.get_by_label("Or a file").set_input_files(upload)
    admin.get_by_label("Shared secret").fill("not-meant-for-the-shop")
    admin.locator("[name=_save]").click()
    expect(admin.get_by_text("The file “shop.json” is kept.")).to_be_visible()
    check(admin, "kept-file")
    admin.get_by_label("Name").first.fill("shop")
    admin.locator(".field-key").get_by_label("Discard it").check()
    admin.locator("[name=_save]").click()
    expect(admin.get_by_text("POST /refunds")).to_be_visible()
    assert Toolset.objects.values_list("openapi", "secret").get(name="shop") == ("(shop.json)", "")
