"""The parts of a fault run that no chat begins: other clients that retry, and routines that fall due."""

import json
import random
import socket
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import timedelta
from http.client import HTTPConnection, HTTPException
from itertools import pairwise
from uuid import uuid4

from chatapp.calls.models import OPEN

ROUTINES = 6
STUCK_SECONDS = 240
CONFIGURATION = """
[users.bot]
[users.clerk]
groups = ["desk"]
""" + "".join(
    f'[routines.routine{number}]\nuser = "bot"\nprompt = "Refund."\nschedule = "* * * * *"\napprovers = "desk"\n'
    for number in range(ROUTINES)
)
MCP_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


def hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)


class RetryingClients:
    """Each hangs up at random, and sends its request again, to any node, until it has read an outcome."""

    def __init__(self, run):
        self.run, self.sent, self.outcomes = run, Counter(), {}
        self.token = run.cluster.nodes[0].run("token", "clerk", "--scope", "tools").stdout.split()[-1]

    def work(self, seed):
        dice = random.Random(seed)
        while not self.run.enough.is_set():
            self.refund({"order_id": uuid4().hex, "amount": dice.choice([20, 20, 900])}, dice)

    def refund(self, arguments, dice):
        send, deadline = dice.choice([self.by_mcp, self.by_mcp, self.by_api]), time.monotonic() + STUCK_SECONDS
        while True:
            assert time.monotonic() < deadline, f"a client's call is stuck: {arguments}"
            self.sent[send.__name__] += 1
            if not (found := send(arguments, dice.choice([0.05, 0.3, 3, 3]))):
                continue
            call_id, status = found
            if status not in OPEN:
                self.outcomes[arguments["order_id"]] = (call_id, status)
                return
            self.run.decide_some([self.run.request("GET", f"/tool-calls/{call_id}").json()], dice, may_leave=False)

    def post(self, path, body, patience, headers):
        """None, unless a node has answered in time.

        It hangs up by closing its sending half, and still reads what was on its way. No node could know of a reply
        that had arrived and was thrown away unread.
        """
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json", **headers}
        connection = HTTPConnection("127.0.0.1", random.choice(self.run.cluster.nodes).port, timeout=patience + 1)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("POST", path, json.dumps(body), headers)
            (timer := threading.Timer(patience, hang_up, [connection.sock])).start()
            try:
                text = (reply := connection.getresponse()).read()
            finally:
                timer.cancel()
            if reply.status != 503:
                assert reply.status == 200, text
                return json.loads(text)
        time.sleep(0.1)
        return None

    def by_api(self, arguments, patience):
        body = {"tool": "refund", "arguments": arguments, "client_id": arguments["order_id"]}
        time.sleep(0.3)
        return (call := self.post("/api/tool-calls", body, patience, {})) and (call["id"], call["status"])

    def by_mcp(self, arguments, patience):
        """With no id of its own for the call, as most clients send it."""
        params = {"name": "refund", "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": uuid4().hex, "method": "tools/call", "params": params}
        reply = self.post("/mcp", message, patience, MCP_HEADERS | {"Prefer": "wait=1"})
        facts = reply and reply["result"].get("_meta", {}).get("countersign/call")
        return facts and (facts["id"], facts["status"])

    def check(self):
        query = (
            "SELECT arguments, id::text, status FROM calls_toolcall WHERE credential IS NOT NULL AND name = 'refund'"
        )
        stored = {}
        for arguments, *outcome in self.run.cluster.rows(query):
            stored.setdefault(json.loads(arguments)["order_id"], []).append(tuple(outcome))
        for order, outcome in self.outcomes.items():
            if stored.get(order) != [outcome]:
                yield f"a client was told {outcome} of {order}, whose calls are {stored.get(order)}"

    def report(self):
        return f"{len(self.outcomes)} calls, in {dict(self.sent)} requests"


class DueRoutines:
    """Each is due once a minute. The clerk is their approver."""

    def __init__(self, run):
        self.run = run

    def work(self, seed):
        dice = random.Random(seed)
        while not self.run.enough.wait(1):
            self.decide_runs(dice)
        self.apply_to_all("paused = true")
        self.decide_runs(dice)

    def apply_to_all(self, line):
        node = self.run.cluster.nodes[0]
        (file := node.folder / "routines.toml").write_text(
            "".join(f"[routines.routine{number}]\n{line}\n" for number in range(ROUTINES))
        )
        node.run("apply", file).check_returncode()

    def decide_runs(self, dice):
        for conversation in self.run.request("GET", "/conversations", username="bot").json()["items"]:
            if conversation["state"] != "idle":
                self.run.decide_all(f"/conversations/{conversation['id']}", dice, may_leave=False)

    def starts(self):
        """Each routine's due times that began a run, and when; and those that were passed over."""
        rows = self.run.cluster.rows
        runs = rows("SELECT routine_id, due_at, started_at FROM routines_run ORDER BY 1, 2")
        return runs, rows("SELECT count(*) FROM audit_entry WHERE action = 'routine.skipped'")[0][0]

    def check(self):
        rows, (runs, skipped) = self.run.cluster.rows, self.starts()
        [[conversations]] = rows(
            "SELECT count(*) FROM conversations_conversation JOIN accounts_user u ON u.id = user_id "
            "WHERE username = 'bot'"
        )
        if conversations != len({run[:2] for run in runs}):
            yield f"{len(runs)} due times have {conversations} conversations"
        gaps = [(after[1] - run[1]) // timedelta(minutes=1) - 1 for run, after in pairwise(runs) if run[0] == after[0]]
        if sum(gaps) > skipped:
            yield f"{sum(gaps)} due times began no run, and only {skipped} were recorded as passed over"
        overlaps = rows(
            "SELECT later.conversation_id FROM routines_run later JOIN routines_run run USING (routine_id) "
            "JOIN calls_toolcall call ON call.conversation_id = run.conversation_id AND call.undoes_id IS NULL "
            "WHERE run.started_at < later.started_at AND call.finished_at > later.started_at"
        )
        yield from (f"the run {pk} began before the last had ended" for [pk] in overlaps)

    def report(self):
        runs, skipped = self.starts()
        return f"{len(runs)} runs; {skipped} due times passed over"
