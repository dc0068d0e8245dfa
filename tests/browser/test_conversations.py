import threading

import pytest
from playwright.sync_api import expect

from chatapp.accounts.models import User
from chatapp.conversations.models import Conversation, Message
from tests.support.browsing import button, say
from tests.support.seeding import seed_conversation
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text


def choose(page, title, action):
    button(page.locator("conversation-list li", has_text=title), "More").click()
    page.get_by_role("dialog").get_by_text(action, exact=True).click()


def test_regenerate_reload_switch_back_and_edit(page, model):
    model.script(*map(answer, ["1", "2", "3", "1 again", "two"]))
    prose = page.locator(".prose")
    for count, words in enumerate("abc", 1):
        say(page, words)
        expect(button(page, "Regenerate")).to_have_count(count)
    button(page, "Regenerate").first.click()
    expect(prose).to_have_text(["1 again"])
    expect(button(page, "Stop")).to_be_hidden()
    page.reload()
    button(page, "Previous version").click()
    expect(prose).to_have_text(["1", "2", "3"])
    expect(button(page, "Next version")).to_be_focused()
    page.keyboard.press("Shift+Escape")
    page.keyboard.press("ArrowUp")
    expect(page.get_by_label("Edited message")).to_have_value("c")
    page.keyboard.type("d")
    page.keyboard.press("Enter")
    expect(prose).to_have_text(["1", "2", "two"])
    expect(page.locator("user-message").last).to_contain_text("cd")
    expect(page.locator("branch-switch:visible")).to_have_text(["1 / 2", "2 / 2"])


def test_rename_pin_archive_export_delete_and_undo(page, clerk):
    rows = page.locator("conversation-list li")
    for title in ("First", "Second", "Third"):
        clerk.chat().choose(title=title)
    expect(rows).to_have_text(["Third", "Second", "First"])
    choose(page, "First", "Pin")
    choose(page, "Second", "Archive")
    choose(page, "Third", "Rename")
    page.keyboard.type("Renamed")
    page.keyboard.press("Enter")
    expect(rows).to_have_text(["First", "Renamed"])
    with page.expect_download() as download:
        choose(page, "Renamed", "Export as Markdown")
    assert download.value.suggested_filename == "renamed.md"
    page.keyboard.press("Alt+ArrowDown")
    expect(page.get_by_role("heading", level=1)).to_have_text("First")
    choose(page, "First", "Delete")
    expect(rows).to_have_text(["Renamed"])
    expect(page.get_by_text("What do you need done?")).to_be_visible()
    button(page, "Undo").click()
    expect(rows).to_have_text(["First", "Renamed"])
    button(page, "Archived").click()
    expect(rows).to_have_text(["Second"])


def test_the_sidebar_and_the_tab_follow_other_conversations(open_page, server, clerk, model):
    page = open_page(server.url, "clerk")
    page.add_init_script("""
        document.hasFocus = () => false;
        window.Notification = class { static permission = "granted"; constructor(_, {body}) { window.told = body } };
    """)
    page.goto("/")
    expect(page.get_by_text("will be listed here")).to_be_visible()
    model.script(stream(text("Hm"), hold := threading.Event(), finish()), calls(("refund", REFUND)), answer())
    chat = clerk.chat(title="Made by a program")
    expect(page.get_by_role("link", name="Made by a program")).to_be_visible()
    chat.send()
    expect(page.get_by_role("img", name="Running")).to_be_visible()
    hold.set()
    chat.rest().send().rest()
    expect(page.get_by_role("img", name="Waiting for a decision")).to_be_visible()
    expect(page).to_have_title("(1) Approval needed · Countersign")
    assert page.evaluate("told") == "A call is waiting for your decision."
    chat.approve()
    expect(page.locator(".dot")).to_be_hidden()
    expect(page).to_have_title("Countersign")


def test_the_sidebar_pages_through_thousands(page):
    user = User.objects.get(username="clerk")
    Conversation.objects.bulk_create(Conversation(user=user, title=f"Number {n}") for n in range(3000))
    page.reload()
    for count in (50, 100, 150):
        expect(page.locator("conversation-list li")).to_have_count(count)
        page.locator("conversation-list").evaluate("list => list.scrollTo(0, list.scrollHeight)")


def test_search_opens_at_the_message_on_another_branch_and_far_up(page, clerk, model):
    model.script(answer("请办理退款 <b>"), answer("Other"))
    chat = clerk.ask("Hello")
    first = chat.last
    seed_conversation(chat.id, 60)
    chat.post("regenerate", message=first["id"]).rest()
    page.keyboard.press("Control+k")
    page.keyboard.type("nowhere")
    expect(page.get_by_text("Nothing has all of these words.")).to_be_visible()
    page.get_by_role("searchbox").fill("退款")
    expect(page.locator("search-dialog mark")).to_have_text("退款")
    page.keyboard.press("Enter")
    expect(page.locator(".found")).to_contain_text("请办理退款 <b>")
    expect(page.locator(".found")).to_be_in_viewport()


def test_an_assistant_its_starter_and_a_thumb(page, site, model):
    site.apply('[assistants.Desk]\nprompt = "Handle returns."\ntools = ["refund"]\nstarters = ["Where is A1?"]')
    model.script(answer())
    page.reload()
    button(page, "Desk").click()
    expect(button(page, "Tools 1")).to_be_visible()
    button(page, "Where is A1?").click()
    button(page, "Bad reply").click()
    page.get_by_role("textbox", name="Add a comment").fill("Too short")
    with page.expect_response("**/feedback"):
        button(page, "Send comment").click()
    page.reload()
    expect(button(page, "Bad reply")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".heading .assistant")).to_have_text("Desk")
    assert Message.objects.get(rating=-1).comment == "Too short"
    assert model.last["messages"][0]["content"].endswith("Handle returns.")


