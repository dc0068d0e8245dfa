"""Tool choice, picked tools and structured answers."""

import json

import pytest

from tests.support.dialects import says
from tests.support.site import ORDER, REFUND
from tests.support.streams import answer, calls

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", [])]


def test_with_none_zai_gets_no_tools_and_a_call_is_blocked_all_the_same(clerk, site, model, service):
    site.permit("refund", "allow", group="support")
    model.script(calls(("refund", REFUND)), answer(), answer())
    chat = clerk.chat().send(tool_choice="none").rest()
    assert (chat.statuses, service.requests, offered(model.last)) == (["blocked"], [], [])
    chat.send().rest()
    assert "refund" in offered(model.last)


@pytest.mark.parametrize("written", [json.dumps(REFUND), f"```json\n{json.dumps(REFUND)}\n```"])
def test_a_named_tools_arguments_come_through_json_mode_and_pass_the_gate(clerk, model, service, written):
    model.script(says(written), answer())
    chat = clerk.chat().send("Twenty back on A1.", tool_choice={"name": "refund"}).rest()
    assert (model.last["response_format"], offered(model.last)) == ({"type": "json_object"}, [])
    assert json.dumps(ORDER) in model.last["messages"][-1]["content"]
    assert (chat.last["text"], chat.statuses, chat.calls[0]["arguments"], service.requests) == (
        "",
        ["pending"],
        REFUND,
        [],
    )
    assert chat.approve().rest().last["text"] == "Done."
    assert ("response_format" in model.last, "refund" in offered(model.last)) == (False, True)


def test_required_instructs_checks_and_asks_again_and_holds_only_until_there_is_a_call(clerk, model):
    model.script(answer("No need."), calls(("refund", REFUND)), answer())
    chat = clerk.chat().send(tool_choice="required").rest().approve().rest()
    question, refusal, correction = model.requests[1].body["messages"][1:]
    assert ("must call" in question["content"], refusal["content"], "did not call" in correction["content"]) == (
        True,
        "No need.",
        True,
    )
    assert [message["status"] for message in chat.snapshot()["messages"]] == ["done", "rejected", "done", "done"]


def test_a_model_that_will_not_call_a_tool_gets_three_attempts(clerk, model):
    model.script(*[answer("No.")] * 4)
    chat = clerk.chat().send(tool_choice="required").rest()
    assert (len(model.requests), chat.last["error"]) == (3, "The model did not call a tool.")


def test_a_native_choice_holds_for_the_first_response(clerk, site, model):
    site.add_model("kimi-k3", "moonshot")
    model.script(says("", ("refund", REFUND)), says())
    clerk.chat().send(tool_choice="required").rest().approve().rest()
    assert [seen.body.get("tool_choice") for seen in model.requests] == ["required", None]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"tool_choice": {"name": "erase"}}, "not among"),
        ({"tool_choice": "sometimes"}, "tool_choice"),
        ({"schema": {"type": "objekt"}}, "not valid JSON Schema"),
        ({"schema": {"$ref": "http://127.0.0.1:9/"}}, "not within"),
    ],
)
def test_a_demand_that_cannot_be_met_is_refused_at_once(clerk, site, more, cause):
    site.tool("erase", level=None)
    chat = clerk.chat()
    reply = clerk.request("POST", f"{chat.path}/messages", {"text": "Hi", **more})
    assert (reply.status_code, cause in reply.json()["detail"], chat.snapshot()["messages"]) == (422, True, [])


def test_a_model_without_tools_gets_earlier_calls_as_text(clerk, site, model):
    model.script(calls(("refund", REFUND)), answer(), answer())
    chat = clerk.ask().approve().rest()
    site.add_model("deepseek-r1", "openai-compatible")
    chat.choose(model="deepseek-r1").send("And?").rest()
    told = "\n".join(entry["content"] for entry in model.last["messages"])
    assert ("tools" in model.last, "Called the tool refund" in told, "R-1" in told) == (False, True, True)
    assert clerk.request("POST", f"{chat.path}/messages", {"text": "Hi", "tool_choice": "required"}).status_code == 422


