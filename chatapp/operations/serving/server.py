"""Daphne, with what it lacks: caps on what waits to be read or sent, and a start and an end for background work."""

import asyncio
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from chatapp.accounts import consents
from chatapp.webforms.models import forget_expired

from daphne import server  # isort: skip  (installs Twisted's asyncio reactor, so it comes before all of Twisted)
from daphne.http_protocol import WebRequest
from daphne.ws_protocol import WebSocketProtocol
from django.conf import settings
from twisted.internet.defer import Deferred

from chatapp.operations.backups import drafts
from chatapp.operations.serving import node
from chatapp.review.privacy import retention

EXIT_SECONDS = 3
DISCARD_SECONDS = 30  # for the rest of a refused body, as nginx's lingering_time
UNREAD_BYTES = 2**16  # past this, a request's body waits in its client
TIMEOUT_CHECK_SECONDS = 10
PING_SECONDS = 120  # rarely, since a peer that has vanished also fails to take our heartbeats
MAX_FRAME_BYTES = 4096  # a client only ever names a conversation
UNSENT_BYTES = 2**20  # past this, whatever is being sent waits for its client
SOCKET_STALL_SECONDS, DOWNLOAD_STALL_SECONDS = 5, 60
UNREAD_FRAMES = 1000
BACKLOG = 1024  # Twisted's 50 drops connections when many tabs reconnect at once


class StreamedRequest(WebRequest):  # type: ignore[misc]
    """Starts the application as soon as the headers are in, and reads the body only as fast as it takes it.

    Daphne would first keep the whole body, of any size, and Twisted would parse it as a form on the event loop.
    """

    streamed = False  # it has a body
    complete = False  # all of that has come
    delivered = False  # and the application has been told so
    lingering: asyncio.TimerHandle | None = None  # the response has come before the body's end

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)
        if length != 0:
            self.streamed, self.unread, self.changed = True, bytearray(), asyncio.Event()
            self.requestHeaders.removeHeader(b"Upgrade")  # a socket's handshake has no body
            super().requestReceived(self.channel._command, self.channel._path, self.channel._version)

    def handleContentChunk(self, data: bytes) -> None:
        if not self.lingering:
            self.unread += data
            self.changed.set()
            if len(self.unread) >= UNREAD_BYTES:
                self.transport.pauseProducing()

    def requestReceived(self, *args: bytes) -> None:
        if not self.streamed:
            super().requestReceived(*args)
            return
        self.complete = True
        self.changed.set()
        if self.lingering:
            self.lingering.cancel()
            self.finish()

    def connectionLost(self, reason: object) -> None:
        super().connectionLost(reason)
        if self.streamed:
            self.changed.set()

    async def receive(self) -> dict[str, Any]:
        """ASGI's, for a request that has a body."""
        while self.delivered or not (self.unread or self.complete):
            if self._disconnected or self.finished or self.lingering:
                return {"type": "http.disconnect"}
            self.changed.clear()
            await self.changed.wait()
        body, self.unread, self.delivered = bytes(self.unread), bytearray(), self.complete
        self.read_on()
        return {"type": "http.request", "body": body, "more_body": not self.complete}

    def read_on(self) -> None:
        """Unless Twisted has stopped reading for its own reason: the client has yet to take an earlier response."""
        if not (self._disconnected or self.channel._waitingForTransport):
            self.transport.resumeProducing()

    def finish(self) -> None:
        """Closing on unread data would reset the connection, and lose the response. So what still comes is dropped."""
        if not self.streamed or self.complete:
            super().finish()
            return
        self.channel.persistent, self.unread = False, bytearray()
        self.lingering = asyncio.get_running_loop().call_later(DISCARD_SECONDS, self.transport.abortConnection)
        self.read_on()

    def handle_exception(self, exception: Exception) -> None:
        """Drops the connection if the response has begun.

        A download that has failed halfway must not look whole, nor stay open.
        """
        if self.startedWriting:
            self.channel.transport.abortConnection()
        else:
            super().handle_exception(exception)


class Socket(WebSocketProtocol):  # type: ignore[misc]
    def onMessage(self, payload: bytes, isBinary: bool) -> None:
        """Daphne queues frames without limit while the consumer waits for its client to read."""
        if self.application_queue.qsize() > UNREAD_FRAMES:
            self.transport.abortConnection()
        else:
            super().onMessage(payload, isBinary)

    def onClose(self, *args: Any) -> None:
        """What it had asked for need not be answered."""
        while hasattr(self, "application_queue") and not self.application_queue.empty():
            self.application_queue.get_nowait()
        super().onClose(*args)

    def serverSend(self, content: str | bytes, binary: bool = False) -> None:
        """Autobahn holds what we send to the limit for what we receive, and a snapshot can be far larger."""
        if self.state in (self.STATE_CLOSING, self.STATE_CLOSED):
            return  # Autobahn would raise, and Daphne tells the consumer only once the connection has gone
        self.maxMessagePayloadSize = 0
        try:
            super().serverSend(content, binary)
        finally:
            self.maxMessagePayloadSize = MAX_FRAME_BYTES

    def offer(self, text: str) -> bool:
        """Sends a frame unless the client is behind, and says whether it did. It never waits."""
        if is_free := self.state == self.STATE_OPEN and not unsent(self.transport):
            self.serverSend(text)
        return bool(is_free)

    def sendData(self, data: bytes, sync: bool = False, chopsize: int | None = None) -> None:
        """Skips Autobahn's debug line for each frame. Only its own tests of other peers use `sync` and `chopsize`."""
        write_at_once(self.transport, data)