def test_enter_in_search_opens_what_was_typed_and_not_the_list_before(page, clerk):
    for title in ("Wanted", "Latest"):
        clerk.chat(title=title)
    page.keyboard.press("Control+k")
    expect(page.locator("search-dialog strong")).to_have_text(["Latest", "Wanted"])
    page.keyboard.type("wanted\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Wanted")


def test_the_focus_stays_in_the_sidebar_when_its_row_moves_or_leaves(page, clerk):
    rows = page.locator("conversation-list li")
    for title in ("First", "Second"):
        clerk.chat().choose(title=title)
    choose(page, "First", "Pin")
    expect(rows).to_have_text(["First", "Second"])
    expect(button(rows.first, "More")).to_be_focused()
    choose(page, "First", "Archive")
    expect(page.get_by_role("link", name="Second")).to_be_focused()


def test_up_returns_to_an_edit_that_was_begun(page, clerk):
    seed_conversation((chat := clerk.chat()).id, 4)
    page.goto(f"/c/{chat.id}")
    expect(page.locator(".bubble")).to_have_count(2)
    for key in ("ArrowUp", "!", "Shift+Escape", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.get_by_label("Edited message")).to_have_value("Number 2!")
    expect(page.get_by_label("Edited message")).to_be_focused()


def test_the_sidebar_goes_on_loading_while_its_end_stays_in_view(page):
    user = User.objects.get(username="clerk")
    Conversation.objects.bulk_create(Conversation(user=user, title=f"Number {n}") for n in range(101))
    page.set_viewport_size({"width": 800, "height": 4000})
    page.reload()
    expect(page.locator("conversation-list li")).to_have_count(101)


def test_each_deleted_conversation_can_be_restored(page, clerk, check):
    rows = page.locator("conversation-list li")
    for title in ("First", "Second"):
        clerk.chat(title=title)
    for title in ("First", "Second"):
        choose(page, title, "Delete")
        expect(page.locator(".toast")).to_contain_text(title)
    page.reload()
    button(page, "Deleted").click()
    deleted = page.get_by_role("dialog").get_by_role("listitem")
    expect(deleted.locator("strong")).to_have_text(["Second", "First"])
    button(deleted.last, "Restore").click()
    expect(rows).to_have_text(["First"])
    expect(deleted.last.get_by_role("link", name="Open")).to_be_focused()
    check(page, "deleted")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("First")


def test_deleting_a_conversation_asks_before_it_withdraws_a_call_from_its_signers(page, site, clerk, model):
    site.rule("args.amount > 500")
    model.script(*(calls(("refund", REFUND | {"amount": amount})) for amount in (600, 700)), answer())
    other, chat = clerk.ask("Other").approve(), clerk.ask("Large").approve().send("Thanks").rest()
    choose(page, "Large", "Delete")
    expect(page.locator(".discard li")).to_have_text(["Refund · A1 · 700"])
    button(page, "Keep waiting").click()
    choose(page, "Large", "Delete")
    expect(button(page, "Withdraw and delete")).to_be_visible()
    assert chat.statuses == ["awaiting_countersign"]
    button(page, "Withdraw and delete").click()
    button(page, "Undo").click()
    expect(page.locator("tool-call .status")).to_have_text("cancelled")
    assert other.statuses == ["awaiting_countersign"]


@pytest.mark.parametrize("locale", ["en-US", "zh-CN", "pt-BR"])
def test_the_label_of_undo_stays_on_one_line_on_a_phone(open_page, server, clerk, locale):
    clerk.chat(title="A long title that takes all of the room that a phone has for it " * 3)
    page = open_page(server.url, "clerk", locale=locale, viewport={"width": 375, "height": 667})
    page.goto("/")
    for selector in (".menu", "conversation-list li button", ".delete"):
        page.locator(selector).click()
    undo = page.locator(".undo")
    expect(undo).to_be_visible()
    lines = "button => { const all = new Range(); all.selectNodeContents(button); return all.getClientRects().length }"
    assert undo.evaluate(lines) == 1


def test_a_phones_top_bar_counts_the_calls_that_wait(open_page, server, site, clerk, model, check):
    site.rule("true")
    page = open_page(server.url, "signer", viewport={"width": 375, "height": 667})
    page.goto("/")
    model.script(calls(("refund", REFUND)))
    chat, count = clerk.ask().approve(), page.locator(".inbox .count")
    expect(count).to_have_text("1")
    expect(count).to_be_in_viewport()
    button(page, "Menu").click()
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("heading", name="Settings")).to_be_visible()
    expect(count).to_have_text("1")
    page.get_by_role("link", name="Approvals").click()
    expect(button(page, "Countersign")).to_be_visible()
    check(page, "badge")
    chat.post("stop")
    expect(count).to_be_hidden()


def test_a_new_conversation_is_listed_although_the_archive_was_shown(page, clerk, model):
    clerk.chat(title="Old").choose(archived=True)
    button(page, "Archived").click()
    expect(page.locator("conversation-list li")).to_have_text(["Old"])
    model.script(answer())
    say(page, "New")
    expect(page.locator("conversation-list li")).to_have_text(["New"])
    expect(button(page, "Archived")).to_have_attribute("aria-pressed", "false")