def test_only_picked_tools_are_offered_and_run(clerk, site, model, service):
    site.tool("lookup", "allow")
    site.tool("erase", level=None)
    tools = clerk.ok("GET", "/choices")["tools"]
    assert [(tool["name"], 30 < tool["tokens"] < 90) for tool in tools] == [
        ("current_time", True),
        ("lookup", True),
        ("refund", True),
    ]
    assert clerk.request("POST", "/conversations", {"tools": ["erase"]}).status_code == 422
    model.script(calls(("lookup", REFUND), ("refund", REFUND)), answer())
    chat = clerk.chat(tools=["refund"]).send().rest()
    assert (offered(model.last), chat.statuses) == (["refund"], ["blocked", "pending"])
    assert (chat.choose(tools=[]).approve().rest().statuses, service.requests) == (["blocked", "blocked"], [])


@pytest.mark.parametrize("name", ["3d_view", "a twenty letter name_" + "t" * 50])
def test_a_name_and_schema_are_adapted_and_the_call_is_checked_against_the_original(clerk, site, model, service, name):
    site.add_model("kimi-k3", "moonshot")
    either = {
        "type": "object",
        "$defs": {"n": {"type": "number"}},
        "properties": dict.fromkeys("ab", {"$ref": "#/$defs/n"}),
    }
    site.tool(f'"{name}"', None, either | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, url=service.url)
    site.permit(name, "allow")
    model.script(lambda seen: says("", *((offered(seen.body)[0], args) for args in ({}, {"b": 1})))(seen), says())
    chat = clerk.chat(tools=[name]).send().rest()
    assert [(call["name"], call["status"]) for call in chat.calls] == [(name, "invalid"), (name, "succeeded")]
    [sent] = offered(model.last)
    assert sent != name
    assert {call["function"]["name"] for call in model.last["messages"][2]["tool_calls"]} == {sent}


def test_a_wrong_answer_is_sent_back_with_its_error_and_each_attempt_is_counted(clerk, model):
    model.script(
        answer("About five."), answer('{"total": "5"}'), answer('```json\n{"total": 5}\n```'), answer("Plain.")
    )
    chat = clerk.chat().send("How much?", schema=TOTAL).rest()
    sent = [entry["content"] for entry in model.last["messages"][1:]]
    assert (json.dumps(TOTAL) in sent[0], "not one valid JSON" in sent[2], "total: it must be a number" in sent[4]) == (
        True,
    ) * 3
    assert (chat.last["text"], chat.last["is_json"], chat.snapshot()["usage"]["output"]) == ('{"total": 5}', True, 120)
    assert (chat.send("Thanks").rest().last["is_json"], "response_format" in model.last) == (False, False)


def test_after_three_wrong_answers_there_is_an_error_and_retry_keeps_the_schema(clerk, model):
    model.script(*[answer('{"total": 1, "total": 2}')] * 3, answer("[]"), answer('{"total": 5}'))
    chat = clerk.chat().send(schema=TOTAL).rest()
    assert (len(model.requests), "does not fit the schema" in chat.last["error"]) == (3, True)
    assert chat.post("regenerate").rest().last["text"] == '{"total": 5}'


def test_a_structured_answer_may_follow_tool_calls(clerk, site, model):
    site.add_model("local", "llamacpp")
    model.script(calls(("refund", REFUND)), answer("Twenty."), answer('{"total": 20}'))
    assert clerk.chat().send(schema=TOTAL).rest().approve().rest().last["is_json"]
    modes = [("tools" in seen.body, "response_format" in seen.body) for seen in model.requests]
    assert modes == [(True, False), (True, False), (False, True)]


@pytest.mark.parametrize(
    ("preset", "wrong"), [("zai", says("Which order?")), ("moonshot", says("", ("lookup", REFUND)))]
)
def test_only_a_call_of_the_named_tool_will_do(clerk, site, model, service, preset, wrong):
    site.add_model("any", preset, effort="off")
    site.tool("lookup", "allow")
    model.script(*[wrong] * 3)
    chat = clerk.chat().send(tool_choice={"name": "refund"}).rest()
    assert (chat.last["error"], chat.calls, service.requests) == ("The model did not call “refund”.", [], [])


def test_calls_between_wrong_answers_bring_no_further_attempts(clerk, site, model):
    site.tool("lookup", "allow", method="GET")
    model.script(*[answer("No."), calls(("lookup", REFUND))] * 4)
    assert ("does not fit" in clerk.chat().send(schema=TOTAL).rest().last["error"], len(model.requests)) == (True, 5)
