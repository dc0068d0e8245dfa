import json
import threading

import pytest
from playwright.sync_api import expect

from tests.support import documents
from tests.support.browsing import button, say
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, stream, text

HAND_OVER = """(box, kind) => {
    const data = new DataTransfer();
    data.items.add(new File([`by ${kind}`], `${kind}.txt`));
    const init = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    box.dispatchEvent(kind === "paste" ? new ClipboardEvent(kind, init) : new DragEvent(kind, init));
}"""


def test_attach_by_button_drop_and_paste_and_a_refusal_keeps_the_draft(page, model):
    box, chips = page.get_by_label("Message", exact=True), page.locator("attachment-tray bdi")
    box.fill("Read these")
    files = {"box.png": documents.png(), "locked.pdf": documents.encrypted_pdf(), "extra.txt": b"extra"}
    with page.expect_file_chooser() as chooser:
        button(page, "Attach").click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])
    expect(page.get_by_role("alert")).to_contain_text("locked.pdf")
    expect(page.get_by_text("glm-5.3 cannot see images")).to_be_visible()
    button(page, "Remove extra.txt").click()
    for kind in ("drop", "paste"):
        box.evaluate(HAND_OVER, kind)
    expect(page.locator("attachment-tray a[href]")).to_have_count(3)
    page.reload()
    expect(chips).to_have_text(["box.png", "drop.txt", "paste.txt"])
    model.script(answer())
    button(page, "Send").click()
    expect(page.locator("user-message bdi")).to_have_text(["box.png", "drop.txt", "paste.txt"])
    expect(page.locator(".prose")).to_have_text("Done.")
    expect(page.locator("user-message img")).to_have_js_property("naturalWidth", 40)
    expect(chips).to_have_count(0)
    expect(page.get_by_text("glm-5.3 cannot see images")).to_be_visible()
    assert all(words in json.dumps(model.last) for words in ("Read these", "by drop", "by paste"))


def test_the_enter_of_an_input_method_sends_nothing(page, model):
    model.script(answer())
    box = page.get_by_label("Message", exact=True)
    box.fill("你好")
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    box.press_sequentially("!")
    box.press("Enter")
    expect(page.locator(".bubble")).to_have_text(["你好!"])


def test_a_call_is_approved_by_keyboard_but_never_by_enter_alone(page, site, model, service):
    site.tool("credit")
    model.script(calls(("refund", REFUND), ("credit", REFUND | {"amount": 1})), answer())
    say(page)
    expect(page.locator("#spoken")).to_contain_text("needs your approval")
    for key in ("Enter", "Control+j", "Enter", "Control+/", "Escape"):
        page.keyboard.press(key)
    expect(page.locator("approval-card").first).to_be_focused()
    for key in ("Tab", "Enter", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("approved by you")).to_have_count(1)
    page.keyboard.press("Enter")
    page.keyboard.press("Control+.")
    expect(page.locator("tool-call").last).to_have_attribute("data-status", "cancelled")
    assert len(service.requests) == 1


def test_the_composer_stays_above_a_phones_keyboard(open_page, server):
    page = open_page(server.url, "clerk", viewport={"width": 375, "height": 667}, is_mobile=True, has_touch=True)
    page.goto("/")
    expect(button(page, "Tools 2")).to_be_visible()
    # As Safari does it: the page keeps its size, and only the visual viewport shrinks.
    page.evaluate("""() => {
        Object.defineProperty(visualViewport, "height", {value: 330});
        visualViewport.dispatchEvent(new Event("resize"));
    }""")
    box = button(page, "Send").bounding_box()
    assert 280 < box["y"] + box["height"] <= 330


