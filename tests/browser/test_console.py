"""An administrator connects a system, and invites someone to use it."""

import importlib.util
import json
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from chatapp.accounts.models import User
from chatapp.catalog.models import Tool
from tests.support.browsing import button

KEY = "the-shops-own-key"


@pytest.fixture
def shop(tmp_path):
    spec = importlib.util.spec_from_file_location("shop", Path(__file__).parents[2] / "examples/order-desk/shop.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    with module.Shop(0, KEY, tmp_path / "shop.sqlite3") as shop:
        threading.Thread(target=shop.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{shop.server_port}"
        shop.shutdown()


@pytest.fixture
def admin(open_page, server, site):
    page = open_page(server.url, "admin")
    page.goto("/admin/")
    return page


def test_from_the_shops_address_to_a_permitted_and_tried_tool(admin, shop):
    admin.get_by_role("link", name="OpenAPI service").click()
    admin.get_by_label("Name:").fill("shop")
    admin.get_by_label("Document URL").fill(f"{shop}/openapi.json")
    admin.get_by_label("Shared secret").fill(KEY)
    button(admin, "Save and read its tools").click()
    admin.wait_for_load_state()
    admin.get_by_label("Filter", exact=True).fill("look_up")
    expect(admin.get_by_label("price_shipping")).to_be_hidden()
    admin.get_by_label("Tick all that are shown").check()
    button(admin, "Import and permit the ticked ones").click()
    admin.get_by_role("link", name="Try it").click()
    expect(admin.locator(".seen")).to_contain_text('"name": "shop_look_up_order"')
    admin.get_by_label("Order id").fill("A1001")
    button(admin, "Try it").click()
    expect(button(admin, "Approve")).to_be_visible()
    admin.get_by_role("link", name="Approvals").click()
    admin.get_by_role("link", name="Look up order · A1001").click()
    button(admin, "Approve").click()
    expect(admin.locator(".call .status")).to_contain_text("approved by you")
    expect(admin.locator(".told")).to_contain_text("left_to_refund")
    expect(admin.locator(".told")).to_be_visible()
    admin.goto("/admin/")
    assert list(Tool.objects.filter(toolset__name="shop").values_list("name", flat=True)) == ["shop_look_up_order"]


def test_parameters_are_edited_without_json_and_keep_what_the_table_does_not_show(admin, site):
    limited = {"type": "object", "properties": {"order_id": {"type": "string", "maxLength": 9}, "old": {}}}
    site.tool("refund", parameters=limited | {"required": ["order_id"]})
    admin.goto(f"/admin/catalog/tool/{Tool.objects.get(name='refund').pk}/change/")
    admin.get_by_label("What it means").first.fill("Such as A1")
    button(admin, "Remove").last.click()
    button(admin, "Add a parameter").click()
    admin.keyboard.type("amount")
    admin.get_by_label("Kind of value").last.select_option("number")
    admin.get_by_label("Bound headers").fill("X-User : Username\r\n")
    button(admin, "Save").click()
    expect(admin.get_by_text("was changed successfully")).to_be_visible()
    tool = Tool.objects.get(name="refund")
    assert (tool.bound_headers, json.loads(tool.parameters)) == (
        {"X-User": "username"},
        {
            "type": "object",
            "properties": {
                "order_id": {"type": "string", "maxLength": 9, "description": "Such as A1"},
                "amount": {"type": "number"},
            },
            "required": ["order_id", "amount"],
        },
    )


def test_an_invitation_works_once_and_a_newer_one_ends_it(admin, open_page, server):
    def invite(name):
        admin.goto("/admin/accounts/user/")
        admin.get_by_role("link", name="Invite by link").click()
        admin.get_by_label("Username").fill(name)
        admin.get_by_label("support").check()
        button(admin, "Make the link").click()
        return admin.locator(".secret")

    expect(invite("clerk2")).to_be_visible()
    old, guest = admin.locator(".secret").inner_text(), open_page(server.url)
    with admin.expect_navigation():
        button(admin, "Make a new link for clerk2").click()
    new = admin.locator(".secret").inner_text()
    guest.goto(old)
    expect(guest.get_by_text("out of date")).to_be_visible()
    guest.goto(new)
    for field in guest.locator("[type=password]").all():
        field.fill("a long first password")
    button(guest, "Start").click()
    expect(guest.get_by_label("Message", exact=True)).to_be_visible()
    assert [group.name for group in User.objects.get(username="clerk2").groups.all()] == ["support"]
    guest.goto(new)
    expect(guest.get_by_text("out of date")).to_be_visible()
    invite("clerk2")
    expect(admin.locator(".errorlist").first).to_contain_text("exists")


def test_on_a_phone_the_first_page_leads_to_the_others_and_repeats_no_id(admin, check):
    ids = admin.locator("[id]").evaluate_all("all => all.map(({id}) => id)")
    assert len(ids) == len(set(ids))
    check(admin, "admin-home")
    admin.set_viewport_size({"width": 375, "height": 667})
    admin.get_by_role("button", name="Administration").click()
    admin.locator(".model-group .addlink").click()
    expect(admin.get_by_role("heading", level=1)).to_have_text("Add group")
