"""An administrator sets a preview and an undo, and a signer names a delegate."""

import json
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from chatapp.accounts.models import User
from chatapp.console.accounts.delegates import today
from tests.support.browsing import button
from tests.support.client import next_frame
from tests.support.linking import LINKS, ORDER_RECORD, add_tools, tool
from tests.support.peers import json_response
from tests.support.site import REFUND
from tests.support.streams import calls


@pytest.fixture
def admin(open_page, server, site):
    add_tools(site)
    site.permit("look_up", "allow", user="admin")
    page = open_page(server.url, "admin")
    page.goto(f"/admin/tools/{tool().pk}/")
    return page


def pick(page, link, name):
    page.get_by_role("link", name=link).click()
    page.get_by_label("Tool:").select_option(label=name)
    button(page, "Choose").click()


def test_a_preview_is_picked_matched_tried_and_saved_and_a_card_gets_it(admin, site, service, clerk, model, check):
    site.permit("look_up", "ask", user="colleague")
    service.script(json_response(ORDER_RECORD), json_response(ORDER_RECORD))
    pick(admin, "Set a preview", "look_up")
    expect(admin.get_by_label("order_id", exact=True)).to_have_value("args.order_id")
    expect(admin.get_by_label("CEL for view")).to_be_hidden()
    admin.get_by_label("view", exact=True).select_option(label="Write CEL…")
    admin.get_by_label("CEL for view").fill("'full'")
    admin.get_by_label("Order id").fill("A7")
    admin.keyboard.press("Enter")
    expect(admin.locator("#trial")).to_contain_text("Ada <b>")
    admin.get_by_label("total: 120").check()
    admin.get_by_label("refunded: 15").check()
    button(admin, "Show the card with these fields").click()
    expect(admin.locator("#trial dd")).to_have_text(["120", "15"])
    check(admin, "admin-preview-tried")
    assert [each.path for each in service.requests] == ["/orders/A7/look_up?view=full"]
    button(admin, "Save").click()
    expect(admin.get_by_text("The preview is saved.")).to_be_visible()
    check(admin, "admin-tool-with-preview")
    model.script(calls(("refund", REFUND)))
    assert json.loads(clerk.ask().calls[0]["preview"]["result"]) == {"total": 120, "refunded": 15}


def test_an_undo_is_matched_to_a_result_tried_saved_and_removed(admin, service, check):
    pick(admin, "Set an undo", "void")
    button(admin, "Save").click()
    expect(admin.locator(".errorlist")).to_contain_text("void also needs “refund_id”")
    check(admin, "admin-undo-refused")
    admin.get_by_label("Amount:").fill("20")
    admin.get_by_label("Result:").fill('{"id": "R-17"}')
    button(admin, "List the fields of this result").click()
    admin.get_by_label("refund_id", exact=True).select_option("result.id")
    button(admin, "Try it").click()
    expect(admin.locator("#trial dd")).to_have_text(["20", "R-17"])
    check(admin, "admin-undo-tried")
    button(admin, "Save").click()
    admin.get_by_role("link", name="Change or try the undo").click()
    expect(button(admin, "Save")).to_be_visible()
    admin.get_by_label("Tool:").select_option(label="look_up")
    expect(button(admin, "Save")).to_be_hidden()
    button(admin, "Remove the undo").click()
    expect(admin.get_by_text("It has no undo.")).to_be_visible()
    assert service.requests == []


def test_an_example_amount_is_read_in_the_administrators_language(admin, open_page, server, site):
    site.apply(LINKS.replace('"result.id"', '"result.id", amount = "args.amount * 2"'))
    page = open_page(server.url, "admin", locale="pt-BR")
    page.goto(f"/admin/tools/{tool().pk}/undo/")
    page.locator("[name=argument-amount]").fill("1,25")
    page.locator("[name=result]").fill('{"id": "R-17"}')
    page.locator("[name=try]").click()
    expect(page.locator("#trial dd")).to_have_text(["2,5", "R-17"])


def test_the_tester_the_first_page_and_a_deletion_with_links_and_quorums(admin, site, check):
    site.apply(LINKS + '[users.colleague]\ngroups = ["finance"]')
    site.rule("args.amount > preview.total", signatures=2, passkey=True, message="Two people sign these.")
    for name, path in {
        "troubles": "/admin/",
        "rules": "/admin/permissions/rule/",
        "tool-form": f"/admin/catalog/tool/{tool().pk}/change/",
        "deletion": f"/admin/catalog/tool/{tool('void').pk}/delete/",
    }.items():
        admin.goto(path)
        check(admin, f"admin-linked-{name}")
    admin.goto("/admin/tester/")
    admin.get_by_label("User:").select_option(label="clerk")
    admin.get_by_label("Tool:").select_option(label="refund")
    admin.get_by_label("Arguments").fill(json.dumps(REFUND))
    admin.get_by_label("Preview").fill('{"total": 5}')
    button(admin, "Judge").click()
    expect(admin.locator(".finding")).to_contain_text("It needs 2 signatures of “finance”.")
    check(admin, "admin-linked-verdict")


def test_a_delegates_open_inbox_is_counted_again_as_they_are_named_and_dropped(open_page, site, clerk, model, check):
    site.rule("args.amount > 5")
    site.apply('users.colleague = { delegate_for = ["finance"], name = "Cole League" }')
    model.script(calls(("refund", REFUND)))
    clerk.ask().approve()
    page = open_page(site.server.url, "signer")
    page.goto("/settings/")
    page.get_by_label("Email me about my calls").check()
    button(page, "Save").click()
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    assert User.objects.get(username="signer").wants_emails
    check(page, "settings-emails")
    with site.client("colleague").socket() as socket:

        def wait_for_count(count):
            while next_frame(socket, "approvals")["count"] != count:
                pass

        socket.send(json.dumps({"type": "watch_user"}))
        wait_for_count(0)
        page.get_by_role("link", name="Delegates").click()
        expect(page.locator("main")).to_contain_text(f"America/Los_Angeles, that day began at {today() - timedelta(1)}")
        page.get_by_label("Delegate", exact=True).select_option(label="Cole League (colleague) · finance")
        page.get_by_label("Last day").fill(str(today() + timedelta(days=7)))
        button(page, "Name this delegate").click()
        expect(page.get_by_text("colleague is named as your delegate.")).to_be_visible()
        wait_for_count(1)
        check(page, "settings-delegates")
        page.get_by_role("button", name="End the delegation to colleague").click()
        wait_for_count(0)
