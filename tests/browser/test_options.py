"""Choosing a model, tools, effort and the form of the answer."""

import json

from playwright.sync_api import expect

from chatapp.audit.versions import new_version
from chatapp.catalog.models import Model, Tool
from tests.support.browsing import button, say
from tests.support.dialects import says
from tests.support.peers import API_KEY, json_response
from tests.support.site import REFUND
from tests.support.streams import answer, finish, stream, text


def test_model_and_effort_change_between_turns_and_usage_is_shown(page, site, model):
    model.script(says("From GLM."), says("From Claude."), says("From R1."))
    page.get_by_label("Effort").select_option("max")
    say(page)
    expect(page.locator(".total")).to_have_text("160 tokens · $0.00034")
    page.get_by_text("glm-5.3 · 160 tokens · $0.00034").click()
    expect(page.get_by_text("First token after")).to_be_visible()
    site.add_model("claude-unpriced", "anthropic")
    site.add_model("deepseek-r1", "openai-compatible")
    page.reload()
    page.get_by_label("Model", exact=True).select_option("claude-unpriced")
    page.get_by_label("Effort").select_option("medium")
    say(page)
    expect(page.get_by_text("claude-unpriced · 160 tokens · cost unknown")).to_be_visible()
    expect(page.locator(".total")).to_have_text("320 tokens · 29% cached · $0.00034 + unknown")
    assert (model.requests[0].body["reasoning_effort"], model.last["output_config"]) == ("max", {"effort": "medium"})
    page.get_by_label("Model", exact=True).select_option("deepseek-r1")
    expect(page.get_by_text("deepseek-r1 cannot use tools")).to_be_visible()
    expect(page.get_by_label("Effort")).to_be_hidden()


def test_tools_are_picked_and_one_is_forced_for_one_message(page, model):
    model.script(says(json.dumps(REFUND)), answer())
    button(page, "Tools 2").click()
    expect(page.get_by_role("listitem").filter(has_text="Acts on an order.")).to_contain_text("tokens")
    page.get_by_role("checkbox", name="Current time").uncheck()
    page.get_by_label("For the next message").select_option(label="Refund")
    button(page, "Done").click()
    expect(button(page, "Refund")).to_be_visible()
    say(page)
    button(page, "Approve").click()
    expect(page.locator(".prose").get_by_text("Done.")).to_be_visible()
    expect(button(page, "Tools 1")).to_be_visible()
    assert [tool["function"]["name"] for tool in model.last["tools"]] == ["refund"]


