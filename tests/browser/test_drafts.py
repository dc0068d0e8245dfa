"""What is typed outlives a reload, a visit to another conversation and the end of a sign-in, or its loss is said."""

import json

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from chatapp.accounts.models import User
from chatapp.conversations.models import Message
from tests.support import documents
from tests.support.browsing import button, say
from tests.support.peers import json_response
from tests.support.seeding import seed_conversation
from tests.support.streams import answer

SCHEMA = '{"type": "object", "required": ["total"]}'
PASSWORD = "a long enough password"


def attach(page, place, name, data=b"Words"):
    with page.expect_file_chooser() as chooser:
        button(page.locator(place), "Attach").click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data}])


def set_schema(page, text):
    button(page, "JSON").click()
    page.get_by_role("textbox", name="Answer in JSON").fill(text)
    button(page, "Done").click()


def reload(page):
    page.reload()


def look_elsewhere(page):
    page.get_by_role("link", name="Other").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Other")
    expect(page.locator("#schema")).to_have_value("")
    page.go_back()


@pytest.fixture
def chat(page, clerk):
    """It is open, and has two questions with their replies."""
    clerk.chat(title="Other")
    seed_conversation((chat := clerk.chat(title="Mine")).id, 4)
    page.goto(f"/c/{chat.id}")
    return chat


@pytest.mark.parametrize("leave", [reload, look_elsewhere])
def test_an_edit_is_kept_until_it_is_sent(page, chat, model, leave):
    button(page, "Edit message").last.click()
    page.get_by_label("Edited message").fill("Changed")
    leave(page)
    expect(page.get_by_label("Edited message")).to_have_value("Changed")
    model.script(answer())
    button(page, "Send as a new branch").click()
    expect(page.locator(".prose").last).to_have_text("Done.")
    expect(button(page, "Stop")).to_be_hidden()
    page.reload()
    button(page, "Previous version").click()
    expect(page.get_by_text("Number 2")).to_be_visible()
    expect(page.get_by_label("Edited message")).to_have_count(0)


def test_a_long_conversation_opens_at_its_unsent_edit_until_that_is_cancelled(page, clerk):
    seed_conversation((chat := clerk.chat()).id, 2)
    page.goto(f"/c/{chat.id}")
    button(page, "Edit message").click()
    page.get_by_label("Edited message").fill("Changed")
    seed_conversation(chat.id, 60)
    page.reload()
    expect(page.get_by_label("Edited message")).to_be_in_viewport()
    button(page, "Cancel").click()
    expect(button(page, "Edit message").first).to_be_focused()
    page.reload()
    expect(page.get_by_text("step 59")).to_be_in_viewport()


@pytest.mark.parametrize("leave", [reload, look_elsewhere])
def test_a_schema_stays_with_its_conversation(page, chat, model, leave):
    set_schema(page, SCHEMA)
    leave(page)
    expect(page.locator("#schema")).to_have_value(SCHEMA)
    model.script(answer('{"total": 5}'))
    say(page)
    expect(page.locator(".prose").last).to_contain_text('"total": 5')
    assert chat.rest().last["is_json"]


def test_what_was_chosen_for_a_new_conversation_is_kept_and_goes_with_it(page, site, model):
    site.apply('[assistants.Desk]\nprompt = "Handle returns."\ntools = ["refund"]')
    page.reload()
    button(page, "Desk").click()
    page.get_by_label("Effort").select_option("max")
    button(page, "Tools 1").click()
    page.get_by_label("For the next message").select_option(label="Use no tool")
    button(page, "Done").click()
    set_schema(page, SCHEMA)
    page.reload()
    expect(button(page, "Desk")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_label("Effort")).to_have_value("max")
    expect(button(page, "Use no tool")).to_be_visible()
    model.script(answer('{"total": 5}'))
    say(page)
    expect(page.locator(".prose")).to_contain_text("total")
    expect(button(page, "Tools 1")).to_be_visible()
    assert model.last["reasoning_effort"] == "max"
    page.reload()
    expect(page.locator("#schema")).to_have_value(SCHEMA)
    page.get_by_role("link", name="New conversation").click()
    expect(page.locator("#schema")).to_have_value("")
    expect(button(page, "Desk")).to_have_attribute("aria-pressed", "false")


