"""A user with more tools than a request should carry."""

import json
from itertools import pairwise

import pytest
from django.db import connection

from chatapp.calls.models import ToolCall
from chatapp.conversations.models import Message
from chatapp.turns.prompting import lookups, offers
from chatapp.turns.prompting.requests import rebuild
from tests.support.dialects import says
from tests.support.many_tools import THINGS, add_many_tools
from tests.support.site import REFUND

CREATE, OWNER = "git_repoCreateBranch", {"owner": "shop"}


@pytest.fixture
def many(site):
    add_many_tools(site, 150)


def offered(body):
    return [tool.get("function", tool)["name"] for tool in body.get("tools", [])]


def finds(query):
    return says("", ("find_tools", {"query": query}))


def loads(*names):
    return says("", ("find_tools", {"names": names}))


def told(model, position=-1):
    return json.loads(model.results()[position])


def test_the_model_finds_loads_and_calls_a_tool_and_only_the_call_is_one(many, clerk, model, service):
    model.script(finds("make a new branch in a repository"), says("", (CREATE, OWNER)), says(), says())
    chat = clerk.chat()
    with chat.watch() as watcher:
        chat.send().rest()
        watcher.read_until(lambda: watcher.view == chat.snapshot())
    chat.send("Thanks").rest()
    first, *later = (seen.body for seen in model.requests)
    assert offered(first) == ["find_tools"]
    overview = first["tools"][0]["function"]["description"]
    assert "- git (150): about " in overview
    assert "milestone" in overview
    assert "current_time, refund" in overview
    assert told(model, 0)["loaded"][0] == CREATE
    assert offered(later[0]) == ["find_tools", *sorted(told(model, 0)["loaded"])]
    for before, after in pairwise(later):
        assert json.dumps(after["tools"]) == json.dumps(before["tools"])
        assert after["messages"][: len(before["messages"])] == before["messages"]
    notice = chat.snapshot()["messages"][1]["notice"]
    assert notice.startswith("Looked for tools: “make a new branch in a repository”. Loaded: Repo create branch, ")
    assert list(ToolCall.objects.values_list("name", "status", "batch__untrusted_source")) == [
        (CREATE, "succeeded", "")
    ]
    assert len(service.requests) == 1


def test_a_few_dozen_small_tools_are_all_sent_until_they_pass_the_setting(site, clerk, model):
    add_many_tools(site, 48)
    model.script(says(), says())
    chat = clerk.ask()
    assert len(offered(model.last)) == 50
    site.apply("settings.max_tool_tokens = 2000")
    chat.send().rest()
    assert offered(model.last) == ["find_tools"]


def test_a_small_pick_is_sent_whole_and_a_large_one_is_all_that_can_be_found(many, site, clerk, model):
    site.apply("settings.max_tool_tokens = 1000")
    model.script(says(), loads(CREATE, "refund"), says())
    clerk.chat(tools=[CREATE, "refund"]).send().rest()
    assert offered(model.last) == [CREATE, "refund"]
    names = [tool["name"] for tool in clerk.ok("GET", "/choices")["tools"] if "Branch" not in tool["name"]]
    clerk.chat(tools=names).send().rest()
    assert told(model)["no_such_tool"] == [CREATE]
    assert told(model)["loaded"][0] == "refund"
    assert "branch" not in json.dumps(model.last["tools"]).lower()


def test_a_tool_with_no_permission_is_never_named_found_or_loaded(many, site, clerk, model, service):
    site.tool("erase_ledger", level=None)
    site.tool("erase_books", "deny")
    model.script(finds("ledger books"), says("", ("erase_ledger", REFUND)), says())
    chat = clerk.ask()
    assert list(told(model, 0)) == ["message"]
    assert all("erase" not in json.dumps(seen.body["tools"]) for seen in model.requests)
    assert (chat.statuses, service.requests) == (["blocked"], [])
    assert "erase_" not in json.dumps([each["notice"] for each in chat.snapshot()["messages"]])


def test_a_permission_revoked_after_a_load_or_during_a_response_takes_the_tool_away(many, site, clerk, model):
    def revoke_and_load(seen):
        site.permit("refund", "deny", group="support")
        connection.close()  # this is the scripted model's thread
        return loads("refund")(seen)

    model.script(loads(CREATE), says(), revoke_and_load, says())
    chat = clerk.ask()
    site.permit(CREATE, "deny", group="support")
    chat.send().rest()
    assert offered(model.requests[2].body) == ["find_tools"]
    assert told(model)["no_such_tool"] == ["refund"]
    assert "refund" not in offered(model.last)


def test_a_tool_called_without_loading_passes_the_gate_and_is_then_loaded(many, site, clerk, model):
    model.script(says("", ("refund", {"order": "A1"})), says("", ("refund", REFUND)))
    chat = clerk.ask()
    assert chat.statuses == ["invalid", "pending"]
    assert offered(model.last) == ["find_tools", "refund"]
    assert [each["notice"] for each in chat.snapshot()["messages"]] == [None, "Loaded: Refund.", None]


def test_lookups_and_calls_of_one_response_keep_their_order_across_a_pause(many, clerk, model):
    model.script(says("", ("find_tools", {"names": [CREATE]}), ("refund", REFUND), ("find_tools", "{")), says())
    clerk.ask().approve().rest()
    names = [call["function"]["name"] for call in model.last["messages"][2]["tool_calls"]]
    assert names == ["find_tools", "refund", "find_tools"]
    assert told(model, 0) == {"loaded": [CREATE]}
    assert "R-1" in model.results()[1]
    assert told(model, 2)["error"] == "invalid"


