"""Effort, usage and cost, the context, and what an administrator does with a provider."""

import json
import threading

import httpx
import pytest

from chatapp.catalog.models import Model, Provider
from chatapp.conversations.models import Message
from tests.support.dialects import says
from tests.support.pages import visitor
from tests.support.peers import API_KEY, json_response
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import DONE, answer, calls, event, finish, stream, text

TOO_LONG = json_response({"error": {"code": "1261", "message": "Prompt too long."}}, 400)


def counted(words, **usage):
    return stream(text(words), event({"usage": usage}), DONE)


def test_effort_is_set_for_a_turn_and_the_model_gets_the_nearest_that_it_takes(clerk, model):
    model.script(calls(("refund", REFUND)), answer(), answer())
    chat = clerk.chat(effort="medium").send().rest()
    chat.choose(effort="off").approve().rest().send().rest()
    assert [seen.body["reasoning_effort"] for seen in model.requests] == ["high", "high", "low"]
    assert clerk.ok("GET", "/choices")["models"][0]["efforts"]["off"] == chat.last["effort"] == "low"
    assert clerk.request("PATCH", chat.path, {"model": "nope"}).status_code == 422


@pytest.mark.parametrize("preserve", [False, True])
def test_preserved_thinking_resends_all_reasoning_unedited(clerk, site, model, preserve):
    site.add_model("glm-5.3", "zai", preserve_thinking=preserve)
    model.script(says(reasoning=" Hm.\n"), says())
    clerk.ask().send().rest()
    assert model.last["thinking"] == {"type": "enabled"} | ({"clear_thinking": False} if preserve else {})
    assert model.last["messages"][2].get("reasoning_content") == (" Hm.\n" if preserve else None)


def test_an_administrator_overrides_facts_for_a_provider_and_for_a_model(clerk, site, model):
    site.apply("""
        [providers.zai.facts]
        output_cap_field = "max_completion_tokens"
        tool_choices = ["none"]
        [models."glm-5.3".facts]
        tool_choices = ["required"]
        reasoning_back = "never"
    """)
    model.script(calls(("refund", REFUND)), answer())
    clerk.chat().send(tool_choice="required").rest().approve().rest()
    first, second = (seen.body for seen in model.requests)
    assert (first["tool_choice"], first["max_completion_tokens"], "reasoning_content" in json.dumps(second)) == (
        "required",
        16384,
        False,
    )


def test_cost_is_fixed_at_the_days_price_and_an_unknown_one_is_not_zero(clerk, site, model):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}
    model.script(*[counted("Hi", **usage)] * 3)
    chat = clerk.ask()
    assert chat.last["cost"] == (200 * 1.4 + 800 * 0.26 + 100 * 4.4) / 1e6 == 0.000928
    assert 0 <= chat.last["first_token_ms"] <= chat.last["duration_ms"]
    site.add_model("glm-5.3", "zai", input_price=1, output_price=10.5)
    assert [message["cost"] for message in chat.send().rest().snapshot()["messages"][1::2]] == [0.000928, 0.00205]
    assert chat.snapshot()["cost"] == 0.002978
    site.add_model("glm-9", "zai")
    whole = chat.choose(model="glm-9").send().rest().snapshot()
    assert (chat.last["cost"], whole["cost"], whole["known_cost"]) == (None, None, 0.002978)
    assert whole["usage"] == {"input": 3000, "output": 300, "reasoning": 0, "cached": 2400}


def test_a_stopped_reply_has_an_unknown_cost(clerk, model):
    model.script(stream(text("So far"), threading.Event()))
    chat = clerk.chat().send()
    until(lambda: chat.last["text"] == "So far")
    assert chat.post("stop").rest().snapshot()["cost"] is None


