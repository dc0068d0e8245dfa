"""Carries messages between nodes, through Redis's pub/sub. Any may be lost: the database has what they tell of.

channels_redis would put Redis between a turn and the sockets on its own node too, and refuse sockets while it is down.
"""

import asyncio
import json
import logging
import secrets
from collections import deque
from contextlib import suppress

from django.utils.crypto import salted_hmac
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from chatapp.events.hub import Hub, Message

logger = logging.getLogger(__name__)

BACKLOG = 10_000
TIMEOUT_SECONDS = 5
RETRY_SECONDS = 0.5
JOIN_SECONDS = 1


def prefix_for(url: str) -> str:
    """Pub/sub ignores the database's number, so one installation's `user.1` would hear another's."""
    installation = salted_hmac(__name__, "channels", algorithm="sha256").hexdigest()[:16]
    return f"countersign.{installation}.{parse_url(url).get('db', 0)}."


class Link:
    def __init__(self, url: str, hub: Hub) -> None:
        self.url, self.hub, self.name = url, hub, secrets.token_hex(8).encode()
        self.prefix = prefix_for(url)
        self.outbox: deque[tuple[str, Message]] = deque(maxlen=BACKLOG)
        self.subscribed: dict[str, asyncio.Event] = {}  # each is set once Redis has confirmed it
        self.changed: set[str] = set()
        self.work, self.up = asyncio.Event(), False

    def send(self, group: str, message: Message) -> None:
        if self.up:
            self.outbox.append((group, message))
            self.work.set()

    def follow(self, group: str) -> None:
        """Call it when a group may have got its first member here, or lost its last."""
        if self.up:
            self.changed.add(group)
            self.work.set()

    async def joined(self, group: str) -> None:
        if self.up and not (confirmed := self.subscribed.setdefault(group, asyncio.Event())).is_set():
            self.follow(group)
            with suppress(TimeoutError):
                await asyncio.wait_for(confirmed.wait(), JOIN_SECONDS)

    async def serve(self) -> None:
        complained = False
        while True:
            try:
                await self.connect()
            except* (RedisError, OSError) as faults:
                if self.up or not complained:
                    logger.warning(
                        "Redis cannot be reached, so other nodes' events come late: %s", faults.exceptions[0]
                    )
                self.up, complained = False, True
            await asyncio.sleep(RETRY_SECONDS)

    async def connect(self) -> None:
        """Subscribes to Redis, and relays events until the connection fails.

        redis-py's own retries are off, since it would resubscribe without a word of what was missed.
        """
        client = Redis.from_url(self.url, socket_timeout=TIMEOUT_SECONDS, retry=Retry(NoBackoff(), 0))
        async with client, client.pubsub() as pubsub, asyncio.TaskGroup() as tasks:
            self.subscribed, self.up = {group: asyncio.Event() for group in self.hub.groups}, await client.ping()
            await pubsub.subscribe(*(self.prefix + group for group in self.subscribed))
            self.changed |= self.hub.groups.keys() ^ self.subscribed.keys()
            tasks.create_task(self.write(client, pubsub))
            self.hub.deliver("nodes", {"type": "reconnected"})
            await self.read(pubsub)

    async def write(self, client: Redis, pubsub: PubSub) -> None:
        while True:
            self.work.clear()
            while self.changed:
                if (group := self.changed.pop()) in self.hub.groups:
                    await pubsub.subscribe(self.prefix + group)
                else:
                    self.subscribed.pop(group, None)
                    await pubsub.unsubscribe(self.prefix + group)
            pipeline = client.pipeline(transaction=False)
            while self.outbox:
                group, message = self.outbox.popleft()
                pipeline.publish(self.prefix + group, self.name + json.dumps(message).encode())
            await pipeline.execute()
            await self.work.wait()

    async def read(self, pubsub: PubSub) -> None:
        """redis-py 8 takes five quiet seconds for a fault, unless it is given a time to wait. We ping instead."""
        pinged = False
        while True:
            if not (received := await pubsub.get_message(timeout=TIMEOUT_SECONDS)):
                if pinged:
                    raise TimeoutError("no answer to a ping")
                await pubsub.ping()
            elif received["type"] in ("subscribe", "message"):
                self.take(received["type"], received["channel"].decode().removeprefix(self.prefix), received["data"])
            pinged = not received

    def take(self, kind: str, group: str, data: bytes) -> None:
        if kind == "subscribe":
            self.subscribed.get(group, asyncio.Event()).set()
        elif not data.startswith(self.name):
            self.hub.deliver(group, json.loads(data[len(self.name) :]))
