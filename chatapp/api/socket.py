"""The WebSocket. It only carries events: commands go over HTTP, and no turn ever runs here."""

import asyncio
import time
from collections import deque
from typing import Any, Literal
from uuid import UUID

import pydantic
from channels.generic.websocket import AsyncWebsocketConsumer
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from chatapp.accounts.authentication import from_handshake
from chatapp.accounts.credentials import Credential, still_valid
from chatapp.accounts.locale import language_of
from chatapp.accounts.models import Scope
from chatapp.api.watch import Event, LatestVersion, Place, Watch, with_draft
from chatapp.audit.versions import current_config
from chatapp.calls.deciding import inboxes
from chatapp.common.errors import NotFound, Refusal, TooMany
from chatapp.conversations.access import readable_conversation, shared_with
from chatapp.conversations.display import reader_view
from chatapp.conversations.display.snapshots import PAGE, snapshot
from chatapp.conversations.models import Conversation
from chatapp.db.threads import DB_UNAVAILABLE, in_thread
from chatapp.events.bus import NODES, bus, group_of, group_of_user, serialise
from chatapp.events.hub import Mailbox

HEARTBEAT_SECONDS = 10
HEARTBEATS_AT_ONCE = 100  # 5,000 at once held up the streams for 400 ms
ASK_AGAIN_SECONDS = 1
MAX_WATCHES = 200
RESTS_A_COUNT, LONGEST_REST_SECONDS = 50, 2  # an inbox rests for so many times as long as it took to count
MAX_REQUESTS, REQUEST_SECONDS = 500, 10
SIGNED_OUT, FLOODING, TRY_LATER = 4401, 4429, 4503
HANDLERS = dict.fromkeys(["update", "delta", "draft", "progress"], "event")

consumers: set["EventConsumer"] = set()
readers: set["EventConsumer"] = set()  # those of them that have watched someone else's conversation
latest_version = LatestVersion()


class WatchFrame(pydantic.BaseModel):
    type: Literal["watch", "unwatch"]
    conversation: UUID
    html: bool = False
    limit: int = pydantic.Field(PAGE, ge=1, le=PAGE)


class PlainFrame(pydantic.BaseModel):
    type: Literal["ping", "watch_user"]


FRAMES: pydantic.TypeAdapter[WatchFrame | PlainFrame] = pydantic.TypeAdapter(WatchFrame | PlainFrame)


class EventConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    credential: Credential
    language: str
    watches_user = False
    to_sign = 0
    rests_until = 0.0
    recount: asyncio.TimerHandle | None = None
    reading: asyncio.Task[None] | None = None

    async def __call__(self, *args: Any) -> None:
        self.watches: dict[str, Watch] = {}
        self.request_times: deque[float] = deque(maxlen=MAX_REQUESTS)
        self.mailbox, self.busy = Mailbox(), asyncio.Lock()
        try:
            async with asyncio.TaskGroup() as self.tasks:
                await super().__call__(*args)
                if self.reading:
                    self.reading.cancel()
        finally:
            self.forget()

    async def read_mailbox(self) -> None:
        while True:
            await self.dispatch(await self.mailbox.get())

    async def dispatch(self, message: Event) -> None:
        """Handles one message at a time. Channels' own first waits on the one thread that it has for database work."""
        async with self.busy:
            try:
                await getattr(self, HANDLERS.get(message["type"]) or message["type"].replace(".", "_"))(message)
            except DB_UNAVAILABLE:
                await self.end(TRY_LATER)

    async def connect(self) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        credential = await in_thread(from_handshake, headers)
        if credential and set(credential.scopes) != {Scope.TOOLS}:
            self.credential = credential
            self.language = language_of(credential.user, headers.get("accept-language", ""))
            translation.activate(self.language)  # for this task, and the one that it starts
            self.reading = self.tasks.create_task(self.read_mailbox())
            consumers.add(self)
            await self.accept()
        else:
            await self.close()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self not in consumers:
            return None
        self.request_times.append(time.monotonic())
        if len(self.request_times) == MAX_REQUESTS and self.request_times[-1] - self.request_times[0] < REQUEST_SECONDS:
            return await self.end(FLOODING)
        try:
            request = FRAMES.validate_json(text_data or "")
        except pydantic.ValidationError:
            return await self.error(None, 422, _('A frame must read {"type": "watch", "conversation": ID}.'))
        if isinstance(request, PlainFrame):
            return await (self.beat({}) if request.type == "ping" else self.watch_user())
        if request.type == "unwatch":
            return self.unwatch(str(request.conversation))
        return await self.watch(str(request.conversation), html=request.html, limit=request.limit)

    async def watch(self, conversation: str, *, html: bool, limit: int, draft: Event | None = None) -> None:
        """Subscribes first, so that no event falls between the snapshot and the stream. Repeats are dropped later."""
        await bus.join(group_of(conversation), self.mailbox)
        try:
            self.watches[conversation], frame = await in_thread(self.open, conversation, draft, html=html, limit=limit)
        except Refusal as error:
            self.unwatch(conversation)
            await self.error(conversation, error.status, str(error))
        else:
            if self.watches[conversation].shared_by:
                readers.add(self)
            await self.send(frame)
            if not draft and self.watches[conversation].runs_elsewhere:
                self.ask_for_draft(conversation)

    def ask_for_draft(self, conversation: str) -> None:
        watch = self.watches[conversation]
        if time.monotonic() - watch.asked_at > ASK_AGAIN_SECONDS:
            watch.asked_at = time.monotonic()
            bus.send(NODES, {"type": "repeat", "conversation": conversation})

    def open(self, conversation: str, draft: Event | None, *, html: bool, limit: int) -> tuple[Watch, str]:
        self.credential.require(Scope.CHAT)
        if conversation not in self.watches and len(self.watches) >= MAX_WATCHES:
            raise TooMany(_("One socket may watch at most %(limit)s conversations.") % {"limit": MAX_WATCHES})
        row = readable_conversation(self.credential.user, UUID(conversation))
        found = with_draft(snapshot(row, limit=limit), draft) if draft else snapshot(row, limit=limit)
        if shared_by := reader_view.sharer(row, self.credential.user):
            found = reader_view.snapshot(found, shared_by)
        watch = Watch(found, html=html, limit=limit)
        if html:
            found["messages"] = watch.rendered(found["messages"])
        return watch, serialise({"type": "snapshot", "conversation": found, "time": timezone.now().isoformat()})

    async def watch_user(self) -> None:
        self.watches_user = True
        await bus.join(group_of_user(self.credential.user.pk), self.mailbox)
        await self.inbox({})

    async def inbox(self, message: Event) -> None:
        """Sends the inbox's counts. The inbox itself is read over HTTP, which checks who is asking."""
        if self not in consumers or self.recount:
            return
        if (rest := self.rests_until - time.monotonic()) > 0:
            self.recount = asyncio.get_running_loop().call_later(rest, self.ask_for_recount)
            return
        counts, seconds = await in_thread(count_inbox, self.credential.user.pk)
        self.to_sign = counts.to_sign
        self.rests_until = time.monotonic() + min(RESTS_A_COUNT * seconds, LONGEST_REST_SECONDS)
        await self.send(
            serialise({"type": "approvals", "count": counts.to_sign, "own": counts.own, "failed": counts.failed})
        )

    def ask_for_recount(self) -> None:
        self.recount = None
        self.mailbox.post({"type": "inbox"})

    async def listed(self, message: Event) -> None:
        if self in consumers and self.credential.allows(Scope.CHAT):
            await self.send(serialise(message))

    call = listed  # the progress of a call that belongs to no conversation
    shared = listed  # it carries nothing

    async def calls(self, message: Event) -> None:
        """Passes on an event about calls, which carries only their ids."""
        if self in consumers:
            await self.send(serialise(message))

    def unwatch(self, conversation: str) -> None:
        self.watches.pop(conversation, None)
        bus.leave(group_of(conversation), self.mailbox)

    async def event(self, event: Event) -> None:
        conversation = event["conversation"]
        if not (watch := self.watches.get(conversation)) or (place := watch.place(event)) is Place.OLD:
            return
        if watch.shared_by:
            if not await self.still_reads(conversation, await latest_version.get()):
                return
            event = reader_view.event(event, watch.shared_by)
        if event.get("deleted"):
            self.unwatch(conversation)
            await self.error(conversation, NotFound.status, _("The conversation was deleted."))
        elif event["type"] == "draft":
            await self.watch(conversation, html=watch.html, limit=watch.limit, draft=event)
        elif place is Place.AFTER_GAP and watch.runs_elsewhere and event.get("message") == watch.streaming:
            self.ask_for_draft(conversation)
        elif place is Place.AFTER_GAP or event.get("language", self.language) != self.language:
            await self.watch(conversation, html=watch.html, limit=watch.limit)
        elif watch.html and event["type"] == "delta" and "text" in event:
            await self.send(serialise({**event, **watch.blocks.add(event["text"])}))
        elif watch.html and event.get("messages"):
            await self.send(serialise({**event, "messages": await in_thread(watch.rendered, event["messages"])}))
        else:
            await self.send(serialise(event))

    async def still_reads(self, conversation: str, version: int) -> bool:
        """Ends the watch of a conversation that is no longer shared with this user.

        A reader is asked this before every frame, so no message that was lost, and no other process, lets one through.
        """
        watch = self.watches[conversation]
        if watch.checked_at != version:
            owners = shared_with(self.credential.user, UUID(conversation)).values_list("user__username", flat=True)
            watch.shared_by, watch.checked_at = await in_thread(owners.first), version
        if not watch.shared_by:
            self.unwatch(conversation)
            await self.error(conversation, NotFound.status, _("The conversation is no longer shared with you."))
        return watch.shared_by is not None

    async def recheck(self, message: Event) -> None:
        for conversation in [key for key, watch in self.watches.items() if watch.shared_by]:
            await self.still_reads(conversation, message["version"])

    async def heartbeat(self, message: Event) -> None:
        """Catches what no event told of: a lost last event, or a change that another process made."""
        if not message["valid"]:
            return await self.end(SIGNED_OUT)
        return await self.beat(message["seqs"])

    async def beat(self, stored: dict[str, int]) -> None:
        for conversation, watch in self.behind(stored):
            await self.watch(conversation, html=watch.html, limit=watch.limit)
        await self.send(self.heartbeat_frame())

    def beat_at_once(self, stored: dict[str, int]) -> bool:
        """Sends an idle socket its heartbeat without waking its task. Says whether it did."""
        if self.busy.locked() or not self.mailbox.empty() or self.behind(stored):
            return False
        return "offer" in self.scope and bool(self.scope["offer"](self.heartbeat_frame()))

    def behind(self, stored: dict[str, int]) -> list[tuple[str, Watch]]:
        return [(key, watch) for key, watch in self.watches.items() if stored.get(key, 0) > watch.seq]

    def heartbeat_frame(self) -> str:
        return serialise({"type": "heartbeat", "seqs": {key: watch.seq for key, watch in self.watches.items()}})

    async def error(self, conversation: str | None, status: int, detail: str) -> None:
        await self.send(serialise({"type": "error", "conversation": conversation, "status": status, "detail": detail}))

    async def end(self, code: int) -> None:
        self.forget()  # at once: a client need not answer the closing handshake
        await self.close(code)

    def forget(self) -> None:
        consumers.discard(self)
        readers.discard(self)
        if self.watches_user:
            bus.leave(group_of_user(self.credential.user.pk), self.mailbox)
        for conversation in list(self.watches):
            self.unwatch(conversation)