def test_a_full_context_is_trimmed_in_large_steps_with_calls_and_results_together(clerk, site, model):
    site.add_model("glm-5.3", "zai", context_tokens=6000, max_output_tokens=1000)
    site.tool("lookup", "allow", method="GET")
    chat = clerk.chat()
    for number in range(20):
        model.script(calls(("lookup", REFUND)), answer("word " * 400))
        chat.send(f"Question {number}").rest()
    starts = list(Message.objects.filter(role="assistant").order_by("depth").values_list("context_start", flat=True))
    assert starts == sorted(starts)
    assert 2 <= len(set(starts)) - 1 <= 4
    assert max(len(seen.raw) for seen in model.requests) < 6000 * 4
    first = model.last["messages"][1]["content"]
    assert first.startswith("[Earlier messages") and first.endswith(chat.snapshot()["messages"][starts[-1]]["text"])  # noqa: PT018


def test_the_providers_own_count_corrects_the_estimate(clerk, model):
    model.script(answer("One " * 50), counted("Two", prompt_tokens=995_000), answer())
    assert clerk.ask().send().rest().send().rest().last["context_start"] > 0


def test_too_long_trims_and_retries_once(clerk, model):
    model.script(*[answer("word " * 100)] * 4, TOO_LONG, answer("Fits."), answer(), TOO_LONG, TOO_LONG, answer())
    chat = clerk.chat()
    for _ in range(5):
        chat.send().rest()
    assert (chat.last["text"], len(chat.snapshot()["messages"])) == ("Fits.", 10)
    chat.send().rest()
    long, short, following = (seen.raw for seen in model.requests[4:])
    assert (len(short) < len(long), following.startswith(short.removesuffix(b"]}"))) == (True, True)
    assert ("too long" in chat.send().rest().last["error"], len(model.requests)) == (True, 9)


def test_administrators_see_the_providers_detail_and_nobody_sees_the_key(clerk, site, model):
    model.script(*[json_response({"error": {"code": "1113", "message": f"Top up {API_KEY}."}}, 429)] * 2)
    told, own = clerk.ask().last, site.client("admin").ask().last
    assert ("no balance" in told["error"], told["error_detail"], len(model.requests)) == (True, None, 2)
    assert "Top up [secret]." in own["error_detail"]
    assert (
        "Top up [secret]." in visitor("admin").get(f"/admin/catalog/provider/{Provider.objects.get().pk}/change/").text
    )


@pytest.fixture
def search(site):
    site.apply('[toolsets.zai]\nprovider = "zai"\nknowledge_id = "kb-7"')
    site.permit("zai_web_search", "ask")
    site.permit("zai_retrieval", "allow")


def test_zais_search_is_a_gated_tool_for_any_model_and_its_sources_are_shown(clerk, site, model, search):
    site.add_model("claude-opus-5-5", "anthropic")
    pages = [
        {"title": "Tea", "link": "https://tea.test/a", "content": "Hot."},
        {"title": "Bad", "link": "javascript:1"},
    ]
    found = json_response({"choices": [{"message": {"content": "It is hot."}}], "web_search": pages})
    model.script(says("", ("zai_web_search", {"query": "tea", "within": "week"})), found, says())
    chat = clerk.ask("A private question")
    assert (chat.statuses, len(model.requests)) == (["pending"], 1)
    [call] = chat.approve().rest().calls
    own = model.requests[1].body
    options = own["tools"][0]["web_search"]
    assert (own["messages"], options["enable"], options["search_recency_filter"]) == (
        [{"role": "user", "content": "tea"}],
        True,
        "oneWeek",
    )
    assert call["sources"] == [{"title": "Tea", "url": "https://tea.test/a"}, {"title": "Bad", "url": ""}]
    assert "It is hot." in json.dumps(model.last)


def test_zais_tools_do_not_get_round_a_budget(clerk, site, model, search):
    site.apply("[[budgets]]\ntokens = 1")
    model.script(calls(("zai_retrieval", {"query": "Warranty?"})))
    [call] = clerk.ask().calls
    assert (call["status"], "budget is used up" in call["notice"], len(model.requests)) == ("failed", True, 1)


def test_retrieval_has_a_request_of_its_own_and_no_conversations_request_carries_it(clerk, model, search):
    model.script(
        calls(("zai_retrieval", {"query": "Warranty?"})), json_response({"error": {"code": "1113"}}, 429), answer()
    )
    [call] = clerk.ask().calls
    kinds = [{tool["type"] for tool in seen.body["tools"]} for seen in model.requests]
    assert (kinds, call["status"], "no balance" in call["notice"]) == (
        [{"function"}, {"retrieval"}, {"function"}],
        "failed",
        True,
    )
    assert model.requests[1].body["tools"][0]["retrieval"]["knowledge_id"] == "kb-7"


