"""What passes between a user and their signers, and the Approvals page as a place of work."""

import pytest
from playwright.sync_api import expect

from chatapp.accounts.models import User
from chatapp.audit.versions import new_version
from tests.support.browsing import button, say
from tests.support.peers import json_response
from tests.support.server import until
from tests.support.signing import add_links, decide_all, refunds
from tests.support.streams import answer, calls


@pytest.fixture
def shop(site):
    site.rule("args.amount > 500")
    return add_links(site)


@pytest.fixture
def inbox(open_page, server):
    return open_page(server.url, "signer")


def comment(page, words):
    page.get_by_role("textbox", name="Question or answer").fill(words)
    page.keyboard.press("Enter")
    expect(page.get_by_role("textbox", name="Question or answer")).to_have_value("")


def comments(page):
    return page.locator("comment-thread li:visible")


@pytest.mark.parametrize("amounts", [[900], [900, 800]])
def test_signers_see_what_the_user_was_told_they_would(page, inbox, shop, model, check, amounts):
    model.script(answer(), answer(), refunds(*amounts))
    files = [{"name": name, "mimeType": "", "buffer": name.encode()} for name in ("slip.txt", "private.txt")]
    page.locator("[type=file]").set_input_files(files)
    expect(page.locator("attachment-tray a[href]")).to_have_count(2)
    for count, words in enumerate(["Unrelated", "It arrived broken.", "Yes, refund it."], 1):
        say(page, words)
        expect(page.locator("assistant-message")).to_have_count(count)
    page.get_by_text("Signers see the arguments, the preview and your last two messages.").click()
    expect(page.locator(".quoted .bubble")).to_have_text(told := ["It arrived broken.", "Yes, refund it."])
    page.get_by_label("Note for the signers").fill("The slip is attached.")
    page.get_by_label("slip.txt").check()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.get_by_label("slip.txt")).to_be_checked()
    check(page, f"context-{len(amounts)}")
    page.locator(".approve").click()
    inbox.goto("/approvals")
    expect(inbox.locator(".quoted .bubble")).to_have_text(told)
    expect(inbox.locator(".sendings bdi")).to_have_text("The slip is attached.")
    expect(inbox.locator(".sendings a")).to_have_text(["slip.txt"])
    with inbox.expect_download() as download:
        inbox.locator(".sendings a").click()
    assert download.value.path().read_text() == "slip.txt"
    check(inbox, f"context-signer-{len(amounts)}")


def test_a_question_about_a_row_is_noticed_and_answered_while_the_user_is_elsewhere(
    page, inbox, clerk, shop, model, check
):
    model.script(refunds(900, 800))
    decide_all(clerk, (chat := clerk.ask()).calls)
    inbox.goto("/approvals")
    comment(inbox, "Were these returned?")
    button(inbox, "Details of Refund 800 on A1").click()
    button(inbox, "Comment on this row").click()
    inbox.keyboard.type("Why so")
    inbox.on("dialog", lambda dialog: dialog.accept())
    inbox.reload()
    expect(inbox.get_by_text("About: Refund 800 on A1")).to_be_visible()
    expect(inbox.get_by_label("Question or answer")).to_have_value("Why so")
    comment(inbox, "Why so much?")
    assert [[each["text"] for each in call["comments"]] for call in chat.calls] == [
        ["@all Were these returned?"],
        ["Why so much?"],
    ]

    page.get_by_role("link", name="Approvals 2 questions").click()
    expect(page.get_by_text("signer has written")).to_be_visible()
    expect(comments(page).locator("p")).to_have_text(["Were these returned?", "Why so much?"])
    expect(comments(page).first).not_to_contain_text("Refund")
    expect(comments(page).last).to_contain_text("Refund 800 on A1")
    check(page, "own-question")
    comment(page, "Both were, and that one was a set.")
    expect(comments(inbox).last).to_contain_text("Both were")
    expect(page.locator(".inbox .questions")).to_be_hidden()
    expect(button(inbox, "Countersign 2 · Amount 1,700")).to_be_enabled()
    page.get_by_role("link", name="Open the conversation").click()
    expect(page.locator("message-list").locator(comments(page))).to_have_count(3)


