"""Calls that were asked for together, as one table and one decision."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from chatapp.calls.models import ToolCall
from tests.support.browsing import button, say
from tests.support.peers import Response, json_response
from tests.support.server import until
from tests.support.signing import add_links, decide_all, refunds
from tests.support.site import ORDER
from tests.support.streams import answer, calls

PAYMENT = ORDER | {"properties": ORDER["properties"] | {"amount": {}, "currency": {"type": "string"}}}


@pytest.fixture
def shop(site):
    return add_links(site)


def ticked(page):
    return page.locator("batch-row:has(> .tick :checked) .cell:first-child")


def orders(page):
    return page.locator("batch-row .cell:first-child")


def box(page, order):
    return page.get_by_role("checkbox", name=re.compile(rf"\b{order}$"))


def test_doubtful_and_stricter_rows_come_first_and_one_click_decides_the_ticked(page, site, shop, model, check):
    site.rule("args.amount > 500")
    site.rule("args.amount > 5000", "deny", "huge")
    wanted = [("A0", 0.1), ("A1", 0.2), ("A2", 900), ("A0", 0.1), ("A4", 9000)]
    model.script(calls(*(("refund", {"order_id": order, "amount": amount}) for order, amount in wanted)))
    say(page)
    expect(orders(page)).to_have_text(order := ["A0", "A4", "A2", "A0", "A1"])
    expect(ticked(page)).to_have_text(["A2", "A0", "A1"])
    expect(page.get_by_role("columnheader")).to_have_text(
        ["All rows", "Order id", "Amount", "Preview Total", "Preview Refunded", "Status"]
    )
    expect(page.locator(".remark:visible")).to_contain_text(["An identical call comes earlier", "“huge” forbids"])
    check(page, "batch")
    button(page, "Approve 3 and send 1 to finance · Amount 900.30").click()
    expect(page.locator(".tally")).to_contain_text("2 done · Amount 0.30")
    expect(orders(page)).to_have_text(order)
    assert sorted(shop.paths("refund")) == ["A0", "A1"]

    page.get_by_label("All rows", exact=True).check()
    check(page, "batch-mixed")
    button(page, "Withdraw 1 · Amount 900").click()
    button(page, "Deny 1…").click()
    page.keyboard.type("A duplicate")
    model.script(answer())
    button(page, "Deny 1 · Amount 0.10").click()
    expect(page.locator("batch-row .state")).to_have_text(["denied", "blocked", "cancelled", "done", "done"])
    expect(page.locator(".remark").first).to_have_text("A duplicate")
    check(page, "batch-over")


@pytest.mark.parametrize(
    ("locale", "sums"),
    [("en-US", ["9,007,199,254,740,993.30", "1,000.00"]), ("pt-BR", ["9.007.199.254.740.993,30", "1.000,00"])],
)
def test_sums_are_exact_and_never_mix_currencies(open_page, server, site, clerk, model, locale, sums):
    site.tool("pay", parameters=PAYMENT)
    wanted = [(2**53 + 1, "EUR"), (1000, "USD"), (0.1, "EUR"), ("0.20", "EUR")]
    model.script(calls(*(("pay", {"order_id": "A1", "amount": each, "currency": unit}) for each, unit in wanted)))
    page = open_page(server.url, "clerk", locale=locale)
    page.goto(f"/c/{clerk.ask().id}")
    expect(page.locator(".sum .cell")).to_have_text(["", sums[0], "EUR", "", sums[1], "USD"])
    expect(page.locator(".approve")).to_contain_text(f"Amount {sums[0]} EUR + {sums[1][:-3]} USD")


def test_a_sum_shows_that_it_lacks_an_amount_which_is_not_a_number(page, site, model):
    site.tool("pay", parameters=PAYMENT)
    wanted = [("1,950", "EUR"), (123456789, "EUR"), (7, "USD")]
    model.script(calls(*(("pay", {"order_id": "A1", "amount": each, "currency": unit}) for each, unit in wanted)))
    say(page)
    expect(sums := page.locator(".sum .numeric")).to_have_text(["123,456,789 + ?", "7"])
    expect(page.locator(".approve")).to_contain_text("123,456,789 EUR + 7 USD + 1 that is not a number")
    assert sums.first.evaluate("cell => cell.scrollWidth <= cell.clientWidth")


def test_it_is_worked_by_keyboard_and_unticked_rows_stay_so_after_a_reload(page, shop, model):
    model.script(refunds(1, 2, 4, 8, 16, 32))
    say(page)
    expect(ticked(page)).to_have_count(6)
    expect(page.locator("#spoken p", has_text="needs your approval")).to_have_count(1)
    for key in ("Control+j", "Enter", "Tab", "Tab", "ArrowDown", "Space", "Shift+ArrowDown", "Shift+ArrowDown"):
        page.keyboard.press(key)
    expect(ticked(page)).to_have_text(["A0", "A4", "A5"])
    page.reload()
    expect(ticked(page)).to_have_text(["A0", "A4", "A5"])
    box(page, "A5").click()
    box(page, "A3").click()
    box(page, "A1").click(modifiers=["Shift"])
    expect(ticked(page)).to_have_text(["A0", "A1", "A2", "A3", "A4"])
    for key in ("Tab", "Tab"):
        page.keyboard.press(key)
    expect(button(page, "Approve 5 · Amount 31")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".tally")).to_contain_text("5 done")
    assert sorted(shop.paths("refund")) == ["A0", "A1", "A2", "A3", "A4"]


def test_a_row_that_is_being_edited_is_left_out_and_is_approved_as_edited(page, shop, model, check):
    model.script(refunds(10, 20, 40))
    say(page)
    button(page, "Details of Refund 20 on A1").click()
    button(page, "Edit").click()
    page.get_by_label("Amount").fill("25")
    expect(button(page, "Approve 2 · Amount 50")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.get_by_label("Amount")).to_have_value("25")
    page.get_by_label("All rows", exact=True).check()
    expect(ticked(page)).to_have_text(["A0", "A2"])
    check(page, "batch-editing")
    button(page, "Approve as edited").click()
    expect(page.locator("batch-row .numeric:not(.previewed)")).to_have_text(["10", "20→ 25", "40"])
    expect(page.locator(".sum .numeric").first).to_have_text("75")
    assert until(lambda: shop.refunded) == {"A1": 25}


def test_a_row_whose_preview_has_changed_comes_back_unticked_in_its_place(page, shop, model, check):
    model.script(refunds(10, 20, 40))
    say(page)
    expect(ticked(page)).to_have_count(3)
    shop.refunded["A1"] = 990
    button(page, "Approve 3 · Amount 70").click()
    expect(page.locator("batch-row .state")).to_have_text(["done", "to approve", "done"])
    expect(page.locator("batch-row").nth(1).locator(".previewed")).to_have_text(["1000", "0→ 990"])
    expect(button(page, "Approve 0")).to_be_disabled()
    check(page, "batch-changed")


def test_a_decision_on_rows_of_which_one_has_gone_decides_none_and_says_so(page, clerk, shop, model):
    model.script(refunds(10, 20))
    say(page)

    def after_one_is_denied(route):
        clerk.decide({"id": ToolCall.objects.get(name="refund", position=0).pk}, "deny")
        route.continue_()

    page.route("**/decisions", after_one_is_denied, times=1)
    button(page, "Approve 2 · Amount 30").click()
    expect(page.get_by_role("alert")).to_have_text("No row was decided. Too late: clerk has denied it.")
    expect(button(page, "Approve 1 · Amount 20")).to_be_enabled()
    assert shop.paths("refund") == []


def test_the_table_waits_for_the_previews_and_many_fields_get_a_line_in_each_row(page, site, shop, model, check):
    site.apply('[tools.refund]\npreview = { tool = "order", arguments = { order_id = "args.order_id" } }')
    order = {"customer": "Ana", "city": "Porto", "status": "lost", "total": 1000, "refunded": 0}
    shop.replies["order"] = Response([hold := threading.Event(), json.dumps(order).encode()])
    model.script(refunds(10, 20))
    say(page)
    expect(page.locator(".calls")).to_have_text("Refundtaking previews: 0 of 2")
    hold.set()
    expect(page.locator("batch-row .fields").last).to_contain_text("Customer Ana")
    expect(page.get_by_role("columnheader")).to_have_text(["All rows", "Order id", "Amount", "Status"])
    check(page, "batch-fields")


def test_a_preview_in_plain_text_does_not_have_its_comma_read_as_a_decimal_point(page, site, shop, model):
    site.apply('[tools.refund]\npreview = { tool = "order", arguments = { order_id = "args.order_id" } }')
    shop.replies["order"] = Response([b"1,234"])
    model.script(refunds(10, 20))
    say(page)
    expect(page.locator("batch-row .previewed")).to_have_text(["1,234", "1,234"])


@pytest.mark.parametrize(("count", "lines", "rows"), [(3, 3, 0), (6, 0, 6)])
def test_a_few_calls_that_never_ask_stay_lines(page, shop, model, count, lines, rows):
    model.script(calls(*(("order", {"order_id": f"A{number}"}) for number in range(count))), answer())
    say(page)
    expect(page.locator(".prose").get_by_text("Done.")).to_be_visible()
    assert [page.locator(name).count() for name in ("tool-call", "batch-row")] == [lines, rows]


def test_a_signer_gets_the_same_table_and_a_row_that_comes_later_is_unticked(
    open_page, server, site, clerk, shop, model, check
):
    site.rule("true")
    model.script(refunds(10, 20, 40), answer())
    chat, inbox = clerk.ask(), open_page(server.url, "signer")
    decide_all(clerk, chat.calls[1:])
    inbox.goto("/approvals")
    expect(ticked(inbox)).to_have_text(["A1", "A2"])
    chat.approve(0)
    expect(orders(inbox)).to_have_text(["A1", "A2", "A0"])
    expect(ticked(inbox)).to_have_text(["A1", "A2"])
    shop.replies["refund"] = json_response({"error": "The account is closed."}, 422)
    button(inbox, "Countersign 2 · Amount 60").click()
    expect(inbox.locator("batch-row .state")).to_have_text(["failed", "failed", "to sign"])
    expect(inbox.locator("failure-notice li")).to_have_count(2)
    check(inbox, "batch-failed")


def test_a_row_stays_unticked_while_a_filter_hides_it(open_page, server, site, clerk, shop, model):
    site.rule("true")
    model.script(refunds(11, 11, 40))
    decide_all(clerk, clerk.ask().calls)
    inbox = open_page(server.url, "signer")
    inbox.goto("/approvals")
    box(inbox, "A2").uncheck()
    inbox.get_by_label("Find in the arguments").fill("11")
    expect(orders(inbox)).to_have_text(["A0", "A1"])
    box(inbox, "A0").uncheck()
    inbox.get_by_label("Find in the arguments").fill("")
    expect(orders(inbox)).to_have_count(3)
    expect(ticked(inbox)).to_have_text(["A1"])


def test_a_thousand_rows_are_all_there_and_fit_a_phone(open_page, server, site, clerk, model):
    site.apply("[settings]\nmax_calls_per_response = 1000\nmax_calls_per_conversation = 1000")
    model.script(refunds(*range(1, 1001)), answer())
    page = open_page(server.url, "clerk", viewport={"width": 375, "height": 667})
    page.goto(f"/c/{clerk.ask().id}")
    expect(page.locator(".approve")).to_have_text("Approve 1,000 · Amount 500,500")
    page.locator("batch-row input").first.focus()
    for key in ("End", "Space"):
        page.keyboard.press(key)
    expect(page.locator("batch-row").last).to_be_in_viewport()
    assert orders(page).last.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    expect(page.locator(".approve")).to_have_text("Approve 999 · Amount 499,500")
    assert (
        page.evaluate("[...document.querySelectorAll('body, message-list')].map((it) => it.scrollWidth)") == [375] * 2
    )
