"""The product's neighbours, on real sockets: a scripted model, and a service for tools to call."""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.strict import faults_of

API_KEY = "test-key-4c1d77e0"
DROP = object()  # in a body: close the connection without ending the reply
PATIENCE = 30


@dataclass
class Response:
    """A body's parts are bytes, DROP, or an Event, at which it is held."""

    parts: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


def json_response(body, status=200, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response([json.dumps(body).encode()], status, {"Content-Type": "application/json", **named})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # the product hangs up when it is stopped, killed or past a limit
            super().handle()

    def respond(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, raw)
        response = self.server.take(seen)
        self.send_response(response.status)
        for name, value in {**response.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        if not self.server.keep_alive:
            self.send_header("Connection", "close")
        self.end_headers()
        for part in response.parts:
            if part is DROP:
                self.close_connection = True
                return
            if isinstance(part, threading.Event):
                self.server.holds.append(part)
                part.wait(PATIENCE)
            elif part:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_QUERY = respond

    def log_message(self, *args):
        pass


class Peer(ThreadingHTTPServer):
    request_queue_size = 128
    keep_alive = True  # not for a view that runs in the test's process, where each request has an event loop of its own

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.holds, self.queue = [], [], deque()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def take(self, seen):
        self.requests.append(seen)
        return self.answer(seen)

    def script(self, *responses):
        self.queue.extend(responses)

    @property
    def held(self):
        """How many replies are being held."""
        return sum(not hold.is_set() for hold in self.holds)

    def release(self):
        """Only the replies that are being held, so wait for `held` first: a request is seen before that."""
        for hold in self.holds:
            hold.set()

    def __exit__(self, *args):
        self.release()
        self.shutdown()
        self.server_close()


class Service(Peer):
    def answer(self, seen):
        return self.queue.popleft() if self.queue else json_response({"receipt": "R-1"})


class ScriptedModel(Peer):
    """It speaks each dialect, and is as strict as the strictest provider: what one would refuse is noted in `faults`.

    An entry of its script is a Response, or a function from the request to one. Requests for a summary come when the
    context is full, so they have a script of their own, `summaries`, and are kept apart in `summed_up`. Questions
    about a model are kept in `lookups`, and are answered from `pages`, which has an entry for each path.
    """

    def __init__(self, tls=None):
        self.faults, self.summaries, self.summed_up = [], deque(), []
        self.lookups, self.pages = [], {}
        super().__init__(tls)

    def take(self, seen):
        if seen.method == "POST" and seen.path not in ("/api/show", "/api/generate", "/api/chat"):
            return super().take(seen)
        self.lookups.append(seen)
        page = self.pages.get(seen.path.partition("?")[0], json_response({"error": "No such page."}, 404))
        return page(seen) if callable(page) else page

    def answer(self, seen):
        key = seen.headers.get("x-api-key") or seen.headers.get("authorization", "").removeprefix("Bearer ")
        if key != API_KEY:
            return json_response({"error": {"code": "1000", "message": "Authentication failed."}}, 401)
        if seen.method == "POST":
            self.faults.extend(faults_of(seen.path, seen.body))
        queue = self.queue
        if b"You sum up the start of a conversation" in seen.raw:
            queue = self.summaries
            self.requests.remove(seen)
            self.summed_up.append(seen)
        reply = queue.popleft() if queue else json_response({"error": {"message": "Not scripted."}}, 400)
        return reply(seen) if callable(reply) else reply

    @property
    def last(self):
        return self.requests[-1].body

    def results(self):
        """What the last request, in Chat Completions, said of each call."""
        return [entry["content"] for entry in self.last["messages"] if entry["role"] == "tool"]