def test_a_structured_answer_is_shown_as_json_and_copied(page, model):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    model.script(answer("Five."), answer('{"note": "*<b>*"}'))
    button(page, "JSON").click()
    page.get_by_role("textbox", name="Answer in JSON").fill('{"type": "object", "required": ["note"]}')
    button(page, "Done").click()
    say(page)
    expect(page.get_by_text("It was asked again.")).to_be_visible()
    button(page, "Copy code").click()
    expect(page.locator("#spoken")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == '{"note": "*<b>*"}'


def test_continue_and_the_place_of_a_trim(page, model):
    too_long = json_response({"error": {"code": "1261"}}, 400)
    model.script(stream(text("Once upon " * 50), finish("length")), too_long, answer("a time."))
    say(page)
    button(page, "Continue").click()
    expect(page.locator(".prose").get_by_text("a time.")).to_be_visible()
    expect(page.locator("trim-mark + user-message .bubble")).to_have_text("Continue where you stopped.")
    expect(button(page, "Continue")).to_be_hidden()


def test_an_administrator_adds_a_provider_picks_a_model_tests_it_and_adds_its_search(open_page, server, site, model):
    page = open_page(server.url, "admin")
    page.goto("/admin/catalog/provider/add/")
    page.locator("#id_name").fill("second")
    page.get_by_label("Preset").select_option("zai")
    page.get_by_label("Base URL").fill(model.url)
    page.get_by_label("API key").fill(API_KEY)
    model.pages["/models"] = json_response({"data": [{"id": "glm-5.2"}, {"id": "glm-4.7"}]})
    model.script(says("", ("open_locker", {"number": 7})), says())
    button(page, "Save").click()
    page.wait_for_load_state()
    page.get_by_label("Filter", exact=True).fill("5.2")
    expect(page.get_by_label("glm-4.7")).to_be_hidden()
    page.get_by_label("glm-5.2").check()
    button(page, "Add the ticked models").click()
    button(page, "Test").click()
    expect(page.get_by_text("glm-5.2 works")).to_be_visible()
    page.locator(".model-toolset .addlink").click()
    page.get_by_role("link", name="Z.ai search").click()
    page.get_by_label("Name:").fill("web")
    page.get_by_label("Provider:").select_option(label="second")
    button(page, "Save and read its tools").click()
    expect(page.get_by_label("web_search")).to_be_visible()
    site.permit("web_web_search", "allow")

    found = {"choices": [{"message": {}}], "web_search": [{"title": "Tea", "link": "https://tea.test/a"}]}
    model.script(says("", ("web_web_search", {"query": "tea"})), json_response(found), says())
    page.goto("/")
    say(page)
    expect(page.get_by_role("list", name="Sources")).to_have_text("Tea · tea.test")


def test_a_conversation_goes_on_when_its_model_is_restricted_and_one_other_is_left(page, site, clerk, model, check):
    model.script(answer(), answer("From the other."))
    chat = clerk.ask()
    site.add_model("glm-4.7", "zai")
    Model.objects.filter(name="glm-5.3").update(restricted=True)
    new_version()
    page.goto(f"/c/{chat.id}")
    chooser = page.get_by_label("Model", exact=True)
    expect(chooser.locator(":checked")).to_have_text("Choose a model")
    expect(page.get_by_text("You may no longer use glm-5.3. Choose another model.")).to_be_visible()
    check(page, "restricted-model")
    chooser.select_option("glm-4.7")
    say(page)
    expect(page.locator(".prose").last).to_have_text("From the other.")
    assert model.last["model"] == "glm-4.7"


def test_no_turn_uses_another_model_than_is_shown_after_that_one_is_deleted(page, site, clerk, model):
    model.script(answer(), answer("From the other."))
    chat = clerk.ask()
    site.add_model("glm-4.7", "zai")
    page.goto(f"/c/{chat.id}")
    chooser = page.get_by_label("Model", exact=True)
    expect(page.locator(".prose")).to_have_text("Done.")
    expect(chooser).to_have_value("glm-5.3")
    Model.objects.get(name="glm-5.3").delete()
    say(page, "Again")
    expect(page.get_by_role("alert")).to_contain_text("This conversation's model is now glm-4.7.")
    expect(chooser).to_have_value("glm-4.7")
    assert len(model.requests) == 1
    button(page, "Send").click()
    expect(page.locator(".prose").last).to_have_text("From the other.")


def test_a_new_conversation_gets_the_model_that_is_shown_although_the_default_has_changed(page, site, model):
    expect(page.get_by_label("Model", exact=True)).to_have_value("glm-5.3")
    expect(page.get_by_text("will be listed here")).to_be_visible()
    site.add_model("glm-4.7", "zai")
    model.script(answer())
    say(page)
    expect(page.locator(".prose")).to_have_text("Done.")
    assert model.last["model"] == "glm-5.3"


def test_a_tool_stays_ticked_when_it_is_renamed_under_an_open_page(page, clerk):
    page.goto(f"/c/{clerk.chat(tools=['refund']).id}")
    expect(button(page, "Tools 1")).to_be_visible()
    Tool.objects.filter(name="refund").update(name="pay_back")
    new_version()
    with page.expect_response("**/choices"):
        page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("tool-menu optgroup option")).to_have_text(["Pay back"])
    button(page, "Tools 1").click()
    expect(page.get_by_role("checkbox", name="Pay back")).to_be_checked()
