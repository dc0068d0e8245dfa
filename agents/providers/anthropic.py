"""The Anthropic Messages dialect."""

import json
from collections.abc import Iterator

from agents.messages import Attachment, CallDelta, Finished, Message, StreamEvent, TextDelta, ToolCall, Usage
from agents.prompting.request import Request
from agents.providers.dialect import count
from agents.providers.errors import Cause, ProviderError, classify
from agents.providers.facts import Fields, combine
from agents.providers.models import Model
from agents.tools.arguments import parse_arguments
from agents.tools.schemas.adapting import closed_schema

PATH = "/messages"
CACHED = {"cache_control": {"type": "ephemeral"}}
LEAST_BUDGET = 1024
THOUGHTS = ("thinking", "redacted_thinking")
CHOICES = {"none": {"type": "none"}, "required": {"type": "any"}}
CUT_OFF = ("max_tokens", "model_context_window_exceeded", "pause_turn")
FAILED_STOPS = {"refusal": Cause.FILTERED, "schema_enforcement_failed": Cause.FAULT}  # their calls must not run


def headers(model: Model) -> dict[str, str]:
    key = {"x-api-key": model.api_key} if model.api_key else {}
    return model.with_own_headers({"anthropic-version": "2023-06-01"} | key)


def body(model: Model, request: Request) -> Fields:
    entries = conversation(request.messages)
    fields: Fields = {"model": model.id, "stream": True, "max_tokens": model.max_output_tokens}
    fields = combine(fields, model.own_fields(with_tools=bool(request.tools)))
    if isinstance(fields.get("thinking"), dict) and "budget_tokens" in fields["thinking"]:
        fields["thinking"] = budgeted(fields["thinking"], model.max_output_tokens, entries)
    if request.json_mode == "schema" and request.schema and (schema := closed_schema(request.schema)):
        fields = combine(fields, {"output_config": {"format": {"type": "json_schema", "schema": schema}}})
    if request.choice.mode != "auto":
        fields["tool_choice"] = CHOICES.get(request.choice.mode) or {"type": "tool", "name": request.choice.name}
    if request.tools:
        fields["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools
        ]
        fields["tools"][-1] |= CACHED
    if request.system.strip():
        fields["system"] = [{"type": "text", "text": request.system, **CACHED}]
    # The last marker fills the cache. The one before finds the last request's entry, however many blocks lie between.
    for entry in [entry for entry in entries if entry["role"] == "user"][-2:]:
        entry["content"][-1] |= CACHED
    return fields | {"messages": entries}


