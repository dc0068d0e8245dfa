"""Reaching each message that a search finds, and stepping between versions."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import button, say
from tests.support.seeding import seed_conversation
from tests.support.streams import answer


def search(page, words):
    page.keyboard.press("Control+k")
    page.get_by_role("searchbox").fill(words)
    expect(page.locator("search-dialog mark").first).to_have_text(words)


@pytest.fixture
def forked(clerk, model):
    """Its first reply has three versions. It is on the last, and the first has a second turn."""
    model.script(*map(answer, ["A zebra", "Stripes", "A horse", "A donkey"]))
    chat = clerk.ask("Hello")
    first = chat.last["id"]
    return chat.send("Go on").rest().post("regenerate", message=first).rest().post("regenerate").rest()


def test_a_word_of_the_first_message_opens_at_that_message(page, clerk, model):
    model.script(answer())
    seed_conversation(clerk.ask("My kettle leaks").id, 60)
    search(page, "kettle")
    page.keyboard.press("Enter")
    expect(page.locator(".found")).to_contain_text("My kettle leaks")
    expect(page.locator(".found")).to_be_in_viewport()


def test_each_match_in_a_conversation_can_be_reached(page, clerk, check):
    seed_conversation(clerk.chat(title="Long").id, 50)
    links = page.locator("search-dialog a")
    search(page, "Number")
    button(page, "24 more in this conversation").click()
    expect(links.nth(1)).to_be_focused()
    check(page, "search-matches")
    button(page, "5 more in this conversation").click()
    expect(links.locator(".extract")).to_have_text([f"Number {n}" for n in range(48, -1, -2)])
    links.last.click()
    expect(page.locator(".found .bubble")).to_have_text("Number 0")
    expect(page.locator(".found")).to_be_in_viewport()
    page.keyboard.press("Control+k")
    page.get_by_role("link", name="Number 46").click()
    expect(page.locator(".found .bubble")).to_have_text("Number 46")


def test_a_match_on_another_branch_is_only_shown_and_there_is_a_way_back(page, forked, check):
    before, prose = forked.snapshot(), page.locator(".prose")
    search(page, "zebra")
    page.keyboard.press("Enter")
    expect(prose).to_have_text(["A zebra", "Stripes"])
    assert forked.snapshot() == before
    expect(page.get_by_label("Message", exact=True)).to_be_hidden()
    expect(button(page, "Regenerate")).to_have_count(0)
    check(page, "preview")
    button(page, "Next version").click()
    expect(prose).to_have_text(["A horse"])
    button(page, "Back to the current branch").click()
    expect(prose).to_have_text(["A donkey"])
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    assert forked.snapshot() == before


def test_the_conversation_can_go_on_from_a_match_on_another_branch(page, forked, model):
    search(page, "zebra")
    page.keyboard.press("Enter")
    button(page, "Go on from this branch").click()
    model.script(answer("Black and white"))
    say(page, "Which colours?")
    expect(page.locator(".prose")).to_have_text(["A zebra", "Stripes", "Black and white"])


def test_a_preview_stays_while_the_current_branch_goes_on_and_ends_when_an_arrow_leads_there(page, forked, model):
    prose = page.locator(".prose")
    search(page, "horse")
    page.keyboard.press("Enter")
    expect(button(page, "Go on from this branch")).to_be_visible()
    model.script(answer("Grey"))
    forked.send("Which colour?").rest().choose(title="Animals")
    expect(page.get_by_role("heading", level=1)).to_have_text("Animals")
    expect(prose).to_have_text(["A horse"])
    button(page, "Next version").click()
    expect(prose).to_have_text(["A donkey", "Grey"])
    expect(page.get_by_label("Message", exact=True)).to_be_visible()


def test_next_version_keeps_the_focus_so_that_enter_steps_on(page, forked):
    page.goto(f"/c/{forked.choose(leaf=forked.last['siblings'][0]).id}")
    button(page, "Next version").press("Enter")
    expect(page.locator(".prose")).to_have_text(["A horse"])
    expect(button(page, "Next version")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".prose")).to_have_text(["A donkey"])
    expect(button(page, "Previous version")).to_be_focused()
