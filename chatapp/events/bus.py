"""The way from any thread to the server's event loop, and from there to the sockets of all nodes, in order."""

import asyncio
import contextvars
import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from django.conf import settings

from chatapp.events.hub import Hub, Mailbox, Message

if TYPE_CHECKING:
    from chatapp.events.link import Link

NODES = "nodes"


class Bus:
    """In a process that serves nothing, such as `apply`, it does nothing: watchers catch up at their next heartbeat."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self.hub, self.for_node = Hub(), Mailbox()
        self.link: Link | None = None
        self.hub.join(NODES, self.for_node)

    async def serve(self) -> None:
        self.loop = asyncio.get_running_loop()
        if settings.REDIS_URL:
            from chatapp.events.link import Link  # one node is spared the memory of Redis's client

            self.link = Link(settings.REDIS_URL, self.hub)
            await self.link.serve()

    # From any thread:

    def call(self, function: Callable[..., object], *args: object) -> None:
        """Calls the function on the loop. A task that kept a request's context would inherit its dead executor."""
        if self.loop:
            self.loop.call_soon_threadsafe(function, *args, context=contextvars.Context())

    def publish(self, event: Mapping[str, Any]) -> None:
        self.call(self.send, group_of(event["conversation"]), event)

    def tell_user(self, user_id: int, message: Message) -> None:
        self.call(self.send, group_of_user(user_id), message)

    def tell_client(self, batch_id: object, message: Message) -> None:
        self.call(self.send, group_of_batch(batch_id), message)

    def tell_nodes(self, message: Message) -> None:
        self.call(self.send, NODES, message)

    # From the loop:

    def send(self, group: str, message: Message) -> None:
        self.hub.deliver(group, message)
        if self.link:
            self.link.send(group, message)

    async def join(self, group: str, mailbox: Mailbox) -> None:
        self.hub.join(group, mailbox)
        if self.link:
            await self.link.joined(group)

    def leave(self, group: str, mailbox: Mailbox) -> None:
        self.hub.leave(group, mailbox)
        if self.link and group not in self.hub.groups:
            self.link.follow(group)


def group_of(conversation_id: object) -> str:
    return f"conversation.{conversation_id}"


def group_of_batch(batch_id: object) -> str:
    """The requests of another client that wait for this batch's call."""
    return f"batch.{batch_id}"


def group_of_user(user_id: int) -> str:
    return f"user.{user_id}"


serialise = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
bus = Bus()