def admin_page(server, path, form=None):
    """Through the real server, whose event loop the provider's client lives on."""
    browser = visitor("admin")
    token = browser.get("/admin/").cookies["countersign_csrf"].value
    cookies = {name: morsel.value for name, morsel in browser.cookies.items()}
    with httpx.Client(
        base_url=server.url, cookies=cookies, headers={"X-CSRFToken": token}, follow_redirects=True, timeout=30
    ) as client:
        return (client.get(path) if form is None else client.post(path, data=form)).text


def test_an_administrator_picks_from_all_pages_of_a_providers_models(server, site, model):
    site.add_model("claude-a", "anthropic")
    first = json_response({"data": [{"id": "claude-a"}, {"id": "<b>"}], "has_more": True, "last_id": "<b>"})
    second = json_response({"data": [{"id": "claude-c", "max_input_tokens": 32000}], "has_more": False})
    pages = [first, second, first, second, json_response({"oops": 1})]
    model.pages["/v1/models"] = lambda _: pages.pop(0)
    path = f"/admin/catalog/provider/{Provider.objects.get(name='anthropic').pk}/pick/"
    page = admin_page(server, path)
    assert ("already added" in page, "&lt;b&gt;" in page, "after_id" in model.lookups[1].path) == (True, True, True)
    assert "Added claude-c" in admin_page(server, path, {"name": ["claude-c", "not-offered"]})
    assert Model.objects.get(name="claude-c").ready().max_output_tokens == 16000
    assert "is not a list of models" in admin_page(server, path)
    assert visitor("clerk").get(path).status_code == 302


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ([says("", ("open_locker", {"number": 7})), says("An umbrella.")], "works: it called a test tool"),
        ([says("I cannot.")], "did not call the tool"),
        ([json_response({"error": {"message": f"Not {API_KEY}"}}, 401)], "Not [secret]"),
    ],
)
def test_a_connection_is_tested_with_a_real_tool_call(server, site, model, script, told):
    site.add_model("claude-opus-5-5", "anthropic")
    model.script(*script)
    assert told in admin_page(server, f"/admin/catalog/model/{Model.objects.first().pk}/test/", {})
    assert len(model.requests) == len(script)


def test_a_message_that_is_too_long_on_its_own_costs_none_of_the_history(clerk, model):
    model.script(answer(), TOO_LONG, TOO_LONG, answer())
    chat = clerk.ask("Fact one").send("word " * 10_000).rest()
    assert chat.last["error"] == "This message is too long for the model. Shorten it, or attach less."
    chat.send("What was it?").rest()
    assert (model.last["messages"][1]["content"], len(model.requests[-1].raw) < 5000) == ("Fact one", True)


def test_each_retry_after_too_long_leaves_out_more(clerk, model):
    model.script(
        *[answer("word " * 100)] * 16,
        TOO_LONG,
        TOO_LONG,
        stream(text("Hm"), finish("model_context_window_exceeded")),
        answer(),
    )
    chat = clerk.chat()
    for _ in range(17):
        chat.send().rest()
    assert chat.post("regenerate").rest().post("regenerate").rest().last["text"] == "Done."
    sizes = [len(seen.raw) for seen in model.requests[16:]]
    assert (len(set(sizes)), sizes) == (4, sorted(sizes, reverse=True))


def test_a_reply_that_is_stopped_before_its_first_word_has_an_unknown_cost(clerk, model):
    model.script(stream(threading.Event()))
    chat = clerk.chat().send()
    until(lambda: model.requests)
    assert chat.post("stop").rest().snapshot()["cost"] is None


def test_a_provider_can_be_given_another_dialect(clerk, site, model):
    site.apply('[providers.zai.facts]\ndialect = "anthropic"\nefforts = { low = { thinking.type = "enabled" } }')
    model.script(says())
    assert (clerk.ask().last["text"], model.requests[0].path) == ("Done.", "/v1/messages")
