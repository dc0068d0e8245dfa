"""Asks a model once, and gathers its reply, until that ends or someone stops it."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from agents.messages import Reply, StreamEvent
from agents.prompting.request import Request
from agents.providers.client import stream
from agents.providers.errors import Cause, ProviderError
from agents.providers.models import Model
from agents.stopping import Stopped, unless_set


@dataclass(frozen=True)
class Ask:
    model: Model
    request: Request


def is_refusal(error: ProviderError | None) -> bool:
    """Whether the provider turned the request down. One whose reply broke off or never came may have been billed."""
    return error is not None and error.cause not in (Cause.BROKEN, Cause.SILENT)


async def listen(
    ask: Ask, show: Callable[[StreamEvent], None], stop: asyncio.Event
) -> tuple[Reply, ProviderError | None]:
    """Gives the reply, whole or not, and the error that ended it, if one did."""
    reply = Reply()

    async def read() -> None:
        async with aclosing(stream(ask.model, ask.request)) as events:
            async for event in events:
                reply.add(event)
                show(event)

    try:
        await unless_set(stop, read())
    except Stopped:
        pass
    except ProviderError as error:
        return reply, error
    return reply, None
