"""The Chat Completions dialect."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from agents.messages import CallDelta, Finished, Message, StreamEvent, TextDelta, ToolCall, Usage
from agents.prompting.request import Request
from agents.providers.dialect import count
from agents.providers.errors import Cause, ProviderError, classify
from agents.providers.facts import Fields, ModelFacts, combine
from agents.providers.models import Model
from agents.providers.think_tags import ThinkTags
from agents.tools.schemas.adapting import inlined

PATH = "/chat/completions"

# Z.ai, DeepSeek, Gemini and vLLM report a failure in mid-stream as a finish reason, and in no other way.
FAILED_FINISHES = {
    "sensitive": Cause.FILTERED,
    "content_filter": Cause.FILTERED,
    "model_context_window_exceeded": Cause.TOO_LONG,
    "network_error": Cause.FAULT,
    "insufficient_system_resource": Cause.BUSY,
    "error": Cause.FAULT,
    "abort": Cause.FAULT,
    "aborted": Cause.FAULT,
    "repetition": Cause.FAULT,
    "function_call_filter": Cause.FAULT,  # the model wrote a call that Gemini could not read
}


def headers(model: Model) -> dict[str, str]:
    return model.with_own_headers({"Authorization": f"Bearer {model.api_key}"} if model.api_key else {})


def body(model: Model, request: Request) -> Fields:
    facts = model.facts
    fields: Fields = {"model": model.id, "stream": True, facts.output_cap_field: model.max_output_tokens}
    fields = combine(fields, model.own_fields(with_tools=bool(request.tools)))
    if request.json_mode == "schema":
        fields["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": inlined(request.schema or {})},
        }
    elif request.json_mode == "object":
        fields["response_format"] = {"type": "json_object"}
    if (choice := request.choice).mode != "auto":
        fields["tool_choice"] = {"type": "function", "function": {"name": choice.name}} if choice.name else choice.mode
    if request.tools:
        fields["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    system = [{"role": "system", "content": request.system}] if request.system else []
    return fields | {"messages": system + [entry for message in request.messages for entry in entries(message, facts)]}


def entries(message: Message, facts: ModelFacts) -> Iterator[Fields]:
    entry: Fields = {"role": message.role, "content": parts(message) if message.files else message.text}
    details, extras = signatures(message, facts)
    wanted = {"always": message.role == "assistant", "with-calls": message.calls and message.reasoning, "never": False}
    if details:
        entry["reasoning_details"] = details
    elif wanted[facts.reasoning_back]:
        entry[facts.reasoning_field] = message.reasoning
    if message.calls:
        entry["tool_calls"] = [call_entry(call, extras.get(str(at))) for at, call in enumerate(message.calls)]
    yield entry
    for call in message.calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": call.result}


def signatures(message: Message, facts: ModelFacts) -> tuple[list[Fields], Fields]:
    """The message's own, and those of its calls. Gemini refuses a first call that has none, so it gets a stand-in."""
    sealed = json.loads(message.sealed or "{}")
    details, extras = sealed.get("details", []), sealed.get("extras", {})
    if not (facts.missing_signature and message.calls) or extras or any("data" in detail for detail in details):
        return details, extras
    if facts.signature_field == "extra_content":
        return details, {"0": {"google": {"thought_signature": facts.missing_signature}}}
    stand_in = {"type": "reasoning.encrypted", "format": "google-gemini-v1", "data": facts.missing_signature}
    return [*details, stand_in | {"id": message.calls[0].id, "index": 0}], extras


def parts(message: Message) -> list[Fields]:
    content: list[Fields] = []
    for file in message.files:
        content += [{"type": "text", "text": file.text}, {"type": "image_url", "image_url": {"url": file.data_url}}]
    return [*content, {"type": "text", "text": message.text}] if message.text.strip() else content


def call_entry(call: ToolCall, extra: Fields | None) -> Fields:
    entry = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    return {**entry, "extra_content": extra} if extra else entry