def hold(page, pattern):
    """Keeps the next such request back. What it gives lets it go on, and waits for the reply."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)

    def release():
        until(lambda: page.evaluate("0") or held)
        with page.expect_request_finished(lambda request: request == held[0].request):
            held[0].continue_()

    return release


def test_an_upload_goes_on_while_another_conversation_is_open(page, clerk):
    clerk.chat(title="Other")
    release = hold(page, "**/api/files")
    page.get_by_label("Message", exact=True).evaluate(HAND_OVER, "drop")
    page.get_by_role("link", name="Other").click()
    release()
    expect(page.locator("attachment-tray")).to_be_hidden()
    page.go_back()
    expect(page.locator("attachment-tray a[href] bdi")).to_have_text(["drop.txt"])
    page.reload()
    expect(page.locator("attachment-tray a[href] bdi")).to_have_text(["drop.txt"])


def test_a_slow_send_clears_its_own_draft_and_no_other(page, clerk, model):
    model.script(answer())
    box, other = page.get_by_label("Message", exact=True), clerk.chat(title="Other")
    page.get_by_role("link", name="Other").click()
    box.fill("Yes, but later")
    page.keyboard.press("Control+Shift+o")
    release = hold(page, "**/messages")
    say(page, "Yes")
    page.wait_for_url("**/c/*")
    page.get_by_role("link", name="Other").click()
    release()
    expect(page.get_by_role("link", name="Yes")).to_be_visible()
    expect(button(page, "Send")).to_be_enabled()
    assert other.id in page.url
    expect(box).to_have_value("Yes, but later")
    page.get_by_role("link", name="Yes").click()
    expect(page.locator(".bubble")).to_have_text("Yes")
    expect(box).to_have_value("")


@pytest.mark.parametrize("name", ["Send", "Stop", "Regenerate"])
def test_a_button_that_goes_away_leaves_the_focus_in_the_message_box(page, model, name):
    model.script(stream(text("So far"), threading.Event()) if name == "Stop" else answer(), answer())
    box = page.get_by_label("Message", exact=True)
    box.fill("Hello") if name == "Send" else say(page)
    if name == "Stop":
        expect(page.get_by_text("So far")).to_be_visible()
    button(page, name).click()
    expect(box).to_be_focused()
    until(lambda: page.evaluate("0") or len(model.requests) == 1 + (name == "Regenerate"))


def test_on_a_phone_enter_begins_a_new_line(open_page, server, model):
    model.script(answer())
    page = open_page(server.url, "clerk", viewport={"width": 375, "height": 667}, is_mobile=True, has_touch=True)
    page.goto("/")
    say(page, "One")
    page.keyboard.type("Two")
    expect(page.get_by_label("Message", exact=True)).to_have_value("One\nTwo")
    button(page, "Send").tap()
    expect(page.locator(".prose").get_by_text("Done.")).to_be_visible()


def test_a_decided_card_leaves_the_focus_on_its_line(page, model):
    model.script(calls(("refund", REFUND)), answer())
    say(page)
    button(page, "Approve").press("Enter")
    expect(page.locator("tool-call summary")).to_be_focused()


def test_a_choice_made_while_the_conversation_is_created_is_kept(page, model):
    model.script(answer())
    release = hold(page, "**/api/conversations")
    say(page)
    page.get_by_label("Effort").select_option("max")
    release()
    expect(page.locator(".prose")).to_have_text("Done.")
    assert model.last["reasoning_effort"] == "max"


def test_going_back_under_a_dialog_acts_on_no_other_conversation(page, clerk, site, model):
    site.rule("true")
    model.script(calls(("refund", REFUND)), answer())
    waiting, other = clerk.chat(title="Waiting").send().rest().approve(), clerk.chat(title="Other")
    for title in ("Other", "Waiting"):
        page.get_by_role("link", name=title).click()
    button(page, "Tools 2").click()
    button(page, "None").click()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.go_forward()
    expect(button(page, "Withdraw")).to_be_visible()
    button(page, "Edit message").click()
    page.keyboard.press("Enter")
    expect(button(page, "Withdraw and send")).to_be_visible()
    page.go_back()
    with page.expect_response("**/messages"):
        button(page, "Withdraw and send").click()
    assert waiting.rest().last["text"] == "Done."
    assert (other.snapshot()["messages"], other.snapshot()["tools"]) == ([], None)
