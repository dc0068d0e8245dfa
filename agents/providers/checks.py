"""What an administrator asks of a provider: whether it answers, and whether its model can use a tool."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from agents.messages import Message, Prompt, Reply, ToolSpec, Usage
from agents.prompting.request import plan
from agents.providers.client import stream
from agents.providers.errors import Cause, ProviderError
from agents.providers.models import Model
from agents.tools.arguments import InvalidArguments, parse_arguments
from agents.wording import Phrase, WordedError

PATIENCE_SECONDS = 180  # a small model on two cores needs a minute or two for the tool call

LOCKER = ToolSpec(
    "open_locker",
    "Open a locker, and tell what is in it.",
    {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
)


class CheckFailed(WordedError):
    pass


@asynccontextmanager
async def patience(model: Model) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield
    except TimeoutError:
        raise ProviderError(Cause.SILENT, f"No answer within {PATIENCE_SECONDS} s.") from None
    except ProviderError as error:
        raise error.without(model.secrets) from None


async def check_answers(model: Model) -> None:
    """The smallest of real requests. It returns once the model has begun to answer."""
    model = replace(model, max_output_tokens=32)
    request = plan(model, Prompt("", [Message("user", "Say OK.")], []))
    async with patience(model), aclosing(stream(model, request, retry=False)) as events:
        async for event in events:
            if not isinstance(event, Usage):
                return


async def check_tool_call(model: Model) -> None:
    """Has the model call a made-up tool, and sends the result back, as a turn would."""
    if not model.facts.tools:
        await check_answers(model)
        raise CheckFailed(Phrase("The model answers. It takes no tools, so none was tried."))
    question = Message("user", "Open locker 7 with the tool, and tell me what is in it.")
    async with patience(model):
        answer = await respond(model, [question])
        if not answer.calls:
            raise CheckFailed(Phrase("The model answered, but did not call the tool."))
        try:
            right = all(call.name == LOCKER.name and parse_arguments(call.arguments) for call in answer.calls)
        except InvalidArguments:
            right = False
        if not right:
            raise CheckFailed(Phrase("The model called a tool, but not as it was asked to."))
        if not (await respond(model, [question, answer])).text.strip():
            raise CheckFailed(Phrase("The model called the tool, but gave no answer after its result."))


async def respond(model: Model, messages: list[Message]) -> Message:
    request, reply = plan(model, Prompt("", messages, [LOCKER])), Reply()
    async for event in stream(model, request, retry=False):
        reply.add(event)
    calls = tuple(replace(call, result="An umbrella.", key=str(index)) for index, call in enumerate(reply.calls))
    sealed = reply.finished.sealed if reply.finished else ""
    return Message("assistant", reply.text, reply.reasoning, calls, "", model.issuer, sealed, request.prefix)