class Reader:
    def __init__(self) -> None:
        self.think_tags = ThinkTags()
        self.calls: list[ToolCall] = []
        self.positions: dict[object, int] = {}
        self.details: list[Fields] = []  # OpenRouter's form of the reasoning, which may be signed
        self.extras: dict[int, Fields] = {}  # Gemini's signatures, by call
        self.finish_reason = ""
        self.finished = self.done = False

    def read(self, event: str, data: str) -> Iterator[StreamEvent]:
        if data.strip() == "[DONE]":
            self.finished = self.done = True
            return
        chunk = json.loads(data)
        if chunk.get("usage"):  # it can come after the finish reason, or beside an error
            cached = (chunk.get("timings") or {}).get("cache_n")  # llama.cpp's
            yield read_usage({"cached_tokens": cached} | chunk["usage"])
        if event == "error" or chunk.get("error"):
            raise ProviderError(classify(200, chunk), data)
        for choice in (chunk.get("choices") or [])[:1]:
            yield from self.read_delta(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                self.finish_reason, self.finished = str(reason), True

    def end(self) -> Iterator[StreamEvent]:
        yield from self.think_tags.flush()
        if cause := FAILED_FINISHES.get(self.finish_reason.partition(":")[0]):  # Gemini's go on after a colon
            raise ProviderError(cause, f"finish_reason: {self.finish_reason}")
        if not self.finished:
            raise ProviderError(Cause.BROKEN, "The stream ended with neither a finish reason nor [DONE].")
        sealed = json.dumps({"details": self.details, "extras": self.extras}) if self.details or self.extras else ""
        yield Finished(self.finish_reason == "length", sealed)

    def read_delta(self, delta: Fields) -> Iterator[StreamEvent]:
        if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):  # some hosts fill both alike
            self.think_tags.expect_no_lone_tag()
            yield TextDelta("reasoning", reasoning)
        for detail in delta.get("reasoning_details") or []:
            self.read_detail(detail)
        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, list):  # Mistral
            for part in content:
                for thought in part.get("thinking") or []:
                    yield TextDelta("reasoning", thought.get("text") or "")
                yield from self.think_tags.feed(part.get("text") or "")
        elif content:
            yield from self.think_tags.feed(content)
        for fragment in delta.get("tool_calls") or []:
            yield self.read_call(fragment)

    def read_detail(self, detail: Fields) -> None:
        """Text comes in pieces, with any signature in the last, and must go back as one block."""
        last = self.details[-1] if self.details else {}
        same = all(detail.get(key) == last.get(key) for key in ("type", "index"))
        if not (last and same) or "data" in detail or last.get("signature"):
            self.details.append(detail)
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def read_call(self, fragment: Fields) -> CallDelta:
        position = self.position_of(fragment)
        if position == len(self.calls):
            self.calls.append(ToolCall())
        call, function = self.calls[position], fragment.get("function") or {}
        # Later fragments repeat the id and the name, or send them blank.
        call.id = call.id or str(fragment.get("id") or "")
        call.name = call.name or str(function.get("name") or "")
        if extra := fragment.get("extra_content"):
            self.extras[position] = extra
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        return CallDelta(position, call.id, call.name, arguments)

    def position_of(self, fragment: Fields) -> int:
        """An index may start at 1, or be absent. Then the id tells calls apart, and with neither, the last goes on."""
        key = fragment.get("index")
        if key is None:
            key = fragment.get("id") or None
        if key is None and self.calls:
            return len(self.calls) - 1
        position = self.positions.setdefault(key, len(self.calls))
        known_id = self.calls[position].id if position < len(self.calls) else ""
        if (
            known_id
            and str(fragment.get("id") or known_id) != known_id
            and (fragment.get("function") or {}).get("name")
        ):
            position = self.positions[key] = len(self.calls)  # a host that gives each of its calls the same index
        return position


reader = Reader


def read_usage(usage: Fields) -> Usage:
    prompt, completion = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    reasoning = count((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
    details = usage.get("prompt_tokens_details") or {}
    cached = count(details.get("cached_tokens") or usage.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"))
    # xAI and Gemini leave reasoning out of the completion, and count it only in the total.
    if (apart := count(usage.get("total_tokens")) - prompt - completion) > 0:
        completion, reasoning = completion + apart, reasoning or apart
    written = count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"))  # or LiteLLM's
    return Usage(prompt, completion, reasoning, cached, written, billed(usage))


def billed(usage: Fields) -> Decimal | None:
    """What the provider says that the request cost, in dollars.

    With a customer's own key for the maker, OpenRouter's `cost` is only its fee.
    """
    amounts: list[Any] = [usage.get("cost")]
    if usage.get("is_byok"):
        amounts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    are_sound = all(type(amount) in (int, float) and 0 <= amount < 2**20 for amount in amounts)
    return sum((Decimal(str(amount)) for amount in amounts), Decimal(0)) if are_sound else None


def as_chunk(body: Any) -> Fields | None:
    """A whole response, from a host that does not stream, as one chunk. None if the body is something else."""
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or [])]
            delta, reason = message | {"tool_calls": calls}, choice.get("finish_reason") or "stop"
            return {**body, "choices": [{"delta": delta, "finish_reason": reason}]}
    return None