def write_at_once(transport: Any, data: bytes) -> None:
    """Gives the kernel what it will take now, and Twisted the rest, which also finds out if the connection is lost.

    Twisted would first ask the event loop whether it may write, which costs more than a small frame does.
    """
    sent = transport.writeSomeData(data) if transport.connected and not unsent(transport) else 0
    transport.write(data[sent:] if isinstance(sent, int) else data)


def flush(transport: Any) -> bool:
    """Gives the kernel what Twisted has kept, and says whether it took all. A hang-up could otherwise discard it."""
    if not transport.connected:
        return False
    transport.doWrite()
    transport.startWriting()  # the event loop's own write then finds a lost connection, or closes one that is done
    return not unsent(transport)


def unsent(transport: Any) -> int:
    """Twisted keeps whatever it is given to send, and has no public count of it."""
    return int(len(transport.dataBuffer) - transport.offset + transport._tempDataLen)


def unacknowledged(transport: Any) -> int:
    """The bytes that the other end has yet to take. Only Linux tells of those that have left Twisted."""
    if sys.platform != "linux":
        return unsent(transport)
    import fcntl
    import termios

    return unsent(transport) + int.from_bytes(
        fcntl.ioctl(transport.fileno(), termios.TIOCOUTQ, bytes(4)), sys.byteorder
    )


async def drained(
    transport: Any, patience: float, count: Callable[[Any], int] = unsent, allowed: int = UNSENT_BYTES
) -> None:
    """A slow client is waited for. One that reads nothing for this many seconds is dropped."""
    least, stalled = math.inf, 0.0
    while not transport.disconnected and (waiting := count(transport)) > allowed:
        least, stalled = min(least, waiting), 0 if waiting < least else stalled + 0.05
        if stalled > patience:
            transport.abortConnection()
        await asyncio.sleep(0.05)


def tidy() -> None:
    drafts.remove_abandoned(settings.DATA_DIR)
    forget_expired()
    consents.forget_unused()
    retention.enforce()


class Server(server.Server):  # type: ignore[misc]
    def __init__(self, application: Any, host: str, port: int, announce: Callable[[int], None]) -> None:
        interface = host.strip("[]").replace(":", r"\:")
        super().__init__(
            application,
            endpoints=[f"tcp:port={port}:interface={interface}:backlog={BACKLOG}"],
            ready_callable=self.ready,
            websocket_max_message_size=MAX_FRAME_BYTES,
            websocket_max_frame_size=MAX_FRAME_BYTES,
            server_name="countersign",
            ping_interval=PING_SECONDS,
        )
        self.announce, self.failure = announce, ""

    def ready(self) -> None:
        build = self.http_factory.buildProtocol

        def build_streaming(address: object) -> Any:
            protocol = build(address)
            protocol.requestFactory = StreamedRequest
            return protocol

        self.http_factory.buildProtocol = build_streaming
        self.ws_factory.protocol = Socket
        self.background = server.twisted_loop.create_task(node.serve(hourly=tidy))
        self.announce(self.listening_addresses[0][1])

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> asyncio.Queue[Any] | None:
        """Daphne puts a request's body in the queue that it is given. With none, it leaves the body to us."""
        if isinstance(protocol, Socket):
            scope["offer"] = protocol.offer  # not part of ASGI: idle sockets get their heartbeats through it
        if not getattr(protocol, "streamed", False):
            queue: asyncio.Queue[Any] = super().create_application(protocol, scope)
            return queue
        send = partial(self.handle_reply, protocol)
        running = self.application({"asgi": {"version": "3.0"}, **scope}, protocol.receive, send)
        self.connections[protocol]["application_instance"] = asyncio.ensure_future(running)
        return None

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        on_sent = message.get("on_sent")  # not part of ASGI: called if the body goes out on a connection that is up
        transport = protocol.channel.transport if on_sent and protocol.channel else None
        await super().handle_reply(protocol, message)
        if on_sent and transport and flush(transport):
            on_sent()
        elif message["type"] == "websocket.send" and unsent(protocol.transport) > UNSENT_BYTES:
            await drained(protocol.transport, SOCKET_STALL_SECONDS)
        elif message.get("acknowledged") and protocol.channel:  # not part of ASGI: waits for the client's TCP ack
            await drained(protocol.channel.transport, DOWNLOAD_STALL_SECONDS, unacknowledged, 0)
        elif message.get("more_body") and protocol.channel:
            await drained(protocol.channel.transport, DOWNLOAD_STALL_SECONDS)

    def timeout_checker(self) -> None:
        """Daphne would go through all connections every 2 s, and nothing that it checks is so urgent."""
        for protocol in list(self.connections):
            protocol.check_timeouts()
        server.twisted_loop.call_later(TIMEOUT_CHECK_SECONDS, self.timeout_checker)

    def listen_error(self, failure: Any) -> None:
        self.failure = failure.getErrorMessage()
        self.stop()

    def kill_all_applications(self) -> Deferred[None]:
        """Daphne calls this once it has been told to end, and waits for it."""
        return Deferred.fromFuture(server.twisted_loop.create_task(self.leave()))

    async def leave(self) -> None:
        await node.drain()
        applications = (details.get("application_instance") for details in self.connections.values())
        tasks = [self.background, *filter(None, applications)]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=EXIT_SECONDS)
