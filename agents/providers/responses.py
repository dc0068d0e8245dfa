"""OpenAI's Responses dialect. Nothing is stored at the provider, so reasoning travels encrypted."""

import json
from collections.abc import Iterator

from agents.messages import CallDelta, Finished, Message, StreamEvent, TextDelta, ToolCall, Usage
from agents.prompting.request import Request
from agents.providers import chat_completions
from agents.providers.dialect import count
from agents.providers.errors import Cause, ProviderError, classify
from agents.providers.facts import Fields, combine
from agents.providers.models import Model

PATH = "/responses"

headers = chat_completions.headers


def body(model: Model, request: Request) -> Fields:
    fields: Fields = {"model": model.id, "stream": True, "store": False, "max_output_tokens": model.max_output_tokens}
    fields = combine(fields, model.own_fields(with_tools=bool(request.tools)))
    if "reasoning" in fields:
        fields["include"] = ["reasoning.encrypted_content"]
    # Strict mode, which is the default here, takes only part of JSON Schema. We check what comes back ourselves.
    if request.json_mode != "none":
        schema = {"type": "json_schema", "name": "answer", "schema": request.schema, "strict": False}
        fields = combine(
            fields, {"text": {"format": schema if request.json_mode == "schema" else {"type": "json_object"}}}
        )
    if (choice := request.choice).mode != "auto":
        fields["tool_choice"] = {"type": "function", "name": choice.name} if choice.name else choice.mode
    if request.tools:
        fields["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
    if request.system:
        fields["instructions"] = request.system
    return fields | {"input": [item for message in request.messages for item in items(message)]}


def items(message: Message) -> Iterator[Fields]:
    """A reasoning item must be followed by the item that it led to, so a sealed response keeps their order."""
    said: Fields = {
        "type": "message",
        "role": message.role,
        "content": parts(message) if message.files else message.text,
    }
    calls = iter(message.calls)
    for item in (
        json.loads(message.sealed) if message.sealed else [said, *[{"type": "function_call"}] * len(message.calls)]
    ):
        if item["type"] == "function_call":
            yield call_item(next(calls))
        elif item["type"] != "message" or message.files or item["content"].strip():
            yield item
    for call in message.calls:
        yield {"type": "function_call_output", "call_id": call.id, "output": call.result}


def parts(message: Message) -> list[Fields]:
    content: list[Fields] = []
    for file in message.files:
        content.append({"type": "input_text", "text": file.text})
        content.append({"type": "input_image", "image_url": file.data_url, "detail": "auto"})
    return [*content, {"type": "input_text", "text": message.text}] if message.text.strip() else content


def call_item(call: ToolCall) -> Fields:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


class Reader:
    def __init__(self) -> None:
        self.items: dict[int, Fields] = {}
        self.calls: dict[int, CallDelta] = {}
        self.streamed: set[int] = set()
        self.has_thought = self.cut_off = self.finished = self.done = False

    def read(self, event: str, data: str) -> Iterator[StreamEvent]:
        if data.strip() == "[DONE]":  # from gateways
            self.done = True
            return
        chunk = json.loads(data)
        index = chunk.get("output_index", 0)
        match chunk.get("type", event).removeprefix("response."):
            case "error":
                raise ProviderError(classify(200, chunk), data)
            case "output_item.added":
                yield from self.start(index, chunk["item"])
            case "reasoning_summary_part.added" if self.has_thought:
                yield TextDelta("reasoning", "\n\n")
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.has_thought = True
                yield TextDelta("reasoning", chunk["delta"])
            case "output_text.delta" | "refusal.delta" | "function_call_arguments.delta":
                yield self.extend(index, chunk["delta"])
            case "output_item.done":
                yield from self.close(index, chunk["item"])
            case "completed" | "incomplete" | "failed" as ending:
                yield from self.conclude(ending, chunk["response"])

    def start(self, index: int, item: Fields) -> Iterator[StreamEvent]:
        if index in self.items:
            if self.items[index]["type"] != item["type"]:
                raise ProviderError(Cause.GARBLED, "Two items have the same output_index.")
            return
        self.items[index] = {"type": item["type"]}
        if item["type"] == "function_call":  # it has an item id too, but the result must answer this one
            self.calls[index] = CallDelta(len(self.calls), item.get("call_id") or "", item.get("name") or "", "")
            yield self.calls[index]
        elif item["type"] == "message":
            self.items[index] |= {"role": "assistant", "content": ""}

    def extend(self, index: int, text: str) -> StreamEvent:
        self.streamed.add(index)
        if call := self.calls.get(index):
            return CallDelta(call.position, call.id, call.name, text)
        self.items.setdefault(index, {"type": "message", "role": "assistant", "content": ""})["content"] += text
        return TextDelta("text", text)

    def close(self, index: int, item: Fields) -> Iterator[StreamEvent]:
        yield from self.start(index, item)
        if item["type"] == "reasoning":  # only now is its encrypted content whole
            self.items[index] = {key: item.get(key) for key in ("type", "id", "summary", "encrypted_content")}
        elif item["type"] in ("function_call", "message") and index not in self.streamed:
            parts = item.get("content") or []
            yield self.extend(index, item.get("arguments") or "".join(part.get("text", "") for part in parts))
        if item.get("phase"):
            self.items[index]["phase"] = item["phase"]

    def conclude(self, ending: str, response: Fields) -> Iterator[StreamEvent]:
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            yield Usage(
                input=count(usage.get("input_tokens")),
                output=count(usage.get("output_tokens")),
                reasoning=count((usage.get("output_tokens_details") or {}).get("reasoning_tokens")),
                cached=count(details.get("cached_tokens")),
                cache_written=count(details.get("cache_write_tokens")),
            )
        if ending == "failed":
            raise ProviderError(classify(200, response), json.dumps(response.get("error")))
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            raise ProviderError(Cause.FILTERED, "incomplete: content_filter")
        self.cut_off, self.finished, self.done = ending == "incomplete", True, True

    def end(self) -> Iterator[StreamEvent]:
        if not self.finished:
            raise ProviderError(Cause.BROKEN, "The stream ended before the response was completed.")
        kept = [
            item
            for item in self.items.values()
            if item.get("encrypted_content") or item.get("content", "").strip() or item["type"] == "function_call"
        ]
        while kept and kept[-1]["type"] == "reasoning":
            kept.pop()
        worth_keeping = any("encrypted_content" in item or "phase" in item for item in kept)
        yield Finished(self.cut_off, json.dumps(kept) if worth_keeping else "")


reader = Reader
