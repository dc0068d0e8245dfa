"""Refuses a request that is too long, for a server that would drop its oldest messages and say nothing.

Ollama does that. Its own API can be told to refuse instead, unlike its `/v1`, so the request is tried there first.
"""

import json
from dataclasses import replace

import httpx

from agents import http
from agents.messages import Message
from agents.prompting import trimming
from agents.prompting.request import Request
from agents.providers import chat_completions
from agents.providers.dialect import count
from agents.providers.errors import MAX_ERROR_BYTES, Cause, ProviderError, refusal
from agents.providers.facts import Fields
from agents.providers.models import Model

LEAST_OUTPUT_TOKENS = 16
TEMPLATE_TOKENS = 500  # what a chat template may add, such as its instructions for calling tools


async def fitted(model: Model, request: Request, patience: httpx.Timeout) -> Model:
    """The model, with an output cap that the context has room for. Raises ProviderError and httpx's errors."""
    if model.facts.length_check == "none" or not (context := model.facts.context_tokens):
        return model
    tokens = estimate(request)
    if model.facts.length_check == "ollama" and tokens < 2 * context:
        body = trial(model, request)
        most = TEMPLATE_TOKENS + len(json.dumps(body, ensure_ascii=False).encode())  # a token is a byte at least
        if most + model.max_output_tokens <= context:
            return model
        tokens = await counted_by_ollama(model, body, patience) or tokens
    if (room := context - tokens) < LEAST_OUTPUT_TOKENS:
        raise ProviderError(Cause.TOO_LONG, f"About {tokens} tokens, for a context of {context}. It was not sent.")
    return replace(model, max_output_tokens=min(model.max_output_tokens, room))


def estimate(request: Request) -> int:
    tools, messages = map(trimming.tool_tokens, request.tools), map(trimming.message_tokens, request.messages)
    return trimming.tokens_of(request.system) + sum(tools) + sum(messages)


def trial(model: Model, request: Request) -> Fields:
    """The body of a request to Ollama's own API, with the same prompt, for one token.

    The request that follows finds it in the server's cache.
    """
    system = [{"role": "system", "content": request.system}] if request.system else []
    return {
        "model": model.id,
        "messages": system + [entry for message in request.messages for entry in entries(message)],
        "tools": [{"type": "function", "function": vars(tool)} for tool in request.tools],
        "stream": False,
        "truncate": False,
        "shift": False,
        "options": {"num_predict": 1},
    } | ({"think": False} if model.effort_fields.get("reasoning_effort") == "none" else {})


def entries(message: Message) -> list[Fields]:
    role, calls = message.role, message.calls
    pictures = [{"role": role, "content": file.text, "images": [file.encoded]} for file in message.files]
    made = [{"id": call.id, "function": {"name": call.name, "arguments": json.loads(call.arguments)}} for call in calls]
    said = {"role": role, "content": message.text, "thinking": message.reasoning if calls else "", "tool_calls": made}
    results = [{"role": "tool", "content": c.result, "tool_name": c.name, "tool_call_id": c.id} for c in calls]
    return [*pictures, said, *results]


async def counted_by_ollama(model: Model, body: Fields, patience: httpx.Timeout) -> int:
    """The prompt's tokens as Ollama counts them, or zero if it does not say.

    Any other fault than the length is left for the real request to meet.
    """
    url, headers = model.base_url.removesuffix("/v1") + "/api/chat", chat_completions.headers(model)
    client = http.client(keep_alive=False)
    async with client.stream("POST", url, headers=headers, json=body, timeout=patience) as reply:
        if reply.is_success:
            return count(json.loads(await http.read_start(reply, MAX_ERROR_BYTES)).get("prompt_eval_count"))
        if (error := await refusal(reply)).cause is Cause.TOO_LONG:
            raise error
        return 0
