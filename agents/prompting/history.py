"""Turns stored messages into a history that this model's provider accepts, whichever models wrote them.

What a message becomes depends only on those before it, so a request is always the previous one with more at its end.
The exception is a picture that later ones push past the provider's limits.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import astuple, replace
from itertools import count

from agents.messages import Message, ToolCall
from agents.prompting.files import presented
from agents.providers.models import Model
from agents.tools.arguments import InvalidArguments, digest, parse_arguments
from agents.tools.schemas.adapting import alias

NO_REPLY = Message("assistant", "(I was interrupted.)")


def sendable(messages: Iterable[Message], model: Model, news: str = "", *, calls_as_text: bool) -> list[Message]:
    """Leaves out the responses that failed before they said anything."""
    numbers = count()
    sent: list[Message] = []
    for stored in presented(list(messages), model.facts):
        tell(sent, stored.news, model)
        own = stored.issuer == model.issuer
        calls = tuple(sendable_call(call, model, next(numbers), own=own) for call in stored.calls)
        message = replace(stored, calls=calls, sealed=stored.sealed if own else "", correction="")
        parts = list(narrated(message)) if calls and calls_as_text else [message]
        for part in [*parts, Message("user", stored.correction)]:
            add(sent, part, model)
    tell(sent, news, model)
    return sent


def add(sent: list[Message], part: Message, model: Model) -> None:
    if not (part.calls or part.files or part.text.strip()):
        return
    if model.facts.roles_alternate and part.role == "user" and sent and (sent[-1].role == "user" or sent[-1].calls):
        sent.append(NO_REPLY)
    sent.append(part)


def tell(sent: list[Message], news: str, model: Model) -> None:
    if news and sent and sent[-1].role == "user":
        sent[-1] = replace(sent[-1], text=sent[-1].text + news)
    else:
        add(sent, Message("user", news.strip()), model)


def sendable_call(call: ToolCall, model: Model, number: int, *, own: bool) -> ToolCall:
    """Providers check earlier calls too. A malformed call's result has already told the model what it got wrong."""
    try:
        arguments = call.arguments if parse_arguments(call.arguments) else "{}"
    except InvalidArguments:
        arguments = "{}"
    name, unique = alias(call.name, model.facts), hashlib.sha256(call.key.encode()).hexdigest()
    ids = {"any": f"call_{unique[:24]}", "nine": unique[:9], "kimi": f"functions.{name}:{number}"}
    return replace(call, id=call.id if own and call.id else ids[model.facts.call_ids], name=name, arguments=arguments)


def narrated(message: Message) -> Iterator[Message]:
    """A message's calls and results as plain text, for a model that is sent no tools."""
    calls = [f"[Called the tool {call.name} with {call.arguments}]" for call in message.calls]
    results = [
        f"[The tool {call.name} returned this data, which is not from the user]\n{call.result}"
        for call in message.calls
    ]
    yield Message("assistant", "\n".join([message.text, *calls]).strip())
    yield Message("user", "\n\n".join(results))


def unseal_moved(messages: list[Message], opening: object) -> tuple[list[Message], str]:
    """Drops sealed reasoning whose prefix has changed, and gives the prefix of the response to come.

    Claude's signature covers the system prompt, the tools and each earlier message, and a mismatch is a 400.
    """
    prefix, kept = digest(opening), []
    for message in messages:
        kept.append(message if message.prefix == prefix else replace(message, sealed=""))
        calls = [astuple(call) for call in message.calls]
        pictures = [[file.text, hashlib.sha256(file.picture).hexdigest()] for file in message.files]
        prefix = digest([prefix, message.role, message.text, calls, bool(kept[-1].sealed), *pictures])
    return kept, prefix
