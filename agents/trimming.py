"""Makes a conversation fit its model's context. It cuts seldom and much, as each cut empties the provider's cache."""

import json
from dataclasses import replace
from itertools import accumulate

from agents.files import presented
from agents.messages import Message, Prompt, ToolSpec
from agents.providers.models import Model
from agents.tools.adapting import plain_schema

BYTES_A_TOKEN = 4  # about right for English, and low for code and Chinese, where the provider's own count corrects it
PICTURE_TOKENS = 2000  # it varies with the provider and the size, and the provider's own count corrects it
TRIMMED = "[Earlier messages of this conversation were left out, to fit the context.]\n\n"


def tokens_of(*texts: str) -> int:
    return 4 + sum(len(text.encode()) for text in texts) // BYTES_A_TOKEN


def tool_tokens(tool: ToolSpec) -> int:
    return tokens_of(json.dumps(vars(tool) | {"parameters": plain_schema(tool.parameters)}, ensure_ascii=False))


def message_tokens(message: Message) -> int:
    calls = [text for call in message.calls for text in (call.name, call.arguments, call.result)]
    files = sum(
        tokens_of(file.name, file.text, file.left_out) + PICTURE_TOKENS * (bool(file.picture) + len(file.pictures))
        for file in message.files
    )
    return files + tokens_of(message.text, message.news, message.correction, message.reasoning if calls else "", *calls)


def opening_tokens(prompt: Prompt) -> int:
    return tokens_of(prompt.system, prompt.news) + sum(map(tool_tokens, prompt.tools))


def fitting_start(prompt: Prompt, model: Model, start: int, counted: int) -> int:
    """The first message to send. `counted` is the provider's figure for the last request that began at `start`."""
    if not (context := model.facts.context_tokens):
        return start
    room = context - model.max_output_tokens
    messages, opening = presented(prompt.messages[start:], model.facts), opening_tokens(prompt)
    last = max((index for index, message in enumerate(messages) if message.role == "assistant"), default=0)
    sizes = [message_tokens(message) for message in messages]
    total = max(opening + sum(sizes), counted + sum(sizes[last:]))
    if total <= room:
        return start
    return start + later_start(messages, 0, (room - opening) / 2 / (total - opening))


def later_start(messages: list[Message], start: int, share: float) -> int:
    """Keeps at most this share of what begins at `start`: whole turns if it can, and always the last message."""
    from_end = list(accumulate(map(message_tokens, reversed(messages[start:]))))
    fitting = sum(size <= from_end[-1] * share for size in from_end)
    cut = len(messages) - max(1, fitting)
    return next((index for index in range(cut, len(messages)) if messages[index].role == "user"), cut)


def from_start(messages: list[Message], start: int, *, trimmed: bool) -> list[Message]:
    """A cut within a turn keeps the user's message that the turn answers."""
    if not trimmed:
        return messages
    question = next(message for message in reversed(messages[: start + 1]) if message.role == "user")
    return [replace(question, text=TRIMMED + question.text), *messages[start + (question is messages[start]) :]]
