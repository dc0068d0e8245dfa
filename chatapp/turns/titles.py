"""Has a model name a new conversation, beside its first turn. If that fails, its first words stay."""

import asyncio
import logging
from contextlib import aclosing
from dataclasses import replace

from agents.messages import Message, Prompt, Reply, Usage
from agents.prompting.request import plan
from agents.prompting.trimming import tokens_of
from agents.providers.client import stream
from agents.providers.errors import ProviderError
from agents.providers.models import Model
from agents.text import one_line, shorten
from chatapp.audit.versions import current_config
from chatapp.catalog import cached
from chatapp.conversations.changes import changing
from chatapp.conversations.models import Conversation
from chatapp.db.threads import in_thread
from chatapp.permissions.access import usable_models
from chatapp.permissions.reservations import reserved
from chatapp.turns.accounting import charge

logger = logging.getLogger(__name__)

INSTRUCTION = (
    "Write a title of at most six words for a conversation that begins with the user's message, in its language. "
    "Do not answer the message. Reply with the title alone."
)
READ_CHARACTERS = 2000
OUTPUT_TOKENS = 2000  # room for a model that cannot stop reasoning
SECONDS = 300

writers: set[asyncio.Task[None]] = set()  # a node that is leaving does not wait for these


def start(conversation: Conversation, text: str) -> None:
    writers.add(task := asyncio.create_task(write(conversation, text[:READ_CHARACTERS])))
    task.add_done_callback(writers.discard)


async def write(conversation: Conversation, text: str) -> None:
    if not (model := await in_thread(title_model, conversation)):
        return
    most = Usage(tokens_of(INSTRUCTION, text), model.max_output_tokens)
    async with reserved(conversation.user_id, model, most, asyncio.Event()) as refusal:
        if not refusal:
            await ask(conversation, model, text)


async def ask(conversation: Conversation, model: Model, text: str) -> None:
    reply, request = Reply(), plan(model, Prompt(INSTRUCTION, [Message("user", text)], []))
    try:
        async with asyncio.timeout(SECONDS), aclosing(stream(model, request)) as events:
            async for event in events:
                reply.add(event)
    except (ProviderError, TimeoutError) as error:
        logger.warning("%s wrote no title: %s", model.name, error)
    if reply.begun:
        estimate = Usage(tokens_of(INSTRUCTION, text), tokens_of(reply.reasoning, reply.text))
        await in_thread(store, conversation, model, reply, estimate)


def title_model(conversation: Conversation) -> Model | None:
    config, user_id = current_config(), conversation.user_id
    model = cached.models(config).get(cached.settings(config).title_model_id or 0)
    if not model or model not in usable_models(config, user_id):
        return None
    ready = model.ready("off")
    return replace(ready, max_output_tokens=min(ready.max_output_tokens, OUTPUT_TOKENS))


def store(begun: Conversation, model: Model, reply: Reply, estimate: Usage) -> None:
    title = one_line(reply.text.strip().split("\n")[0].strip('#*"“”. '))
    with changing(begun.id) as change:
        charge(change, model, reply, estimate)
        if title and reply.finished and change.conversation.title == begun.title:  # its user may have renamed it
            change.retitle(shorten(title, 80))
