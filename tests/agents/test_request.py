"""Each model is sent only what it takes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.messages import Message, Prompt, ToolCall, ToolChoice, ToolSpec
from agents.prompting import trimming
from agents.prompting.request import plan
from agents.providers.facts import PRESETS, ModelFacts
from agents.tools.schemas.adapting import alias, closed_schema, plain_schema
from tests.support.asking import HELLO, body_for, model_at

TOOL = ToolSpec("look", "Looks.", {"type": "object", "properties": {"id": {"type": "string"}}})
ANSWER = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
ON, OFF = {"thinking": {"type": "enabled"}}, {"thinking": {"type": "disabled"}}
CAP, USAGE = {"max_tokens": 8000}, {"stream_options": {"include_usage": True}}
ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}}
GPT = {"store": False, "max_output_tokens": 8000}
ENCRYPTED = {"include": ["reasoning.encrypted_content"]}


def test_each_preset_is_well_formed():
    names = {"zai", "deepseek", "moonshot", "openai", "anthropic", "openrouter", "gemini", "ollama", "llamacpp", "vllm"}
    assert PRESETS.keys() == names | {"openai-compatible", "azure", "bedrock", "bedrock-gateway", "litellm"}
    for preset in PRESETS.values():
        for pattern in (pattern for entry in preset.models for pattern in entry["match"]):
            assert isinstance(preset.facts_for(pattern.replace("*", "").replace("[", "")), ModelFacts)


@pytest.mark.parametrize(
    ("preset", "name", "effort", "fields"),
    [
        ("zai", "glm-5.3", "off", CAP | ON | {"reasoning_effort": "low", "tool_stream": True}),
        ("zai", "glm-5.3-flash", "medium", CAP | ON | {"reasoning_effort": "high"}),
        ("zai", "glm-5.2", "low", CAP | ON | {"reasoning_effort": "high", "tool_stream": True}),
        ("zai", "GLM-4.7", "off", CAP | OFF | {"tool_stream": True}),
        ("zai", "glm-5.1", "max", CAP | ON | {"tool_stream": True}),
        ("moonshot", "kimi-k3", "low", USAGE | {"max_completion_tokens": 8000, "reasoning_effort": "low"}),
        ("moonshot", "kimi-k2.7-code", "off", USAGE | {"max_completion_tokens": 8000}),
        ("deepseek", "deepseek-v4-pro", "medium", CAP | USAGE | ON | {"reasoning_effort": "high"}),
        ("openai", "gpt-5.5", "off", GPT | ENCRYPTED | {"reasoning": {"effort": "none"}}),
        ("openai", "gpt-6-astra", "off", GPT | ENCRYPTED | {"reasoning": {"effort": "low", "summary": "auto"}}),
        ("openai", "gpt-6-sol", "off", GPT | ENCRYPTED | {"reasoning": {"effort": "none"}}),
        *(
            (preset, name, "off", GPT | ENCRYPTED | {"reasoning": {"effort": "low", "summary": "auto"}})
            for preset in ("openai", "openai-compatible", "azure", "bedrock", "litellm")
            for name in ("gpt-6.1-sol", "openai.gpt-6.2-sol")
        ),
        ("openai", "gpt-5-prod", "low", GPT | ENCRYPTED | {"reasoning": {"effort": "low", "summary": "auto"}}),
        ("anthropic", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "off", CAP | OFF),
        ("bedrock", "anthropic.claude-haiku-4-5", "off", CAP | OFF),
        ("openai", "gpt-4.1", "high", GPT),
        ("anthropic", "claude-fable-5-1", "off", CAP | ADAPTIVE | {"output_config": {"effort": "low"}}),
        ("anthropic", "claude-opus-4-7", "off", CAP | OFF),
        ("anthropic", "claude-haiku-4-5", "max", CAP | {"thinking": {"type": "enabled", "budget_tokens": 6000}}),
        ("openrouter", "z-ai/glm-5.3", "off", CAP | {"reasoning": {"effort": "low"}}),
        ("llamacpp", "local", "off", CAP | USAGE | {"chat_template_kwargs": {"enable_thinking": False}}),
        (
            "openai-compatible",
            "openai/gpt-5.6-sol",
            "low",
            USAGE | {"max_completion_tokens": 8000, "reasoning_effort": "none"},
        ),
        ("ollama", "llama3", "high", CAP | USAGE),
        ("openai-compatible", "unheard-of", "high", CAP | USAGE),
    ],
)
def test_the_fields_of_a_request(preset, name, effort, fields):
    body = body_for(Prompt("", HELLO.messages, [TOOL]), preset, name, effort)
    assert {key: body[key] for key in body.keys() - {"model", "stream", "tools", "messages", "input"}} == fields


NAMED, REQUIRED, NONE = ToolChoice("named", "look"), ToolChoice("required"), ToolChoice("none")


@pytest.mark.parametrize(
    ("preset", "name", "effort", "choice", "sent", "has_tools"),
    [
        ("zai", "glm-5.3", "low", NONE, None, False),
        ("zai", "glm-5.3", "low", REQUIRED, None, True),
        ("zai", "glm-5.3", "low", NAMED, None, False),
        ("moonshot", "kimi-k3", "off", NAMED, {"type": "function", "function": {"name": "look"}}, True),
        ("moonshot", "kimi-k3", "low", NAMED, "none", True),
        ("moonshot", "kimi-k3", "low", REQUIRED, "required", True),
        ("moonshot", "kimi-k2.6", "low", REQUIRED, None, True),
        ("deepseek", "deepseek-v4-pro", "low", REQUIRED, None, True),
        ("deepseek", "deepseek-v4-pro", "off", REQUIRED, "required", True),
        ("deepseek", "deepseek-v4-pro", "low", NONE, "none", True),
        ("openai", "gpt-5.5", "low", NAMED, {"type": "function", "name": "look"}, True),
        ("anthropic", "claude-fable-5-1", "low", NAMED, {"type": "none"}, True),
        ("anthropic", "claude-haiku-4-5", "off", REQUIRED, {"type": "any"}, True),
        ("llamacpp", "local", "low", NAMED, None, False),
    ],
)
def test_a_tool_choice_is_sent_only_where_it_is_obeyed(preset, name, effort, choice, sent, has_tools):
    body = body_for(Prompt("", HELLO.messages, [TOOL], choice), preset, name, effort)
    assert (body.get("tool_choice"), "tools" in body) == (sent, has_tools)


def test_each_provider_gets_the_json_mode_that_it_has():
    def body(preset, name, tools=(), schema=ANSWER):
        return body_for(Prompt("", HELLO.messages, list(tools), answer_schema=schema), preset, name)

    assert body("zai", "glm-5.3", [TOOL])["response_format"] == {"type": "json_object"}
    assert body("moonshot", "kimi-k3")["response_format"]["json_schema"]["schema"] == ANSWER
    assert body("openai", "gpt-5.5")["text"]["format"]["schema"] == ANSWER
    closed = {
        "type": "object",
        "required": ["n"],
        "properties": {"n": {"type": "integer"}},
        "additionalProperties": False,
    }
    assert body("anthropic", "claude-opus-5-5")["output_config"] == {
        "effort": "low",
        "format": {"type": "json_schema", "schema": closed},
    }
    assert "response_format" in body("llamacpp", "local")
    assert "response_format" not in body("llamacpp", "local", [TOOL])  # its grammar would rule out a call
    assert "response_format" not in body("zai", "glm-5.3", schema={"type": "array"})  # JSON mode gives only objects


@pytest.mark.parametrize("open_ended", [{"type": "object"}, {}, {"type": "array"}, {"$ref": "#"}])
def test_claudes_schema_mode_is_not_used_where_it_would_rule_out_a_right_answer(open_ended):
    assert closed_schema({"type": "object", "properties": {"a": open_ended}}) is None


@given(
    st.lists(
        st.text("a3 _é.", min_size=1) | st.text("ab", max_size=3).map(("s" * 20 + "_" + "t" * 49).__add__), unique=True
    )
)
def test_an_alias_is_legal_and_unique_and_a_legal_name_is_its_own(names):
    aliases = [alias(name, ModelFacts(names_start_with_letter=True)) for name in names]
    assert len(set(aliases)) == len(names)
    assert all(each.isascii() and each.isidentifier() and each[0].isalpha() and len(each) <= 64 for each in aliases)
    assert [alias(each, ModelFacts(names_start_with_letter=True)) for each in aliases] == aliases


def test_a_root_with_alternatives_becomes_one_object():
    either = [{"properties": {"a": {"enum": ["x"]}}, "required": ["a"]}, {"properties": {"b": {"type": "number"}}}]
    assert plain_schema({"type": "object", "anyOf": either}) == {
        "type": "object",
        "properties": {"a": {"type": "string", "enum": ["x"]}, "b": {"type": "number"}},
    }


def test_references_are_inlined_with_their_siblings_and_a_cycle_is_cut():
    node = {
        "type": "object",
        "description": "A node",
        "properties": {"$ref": {"const": 1}, "next": {"$ref": "#/$defs/A"}},
    }
    schema = {"type": "object", "$defs": {"A": node}, "properties": {"a": {"$ref": "#/$defs/A", "description": "x"}}}
    inner = {"$ref": {"const": 1}, "next": {"type": "object"}}
    assert plain_schema(schema) == {
        "type": "object",
        "properties": {"a": node | {"description": "x", "properties": inner}},
    }


def test_references_that_double_at_each_level_stay_small():
    levels = {
        f"d{n}": {"type": "object", "properties": dict.fromkeys("ab", {"$ref": f"#/$defs/d{n + 1}"})} for n in range(40)
    }
    schema = {"type": "object", "$defs": levels | {"d40": {}}, "properties": {"a": {"$ref": "#/$defs/d0"}}}
    assert len(json.dumps(plain_schema(schema))) < 100_000


ROUND = Message("assistant", "", calls=(ToolCall("a", "look", "{}", "r" * 400),))


@given(st.lists(st.sampled_from([Message("user", "q" * 200), ROUND]), max_size=30), st.floats(0, 0.9))
def test_a_trim_keeps_the_last_message_and_the_question_that_it_answers(rest, share):
    messages = [Message("user", "first"), *rest]
    start = trimming.later_start(messages, 0, share)
    kept = trimming.from_start(messages, start, trimming.TRIMMED)
    assert (kept[0].role, kept[0].text.startswith(trimming.TRIMMED), kept[-1].calls) == (
        "user",
        True,
        messages[-1].calls,
    )
    sizes = [trimming.message_tokens(message) for message in messages]
    assert start == len(messages) - 1 or sum(sizes[start:]) <= share * sum(sizes)
    assert messages[start].role == "user" or all(message.role != "user" for message in messages[start:])


def test_no_alternative_is_lost_when_they_become_one_object():
    kinds = [{"properties": {"kind": {"const": kind}}, "required": ["kind", kind]} for kind in ("card", "bank")]
    plain = plain_schema({"type": "object", "oneOf": kinds})
    assert (plain["properties"]["kind"], plain["required"]) == (
        {"anyOf": [{"const": "card"}, {"const": "bank"}]},
        ["kind"],
    )


def test_a_long_chain_and_a_large_definition_that_is_used_often_stay_small():
    chain = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(400)} | {"d400": {"description": "x" * 45_000}}
    uses = {f"p{n}": {"$ref": f"#/$defs/d{400 if n else 0}"} for n in range(1400)}
    assert len(json.dumps(plain_schema({"type": "object", "$defs": chain, "properties": uses}))) < 200_000


@pytest.mark.parametrize(
    ("details", "sent"),
    [
        ([], ["skip_thought_signature_validator"]),
        ([{"type": "reasoning.text", "text": "Hm"}], [None, "skip_thought_signature_validator"]),
        ([{"type": "reasoning.encrypted", "data": "signed", "id": "a"}], ["signed"]),
    ],
)
def test_openrouter_gets_geminis_signature_or_its_stand_in_as_a_reasoning_detail(details, sent):
    gemini = model_at("", "openrouter", "google/gemini-3.5-flash")
    prefix = plan(gemini, Prompt("", HELLO.messages, [TOOL])).prefix
    calls, sealed = (ToolCall("a", "look", "{}", "One"), ToolCall("b", "look", "{}", "Two")), {"details": details}
    said = Message("assistant", "", calls=calls, issuer=gemini.issuer, sealed=json.dumps(sealed), prefix=prefix)
    entry = body_for(Prompt("", [*HELLO.messages, said], [TOOL]), "openrouter", gemini.name)["messages"][1]
    assert [detail.get("data") for detail in entry["reasoning_details"]] == sent
    assert entry["reasoning_details"][-1]["id"] == "a"
    assert "extra_content" not in entry["tool_calls"][0]