def test_a_reload_during_an_upload_is_asked_about_and_then_names_the_file(page):
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.route("**/api/files", lambda route: None, times=1)
    attach(page, "message-composer", "invoice.txt")
    expect(page.locator("attachment-tray bdi")).to_have_text("invoice.txt")
    page.reload()
    expect(page.get_by_role("alert")).to_have_text("The upload of “invoice.txt” was cut off. Attach it again.")
    assert asked == ["beforeunload"]
    attach(page, "message-composer", "invoice.txt")
    expect(page.locator("attachment-tray a[href] bdi")).to_have_text("invoice.txt")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_comment_and_a_new_title_are_kept_through_a_reload_and_a_failure(page, chat):
    comment, row = page.get_by_role("textbox", name="Add a comment"), page.locator("li", has_text="Mine")
    button(page, "Bad reply").last.click()
    comment.fill("Too long")
    page.reload()
    expect(comment).to_have_value("Too long")
    page.route("**/feedback", lambda route: route.abort(), times=1)
    button(page, "Send comment").click()
    expect(page.get_by_role("dialog")).to_contain_text("could not be reached")
    with page.expect_response("**/feedback"):
        button(page, "Send comment").click()
    assert Message.objects.get(rating=-1).comment == "Too long"
    for typed in ("Mine", "Half a ti"):
        button(row, "More").click()
        button(page, "Rename").click()
        expect(page.get_by_role("textbox", name="Rename")).to_have_value(typed)
        page.get_by_role("textbox", name="Rename").fill("Half a ti")
        page.reload()


def test_an_ended_sign_in_is_said_and_what_was_typed_is_there_after_the_next(open_page, server, clerk, check):
    user = User.objects.get(username="clerk")
    user.set_password(PASSWORD)
    user.save()
    seed_conversation((chat := clerk.chat()).id, 2)
    page = open_page(server.url, "clerk")
    page.goto(f"/c/{chat.id}")
    page.get_by_label("Message", exact=True).fill("Half written")
    set_schema(page, SCHEMA)
    button(page, "Edit message").click()
    page.get_by_label("Edited message").fill("Changed")
    Session.objects.all().delete()
    expect(page.get_by_role("status")).to_contain_text("Your sign-in has ended.")
    check(page, "signed-out")
    page.get_by_label("Username").fill("clerk")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(page.get_by_label("Edited message")).to_have_value("Changed")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Half written")
    expect(page.locator("#schema")).to_have_value(SCHEMA)


def test_an_edit_removes_a_picture_that_the_provider_refuses_and_adds_a_file(page, site, model, check):
    site.add_model("kimi-k3", "moonshot")
    page.reload()
    model.script(json_response({"error": {"code": "invalid_image"}}, 400), answer())
    attach(page, "message-composer", "box.png", documents.png())
    attach(page, "message-composer", "order.txt", b"One lamp")
    expect(page.locator("attachment-tray a[href]")).to_have_count(2)
    say(page, "What is this?")
    expect(page.get_by_text("If a picture is the cause, edit its message and remove it.")).to_be_visible()
    assert "image_url" in json.dumps(model.last)
    button(page, "Edit message").click()
    check(page, "editing-files")
    button(page, "Remove box.png").click()
    attach(page, "user-message", "box.txt", b"A brown box")
    expect(page.locator("user-message attachment-tray a[href] bdi")).to_have_text(["order.txt", "box.txt"])
    page.reload()
    button(page, "Send as a new branch").click()
    expect(page.locator(".prose")).to_have_text("Done.")
    expect(page.locator("user-message bdi")).to_have_text(["order.txt", "box.txt"])
    sent = json.dumps(model.last)
    assert "One lamp" in sent
    assert "A brown box" in sent
    assert "image_url" not in sent
