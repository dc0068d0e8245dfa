"""Fills the local model's prompt cache at start, so that a first message does not wait while its tools are read.

A prefix is what each request of a conversation begins with: the system prompt and the tools.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import httpx

from agents.messages import Message, Prompt
from agents.prompting.ask import Ask
from agents.prompting.request import plan
from agents.prompting.trimming import opening_tokens
from agents.providers import chat_completions
from chatapp.accounts.models import User
from chatapp.audit.versions import Config, current_config
from chatapp.catalog import cached
from chatapp.conversations.actions import of_assistant
from chatapp.conversations.models import Conversation
from chatapp.permissions.access import default_model, usable_assistants
from chatapp.turns.prompting.offers import Offer, pickable_tools
from chatapp.turns.steps import system_prompt

logger = logging.getLogger(__name__)

MAX_USERS = 20
MAX_PREFIXES = 2
MAX_PREFIX_TOKENS = 1500  # two cores read about 35 a second, and the start waits for them
SECONDS = 180


def common_prefixes(model_name: str) -> list[Ask]:
    """A request for one token after each of the prefixes that most users would send to this model, commonest first."""
    config = current_config()
    users = User.objects.filter(is_active=True).order_by("pk")[:MAX_USERS]
    asks = [ask for user in users for ask in first_requests(config, user) if ask.model.name == model_name]
    by_prefix = {(ask.request.prefix, ask.model.effort): ask for ask in asks}
    counts = Counter((ask.request.prefix, ask.model.effort) for ask in asks)
    return [by_prefix[key] for key, _count in counts.most_common(MAX_PREFIXES)]


def first_requests(config: Config, user: User) -> Iterator[Ask]:
    """The first request of a new conversation, without an assistant and with each.

    Those with too long a prefix are left out.
    """
    pickable = pickable_tools(config, user.pk)
    assistants = [of_assistant(config, user, each.name) for each in usable_assistants(config, user.pk)]
    for choices in [{}, *assistants]:
        if not (row := choices.get("model") or default_model(config, user.pk)):
            continue
        model = replace(row.ready(choices.get("effort", "")), max_output_tokens=1)
        offer = Offer(config, model.facts, [tool for tool in pickable if tool in choices.get("tools", pickable)])
        if offer.is_on_demand:
            tools = offer.specs(is_call_due=False)
        else:
            tools = [cached.spec(config, tool) for tool in offer.available]
        system = system_prompt(config, Conversation(user=user, assistant=choices.get("assistant")))
        prompt = Prompt(system, [Message("user", ".")], tools)
        if opening_tokens(prompt) <= MAX_PREFIX_TOKENS:
            yield Ask(model, plan(model, prompt))


def warm(asks: list[Ask]) -> None:
    """Sends the first last, as llama.cpp always keeps the latest. After a failure, the model is only slower."""
    for ask in reversed(asks):
        try:
            # Not through the shared client, whose connections belong to an event loop that has not started yet.
            httpx.post(
                ask.model.base_url + chat_completions.PATH,
                headers=chat_completions.headers(ask.model),
                json=chat_completions.body(ask.model, ask.request),
                timeout=SECONDS,
                trust_env=False,
            ).raise_for_status()
        except httpx.HTTPError as error:
            logger.warning("The local model's prompt cache was not warmed: %r", error)
            return
