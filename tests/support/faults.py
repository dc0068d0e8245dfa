"""Drives approved writes at a cluster while breaking it, and then says which promises did not hold."""

import json
import random
import re
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile
from uuid import uuid4

import httpx
from websockets.exceptions import WebSocketException

from chatapp.calls.models import OPEN
from tests.support.client import HTTP, Watcher
from tests.support.server import until
from tests.support.signing import ORDER_ID
from tests.support.unattended import CONFIGURATION, DueRoutines, RetryingClients

TURNS_A_CONVERSATION = 20
STUCK_SECONDS = 120
SIGNING = """
[tools.order]
description = "Reads an order."
method = "GET"
url = "{shop}/state/{{order_id}}"
parameters = '{order_id}'
[tools.void]
description = "Voids a refund."
method = "POST"
url = "{shop}/voids/{{order_id}}"
parameters = '{order_id}'
[tools.refund]
preview = {{ tool = "order", arguments = {{ order_id = "args.order_id" }} }}
undo = {{ tool = "void", arguments = {{ order_id = "result.receipt" }} }}
max_parallel = 2
[users.second]
groups = ["finance"]
[users.deputy]
delegate_for = ["finance"]
[[permissions]]
tool = "order"
level = "allow"
[[permissions]]
tool = "void"
level = "allow"
[[rules]]
name = "large"
tool = "refund"
signatures = 2
"""
DELEGATE = """
from datetime import date, timedelta
days = {"first_day": date.today() - timedelta(1), "last_day": date.today() + timedelta(2)}
people = User.objects.in_bulk(field_name="username")
Delegation.objects.create(user=people["signer"], delegate=people["deputy"], **days)
"""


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
        self.configure()
        self.clients, self.routines = RetryingClients(self), DueRoutines(self)

    def configure(self):
        """A preview, an undo, a queue, routines, and two signatures, of which a delegate may give one."""
        node, self.cluster.model.batch_sizes = self.cluster.nodes[0], [1, 2, 2, 5]
        (file := node.folder / "signing.toml").write_text(
            SIGNING.format(shop=self.cluster.shop.url, order_id=json.dumps(ORDER_ID)) + CONFIGURATION
        )
        node.run("apply", file).check_returncode()
        node.run("shell", "-c", DELEGATE).check_returncode()
        self.cluster.tokens |= {
            name: node.run("token", name).stdout.split()[-1] for name in ("second", "deputy", "bot")
        }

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
            self.decide_all(f"/conversations/{conversation}", dice, may_leave=False)

    def take_turn(self, path, dice):
        words = f"Refund {uuid4()}"
        until(
            lambda: self.request("POST", f"{path}/messages", {"text": words, "client_id": words}).is_success,
            STUCK_SECONDS,
        )
        self.sent.add(words)
        for call in self.decide_all(path, dice, may_leave=dice.random() < 0.4):
            if call["may_undo"] and dice.random() < 0.02:
                self.request("POST", f"/tool-calls/{call['id']}/undo", {})

    def decide_all(self, path, dice, may_leave):
        """Until all is over or, if they `may_leave`, until only signers are awaited. Gives the conversation's calls."""
        deadline = time.monotonic() + STUCK_SECONDS
        while True:
            view = self.look(path)
            calls = [
                each
                for message in view["messages"]
                for call in message["tool_calls"]
                for each in (call, call["undo"])
                if each
            ]
            self.calls.update(call["id"] for call in calls)
            statuses = {call["status"] for call in calls}.intersection(OPEN) - (
                {"awaiting_countersign"} if may_leave else set()
            )
            if view["state"] != "running" and not statuses:
                return calls
            assert time.monotonic() < deadline, f"a turn is stuck: {view}"
            self.decide_some(calls, dice, may_leave)
            time.sleep(0.5)

    def decide_some(self, calls, dice, may_leave):
        for call in calls:
            if call["status"] == "pending" and dice.random() < 0.1:
                self.decide([call], "clerk", "deny")
        self.decide([call for call in calls if call["status"] == "pending"], "clerk", "approve")
        for who in [] if may_leave else dice.sample(["signer", "second", "deputy"], 3):
            signed = {who, "signer", "deputy"} if who != "second" else {who}
            waiting = [call for call in calls if call["status"] == "awaiting_countersign"]
            unsigned = [call for call in waiting if not signed & set(self.signers_of(call))]
            self.decide(unsigned, who, "approve" if dice.random() < 0.95 else "deny")

    def signers_of(self, call):
        """Since its user last approved it."""
        return [each["user"] for each in takewhile(lambda each: each["stage"] != "user", reversed(call["decisions"]))]

    def decide(self, calls, who, decision):
        if not calls:
            return
        for call in calls if decision == "approve" else ():
            shown = json.loads((call["preview"] or {}).get("result") or "{}").get("version")
            self.consents.add((call["name"], call["arguments"]["order_id"], who, shown))
        body = {"decision": decision, "calls": [{"id": call["id"], "digest": call["digest"]} for call in calls]}
        if self.request("POST", "/decisions", body, who).is_success:
            self.decided.update((call["id"], who, decision == "approve") for call in calls)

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
        jobs = [*[self.work] * workers, *[self.clients.work] * (workers // 3), self.routines.work]
        with ThreadPoolExecutor(len(jobs)) as pool:
            working = [pool.submit(job, self.random.random()) for job in jobs]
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
        self.broken += [*self.clients.check(), *self.routines.check()]
        self.checked.set()
        return self

    # What must hold:

    def check_shop(self):
        shop, query = (
            self.cluster.shop,
            "SELECT name, arguments::json, status, preview FROM calls_toolcall WHERE name != 'order'",
        )
        rows, runs = self.cluster.rows(query), {"refund": shop.refunds(), "void": shop.refunds("voids")}
        for name, counts in runs.items():
            started = {row[1]["order_id"] for row in rows if row[0] == name and row[2] in ("succeeded", "unknown")}
            yield from (f"the {name} of {order} ran {count} times" for order, count in counts.items() if count > 1)
            yield from (f"the {name} of {order} ran, and has no call that did" for order in counts.keys() - started)
        for name, arguments, status, preview in rows:
            count = runs[name][order := arguments["order_id"]]
            if status in OPEN or (status == "succeeded" and not count):
                yield f"the {name} of {order} ran {count} times, and is {status}"
            # A preview that was cut off both times shows nothing, and its signers were told so.
            version = shop.version(order) if preview and json.loads(preview)[1] == "succeeded" else None
            agreed = {who for who in self.cluster.tokens if (name, order, who, version) in self.consents}
            is_signed = arguments.get("amount", 0) <= 500 or ("second" in agreed and agreed & {"signer", "deputy"})
            if count and not ("clerk" in agreed and is_signed):
                yield f"the {name} of {order} ran on version {version}, to which only {agreed} agreed"

    def coverage(self):
        """How many calls ran of each rarer kind."""
        ran, kinds = (
            "SELECT count(*) FROM calls_toolcall WHERE status = 'succeeded' AND",
            {
                "undos": "undoes_id IS NOT NULL",
                "outlived": "outlived",
                "sent back": "(preview::json ->> 5)::int > 0",
                "signed by a delegate": "id IN (SELECT call_id FROM calls_approval WHERE on_behalf_of_id IS NOT NULL)",
            },
        )
        return {kind: self.cluster.rows(f"{ran} {condition}")[0][0] for kind, condition in kinds.items()}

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
            yield from re.findall(r".*Traceback.*(?:\n[^{].*)*", node.log.read_text())

    def check_watchers(self):
        for follower in self.followers:
            fresh = self.look(f"/conversations/{follower.conversation}")
            with suppress(AssertionError):
                until(lambda follower=follower, fresh=fresh: follower.view == fresh, 25)
            if follower.fault or follower.view != fresh or fresh["state"] != "idle":
                yield f"the watcher of {follower.conversation} is not equal to a snapshot: {follower.fault}"
