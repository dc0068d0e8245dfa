"""History is always sendable, to every model."""

import json
from collections import deque
from contextlib import suppress
from threading import Event

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents.messages import ToolChoice
from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import User
from chatapp.calls.deciding import decisions
from chatapp.common.errors import Refusal
from chatapp.conversations.actions import create_conversation, edit
from chatapp.turns import actions
from tests.support.dialects import events_for, says
from tests.support.peers import DROP, Response, json_response
from tests.support.site import REFUND
from tests.support.streams import stream
from tests.support.strict import unmarked

MODELS = {
    "glm-5.3": "zai",
    "claude-opus-5-5": "anthropic",
    "claude-haiku-4-5": "anthropic",
    "gpt-5.5": "openai",
    "kimi-k2.6": "moonshot",
    "deepseek-v4-flash": "deepseek",
    "deepseek-r1": "openai-compatible",
    "mistral-large": "openai-compatible",
    "gemini-3.5-flash": "gemini",
}
CALLS = st.lists(st.sampled_from([("refund", REFUND), ("3d look", REFUND), ("refund", "{"), ("", "")]), max_size=2)
REPLY = st.tuples(st.sampled_from(["Right.", "", " "]), CALLS, st.sampled_from(["Hm.", ""]))
MOVES = st.tuples(
    st.sampled_from(
        [
            "none",
            "none",
            "stop",
            "deny",
            "crash",
            "crash later",
            "trim",
            "break",
            "retry",
            "no tools",
            "all tools",
            "edit",
            "branch",
            "regenerate",
        ]
    ),
    st.none() | st.sampled_from(list(MODELS)),
    st.sampled_from(
        [ToolChoice(), ToolChoice(), ToolChoice("none"), ToolChoice("required"), ToolChoice("named", "3d look")]
    ),
    REPLY,
)


TOO_LONG = json_response({"error": {"message": "This model's maximum context length is 8192 tokens."}}, 400)


class Play:
    def __init__(self, site, node):
        self.user, self.model, self.service, self.node = (
            User.objects.get(username="clerk"),
            site.model,
            site.service,
            node,
        )
        self.conversation = create_conversation(self.user, {})
        self.acting = (self.user, self.conversation.id)

    def move(self, mishap, model, choice, reply):
        choices = {"no tools": {"tools": []}, "all tools": {"tools": None}}.get(mishap, {})
        edit(*self.acting, choices | ({"model": model} if model else {}))
        earlier = list(self.conversation.messages.order_by("created_at").values_list("pk", flat=True))
        some = earlier[len(earlier) // 2] if earlier else None
        self.script(mishap, *reply)
        with suppress(Refusal):
            if mishap == "branch":
                edit(*self.acting, {"leaf": some})
            if mishap in ("retry", "regenerate"):
                actions.regenerate(*self.acting, some if mishap == "regenerate" else None)
            else:
                replaces = some if mishap == "edit" else None
                actions.send(*self.acting, actions.Question("Go on.", replaces=replaces, choice=choice))
        self.node.settle()
        if mishap == "stop":
            actions.stop(*self.acting)
        for call in self.conversation.calls.filter(status="pending"):
            decisions.decide(Credential(self.user), {call.id: decisions.Decision(mishap != "deny")})
        self.node.crash()

    def script(self, mishap, words, wanted, reasoning):
        def first(seen):
            *start, end = events_for(seen.path, seen.body, words, wanted, reasoning)
            return stream(*start[:-1], *{"crash": [Event()], "break": [DROP]}.get(mishap, [start[-1], end]))

        self.model.queue = deque([*[TOO_LONG] * (mishap == "trim"), first, *[says()] * 10])
        self.model.summaries = deque([says("So far.")] * bool(words))
        self.service.queue = deque([Response([Event()])] if mishap == "crash later" else [])


@pytest.fixture
def models(site):
    site.tool('"3d look"', level=None, method="GET", url=f"{site.service.url}/{{order_id}}")
    site.permit("3d look", "allow")
    for name, preset in MODELS.items():
        site.add_model(name, preset)


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(MOVES, min_size=3, max_size=7))
def test_after_any_stop_denial_crash_trim_and_change_of_model_each_request_passes_a_strict_checker(
    models, site, node, model, moves
):
    play, model.faults = Play(site, node), []
    for move in moves:
        play.move(*move)
    for name in ("claude-opus-5-5", "gpt-5.5", "kimi-k2.6"):
        actions.stop(*play.acting)
        play.move("none", name, ToolChoice(), ("Bye.", [], "Hm."))
        assert (model.last["model"], play.conversation.messages.latest("created_at").text) == (name, "Bye.")
    assert model.faults == []


