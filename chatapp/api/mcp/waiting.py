"""Waits for a client's call to end. A wait holds no thread, and its call goes on without it."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chatapp.accounts.credentials import Credential, admitted_users
from chatapp.audit.versions import current_config
from chatapp.calls.execution import running
from chatapp.calls.judging.facts import lapsed_clients
from chatapp.calls.loading import calls_with_ids
from chatapp.calls.models import ASKING, OPEN, ToolCall
from chatapp.common.errors import Forbidden, NotFound, TooMany
from chatapp.db.queries import prepared
from chatapp.db.threads import in_thread
from chatapp.events import tasks
from chatapp.events.bus import NODES, bus, group_of_batch
from chatapp.events.hub import Mailbox, Message

WAIT_SECONDS = 45  # the TypeScript SDK gives up after 60
RECHECK_SECONDS = 2  # for what no event tells of: a revocation, or an event that was lost
MAX_WAITS = 500  # of one user, on one node

Report = Callable[[Message], Awaitable[None]]  # is given each new status, and each progress of the tool

waits: set["Wait"] = set()
waits_of_user: Counter[int] = Counter()


class Wait:
    def __init__(self, credential: Credential, request_id: object, seconds: int) -> None:
        self.credential, self.request_id = credential, request_id
        self.mailbox, self.groups = Mailbox(), set[str]()
        self.deadline = asyncio.get_running_loop().time() + seconds
        self.call: ToolCall | None = None
        self.status = ""  # as last reported
        self.is_abandoned = False  # its client will read no reply

    async def listen_to(self, batch_id: UUID) -> None:
        self.groups.add(group := group_of_batch(batch_id))
        await bus.join(group, self.mailbox)

    def abandon(self) -> None:
        self.is_abandoned = True
        self.mailbox.post({"type": "end"})

    async def until_over(self, call: ToolCall, report: Report) -> ToolCall:
        """The call once it has ended, or as it is when the time is up. Raises a Refusal."""
        if call.status in OPEN and group_of_batch(call.batch_id) not in self.groups:
            await self.listen_to(call.batch_id)
            call = await in_thread(read_again, self.credential, call.id)
        self.call, message = call, status_message(call)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self.deadline):
                while call.status in OPEN and message["type"] != "end" and not self.must_leave():
                    if message["type"] == "read" or message.get("status", ASKING) not in (*OPEN, ASKING):
                        call = await in_thread(read_again, self.credential, call.id)
                        message = status_message(call)
                        continue
                    if message.get("status") != self.status:
                        self.status = message.get("status", self.status)
                        await report(message)
                    message = await self.mailbox.get()
        return await in_thread(read_again, self.credential, call.id) if call.status in OPEN else call

    def must_leave(self) -> bool:
        """A node that is leaving answers at once, unless it is finishing the call itself."""
        if not (tasks.leaving.is_set() and self.call):
            return False
        return self.call.batch_id not in running.batches


def status_message(call: ToolCall) -> Message:
    return {"type": "status", "status": ASKING if call.is_asking else call.status}


@asynccontextmanager
async def opened(credential: Credential, request_id: object, preferences: str) -> AsyncIterator[Wait]:
    """Raises TooMany. `preferences` is the header Prefer of RFC 7240, whose `wait` can shorten the wait."""
    if waits_of_user[credential.user.pk] >= MAX_WAITS:
        raise TooMany(_("You have %(limit)s requests waiting, which is the limit.") % {"limit": MAX_WAITS})
    preferred = re.search(r"(?i)\bwait=([0-9]{1,9})\b", preferences)
    seconds = min(int(preferred[1]), WAIT_SECONDS) if preferred else WAIT_SECONDS
    waits.add(wait := Wait(credential, request_id, seconds))
    waits_of_user[credential.user.pk] += 1
    try:
        yield wait
    finally:
        waits.remove(wait)
        waits_of_user[credential.user.pk] -= 1
        for group in wait.groups:
            bus.leave(group, wait.mailbox)


def read_again(credential: Credential, call_id: UUID) -> ToolCall:
    """Raises a Refusal, also if the credential has lapsed since its request came."""
    if without_access({credential}):
        raise Forbidden(_("This client's access has ended."))
    if calls := calls_with_ids({call_id}):
        return calls[0]
    raise NotFound


def without_access(credentials: set[Credential]) -> set[Credential]:
    lapsed = lapsed_clients(current_config(), {(each.user.pk, each.key) for each in credentials})
    barred = {pk for pk in {each.user.pk for each in credentials} if not admitted_users(pk)}
    return {each for each in credentials if each.user.pk in barred or (each.user.pk, each.key) in lapsed}


async def recheck() -> None:
    """Wakes each wait whose call or access has changed unannounced. One look at the database serves them all."""
    if not (calls := {wait: wait.call.id for wait in waits if wait.call}):
        return
    lapsed = await in_thread(without_access, {wait.credential for wait in calls})
    rows = await in_thread(statuses_of, set(calls.values()))
    statuses = {pk: ASKING if is_asking else status for pk, status, is_asking in rows}
    for wait, call_id in calls.items():
        if wait.credential in lapsed or statuses.get(call_id) != wait.status:
            wait.mailbox.post({"type": "read"})


@prepared
def statuses_of(call_ids: set[UUID]) -> QuerySet[ToolCall, tuple[UUID, str, bool]]:
    return ToolCall.objects.filter(pk__in=call_ids).order_by().values_list("pk", "status", "is_asking")


def wake_all() -> None:
    for wait in waits:
        wait.mailbox.post({"type": "read"})


def announce_cancel(credential: Credential, request_id: object) -> None:
    """Tells every node to end this request's wait.

    Before revision 2026-07-28, a client that gives up says so in a request of its own, which any node may take.
    """
    if isinstance(request_id, int) or (isinstance(request_id, str) and len(request_id) <= 200):
        bus.send(NODES, {"type": "cancel_wait", "credential": credential.key, "request": request_id})


def cancel(credential_key: str, request_id: object) -> None:
    """Ends the wait, and not its call: clients also cancel when their own time limit passes."""
    for wait in waits:
        if (wait.credential.key, wait.request_id) == (credential_key, request_id):
            wait.abandon()
