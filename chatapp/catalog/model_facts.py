"""Keeps what a model's server says of it fresh. A server is asked only about a model that is being used or tested."""

import asyncio
import logging
import time
from dataclasses import dataclass

from agents.providers.discovery import Description, describe
from agents.providers.errors import ProviderError
from chatapp.audit.chain import SYSTEM
from chatapp.audit.changes import acting_as, commit
from chatapp.audit.changesets import Changeset
from chatapp.catalog.models import Model
from chatapp.db.threads import in_thread

logger = logging.getLogger(__name__)

FRESH_SECONDS = 3600
RETRY_SECONDS = 60


@dataclass
class Inquiry:
    source: str
    began: float
    task: asyncio.Task[Description | None]  # None if the server did not say

    @property
    def is_due(self) -> bool:
        has_failed = self.task.cancelled() or not self.task.result()
        return time.monotonic() - self.began > (RETRY_SECONDS if has_failed else FRESH_SECONDS)


inquiries: dict[int, Inquiry] = {}  # this process's latest, by model


async def refresh(model: Model, *, is_new_turn: bool) -> bool:
    """Asks a model's server about it before a request, if that is due.

    Says whether its row has changed.
    A server of one's own can be restarted with another size at any time, so each turn waits for its word. Any other is
    waited for once, and from then on is asked while the request goes ahead.
    """
    if not model.preset.tells:
        return False
    inquiry = inquiries.get(model.pk)
    must_wait = not inquiry or inquiry.source != model.source or (model.is_on_own_server and is_new_turn)
    if not inquiry or inquiry.source != model.source or (inquiry.task.done() and (must_wait or inquiry.is_due)):
        inquiry = inquiries[model.pk] = Inquiry(model.source, time.monotonic(), asyncio.create_task(inquire(model)))
    if not (must_wait or model.awaits_price):
        return False
    return await asyncio.shield(inquiry.task) not in (None, model.description)


async def inquire(model: Model) -> Description | None:
    try:
        description = await describe(model.ready(), model.preset.tells)
        if description != model.description:
            await in_thread(store, model, description)
    except ProviderError as error:
        logger.info("%s did not describe %s: %s", model.provider, model, error)
    except Exception:  # no turn fails for it
        logger.exception("What %s said of %s could not be stored", model.provider, model)
    else:
        return description
    return None


def store(model: Model, description: Description) -> None:
    """Saves what a provider has said of a model.

    It is a change of the configuration, which the audit record puts down to the system.
    """

    def save(changeset: Changeset) -> None:
        if (row := changeset.read(Model).get(model.pk)) and row.source == model.source:
            changeset.save(row, learned=row.learned_from(description))

    with acting_as(lambda: SYSTEM):
        commit(save)