@pytest.mark.parametrize("amounts", [[900, 800], [900, 800, 700]])
def test_a_comment_on_all_rows_and_an_unsent_one_outlast_the_first_row(inbox, site, clerk, shop, model, check, amounts):
    model.script(refunds(*amounts))
    decide_all(clerk, (chat := clerk.ask()).calls)
    inbox.goto("/approvals")
    comment(inbox, "Wait for the invoices")
    inbox.get_by_label("Question or answer").fill("And the")
    decide_all(site.client("signer"), chat.calls[:1])
    inbox.on("dialog", lambda dialog: dialog.accept())
    inbox.reload()
    expect(comments(inbox).locator("p")).to_have_text(["Wait for the invoices"])
    expect(inbox.get_by_label("Question or answer")).to_have_value("And the")
    check(inbox, f"comment-on-all-{len(amounts)}")


def test_an_unsent_comment_stays_with_its_table_through_a_filter_and_with_its_own_row(inbox, site, clerk, shop, model):
    model.script(refunds(900, 800))
    decide_all(clerk, (chat := clerk.ask()).calls)
    inbox.on("dialog", lambda dialog: dialog.accept())
    inbox.goto("/approvals")
    button(inbox, "Details of Refund 900 on A0").click()
    button(inbox, "Comment on this row").click()
    inbox.keyboard.type("Fraud")
    inbox.goto("/approvals?q=900")
    expect(inbox.locator("approval-card")).to_be_visible()
    inbox.goto("/approvals")
    expect(inbox.get_by_label("Question or answer")).to_have_value("Fraud")
    decide_all(site.client("signer"), chat.calls[:1], "deny")
    inbox.reload()
    expect(inbox.locator("approval-card").get_by_label("Question or answer")).to_have_value("")


def test_ones_own_call_is_decided_there_and_keeps_its_place(page, clerk, shop, model, check):
    model.script(refunds(20), refunds(30), answer())
    for _ in range(2):
        clerk.ask()
    page.goto("/approvals?view=own")
    expect(button(page, "Approve")).to_have_count(2)
    check(page, "own")
    second = button(page, "Approve").last.bounding_box()
    button(page, "Approve").first.click()
    expect(page.locator(".call-line .status")).to_contain_text("approved by you")
    assert button(page, "Approve").bounding_box() == second
    assert shop.refunded == {"A0": 20}


def test_filters_and_the_view_survive_a_reload_and_the_history_has_outcomes(inbox, site, clerk, shop, model, check):
    signer, chats = site.client("signer"), []
    for client, amount in ((clerk, 601), (site.client("colleague"), 602), (clerk, 603)):
        model.script(calls(("refund", {"order_id": f"A{amount}", "amount": amount})))
        chats.append(client.ask().approve())
    inbox.goto("/approvals")
    orders = inbox.locator("call-facts > .arguments dd:first-of-type")
    expect(orders).to_have_text(["A601", "A602", "A603"])
    inbox.get_by_label("Asked by").select_option("clerk")
    expect(orders).to_have_text(["A601", "A603"])
    inbox.get_by_label("Find in the arguments").fill("603")
    expect(orders).to_have_text(["A603"])
    inbox.reload()
    expect(orders).to_have_text(["A603"])
    expect(inbox.get_by_label("Asked by")).to_have_value("clerk")
    model.script(answer(), answer())
    signer.decide(chats[0].calls[0])
    signer.decide(chats[1].calls[0], "deny")
    inbox.get_by_role("link", name="History").click()
    expect(inbox.locator(".call-line .name")).to_have_text(["Refund 602 on A602", "Refund 601 on A601"])
    expect(inbox.locator(".call-line .status")).to_contain_text(["denied by you", "countersigned by signer"])
    check(inbox, "history")
    inbox.get_by_label("Outcome").select_option("denied")
    expect(orders).to_have_text(["A602"])
    inbox.reload()
    expect(orders).to_have_text(["A602"])
    model.script(answer())
    signer.decide(chats[2].calls[0], "deny")  # on another device
    expect(orders).to_have_text(["A603", "A602"])


