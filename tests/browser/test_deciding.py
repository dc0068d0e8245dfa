"""A click decides what its maker saw, and a decision that failed says so."""

import threading

import pytest
from django.utils import translation
from django.utils.translation import gettext
from playwright.sync_api import expect

from chatapp.calls.models import ToolCall
from tests.support.browsing import button, say
from tests.support.server import until
from tests.support.site import ORDER
from tests.support.streams import answer, calls, finish, stream, text


def refund(amount, order="A1"):
    return "refund", {"order_id": order, "amount": amount}


def middle(locator):
    locator.hover()
    box = locator.bounding_box()
    return box["x"] + 20, box["y"] + box["height"] / 2


@pytest.fixture
def awaiting(clerk, site, model):
    site.rule("args.amount > 500")

    def awaiting(amount):
        model.script(calls(refund(amount)))
        return clerk.ask().approve()

    return awaiting


@pytest.fixture
def inbox(open_page, server):
    return open_page(server.url, "signer")


def test_a_request_that_is_withdrawn_keeps_its_place(awaiting, inbox, clerk, model, service, check):
    small, large = awaiting(510), awaiting(5000)
    inbox.goto("/approvals")
    place, second = middle(button(inbox, "Countersign").first), button(inbox, "Countersign").last.bounding_box()
    model.script(answer())
    clerk.ok("POST", f"/tool-calls/{small.calls[0]['id']}/withdraw", {})
    expect(button(inbox, "Countersign")).to_have_count(1)
    assert button(inbox, "Countersign").bounding_box() == second
    expect(inbox.locator("article").first).to_contain_text("withdrew this call")
    inbox.mouse.click(*place)
    check(inbox, "inbox-over")
    assert (large.statuses, service.requests) == (["awaiting_countersign"], [])
    button(inbox, "Clear those that are over").click()
    expect(inbox.locator("article")).to_have_count(1)


def test_a_card_that_is_decided_elsewhere_moves_no_other(page, site, clerk, model):
    site.tool("credit")
    model.script(calls(refund(510), ("credit", refund(5000)[1])))
    page.set_viewport_size({"width": 1280, "height": 1000})
    say(page)
    expect(button(page, "Approve")).to_have_count(2)
    second = middle(button(page, "Approve").last)
    clerk.decide({"id": ToolCall.objects.get(position=0).pk}, "deny")
    expect(button(page, "Approve")).to_have_count(1)
    assert middle(button(page, "Approve")) == second


def click_again_as_it_appears(page, selector, first):
    """Clicks `first`, and gives the text of what a second click there would land on, once `selector` has appeared.

    That is timed in the page, so that a slow machine cannot make the second click late.
    """
    script = """(selector) => {
        window.landed = null;
        let place;
        addEventListener("pointerdown", ({clientX, clientY}) => { place = [clientX, clientY] }, true);
        const land = () => { landed = document.elementFromPoint(...place).closest("button")?.textContent ?? "nothing" };
        const look = () => document.querySelector(selector)?.offsetParent
            ? setTimeout(land, 700)
            : requestAnimationFrame(look);
        look();
    }"""
    page.evaluate(script, selector)
    first.click(position={"x": 20, "y": 15})
    return until(lambda: page.evaluate("landed"))


def test_a_second_click_does_not_land_on_withdraw_or_stop(page, site, model):
    site.rule("true")
    model.script(stream(text("Hm"), hold := threading.Event(), finish()), calls(refund(900)))
    page.get_by_label("Message", exact=True).fill("Hello")
    assert click_again_as_it_appears(page, "message-composer .stop", button(page, "Send")) == "nothing"
    hold.set()
    say(page)
    assert click_again_as_it_appears(page, ".withdraw", button(page, "Approve and send to finance")) == "nothing"
    button(page, "Withdraw").click()
    expect(page.locator("tool-call")).to_have_attribute("data-status", "cancelled")


def test_a_denial_that_comes_too_late_says_so(awaiting, inbox, site, model):
    site.apply('[users.colleague]\ngroups = ["finance"]')
    chat = awaiting(900)
    model.script(answer())
    inbox.goto("/approvals")
    button(inbox, "Deny…").click()

    def after_a_colleague_has_signed(route):
        site.client("colleague").decide(chat.calls[0])
        route.continue_()

    inbox.route("**/decision", after_a_colleague_has_signed)
    button(inbox, "Deny").click()
    expect(inbox.locator(".over")).to_have_text("Countersigned by colleague. It is done.")
    expect(inbox.get_by_role("alert")).to_have_text("Too late: finance has signed it (colleague).")