def budgeted(thinking: Fields, cap: int, entries: list[Fields]) -> Fields:
    """Fits the thinking budget to this request, or turns thinking off.

    A budget must leave room for the answer, and a turn that began without a thought cannot go on with one.
    """
    budget = min(thinking["budget_tokens"], cap * 3 // 4)
    asked = max(index for index, entry in enumerate(entries) if entry["role"] == "user" and not has_results(entry))
    if budget < LEAST_BUDGET or (entries[asked + 1 :] and entries[asked + 1]["content"][0]["type"] not in THOUGHTS):
        return {"type": "disabled"}
    return thinking | {"budget_tokens": budget}


def has_results(entry: Fields) -> bool:
    return bool(entry["content"][-1]["type"] == "tool_result")


def conversation(messages: list[Message]) -> list[Fields]:
    """Roles alternate, so what comes twice from one side is joined."""
    entries: list[Fields] = []
    for message in messages:
        for role, content in ((message.role, blocks(message)), ("user", list(map(result_block, message.calls)))):
            if entries and entries[-1]["role"] == role:
                entries[-1]["content"] += content
            elif content:
                entries.append({"role": role, "content": content})
    return entries


def blocks(message: Message) -> list[Fields]:
    """Thinking goes back unchanged and in its place, so a sealed response keeps the order of all its blocks."""
    unsealed = [{"type": "text", "text": message.text}, *[{"type": "tool_use"}] * len(message.calls)]
    calls = iter(message.calls)
    return [block for file in message.files for block in picture_blocks(file)] + [
        call_block(next(calls)) if block["type"] == "tool_use" else block
        for block in (json.loads(message.sealed) if message.sealed else unsealed)
        if block["type"] != "text" or block["text"].strip()
    ]


def picture_blocks(file: Attachment) -> list[Fields]:
    source = {"type": "base64", "media_type": file.media_type, "data": file.encoded}
    return [{"type": "text", "text": file.text}, {"type": "image", "source": source}]


def call_block(call: ToolCall) -> Fields:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": parse_arguments(call.arguments)}


def result_block(call: ToolCall) -> Fields:
    block = {"type": "tool_result", "tool_use_id": call.id, "content": call.result}
    return block | {"is_error": True} if call.failed else block


class Reader:
    def __init__(self) -> None:
        self.blocks: list[Fields] = []
        self.places: dict[int, int] = {}  # by the stream's index, which a later block may take over
        self.calls: dict[int, CallDelta] = {}  # by place
        self.usage: Fields = {}
        self.stop_reason = ""
        self.finished = self.done = False

    def read(self, event: str, data: str) -> Iterator[StreamEvent]:
        chunk = json.loads(data)
        match chunk.get("type", event):
            case "error":
                raise ProviderError(classify(200, chunk), data)
            case "message_start":
                yield from self.add_usage(chunk["message"].get("usage"))
            case "content_block_start":
                yield from self.start(chunk["index"], chunk["content_block"])
            case "content_block_delta":
                yield from self.extend(chunk["index"], chunk["delta"])
            case "message_delta":
                self.stop_reason = chunk["delta"].get("stop_reason") or ""
                self.finished = bool(self.stop_reason)
                yield from self.add_usage(chunk.get("usage"))
            case "message_stop":
                self.finished = self.done = True

    def start(self, index: int, block: Fields) -> Iterator[StreamEvent]:
        kind, place = block["type"], len(self.blocks)
        self.places[index] = place
        self.blocks.append({})
        if kind == "tool_use":
            self.blocks[place] = {"type": kind}
            whole = json.dumps(block["input"]) if block.get("input") else ""
            self.calls[place] = CallDelta(len(self.calls), block.get("id") or "", block.get("name") or "", whole)
            yield self.calls[place]
        elif kind == "redacted_thinking":
            self.blocks[place] = {"type": kind, "data": block["data"]}
        elif kind in ("text", "thinking"):
            if kind == "thinking" and any(each.get("thinking") for each in self.blocks):
                yield TextDelta("reasoning", "\n\n")
            self.blocks[place] = {"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {})
            yield from self.extend(index, block)

    def extend(self, index: int, delta: Fields) -> Iterator[StreamEvent]:
        if (place := self.places.get(index)) is None:
            return
        if (call := self.calls.get(place)) and "partial_json" in delta:
            yield CallDelta(call.position, call.id, call.name, delta["partial_json"])
        block = self.blocks[place]
        for key in ("text", "thinking", "signature"):
            if key in block and delta.get(key):
                block[key] += delta[key]
                if key != "signature":
                    yield TextDelta("text" if key == "text" else "reasoning", delta[key])

    def add_usage(self, usage: Fields | None) -> Iterator[Usage]:
        """Its three counts of input are apart, whereas ours includes the cached."""
        if not usage:
            return
        self.usage |= {key: value for key, value in usage.items() if value is not None}
        read, written = (count(self.usage.get(f"cache_{verb}_input_tokens")) for verb in ("read", "creation"))
        yield Usage(
            input=count(self.usage.get("input_tokens")) + read + written,
            output=count(self.usage.get("output_tokens")),
            reasoning=count(self.usage.get("output_tokens_details", {}).get("thinking_tokens")),
            cached=read,
            cache_written=written,
        )

    def end(self) -> Iterator[StreamEvent]:
        if not self.finished:
            raise ProviderError(Cause.BROKEN, "The stream ended without a stop reason.")
        if self.stop_reason in FAILED_STOPS:
            raise ProviderError(FAILED_STOPS[self.stop_reason], f"stop_reason: {self.stop_reason}")
        # A thought that the cap cut off has no signature, and cannot go back.
        kept = [block for block in self.blocks if block and block.get("signature", True)]
        sealed = json.dumps(kept) if any(block["type"] in THOUGHTS for block in kept) else ""
        yield Finished(self.stop_reason in CUT_OFF, sealed)


reader = Reader
