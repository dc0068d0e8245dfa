"""The red line above the message box: what it says, and when it goes."""

import threading

import pytest
from playwright.sync_api import expect

from chatapp.api.schemas import MAX_MESSAGE_CHARACTERS
from tests.support.browsing import button, say
from tests.support.streams import answer, finish, stream, text


@pytest.mark.parametrize(("locale", "limit"), [("en-US", "300,000"), ("pt-BR", "300.000")])
def test_a_message_that_is_too_long_is_told_the_limit_until_it_is_shortened(open_page, server, locale, limit):
    page = open_page(server.url, "clerk", locale=locale)
    page.goto("/")
    box = page.locator("textarea.draft")
    box.fill("word " * (MAX_MESSAGE_CHARACTERS // 5 + 1))
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(limit)
    expect(page.get_by_role("alert")).not_to_contain_text("String should")
    box.fill("Shorter")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_an_error_in_the_schema_is_said_in_our_words_until_the_schema_is_changed(page, check):
    def set_schema(text):
        button(page, "JSON").click()
        page.get_by_role("textbox", name="Answer in JSON").fill(text)
        page.keyboard.press("Escape")

    set_schema('{\n"type" "object"}')
    say(page)
    expect(page.get_by_role("alert")).to_have_text(
        "The answer's schema is not valid JSON, in line 2. Correct it, or remove it."
    )
    check(page, "error")
    set_schema('{"type": "object"}')
    expect(page.get_by_role("alert")).to_be_hidden()


def test_an_unreachable_server_is_no_longer_said_once_it_is_back(page, server):
    expect(page.get_by_text("will be listed here")).to_be_visible()
    server.kill()
    say(page, "Hello")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    server.start()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_label("Message", exact=True)).to_have_value("Hello")


def test_an_unfinished_turn_is_no_longer_said_once_it_has_finished(page, clerk, model):
    model.script(answer(), stream(text("So far"), hold := threading.Event(), finish()))
    page.goto(f"/c/{clerk.ask().post('regenerate').id}")
    button(page, "Previous version").click()
    expect(page.get_by_role("alert")).to_contain_text("The last turn has not finished.")
    hold.set()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_rate_is_no_longer_said_once_its_minute_has_passed(open_page, server, site, clerk):
    site.apply("[settings]\nmax_messages_per_minute = 1")
    clerk.chat()
    page = open_page(server.url, "clerk")
    page.clock.install()
    page.goto("/")
    say(page)
    expect(page.get_by_role("alert")).to_contain_text("The limit is 1 messages a minute.")
    page.clock.fast_forward(60_000)
    expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize("path", ["/", "/approvals"])
def test_a_failed_action_is_said_until_the_next_is_tried_or_it_is_dismissed(page, clerk, path):
    def pin(*, fails):
        if fails:
            page.route("**/api/conversations/*", lambda route: route.abort(), times=1)
        button(page, "More").click()
        button(page, "Pin").click()
        expect(page.get_by_role("alert")).to_be_visible(visible=fails)

    clerk.chat()
    page.goto(path)
    pin(fails=True)
    pin(fails=False)
    button(page, "More").click()
    page.route("**/api/conversations/*", lambda route: route.abort(), times=1)
    button(page, "Archive").click()
    button(page, "Dismiss").click()
    expect(page.get_by_role("alert")).to_be_hidden()
