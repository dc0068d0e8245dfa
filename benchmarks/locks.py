"""Many clients approve calls on two nodes and PostgreSQL. It exits with 1 after a deadlock, or a broken turn."""

import sys
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from secrets import randbelow

import benchmarks.installation  # noqa: F401  (sets Django up)
from tests.support.client import Chat
from tests.support.cluster import Cluster, cluster
from tests.support.server import until

CALLS_A_TURN = 2  # as the cluster's model makes them
TURNS_A_CONVERSATION = 10
USERS = 4  # clients of one user share its sums, and all users share their group's spending
DECIDERS = {"pending": "", "awaiting_countersign": "signer"}


def add_users(running: Cluster, folder: Path) -> list[str]:
    """They have one budget between them, and their signer is told of each large refund by a webhook."""
    names, node = [f"clerk{number}" for number in range(USERS)], running.nodes[0]
    (file := folder / "users.toml").write_text(
        "".join(f'users.{name}.groups = ["support"]\n' for name in names)
        + 'groups.finance = { webhook_url_env = "WEBHOOK", webhook_secret_env = "TEST_API_KEY" }\n'
        + 'budgets = [{ group = "support", tokens = 1_000_000_000 }]\n'
    )
    node.env["WEBHOOK"] = f"{running.shop.url}/webhook"
    assert (applied := node.run("apply", file)).returncode == 0, applied.stderr
    running.tokens |= {name: node.run("token", name).stdout.split()[-1] for name in names}
    return names


def take_turn(running: Cluster, username: str, conversation: str) -> None:
    """Each request goes to either node. Each call is approved, and countersigned if it must be."""

    def chat() -> Chat:
        return Chat(running.client(randbelow(2), username), conversation)

    def has_ended() -> bool:
        view = (current := chat()).client.ok("GET", f"{current.path}?limit=1")
        for call in view["messages"][-1]["tool_calls"]:
            if call["status"] in DECIDERS:
                decider = running.client(randbelow(2), DECIDERS[call["status"]] or username)
                assert (reply := decider.decide(call, digest=call["digest"])).is_success, reply.text
        time.sleep(0.3)
        return view["state"] == "idle"

    chat().send()
    until(has_ended, 300)


def work(running: Cluster, username: str, turns: int) -> None:
    for number in range(turns):
        if number % TURNS_A_CONVERSATION == 0:
            conversation = running.client(0, username).chat().id
        take_turn(running, username, conversation)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=20)
    options = parser.parse_args()
    turns_each = -(-options.calls // (CALLS_A_TURN * options.clients))
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder), 2) as running:
        users, begun = add_users(running, Path(folder)), time.monotonic()
        with ThreadPoolExecutor(options.clients) as pool:
            clients = [pool.submit(work, running, users[n % USERS], turns_each) for n in range(options.clients)]
        seconds = time.monotonic() - begun
        calls = Counter(dict(running.rows("SELECT status, count(*) FROM calls_toolcall GROUP BY 1")))
        turns = Counter(dict(running.rows("SELECT state, count(*) FROM conversations_turn GROUP BY 1")))
        [(notices,)] = running.rows("SELECT count(*) FROM audit_entry WHERE action = 'call.notified'")
        deadlocks = running.postgres.deadlocks()
    failures = [repr(client.exception()) for client in clients if client.exception()]
    for trouble in [*deadlocks[:5], *failures]:
        print(trouble)
    print(f"Calls: {dict(calls)}. Turns: {dict(turns)}. Notices: {notices}. In {seconds:.0f} s.")
    print(f"Deadlocks in PostgreSQL's log: {len(deadlocks)}. Turns interrupted: {turns['interrupted']}.")
    return bool(deadlocks or failures or calls["succeeded"] < options.calls or turns["done"] < turns.total())


if __name__ == "__main__":
    sys.exit(main())