def count_inbox(user_id: int) -> tuple[inboxes.Counts, float]:
    """A user's inbox counts, and the seconds that counting took."""
    begun = time.monotonic()
    return inboxes.counts(current_config(), user_id), time.monotonic() - begun


async def send_heartbeats() -> None:
    """Has each socket check its sign-in and send a heartbeat. One look at the database serves them all."""
    if not (everyone := list(consumers)):
        return
    watched = {conversation for consumer in everyone for conversation in consumer.watches}
    valid = await in_thread(still_valid, {consumer.credential for consumer in everyone})
    seqs = await in_thread(read_seqs, watched)
    for number, consumer in enumerate(everyone, 1):
        if not ((is_valid := consumer.credential in valid) and consumer.beat_at_once(seqs)):
            consumer.mailbox.post({"type": "heartbeat", "valid": is_valid, "seqs": seqs})
        if number % HEARTBEATS_AT_ONCE == 0:
            await asyncio.sleep(0.02)


async def recheck_readers() -> None:
    """Tells those who have lost a conversation in which nothing is happening."""
    if shared := [(each, watch) for each in readers for watch in each.watches.values() if watch.shared_by]:
        version = await latest_version.get()
        for consumer in {consumer for consumer, watch in shared if watch.checked_at != version}:
            consumer.mailbox.post({"type": "recheck", "version": version})


def recount_inboxes() -> None:
    """Has signers' sockets count again after a change of policy.

    Someone who has left a group no longer gets the events of its calls.
    """
    for consumer in consumers:
        if consumer.to_sign:
            consumer.mailbox.post({"type": "inbox"})


async def catch_up() -> None:
    """Sends fresh counts and heartbeats, after a time without the other nodes' events."""
    for consumer in consumers:
        if consumer.watches_user:
            consumer.mailbox.post({"type": "inbox"})
    await send_heartbeats()


def read_seqs(conversations: set[str]) -> dict[str, int]:
    return {str(pk): seq for pk, seq in Conversation.objects.filter(pk__in=conversations).values_list("pk", "seq")}
