"""What a user has typed is not lost, and a second click does not land on the next page."""

import json

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from chatapp.accounts.models import User
from chatapp.catalog.models import Tool
from chatapp.permissions.models import Permission
from tests.support.browsing import button


@pytest.fixture
def admin(open_page, server, site):
    return open_page(server.url, "admin")


def test_a_long_number_in_a_description_drops_no_parameter_and_retyping_a_name_keeps_the_focus(admin):
    admin.goto(f"/admin/catalog/tool/{Tool.objects.get(name='refund').pk}/change/")
    admin.get_by_label("What it means").first.fill("Such as 9400111899223197428490")
    button(admin, "Add a parameter").click()
    admin.keyboard.type("note")
    first = admin.get_by_label("Parameter", exact=True).nth(1)
    first.clear()
    first.press_sequentially("notes")  # on the way, it is the last row's name
    expect(first).to_be_focused()
    button(admin, "Save").click()
    expect(admin.get_by_text("was changed successfully")).to_be_visible()
    saved = json.loads(Tool.objects.get(name="refund").parameters)["properties"]
    assert (list(saved), saved["order_id"]["description"]) == (
        ["order_id", "notes", "note"],
        "Such as 9400111899223197428490",
    )


def test_the_grids_unsaved_cells_outlive_a_filter_and_its_headings_stay_in_view(admin, site, check):
    for number in range(20):
        site.tool(f"tool_{number:02}", None)
    admin.goto("/admin/grid/")
    admin.get_by_label("refund · support").select_option("deny")
    admin.get_by_label("tool_19 · finance").hover()
    expect(admin.get_by_role("columnheader", name="finance")).to_be_in_viewport()
    admin.get_by_placeholder("Tool").fill("tool_01")
    button(admin, "Filter").click()
    expect(admin.get_by_label("refund · support")).to_have_count(0)
    admin.get_by_label("tool_01 · everyone").select_option("ask")
    expect(admin.locator(".unsaved-count output")).to_have_text("2")
    check(admin, "grid-unsaved")
    button(admin, "Save").click()
    expect(admin.get_by_text("Permissions changed: 2.")).to_be_visible()
    expect(admin.locator(".unsaved-count")).to_be_hidden()
    assert Permission.objects.get(tool__name="refund").level == "deny"


def test_a_form_asks_before_it_is_left_and_is_filled_in_again_after_a_new_sign_in(admin):
    user = User.objects.get(username="admin")
    admin.goto("/settings/")
    admin.get_by_label("Custom instructions").press_sequentially("Be brief.")
    admin.once("dialog", lambda dialog: dialog.dismiss())
    admin.get_by_role("link", name="Chat").click(no_wait_after=True)
    user.set_password("a long enough password")
    user.save()
    Session.objects.all().delete()
    button(admin, "Save").click()
    expect(admin.get_by_text("so nothing was done")).to_be_visible()
    admin.wait_for_load_state()
    admin.get_by_label("Username").fill("admin")
    admin.get_by_label("Password").fill("a long enough password")
    button(admin, "Sign in").click()
    expect(admin.get_by_label("Custom instructions")).to_have_value("Be brief.")


def test_a_button_that_a_new_page_puts_under_the_pointer_is_inert(admin):
    admin.add_init_script(
        "addEventListener('load', () => { window.held = !!document.querySelector('[data-settling]') })"
    )
    admin.goto(f"/admin/tools/{Tool.objects.get(name='refund').pk}/")
    assert not admin.evaluate("held")
    with admin.expect_navigation():
        button(admin, "Turn off").click()
    assert admin.evaluate("held")


def test_a_token_forms_error_is_in_view(admin):
    admin.set_viewport_size({"width": 375, "height": 500})
    admin.goto("/settings/")
    admin.get_by_label("Name", exact=True).fill("script")
    admin.get_by_label("Read and write").uncheck()
    button(admin, "Make a token").click()
    expect(admin.locator(".errorlist")).to_be_in_viewport()