def test_the_verdict_and_the_address_follow_an_edit(page, site, model, service, check):
    site.rule("args.amount > 500")
    site.rule("args.amount > 10000", "deny", "huge")
    model.script(calls(refund(900)), answer())
    say(page)
    button(page, "Edit").click()
    card = page.locator("approval-card")
    page.get_by_label("Amount").fill("20000")
    expect(card.locator(".warning")).to_contain_text("“huge” forbids")
    expect(card.locator(".approve-edited")).to_be_disabled()
    page.get_by_label("Amount").fill("600")
    expect(button(page, "Approve as edited and send to finance")).to_be_enabled()
    check(page, "card-edited")
    page.get_by_label("Order id").fill("B7")
    page.get_by_label("Amount").fill("40")
    expect(button(page, "Approve as edited")).to_be_enabled()
    expect(card.locator(".destination")).to_contain_text("/orders/B7/refund")
    expect(card.locator(".reason")).not_to_contain_text("must also sign")
    page.keyboard.press("Enter")
    expect(page.locator("tool-call")).to_have_attribute("data-status", "succeeded")
    assert [(seen.path, seen.body) for seen in service.requests] == [("/orders/B7/refund", {"amount": 40})]


@pytest.mark.parametrize(
    ("language", "typed", "shown", "paid"),
    [("pt-BR", "1.100", "1100", 1100), ("pt-BR", "20,50", "20,5", 20.5), ("en-US", "1,100.25", "1100.25", 1100.25)],
)
def test_an_amount_is_read_in_the_users_language_and_shown_back(
    open_page, server, site, clerk, model, service, language, typed, shown, paid
):
    site.tool(
        "refund",
        parameters=ORDER | {"properties": {"order_id": {}, "amount": {"type": "number", "exclusiveMinimum": 0}}},
    )
    model.script(calls(refund(9)), answer())
    page = open_page(server.url, "clerk", locale=language)
    page.goto(f"/c/{clerk.ask().id}")
    page.locator("approval-card .edit").click()
    page.get_by_label("Amount").fill("0")
    with translation.override(language.lower()):
        expect(page.locator(".misread")).to_contain_text(gettext("it must be more than %(limit)s") % {"limit": 0})
    page.get_by_label("Amount").fill(typed)
    expect(page.locator("approval-card dd").last).to_have_text(f"9→ {shown}")
    page.locator(".approve-edited").click()
    assert until(lambda: service.requests)[0].body == {"amount": paid}


def test_a_standing_approval_outlives_an_edit_and_covers_the_calls_beside_it(page, site, model, service):
    site.tool("refund", standing_approvals=True)
    site.rule("args.amount > 500", "ask")
    model.script(calls(refund(1), refund(2), refund(900)))
    say(page)
    button(page, "Details of Refund · A1").first.click()
    page.get_by_label("Next time").select_option("conversation any")
    button(page, "Edit").click()
    page.get_by_label("Amount").fill("3")
    button(page, "Approve as edited").click()
    expect(page.locator("batch-row[data-status=succeeded]")).to_have_count(2)
    assert sorted(seen.body["amount"] for seen in service.requests) == [2, 3]
    expect(page.locator("call-batch > .call-body > .why")).to_contain_text("The rule “large” asks for approval.")


def test_escape_closes_deny_and_edit(page, model):
    model.script(calls(refund(1)))
    say(page)
    for name, field in (("Deny…", "Reason for denying"), ("Edit", "Order id")):
        button(page, name).click()
        page.get_by_label(field).press("Escape")
        expect(button(page, "Approve")).to_be_visible()


def test_an_edited_message_names_each_call_that_it_withdraws(page, site, model):
    site.rule("args.amount > 500")
    model.script(calls(refund(600), refund(700), refund(1)), answer())
    say(page)
    page.get_by_role("checkbox").last.uncheck()
    button(page, "Approve 2 and send to finance · Amount 1,300").click()
    expect(page.locator(".tally")).to_contain_text("2 waiting for signers")
    button(page, "Edit message").click()
    page.keyboard.press("Enter")
    expect(page.locator(".abandon li")).to_have_text(["Refund · A1 · 600", "Refund · A1 · 700"])
    button(page, "Keep waiting").click()
    page.locator("message-editor .send").click()
    button(page, "Withdraw and send").click()
    expect(page.get_by_text("Done.").first).to_be_visible()
    assert list(ToolCall.objects.values_list("status", flat=True)) == ["cancelled"] * 3


def test_the_pages_follow_a_signer_who_leaves_and_a_rule_that_now_forbids(awaiting, inbox, page, site):
    site.apply('[users.colleague]\ngroups = ["finance"]')
    page.goto(f"/c/{awaiting(900).id}")
    inbox.goto("/approvals")
    expect(inbox.locator(".inbox .count")).to_have_text("1")
    site.apply("[users.signer]\ngroups = []")
    expect(inbox.locator(".inbox .count")).to_be_hidden()
    expect(inbox.locator(".over")).to_contain_text("a group that you are in")
    site.rule("true", "deny", "frozen")
    expect(page.locator("approval-card .effect")).to_have_text("Now forbidden")
    expect(page.locator("approval-card .warning")).to_contain_text("“frozen” forbids")
