"""Brings a response's model up to date with what its server says, before the request is planned."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from agents.stopping import Stopped, unless_set
from agents.wording import Phrase
from chatapp.audit.versions import current_config
from chatapp.catalog import cached, model_facts
from chatapp.db.threads import retry_on_disconnect
from chatapp.permissions import budgets
from chatapp.turns.steps import StartedResponse


async def with_fresh_model(started: StartedResponse, stop: asyncio.Event) -> tuple[StartedResponse, Phrase | None]:
    """Refreshes what is known of the response's model.

    Also gives a budget's refusal of a model that awaited its price, and so could not be judged before.
    """
    if not started.model.preset.tells:
        return started, None
    has_changed = False
    with suppress(Stopped):
        is_new_turn = started.message.turn.rounds == 1
        has_changed = await unless_set(stop, model_facts.refresh(started.model, is_new_turn=is_new_turn))
    if has_changed or started.model.awaits_price:
        return await retry_on_disconnect(reloaded, started)
    return started, None


def reloaded(started: StartedResponse) -> tuple[StartedResponse, Phrase | None]:
    config, user_id = current_config(), started.message.conversation.user_id
    model = cached.models(config).get(started.model.pk, started.model)
    refusal = budgets.refusal(config, user_id, model) if started.model.awaits_price else None
    return replace(started, config=config, model=model), refusal
