"""Anthropic Messages and OpenAI Responses, read through a real socket."""

import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents.messages import Message, Prompt, ToolCall, ToolSpec, Usage
from agents.prompting.request import plan
from agents.providers.errors import Cause, ProviderError
from agents.providers.facts import ModelFacts
from tests.support.asking import HELLO, ask, body_for, model_at
from tests.support.dialects import block, events_for, typed
from tests.support.streams import stream

PRESETS = ["openai-compatible", "anthropic", "openai"]
END = [typed("message_delta", delta={"stop_reason": "end_turn"}), typed("message_stop")]


@pytest.mark.parametrize("preset", PRESETS)
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(1, 300), min_size=1, max_size=8))
def test_any_split_of_a_streams_bytes_reads_the_same(model, preset, sizes):
    def split(seen):
        body = b"".join(events_for(seen.path, seen.body, "Å 春\u2028", [("a", {"b": "é"}), ("c", "")], "Hm 😀"))
        body, pieces = body.replace(b"\\u00c5", "Å".encode()).replace(b"\\u2028", "\u2028".encode()), []
        while body:
            size = sizes[len(pieces) % len(sizes)]
            pieces, body = [*pieces, body[:size]], body[size:]
        return stream(*pieces)

    model.script(split)
    reply = ask(model_at(model.url, preset))
    assert (reply.reasoning, reply.text, reply.usage.input, reply.usage.output) == ("Hm 😀", "Å 春\u2028", 120, 40)
    assert [(call.id[:4], call.name, call.arguments) for call in reply.calls] == [
        ("own-", "a", '{"b": "\\u00e9"}'),
        ("own-", "c", ""),
    ]


def test_anthropics_three_counts_of_input_are_added_up_and_priced_apart(model):
    model.script(lambda seen: stream(*events_for(seen.path, seen.body, "Hi", [], "")))
    claude = model_at(model.url, "anthropic")
    assert (usage := ask(claude).usage) == Usage(input=120, output=40, cached=70, cache_written=30)
    assert (model.requests[0].headers["anthropic-version"], claude.cost(usage)) == ("2023-06-01", None)
    facts = ModelFacts(cache_write_factor=1.25, price={"input": 2, "cached": 0.2, "output": 10})
    assert float(replace(claude, facts=facts).cost(usage)) == (20 * 2 + 30 * 2.5 + 70 * 0.2 + 400) / 1e6


def test_interleaved_and_redacted_thinking_goes_back_unchanged_and_in_order(model):
    thought = {"type": "thinking", "thinking": "Hm", "signature": "S"}
    hidden, call = {"type": "redacted_thinking", "data": "D"}, {"type": "tool_use", "id": "t", "name": "a", "input": {}}
    blocks = [thought, {"type": "text", "text": "One"}, call, hidden, thought]
    model.script(stream(*(event for index, each in enumerate(blocks) for event in block(index, each)), *END))
    claude, tools = model_at("", "anthropic"), [ToolSpec("a", "A.", {"type": "object"})]
    reply = ask(model_at(model.url, "anthropic"))
    prefix = plan(claude, Prompt("", HELLO.messages, tools)).prefix
    calls = (ToolCall("t", "a", "", "No.", failed=True),)
    said = Message("assistant", reply.text, reply.reasoning, calls, "", claude.issuer, reply.finished.sealed, prefix)
    _, sent, result = body_for(Prompt("", [*HELLO.messages, said], tools), "anthropic")["messages"]
    assert (reply.reasoning, sent["content"], result["content"][0]["is_error"]) == ("Hm\n\nHm", blocks, True)


def test_blocks_that_share_an_index_all_go_back(model):
    blocks = [{"type": "thinking", "thinking": "Hm", "signature": "S"}, {"type": "tool_use"}, {"type": "tool_use"}]
    model.script(stream(*(event for each in [*blocks, {"type": "unknown"}] for event in block(0, each)), *END))
    reply = ask(model_at(model.url, "anthropic"))
    assert (len(reply.calls), json.loads(reply.finished.sealed)) == (2, blocks)


def test_counts_that_no_column_could_hold_are_not_taken(model):
    names = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
    usage = dict.fromkeys(names, 2**30 - 1) | {"output_tokens": True}
    model.script(stream(typed("message_start", message={"usage": usage}), *END))
    assert ask(model_at(model.url, "anthropic")).usage == Usage()


def test_a_thought_that_was_cut_off_is_not_sealed(model):
    cut = typed("message_delta", delta={"stop_reason": "max_tokens"})
    model.script(stream(*block(0, {"type": "thinking", "thinking": "Hm"}), cut))
    finished = ask(model_at(model.url, "anthropic")).finished
    assert (finished.cut_off, finished.sealed) == (True, "")


def test_responses_seals_the_done_item_and_takes_text_that_was_never_streamed(model):
    reasoning = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "whole"}
    said = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    model.script(
        stream(
            typed("response.output_item.added", output_index=0, item=reasoning | {"encrypted_content": "wh"}),
            *(
                typed("response.output_item.done", output_index=at, item=item)
                for at, item in enumerate([reasoning, said, reasoning])
            ),
            typed("response.incomplete", response={"incomplete_details": {"reason": "max_output_tokens"}}),
        )
    )
    reply = ask(model_at(model.url, "openai"))
    assert (reply.text, reply.finished.cut_off) == ("Hi", True)
    assert json.loads(reply.finished.sealed) == [reasoning, {"type": "message", "role": "assistant", "content": "Hi"}]


@pytest.mark.parametrize(
    ("preset", "events", "cause"),
    [
        ("anthropic", [typed("error", error={"type": "overloaded_error"})], Cause.BUSY),
        ("anthropic", [typed("error", error={"type": "invalid_request_error"})], Cause.REFUSED),
        ("anthropic", [typed("message_delta", delta={"stop_reason": "refusal"})], Cause.FILTERED),
        ("anthropic", [typed("message_delta", delta={"stop_reason": "schema_enforcement_failed"})], Cause.FAULT),
        ("anthropic", list(block(0, {"type": "text", "text": "Half"})), Cause.BROKEN),
        ("anthropic", [typed("content_block_start")], Cause.GARBLED),
        ("openai", [typed("error", error={"code": "insufficient_quota"})], Cause.BALANCE),
        ("openai", [typed("error", code="context_length_exceeded")], Cause.TOO_LONG),
        ("openai", [typed("response.failed", response={"error": {"code": "server_error"}})], Cause.FAULT),
        ("openai", [typed("response.failed", response={"error": {"code": "invalid_prompt"}})], Cause.REFUSED),
        ("openai", [typed("response.failed", response={"error": {"code": "bio_policy"}})], Cause.FILTERED),
        (
            "openai",
            [typed("response.incomplete", response={"incomplete_details": {"reason": "content_filter"}})],
            Cause.FILTERED,
        ),
        ("openai", [typed("response.output_text.delta", delta="Half")], Cause.BROKEN),
        (
            "openai",
            [typed("response.output_item.done", item={"type": kind}) for kind in ("function_call", "reasoning")],
            Cause.GARBLED,
        ),
    ],
)
def test_a_failure_has_its_cause(model, preset, events, cause):
    model.script(stream(*events))
    with pytest.raises(ProviderError) as caught:
        ask(model_at(model.url, preset))
    assert caught.value.cause is cause