def test_further_pages_come_last_and_stay_live(inbox, clerk, shop, model):
    chats = []
    for amount in (601, 602, 603):
        model.script(refunds(amount))
        chats.append(clerk.ask().approve())
    inbox.route("**/api/approvals?*", lambda route: route.continue_(url=f"{route.request.url}&limit=2"))
    inbox.goto("/approvals?tool=refund")
    expect(button(inbox, "Countersign")).to_have_count(2)
    button(inbox, "Show more").click()
    expect(inbox.locator("call-facts > .arguments dd:last-of-type")).to_have_text(["601", "602", "603"])
    expect(button(inbox, "Show more")).to_be_hidden()
    model.script(answer())
    clerk.ok("POST", f"/tool-calls/{chats[2].calls[0]['id']}/withdraw", {})
    expect(inbox.locator(".over").last).to_contain_text("withdrew")


def test_a_signer_hears_of_a_failure_until_they_dismiss_it(inbox, site, clerk, shop, model, check):
    model.script(refunds(900), answer())
    chat = clerk.ask().approve()
    shop.replies["refund"] = json_response({"error": "The account is closed."}, 422)
    inbox.goto("/")
    site.client("signer").decide(chat.calls[0])
    inbox.get_by_role("link", name="Approvals 1 failed").click()
    inbox.reload()
    expect(inbox.locator("failure-notice li")).to_contain_text("Refund 900 on A0 (clerk): ")
    check(inbox, "failed")
    button(inbox, "Dismiss").click()
    expect(inbox.locator("failure-notice")).to_be_hidden()
    expect(inbox.locator(".failures")).to_be_hidden()


def test_a_lost_reply_is_said_until_the_call_moves_and_a_lapsed_signer_is_not_named(page, site, clerk, shop, model):
    site.apply('[users.second]\ngroups = ["finance"]')
    model.script(refunds(900), answer())
    chat = clerk.ask().approve().rest()
    shop.refunded["A0"] += 100  # so the last preview differs, and the first signature lapses
    site.client("signer").decide(chat.calls[0]).raise_for_status()
    until(lambda: chat.statuses == ["pending"])
    page.goto(f"/c/{chat.id}")
    page.route("**/decision", lambda route: route.abort())
    button(page, "Approve and send to finance").click()
    expect(page.get_by_role("alert")).to_contain_text("or its reply was lost")
    clerk.decide(call := chat.calls[0], digest=call["digest"]).raise_for_status()  # as if it had gone through
    expect(page.get_by_role("alert")).to_be_hidden()
    site.client("second").decide(call := chat.calls[0], digest=call["digest"]).raise_for_status()
    expect(page.locator(".call-line .status")).to_contain_text("countersigned by second ·")


def test_a_reply_that_breaks_off_after_its_status_is_lost_and_no_failure(page, clerk, shop, model):
    model.script(refunds(20), answer())
    page.goto(f"/c/{clerk.ask().id}")
    page.route("**/decision", lambda route: route.fulfill(status=200, body='{"id": '))
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("or its reply was lost")


def test_an_open_page_follows_its_users_rename_and_keeps_its_draft(page, clerk, shop, model):
    model.script(refunds(20), answer())
    page.get_by_label("Message", exact=True).fill("Not sent yet")
    page.locator(".inbox").click()
    page.get_by_role("link", name="Your calls").click()
    expect(page.get_by_text("None of your calls is waiting.")).to_be_visible()
    User.objects.filter(username="clerk").update(username="陈")
    new_version()
    chat = clerk.ask()
    expect(page.locator(".top-bar bdi")).to_have_text("陈")
    button(page, "Approve").click()
    until(lambda: chat.statuses == ["succeeded"])
    page.get_by_role("link", name="Chat", exact=True).click()
    expect(page.get_by_label("Message", exact=True)).to_have_value("Not sent yet")
