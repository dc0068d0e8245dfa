"""The public API and socket, as a program would use them."""

import json
import time
from contextlib import contextmanager

import httpx
from websockets.sync.client import connect

from tests.support.server import until

HTTP = httpx.Client(trust_env=False, verify=False, timeout=30, limits=httpx.Limits(max_keepalive_connections=0))


def next_frame(socket, kind):
    """The next frame of this type. Others, such as the server's heartbeat, may come before it at any time."""
    deadline = time.monotonic() + 30
    while (frame := json.loads(socket.recv(deadline - time.monotonic())))["type"] != kind:
        pass
    return frame


class Client:
    def __init__(self, server, token):
        self.server, self.headers = server, {"Authorization": f"Bearer {token}"}

    def request(self, method, path, body=None, **options):
        url = f"{self.server.url}/api{path}"
        return HTTP.request(method, url, json=body, headers=self.headers, **options)

    def ok(self, method, path, body=None):
        reply = self.request(method, path, body)
        assert reply.is_success, reply.text
        return reply.json()

    def chat(self, **fields):
        return Chat(self, self.ok("POST", "/conversations", fields)["id"])

    def ask(self, text="Refund 20 on order A1."):
        """Starts a conversation, and waits until its turn has ended or needs a person."""
        return self.chat().send(text).rest()

    def decide(self, call, decision="approve", **more):
        return self.request("POST", f"/tool-calls/{call['id']}/decision", {"decision": decision, **more})

    def socket(self, **options):
        options = {"additional_headers": self.headers, "max_queue": None} | options
        return connect(f"ws://127.0.0.1:{self.server.port}/ws", proxy=None, max_size=None, **options)


class Chat:
    def __init__(self, client, id):
        self.client, self.id, self.path = client, str(id), f"/conversations/{id}"

    def send(self, text="Refund 20 on order A1.", **more):
        return self.post("messages", text=text, **more)

    def choose(self, **fields):
        self.client.ok("PATCH", self.path, fields)
        return self

    def post(self, command, **body):
        self.client.ok("POST", f"{self.path}/{command}", body)
        return self

    def snapshot(self):
        return self.client.ok("GET", self.path)

    def rest(self):
        until(lambda: self.client.ok("GET", f"{self.path}?limit=1")["state"] != "running")
        return self

    def approve(self, position=-1):
        assert (reply := self.client.decide(self.calls[position])).is_success, reply.text
        return self

    @property
    def state(self):
        return self.snapshot()["state"]

    @property
    def last(self):
        return self.snapshot()["messages"][-1]

    @property
    def calls(self):
        return [call for message in self.snapshot()["messages"] for call in message["tool_calls"]]

    @property
    def statuses(self):
        return [call["status"] for call in self.calls]

    @contextmanager
    def watch(self, **options):
        with self.client.socket() as socket:
            socket.send(json.dumps({"type": "watch", "conversation": self.id, **options}))
            watcher = Watcher(socket)
            watcher.read_until(lambda: watcher.view or watcher.error)
            yield watcher


class Watcher:
    """Keeps a view by the rules in docs/websocket.md, and insists on their numbering."""

    def __init__(self, socket):
        self.socket, self.view, self.error, self.events = socket, None, None, []

    def read_until(self, condition):
        while not condition():
            self.events.append(event := json.loads(self.socket.recv(30)))
            getattr(self, f"on_{event['type']}")(event)

    def hear(self, words):
        self.read_until(lambda: words in json.dumps(self.view))

    def on_snapshot(self, event):
        self.view = json.loads(json.dumps(event["conversation"]))

    def on_error(self, event):
        self.error = event

    def on_heartbeat(self, event):
        assert not self.view or self.error or event["seqs"] == {self.view["id"]: self.view["seq"]}

    def on_update(self, event):
        assert event["heading"]["seq"] == self.view["seq"] + 1
        known = {
            message["id"]: message for message in self.view["messages"] + json.loads(json.dumps(event["messages"]))
        }
        for call in event["tool_calls"]:
            siblings = known[call["message"]]["tool_calls"]
            siblings[[each["id"] for each in siblings].index(call["id"])] = call
        branch, at = [], event["heading"]["leaf"]
        while at in known:
            branch.insert(0, known[at])
            at = known[at]["parent"]
        self.view = {**event["heading"], "messages": branch}

    def on_delta(self, event):
        message = self.view["messages"][-1]
        assert (event["message"], event["frame"]) == (message["id"], message["frame"] + 1)
        message.update({key: event[key] for key in ("frame", "reasoning_ms", "notice") if key in event})
        message.update({key: message[key] + event[key] for key in ("reasoning", "text") if key in event})
        for part in event.get("writing", []):
            if part["position"] == len(message["writing"]):
                message["writing"].append({"arguments": ""})
            call = message["writing"][part["position"]]
            call.update(name=part["name"], arguments=call["arguments"] + part["arguments"])

    def on_progress(self, event):
        for call in (call for message in self.view["messages"] for call in message["tool_calls"]):
            if call["id"] == event["call"] and call["status"] == "running":
                call["progress"] = {"text": event["text"], "fraction": event["fraction"]}
