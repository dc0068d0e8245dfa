import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents.messages import Reply, ToolCall, Usage
from agents.providers.think_tags import ThinkTags
from tests.support.asking import ask, model_at
from tests.support.streams import DONE, delta, event, finish, fragment, stream, text, thought


@pytest.fixture
def read(model):
    def read(*parts):
        model.script(stream(*parts))
        return ask(model_at(model.url))

    return read


def test_a_first_fragment_may_lack_its_arguments(read):
    reply = read(fragment(0, "a", name="now"), fragment(0, arguments=None), fragment(0, arguments="{}"), finish())
    assert reply.calls == [ToolCall("a", "now", "{}")]


def test_calls_count_whatever_the_finish_reason(read):
    assert read(fragment(0, "a", name="now", arguments="{}"), DONE).calls == [ToolCall("a", "now", "{}")]


def test_an_index_may_start_at_one_and_interleave(read):
    parts = [fragment(1, "a", name="x", arguments="{"), fragment(2, "b", name="y"), fragment(1, arguments="}")]
    assert read(*parts, finish()).calls == [ToolCall("a", "x", "{}"), ToolCall("b", "y", "")]


def test_without_an_index_the_id_tells_calls_apart(read):
    parts = [fragment(None, "a", name="x"), fragment(None, "b", name="y", arguments="{"), fragment(None, arguments="}")]
    assert read(*parts, finish()).calls == [ToolCall("a", "x", ""), ToolCall("b", "y", "{}")]


def test_a_repeated_or_blank_id_and_name_are_not_joined(read):
    parts = [
        fragment(0, "a", name="x"),
        fragment(0, "a", name="x", arguments="{"),
        fragment(0, "", name="", arguments="}"),
    ]
    assert read(*parts, finish()).calls == [ToolCall("a", "x", "{}")]


def test_arguments_may_come_as_an_object(read):
    assert read(fragment(0, "a", name="x", arguments={"n": 1}), finish()).calls[0].arguments == '{"n": 1}'


def test_reasoning_is_taken_from_one_field(read):
    reply = read(delta(reasoning="Hm", reasoning_content="Hm"), delta(reasoning="."), text("Yes"), finish())
    assert (reply.reasoning, reply.text) == ("Hm.", "Yes")


def test_content_may_be_a_list_of_parts(read):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}, {"type": "text", "text": "Yes"}]
    reply = read(delta(content=parts), finish())
    assert (reply.reasoning, reply.text) == ("Hm", "Yes")


def test_the_last_usage_wins_also_after_the_finish_reason(read):
    usage = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 8}}
    reply = read(text("Hi"), finish().removesuffix(DONE), event({"choices": [], "usage": usage}), DONE)
    assert reply.usage == Usage(input=9, output=4, cached=8)


def test_reasoning_that_is_counted_apart_is_added_to_the_output(read):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 17}
    reply = read(text("Hi"), event({"usage": usage | {"completion_tokens_details": {"reasoning_tokens": 5}}}), DONE)
    assert reply.usage == Usage(input=10, output=7, reasoning=5)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 200), st.sampled_from([b"\n", b"\r\n"]))
def test_any_split_of_the_bytes_reads_the_same(read, size, newline):
    raw = f"data: {json.dumps({'choices': [{'delta': {'content': 'é 春' + chr(0x2028)}}]}, ensure_ascii=False)}\n\n"
    body = b": keep-alive\n\n" + thought("Hm") + raw.encode() + text("\ud83d") + text("\ude00") + finish()
    body = body.replace(b"\n", newline)
    reply = read(*(body[at : at + size] for at in range(0, len(body), size)))
    assert (reply.reasoning, reply.text) == ("Hm", "é 春\u2028😀")


@given(st.integers(1, 12))
@pytest.mark.parametrize(
    ("written", "reasoning", "answer"),
    [
        ("\n<think>a < b</think>\n\nSo <think>.", "a < b", "So <think>."),
        ("<think>never closed</th", "never closed</th", ""),
        (" <thin air", "", " <thin air"),
        ("<thought>Hm</thought>Yes", "Hm", "Yes"),
        ("<thi", "", "<thi"),
        ("Say `a` < b.\n</think>\n\nYes </think>", "Say `a` < b.\n", "Yes </think>"),
        ("Hm.</think>Yes", "Hm.", "Yes"),
        ("</think>\nYes", "", "Yes"),
        *(
            (mention, "", mention)
            for mention in (
                "It ends with </think>, always.",
                "Write `</think>`.",
                "So:\n```\n</think>\n```",
                "As in <think>a</think>.",
                '{"tag": "a</think>"}',
                "Less than </th",
            )
        ),
    ],
)
def test_a_leading_think_block_is_reasoning(written, reasoning, answer, size):
    tags = ThinkTags()
    events = [each for at in range(0, len(written), size) for each in tags.feed(written[at : at + size])] + tags.flush()
    reply = Reply()
    for each in events:
        reply.add(each)
    assert (reply.reasoning, reply.text) == (reasoning, answer)


def test_a_closing_tag_is_text_where_the_host_gives_the_reasoning_apart(read):
    assert read(delta(reasoning="Hm"), text("A</think>B"), finish()).text == "A</think>B"


def test_with_a_customers_own_key_openrouters_cost_is_its_fee_and_the_makers_bill(read):
    usage = {"prompt_tokens": 1, "cost": 0.05, "cost_details": {"upstream_inference_cost": 1}}
    replies = [read(text("Hi"), event({"usage": usage | {"is_byok": own}}), DONE) for own in (False, True)]
    assert [float(reply.usage.billed) for reply in replies] == [0.05, 1.05]


def test_calls_that_share_an_index_are_told_apart_by_their_ids(read):
    parts = [
        fragment(0, "a", name="x", arguments="{}"),
        fragment(0, "b", name="y", arguments="{"),
        fragment(0, arguments="}"),
    ]
    assert read(*parts, finish()).calls == [ToolCall("a", "x", "{}"), ToolCall("b", "y", "{}")]


def test_openrouters_details_are_joined_into_blocks_and_its_cost_is_taken(read):
    def detail(**fields):
        return delta(reasoning=fields.get("text"), reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    usage = event({"usage": {"prompt_tokens": 1, "cost": 0.00002}})
    reply = read(detail(text="H", signature=""), detail(text="m"), detail(signature="S"), text("Yes"), usage, DONE)
    block = {"type": "reasoning.text", "index": 0, "text": "Hm", "signature": "S"}
    assert (json.loads(reply.finished.sealed)["details"], str(reply.usage.billed)) == ([block], "0.00002")


def test_a_cost_that_is_no_number_and_a_seal_that_cannot_be_sent_are_dropped(read):
    detail = {"type": "reasoning.encrypted", "data": "D", "index": float("nan")}
    reply = read(delta(reasoning_details=[detail]), text("Yes"), event({"usage": {"cost": True}}), DONE)
    assert (reply.text, reply.finished.sealed, reply.usage.billed) == ("Yes", "", None)
