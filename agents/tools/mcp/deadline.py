"""An earlier deadline for the work around an MCP call, such as loading the SDK or reading linked resources.

At the call's own time limit a write becomes `unknown`, even if it was never sent or has already succeeded.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agents.tools.base import Context, Failed
from agents.wording import Phrase

AHEAD_SECONDS = 0.5


@asynccontextmanager
async def before_sending(context: Context) -> AsyncIterator[None]:
    """Raises Failed if the block uses up the call's time."""
    try:
        async with asyncio.timeout_at(context.deadline - AHEAD_SECONDS if math.isfinite(context.deadline) else None):
            yield
    except TimeoutError:
        raise Failed(Phrase("The MCP server did not answer in time. Nothing was run.")) from None
