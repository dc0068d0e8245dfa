"""Drives approved writes at a cluster while breaking it, and then says which promises did not hold."""

import json
import random
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4

import httpx
from websockets.exceptions import WebSocketException

from chatapp.calls.models import OPEN
from tests.support.client import HTTP, Watcher
from tests.support.server import until

TURNS_A_CONVERSATION = 20
STUCK_SECONDS = 120


class Follower(Watcher):
    """Watches one conversation as a page does, on whichever node answers."""

    def __init__(self, run, conversation):
        super().__init__(None)
        self.run, self.conversation, self.fault = run, conversation, None
        threading.Thread(target=self.follow, daemon=True).start()

    def follow(self):
        while not self.run.checked.is_set():
            try:
                with self.run.any_client().socket(open_timeout=3, close_timeout=0.1) as self.socket:
                    self.socket.send(json.dumps({"type": "watch", "conversation": self.conversation}))
                    self.read_until(self.run.checked.is_set)
            except (OSError, WebSocketException):
                time.sleep(0.5)
            except Exception as error:  # noqa: BLE001  (a gap or a repeat in the numbering)
                self.fault = f"{error!r} at {self.events[-1]}"


class Run:
    def __init__(self, cluster, seed):
        self.cluster, self.random = cluster, random.Random(seed)
        self.enough, self.checked = threading.Event(), threading.Event()
        self.followers, self.broken, self.faults = [], [], Counter()
        self.calls, self.consents, self.ended = set(), set(), {}
        self.sent, self.decided = set(), set()  # what a node has acknowledged

    def any_client(self, username="clerk"):
        return self.cluster.client(random.randrange(len(self.cluster.nodes)), username)

    def request(self, method, path, body=None, username="clerk"):
        """Tries the nodes until one answers."""

        def attempt():
            client = self.any_client(username)
            with suppress(httpx.TransportError):
                reply = HTTP.request(
                    method, f"{client.server.url}/api{path}", json=body, headers=client.headers, timeout=2
                )
                assert reply.status_code != 500, path
                return reply.status_code != 503 and reply

        return until(attempt, STUCK_SECONDS)

    # What people do:

    def work(self, seed):
        dice = random.Random(seed)
        while not self.enough.is_set():
            conversation = self.request("POST", "/conversations", {}).json()["id"]
            self.followers.append(Follower(self, conversation))
            for _ in range(TURNS_A_CONVERSATION):
                if not self.enough.is_set():
                    self.take_turn(f"/conversations/{conversation}", dice)

    def take_turn(self, path, dice):
        words, deadline = f"Refund {uuid4()}", time.monotonic() + STUCK_SECONDS
        assert self.request("POST", f"{path}/messages", {"text": words, "client_id": words}).is_success
        self.sent.add(words)
        while (view := self.look(f"{path}?limit=4"))["state"] != "idle":
            assert time.monotonic() < deadline, f"a turn is stuck: {view}"
            for call in view["messages"][-1]["tool_calls"]:
                self.decide(call, "approve" if dice.random() < 0.9 else "deny")
            time.sleep(0.5)

    def decide(self, call, decision):
        self.calls.add(call["id"])
        if who := {"pending": "clerk", "awaiting_countersign": "signer"}.get(call["status"]):
            self.consents.add((call["arguments"]["order_id"], who, decision))
            body = {"decision": decision, "digest": call["digest"]}
            if self.request("POST", f"/tool-calls/{call['id']}/decision", body, who).is_success:
                self.decided.add((call["id"], who, decision == "approve"))

    def look(self, path):
        view = self.request("GET", path).json()
        for each in [*view["messages"], *(call for message in view["messages"] for call in message["tool_calls"])]:
            end = (each["status"], each.get("text"))
            if (each["id"] in self.ended or each["status"] not in [*OPEN, "streaming"]) and self.ended.setdefault(
                each["id"], end
            ) != end:
                self.broken.append(f"{each['id']} had ended as {self.ended[each['id']]}, and is now {end}")
        return view

    # What goes wrong:

    def busiest_node(self):
        def running(node):
            reply = HTTP.get(f"{node.url}/metrics", headers={"Authorization": "Bearer " + "m" * 20})
            return float(reply.text.rpartition("\ncountersign_running_turns ")[2].split()[0])

        return max(self.cluster.nodes, key=running)

    def kill_a_node(self):
        (node := self.busiest_node()).kill()
        node.start()

    def freeze_a_node(self):
        (node := self.busiest_node()).process.send_signal(signal.SIGSTOP)
        self.outlast_leases()
        node.process.send_signal(signal.SIGCONT)

    def outlast_leases(self):
        """Until the other node has taken over all that had a lease just now."""
        leased = (
            "SELECT id::text, lease_until FROM conversations_turn WHERE state = 'running' AND lease_until IS NOT NULL "
            "UNION SELECT id::text, lease_until FROM calls_toolcall WHERE status = 'running'"
        )
        before = set(self.cluster.rows(leased))
        until(lambda: not before.intersection(self.cluster.rows(leased)), 60)

    def restart_redis(self):
        self.restart(self.cluster.redis)

    def restart_postgres(self):
        self.restart(self.cluster.postgres)

    def restart(self, daemon):
        daemon.stop()
        time.sleep(self.random.uniform(0, 2))
        daemon.start()

    def drop_sockets(self):
        for follower in self.random.sample(self.followers[-8:], len(self.followers[-8:]) // 2):
            with suppress(OSError, AttributeError):
                follower.socket.socket.shutdown(socket.SHUT_RDWR)

    def break_a_stream(self):
        self.cluster.model.breaks += 1

    FAULTS = (freeze_a_node, restart_redis, drop_sockets, break_a_stream, restart_postgres, kill_a_node)

    def go(self, calls, faults, workers):
        """Each kind of fault comes once, and the rest by chance. A fault waits for its share of the calls."""
        plan = [*self.FAULTS, *self.random.choices(self.FAULTS, [1, 1.5, 3, 3, 1.5, 1.5], k=faults)][:faults]
        with ThreadPoolExecutor(workers) as pool:
            working = [pool.submit(self.work, self.random.random()) for _ in range(workers)]
            try:
                for number, fault in enumerate(plan, 1):
                    until(
                        lambda n=number: len(self.calls) >= calls * n / faults or any(each.done() for each in working),
                        300,
                    )
                    time.sleep(self.random.uniform(0, 0.7))
                    fault(self)
                    self.faults[fault.__name__] += 1
            finally:
                self.enough.set()
        self.broken += [repr(each.exception()) for each in working if each.exception()]
        self.broken += [*self.check_shop(), *self.check_rows(), *self.check_watchers()]
        self.checked.set()
        return self

    # What must hold:

    def check_shop(self):
        refunds, rows = (
            self.cluster.shop.refunds(),
            self.cluster.rows("SELECT arguments::json, status FROM calls_toolcall"),
        )
        yield from (f"{order} ran {count} times" for order, count in refunds.items() if count > 1)
        yield from (f"{order} ran, and has no call" for order in refunds.keys() - {row[0]["order_id"] for row in rows})
        for arguments, status in rows:
            order, needed = arguments["order_id"], ["clerk", "signer"][: 1 + (arguments["amount"] > 500)]
            if refunds[order] and not all((order, who, "approve") in self.consents for who in needed):
                yield f"{order} ran without approval"
            if status in OPEN or (status != "unknown" and bool(refunds[order]) != (status == "succeeded")):
                yield f"{order} ran {refunds[order]} times, and is {status}"

    def check_rows(self):
        rows = self.cluster.rows
        stored = Counter(text for [text] in rows("SELECT text FROM conversations_message WHERE role = 'user'"))
        yield from (f"“{words}” is stored {stored[words]} times" for words in self.sent if stored[words] != 1)
        decisions = rows(
            "SELECT call_id::text, username, approved FROM calls_approval JOIN accounts_user u ON u.id = user_id"
        )
        yield from (f"{decision} was lost" for decision in self.decided - set(decisions))
        yield from (
            f"{pk} streams for good" for [pk] in rows("SELECT id FROM conversations_message WHERE status = 'streaming'")
        )
        if (verified := self.cluster.nodes[0].run("audit", "verify")).returncode:
            yield verified.stderr
        for node in self.cluster.nodes:
            yield from (line for line in node.log.read_text().splitlines() if "Traceback" in line)

    def check_watchers(self):
        for follower in self.followers:
            fresh = self.look(f"/conversations/{follower.conversation}")
            with suppress(AssertionError):
                until(lambda follower=follower, fresh=fresh: follower.view == fresh, 25)
            if follower.fault or follower.view != fresh or fresh["state"] != "idle":
                yield f"the watcher of {follower.conversation} is not equal to a snapshot: {follower.fault}"
