"""Coming back to a form, by the Back button or after a new sign-in, loses no input and undoes nobody's change."""

import json

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from chatapp.accounts.models import Group, User
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Settings, Tool
from chatapp.permissions.models import Permission
from tests.support.browsing import button
from tests.support.reviewing import leave_unknown

PASSWORD = "a long enough password"


@pytest.fixture
def admin(open_page, server, site):
    return open_page(server.url, "admin")


@pytest.fixture
def tool_page(admin):
    admin.goto(f"/admin/catalog/tool/{Tool.objects.get(name='refund').pk}/change/")
    return admin


def press(page, name="Save"):
    with page.expect_navigation():
        button(page, name).first.click()


def send_after_the_sign_in_has_ended(page, username="admin", name="Save"):
    user = User.objects.get(username=username)
    user.set_password(PASSWORD)
    user.save()
    Session.objects.all().delete()
    press(page, name)


def sign_in_again(page, username="admin"):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def levels():
    return {each.subject: each.level for each in Permission.objects.filter(tool__name="refund")}


def asks_before_leaving(page):
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.goto("/admin/")
    return asked == ["beforeunload"]


def test_back_does_not_turn_all_tools_on_again(admin, site):
    site.apply("[settings]\ntools_enabled = false")
    admin.goto("/admin/catalog/settings/1/change/")
    admin.locator("#id_tools_enabled").check()
    press(admin)
    site.apply("[settings]\ntools_enabled = false")
    admin.go_back()
    admin.locator("#id_approval_hours").fill("12")
    press(admin)
    assert Settings.objects.get().approval_hours == 12
    assert not Settings.objects.get().tools_enabled


def test_back_lifts_no_denial_in_the_grid(admin, site):
    admin.goto("/admin/grid/")
    admin.get_by_label("refund · support").select_option("allow")
    press(admin)
    site.permit("refund", "deny", group="support")
    admin.go_back()
    admin.get_by_label("refund · finance").select_option("ask")
    press(admin)
    assert levels() == {"group support": "deny", "group finance": "ask"}


def test_a_level_is_not_put_back_into_another_groups_row(tool_page, site, check):
    tool_page.locator("#id_permission_set-0-level").select_option("allow")
    send_after_the_sign_in_has_ended(tool_page)
    Permission.objects.filter(tool__name="refund").delete()
    site.permit("refund", "deny", group="finance")
    sign_in_again(tool_page)
    expect(tool_page.locator("#id_permission_set-0-level")).to_have_value("deny")
    expect(tool_page.locator(".not-refilled")).to_contain_text("Group: support; Level: allow: runs unasked")
    check(tool_page, "not-refilled")


def test_a_level_that_is_put_back_follows_its_row_and_replaces_no_newer_denial_unasked(admin, site):
    site.permit("refund", "ask", group="finance")
    admin.goto(f"/admin/catalog/tool/{Tool.objects.get(name='refund').pk}/change/")
    admin.locator("#id_permission_set-1-level").select_option("allow")
    send_after_the_sign_in_has_ended(admin)
    Permission.objects.filter(group__name="support").delete()
    site.permit("refund", "deny", group="finance")
    sign_in_again(admin)
    expect(admin.locator("#id_permission_set-0-level")).to_have_value("allow")
    press(admin)
    expect(admin.get_by_text("Someone has changed this to “deny: never”")).to_be_visible()
    assert levels() == {"group finance": "deny"}


def test_a_finding_is_not_put_back_into_another_calls_form(open_page, server, site, clerk, check):
    for _ in range(2):
        leave_unknown(clerk, site)
    page = open_page(server.url, "reviewer")
    page.goto("/review/attention")
    meant = page.locator("form.write [name=call]").first.input_value()
    page.locator("form.write textarea").first.fill("The bank has paid it")
    send_after_the_sign_in_has_ended(page, "reviewer", "It was done")
    ToolCall.objects.filter(pk=meant).update(settlement="not_done")
    sign_in_again(page, "reviewer")
    expect(page.locator("form.write textarea")).to_have_value("")
    expect(page.locator(".not-refilled")).to_contain_text("The bank has paid it")
    check(page, "finding-not-refilled")


@pytest.mark.parametrize("after_an_error", [False, True])
def test_an_added_row_and_a_parameters_description_outlive_a_sign_in(tool_page, after_an_error):
    tool_page.get_by_label("What it means").first.fill("The order's number")
    button(tool_page, "Add another Permission").click()
    tool_page.locator("#id_permission_set-1-group").select_option(label="finance")
    tool_page.locator("#id_permission_set-1-level").select_option("deny")
    if after_an_error:
        tool_page.locator("#id_name").fill("")
        press(tool_page)
        tool_page.locator("#id_name").fill("refund")
    send_after_the_sign_in_has_ended(tool_page)
    sign_in_again(tool_page)
    expect(tool_page.get_by_label("What it means").first).to_have_value("The order's number")
    expect(tool_page.locator("#id_permission_set-1-level")).to_have_value("deny")
    press(tool_page)
    assert levels() == {"group support": "ask", "group finance": "deny"}
    properties = json.loads(Tool.objects.get(name="refund").parameters)["properties"]
    assert properties["order_id"]["description"] == "The order's number"


def test_an_added_row_whose_group_has_gone_does_not_come_back_as_everyones(tool_page):
    button(tool_page, "Add another Permission").click()
    tool_page.locator("#id_permission_set-1-group").select_option(label="finance")
    tool_page.locator("#id_permission_set-1-level").select_option("allow")
    send_after_the_sign_in_has_ended(tool_page)
    Group.objects.get(name="finance").delete()
    sign_in_again(tool_page)
    expect(tool_page.locator(".not-refilled")).to_contain_text("Group: finance")
    press(tool_page)
    assert levels() == {"group support": "ask"}


def test_chosen_groups_outlive_a_sign_in_and_are_not_left_unasked(admin):
    page = f"/admin/accounts/user/{User.objects.get(username='clerk').pk}/change/"
    admin.goto(page)
    admin.locator("#id_groups_from").select_option(label="finance")
    admin.locator("#id_groups_add").click()
    send_after_the_sign_in_has_ended(admin)
    sign_in_again(admin)
    expect(admin.locator("#id_groups_to option")).to_have_text(["finance", "support"])
    assert asks_before_leaving(admin)


def test_a_form_that_is_only_looked_at_is_left_unasked(admin):
    admin.goto(f"/admin/accounts/user/{User.objects.get(username='clerk').pk}/change/")
    admin.locator("#id_groups_from option", has_text="finance").click()
    assert not asks_before_leaving(admin)


@pytest.mark.parametrize(
    ("when", "name"), [("args.amout > 5", "Save"), ("args.amount > 5", "Count the calls that it would have changed")]
)
def test_a_form_that_has_come_back_unsaved_asks_before_it_is_left(admin, when, name):
    admin.goto("/admin/permissions/rule/add/")
    admin.locator("#id_name").fill("big")
    admin.locator("#id_tool").select_option(label="refund")
    admin.locator("#id_when").fill(when)
    press(admin, name)
    admin.get_by_role("heading", name="Examples").click()  # a browser asks only on a page that its user has touched
    assert asks_before_leaving(admin)
