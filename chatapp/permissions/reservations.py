"""Sets aside the most that a request to a model can cost, so that requests side by side cannot overrun a budget.

A request starts only while something is left of each budget beyond what others have reserved. Otherwise it waits for
those to end, since most cost far less than they reserve. So only the last request to start can go past a budget.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db.models import QuerySet, Sum
from django.utils import timezone

from agents.messages import Usage
from agents.providers.models import Model
from agents.wording import Phrase
from chatapp.audit.versions import current_config
from chatapp.db import leases
from chatapp.db.queries import prepared
from chatapp.db.threads import DB_UNAVAILABLE, in_thread, retry_on_disconnect
from chatapp.db.transactions import lock_numbers, writing
from chatapp.permissions import budgets
from chatapp.permissions.models import Reservation

BUDGETS_LOCK = 3  # the kind of lock under which the requests of one budget take turns
MAX_WAIT_SECONDS = 600  # as long as a model may be silent
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 1
WAITING = Phrase("Waiting for other requests to end, since they may use up the budget.")
ALL_RESERVED = Phrase("What is left of the budget is reserved for other requests. Try again when they have ended.")


def reserve(user_id: int | None, model: Model, most: Usage, until: datetime) -> Reservation | Phrase | None:
    """A reservation, or why there is none. None if no budget applies. With no user, the work is the installation's."""
    config = current_config()
    if not (applying := budgets.budgets_of(config, user_id) if user_id else budgets.shared_by_everyone(config)):
        return None
    with writing():
        lock_numbers(BUDGETS_LOCK, [each.pk for each in applying])
        # Read before the spending: a request that ends in between is then counted twice, and never missed.
        under_way = reserved_by_user(now := timezone.now())
        balances = budgets.balances_in(applying, user_id)
        if refusal := budgets.refusal_by(balances, model):
            return refusal
        for balance in balances:
            counted = (row for row in under_way if budgets.counts(config, balance.budget, user_id, row[0]))
            if balance.left <= sum(dollars if balance.unit == "dollars" else tokens for _, dollars, tokens in counted):
                return ALL_RESERVED
        Reservation.objects.filter(expires_at__lt=now - leases.LEASE).delete()  # of a node that is gone
        dollars = model.cost_for_budgets(most) or Decimal(0)
        return Reservation.objects.create(
            user_id=user_id, tokens=most.input + most.output, dollars=dollars, expires_at=until
        )


@prepared
def reserved_by_user(now: datetime) -> QuerySet[Reservation, Any]:
    return Reservation.objects.filter(expires_at__gt=now).values_list("user").annotate(Sum("dollars"), Sum("tokens"))


def release(reservation: Reservation) -> None:
    """Call it once the request has been charged."""
    with writing():
        Reservation.objects.filter(pk=reservation.pk).delete()


def renew(reservation: Reservation) -> None:
    with writing():
        Reservation.objects.filter(pk=reservation.pk).update(expires_at=leases.lease_end())


@asynccontextmanager
async def reserved(
    user_id: int, model: Model, most: Usage, stop: asyncio.Event, on_wait: Callable[[], None] = lambda: None
) -> AsyncIterator[Phrase | None]:
    """Holds a reservation for the block, which makes the request and charges it. Gives a refusal, if there is one.

    Setting `stop` ends a wait with a refusal.
    """
    deadline, pause = time.monotonic() + MAX_WAIT_SECONDS, FIRST_PAUSE_SECONDS
    while (
        found := await retry_on_disconnect(lambda: reserve(user_id, model, most, leases.lease_end()))
    ) is ALL_RESERVED:
        if pause == FIRST_PAUSE_SECONDS:
            on_wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), pause)
        if stop.is_set() or time.monotonic() > deadline:
            break
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
    if not isinstance(found, Reservation):
        yield found
        return
    renewing = asyncio.create_task(keep_renewing(found))
    try:
        yield None
    finally:
        renewing.cancel()
        with suppress(*DB_UNAVAILABLE):  # it then expires
            await in_thread(release, found)


async def keep_renewing(reservation: Reservation) -> None:
    while True:
        await asyncio.sleep(leases.LEASE.total_seconds() / 3)
        with suppress(*DB_UNAVAILABLE):
            await in_thread(renew, reservation)