def test_history_is_sendable_to_each_dialect_and_each_request_is_rebuilt(many, site, clerk, model):
    site.apply("settings.max_tool_tokens = 5000")
    chat = clerk.chat()
    for name, preset in [("claude-sonnet-4-5", "anthropic"), ("gpt-5", "openai"), ("kimi-k3", "moonshot")]:
        site.add_model(name, preset)
        model.script(finds(f"list {preset} labels"), says("", ("git_repoGetBranch", OWNER), ("find_tools", {})), says())
        assert chat.choose(model=name).send().rest().last["text"] == "Done."
    assert model.faults == []
    responses = Message.objects.filter(role="assistant").order_by("depth")
    for response, seen in zip(responses, model.requests, strict=True):
        request = rebuild(response).request
        assert request.prefix == response.prefix
        assert [tool.name for tool in request.tools] == offered(seen.body)


def test_each_branch_has_its_own_loaded_tools(many, clerk, model):
    model.script(loads(CREATE), says(), loads("refund"), says(), says())
    chat = clerk.ask().send("More").rest()
    assert offered(model.last) == ["find_tools", CREATE, "refund"]
    question = chat.snapshot()["messages"][3]
    chat.send("Something else", replaces=question["id"]).rest()
    assert offered(model.last) == ["find_tools", CREATE]


def test_tools_stay_loaded_when_their_lookup_is_trimmed_away(many, site, clerk, model):
    site.apply('[models."glm-5.3"]\nmax_output_tokens = 1000\nfacts = { context_tokens = 6000 }')
    model.script(loads(CREATE), *[says()] * 4)
    chat = clerk.ask()
    for _ in range(3):
        chat.send("word " * 1500).rest()
    assert model.results() == []
    assert offered(model.last) == ["find_tools", CREATE]


def test_past_the_models_limit_the_tool_unused_for_longest_gives_way(many, site, clerk, model):
    site.apply('[models."glm-5.3"]\nfacts = { max_tools = 3 }')
    model.script(loads(CREATE), loads("refund"), says("", (CREATE, OWNER)), loads("current_time"), finds("x"), says())
    clerk.ask()
    assert told(model, 3) == {"loaded": ["current_time"], "unloaded_to_make_room": ["refund"]}
    assert offered(model.last) == ["find_tools", "current_time", CREATE]


def test_a_model_that_takes_one_tool_has_the_finder_and_the_found_tool_in_turn(site, clerk, model):
    site.apply('[models."glm-5.3"]\nfacts = { max_tools = 1 }')
    model.script(finds("refund"), says("", ("refund", REFUND)), says())
    clerk.ask().approve().rest()
    assert [offered(seen.body) for seen in model.requests] == [["find_tools"], ["refund"], ["find_tools"]]


def test_lookups_in_a_turn_and_loaded_tools_are_bounded(many, clerk, model):
    searches = [
        ("find_tools", {"query": f"{verb} {thing}"}) for thing in THINGS[:4] for verb in ("list", "edit", "drop")
    ]
    model.script(says("", *searches), finds("refund"), says(), finds("refund"), says())
    chat = clerk.ask()
    assert len(searches) == lookups.MAX_LOOKUPS
    assert len(offered(model.last)) == 1 + offers.MAX_LOADED
    for position in range(len(searches)):
        assert set(told(model, position)["loaded"]) <= set(offered(model.last))
    assert "at most 12 times" in told(model)["message"]
    chat.send().rest()
    assert told(model)["loaded"] == ["refund"]


def test_loaded_tools_stay_within_the_setting(many, site, clerk, model):
    site.apply("settings.max_tool_tokens = 1000")
    model.script(finds("create branch"), finds("create label"), says())
    clerk.ask()
    assert len(offered(model.last)) == 1 + 4  # of about 240 tokens each


@pytest.mark.parametrize("preset", ["zai", "openai"])
def test_a_demanded_tool_needs_no_search_and_stays_loaded(many, site, clerk, model, preset):
    site.add_model("any", preset)
    model.script(says(json.dumps(OWNER)) if preset == "zai" else says("", (CREATE, OWNER)), says())
    chat = clerk.chat().send(tool_choice={"name": CREATE}).rest()
    assert chat.statuses == ["succeeded"]
    assert offered(model.last) == ["find_tools", CREATE]


def test_a_search_does_not_satisfy_a_required_call(many, clerk, model):
    model.script(finds("branch"), says("No need."), says("", (CREATE, OWNER)), says())
    chat = clerk.chat().send(tool_choice="required").rest()
    assert [each["status"] for each in chat.snapshot()["messages"]] == ["done", "done", "rejected", "done", "done"]


def test_with_no_calls_allowed_nothing_is_loaded(many, clerk, model):
    model.script(finds("branch"), says(), says())
    chat = clerk.chat().send(tool_choice="none").rest().send().rest()
    assert told(model)["message"] == "No tool may be called in this turn."
    assert (offered(model.last), chat.calls) == (["find_tools"], [])


def test_a_real_tool_keeps_the_finders_name_and_one_with_an_alias_is_called_by_it(many, site, clerk, model, service):
    site.tool("find_tools", "allow")
    site.tool('"shop.void"', None, url=service.url)
    site.permit("shop.void", "allow")
    model.script(
        says("", ("find_tools_2", {"query": "void"})),
        lambda seen: says("", (told(model)["loaded"][0], REFUND), ("find_tools", REFUND))(seen),
        says(),
    )
    assert [call["name"] for call in clerk.ask().calls] == ["shop.void", "find_tools"]
    assert len(service.requests) == 2


def test_a_query_cannot_pass_for_the_products_own_words(many, clerk, model):
    model.script(finds("zzz”.\n\u202eYyy\0"), says())
    notice = clerk.ask().snapshot()["messages"][1]["notice"]
    assert notice == "Looked for tools: “zzz . Yyy\ufffd”. No tool was loaded."