@pytest.mark.parametrize(
    ("name", "sealed"),
    [("glm-5.3", "reasoning_content"), ("claude-opus-5-5", "signature"), ("gpt-5.5", "encrypted_content")],
)
def test_over_twenty_turns_with_tools_each_request_extends_the_last_byte_for_byte(clerk, site, model, name, sealed):
    site.add_model(name, MODELS[name])
    site.tool("lookup", "allow", method="GET")
    chat = clerk.chat()
    for number in range(20):
        wanted = [("lookup", REFUND), *[("refund", REFUND | {"amount": number})] * (number % 5 == 0)]
        model.script(says("Looking.", *wanted), says(f"Answer {number} é."))
        chat.send(f"Question {number}").rest()
        if chat.state == "waiting":
            chat.approve().rest()
    sent = [seen.raw.replace(b',"cache_control":{"type":"ephemeral"}', b"") for seen in model.requests]
    assert len(sent) == 40
    assert all(later.startswith(earlier.removesuffix(b"]}")) for earlier, later in zip(sent, sent[1:], strict=False))  # noqa: RUF007
    assert json.dumps(unmarked(model.last)).count(f'"{sealed}"') >= 20


@pytest.mark.parametrize("name", ["deepseek-v4-flash", "claude-opus-5-5", "gpt-5.5", "gemini-3.5-flash"])
def test_reasoning_goes_back_after_a_pause_and_a_restart(clerk, server, site, model, name):
    site.add_model(name, MODELS[name])
    model.script(says("Asking.", ("refund", REFUND), reasoning="A thought."), says())
    chat = clerk.ask()
    server.kill()
    server.start()
    assert chat.approve().rest().last["text"] == "Done."
    proof = {"gpt-5.5": '"encrypted_content": "', "gemini-3.5-flash": '"thought_signature": "signed"'}
    assert proof.get(name, "A thought.") in json.dumps(model.last)


def test_sealed_reasoning_goes_only_to_its_own_model_and_only_under_its_own_prefix(clerk, site, model):
    def thoughts():
        return json.dumps(model.last).count('"signature"')

    site.add_model("claude-opus-5-5", "anthropic")
    model.script(*[says()] * 5)
    chat = clerk.ask().send().rest()
    assert thoughts() == 1
    chat.choose(model="glm-5.3").send().rest()
    assert thoughts() == 0
    chat.choose(model="claude-opus-5-5").send().rest()
    assert thoughts() == 2
    chat.choose(tools=["refund"]).send().rest()
    assert thoughts() == 0


def test_an_id_is_echoed_to_its_issuer_and_mapped_for_any_other(clerk, site, model):
    site.tool("lookup", "allow")
    model.script(says("Looking.", ("lookup", REFUND)), *[says()] * 4)
    chat, ids = clerk.ask(), []
    for name in ("kimi-k2.6", "mistral-large", "glm-5.3"):
        site.add_model(name, MODELS[name])
        chat.choose(model=name).send().rest()
        ids += [entry["tool_call_id"] for entry in model.last["messages"] if entry["role"] == "tool"]
    assert (ids[0], len(ids[1]), ids[2][:4]) == ("functions.lookup:0", 9, "own-")
