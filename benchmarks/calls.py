"""Approved calls: on PostgreSQL, over a long history, beside a queue, in a batch. Model and shop answer at once."""

import json
import statistics
import tempfile
import threading
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks.installation import installation
from chatapp.conversations.models import Turn
from tests.support.signing import add_links, decide_all, refunds

# isort: split
from django.db import transaction
from django.utils import timezone

from benchmarks.processes import cpu_seconds
from chatapp.accounts.models import User
from chatapp.calls.judging import totals
from chatapp.calls.models import Batch, Series, ToolCall
from chatapp.catalog.models import Tool
from tests.support.client import Chat, Client
from tests.support.cluster import cluster
from tests.support.history import Rows
from tests.support.peers import Peer, Response, Seen, json_response
from tests.support.server import until
from tests.support.site import Site
from tests.support.streams import answer, calls

TOTAL = "total('amount', '24h', 'everyone') > 1000000000"
NO_RATE_LIMIT = "[settings]\nmax_messages_per_minute = 100000\n"


def answer_at_once(model: Peer, shop: Peer) -> None:
    """The model refunds the amount that a user's message names, or answers if it names none."""

    def reply(seen: Seen) -> Response:
        last = seen.body["messages"][-1]
        if last["role"] != "user" or not last["content"].isdecimal():
            return answer()
        return calls(("refund", {"order_id": uuid4().hex, "amount": int(last["content"])}))

    model.answer, shop.answer = reply, lambda seen: json_response({})


def approved_turns(asker: Client, approver: Client, count: int) -> list[float]:
    """The seconds that each took, from the message to the answer."""
    times = []
    for done in range(0, count, 5):
        with (chat := asker.chat()).watch() as watcher:
            for _ in range(min(5, count - done)):
                begun = time.perf_counter()
                chat.send("20")
                watcher.read_until(lambda: watcher.view["state"] == "waiting")
                approver.decide(watcher.view["messages"][-1]["tool_calls"][0]).raise_for_status()
                watcher.read_until(lambda: watcher.view["state"] == "idle")
                times.append(time.perf_counter() - begun)
    return times


@contextmanager
def bystander(client: Client, what: str) -> Iterator[None]:
    """Another user takes turns meanwhile."""
    done, times, begun = threading.Event(), [], time.perf_counter()

    def chat() -> None:
        while not done.wait(0.1) or not times:
            times.extend(approved_turns(client, client, 5))

    with ThreadPoolExecutor(1) as pool:
        chatting = pool.submit(chat)
        try:
            yield
        finally:
            seconds = time.perf_counter() - begun
            done.set()
        chatting.result()
    print(f"{what}: {seconds:.2f} s. Another user's slowest turn with a call: {1000 * max(times):.0f} ms")


def on_nodes(size: int, clients: int = 10, turns: int = 40) -> None:
    """With two nodes, each decision goes to the node that did not take the message."""
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder), 2) as running:
        answer_at_once(running.model, running.shop)
        rule = f'[[rules]]\nname = "daily"\ntool = "refund"\nlevel = "deny"\nwhen = "{TOTAL}"'
        (file := Path(folder, "more.toml")).write_text(NO_RATE_LIMIT + rule)
        running.nodes[0].run("apply", file).check_returncode()
        for node in running.nodes[size:]:
            node.kill()

        def load(turns: int) -> list[float]:
            pairs = [(running.client(number % size), running.client((number + 1) % size)) for number in range(clients)]
            with ThreadPoolExecutor(clients) as pool:
                return [each for times in pool.map(lambda pair: approved_turns(*pair, turns), pairs) for each in times]

        def cpu() -> float:
            return sum(cpu_seconds(node.process.pid) for node in running.nodes[:size])

        load(5)
        begun, used = time.perf_counter(), cpu()
        count = len(load(turns))
        rate, cost = count / (time.perf_counter() - begun), 1000 * (cpu() - used) / count
        print(f"PostgreSQL, {size} node(s): {rate:.1f} approved calls a second, {cost:.0f} ms of the nodes' CPU each")


def add_history(count: int) -> None:
    """Calls that have succeeded, evenly over the last 23 hours."""
    rows, now, user = Rows(), timezone.now(), User.objects.get(username="colleague").pk
    same = {"user_id": user, "tool_id": Tool.objects.get(name="refund").pk, "status": "succeeded", "result": "{}"}
    for start in range(0, count, 1000):
        rows.add(Batch, id=(batch := uuid4()), user_id=user, origin="trial")
        for number in range(start, min(count, start + 1000)):
            at, arguments = now - timedelta(hours=23 * number / count), f'{{"order_id":"A1","amount":{number % 99}.5}}'
            rows.add(ToolCall, id=uuid4(), batch_id=batch, position=number, started_at=at, arguments=arguments, **same)
        with transaction.atomic():
            rows.flush()


def is_built() -> bool:
    return Series.objects.filter(covers_after__lte=timezone.now() - timedelta(hours=24)).exists()


def over_history(site: Site, count: int) -> None:
    add_history(count)
    clerk, tool = site.client("clerk"), Tool.objects.get(name="refund").pk
    with bystander(site.client("colleague"), f"A new rule's total over {count:,} calls is built"):
        site.rule(TOTAL, "deny")
        until(is_built, 3600)
    read = partial(
        totals.Totals().stored,
        totals.Summed(tool, "amount", True),
        totals.EVERYONE,
        timezone.now() - timedelta(hours=24),
    )
    print(f"Reading the total of {read().calls:,} calls: {1000 * median_seconds(read):.3f} ms")
    print(f"A turn with an approved call: {1000 * statistics.median(approved_turns(clerk, clerk, 100)):.1f} ms")


def median_seconds(work: Callable[[], object], times: int = 200) -> float:
    def once() -> float:
        begun = time.perf_counter()
        work()
        return time.perf_counter() - begun

    return statistics.median(once() for _ in range(times))


def beside_queue(site: Site, count: int) -> None:
    """Each call waits for a signature in a conversation of its own, and three signers have a page open."""
    site.apply("".join(f'[users.signer{number}]\ngroups = ["finance"]\n' for number in range(3)))
    site.rule("args.amount > 500")
    clerk, other, waiting = (
        site.client("clerk"),
        site.client("colleague"),
        ToolCall.objects.filter(user__username="clerk"),
    )
    chats = [clerk.chat().send("900") for _ in range(count)]
    until(lambda: waiting.count() == count, 600)
    seen = [{"id": str(call.id), "digest": call.digest} for call in waiting]
    with ExitStack() as stack:
        for number in range(3):
            stack.enter_context(site.client(f"signer{number}").socket()).send(json.dumps({"type": "watch_user"}))
        with bystander(other, "Approving them, 1,000 a request"):
            for at in range(0, count, 1000):
                clerk.ok("POST", "/decisions", {"decision": "approve", "calls": seen[at : at + 1000]})
        signer = site.client("signer0")
        print(f"The inbox: {1000 * median_seconds(partial(signer.ok, 'GET', '/approvals'), 9):.0f} ms")
        with bystander(other, "Twenty signatures"):
            for chat in chats[:20]:
                signer.decide(Chat(clerk, chat.id).calls[0]).raise_for_status()
        queue = waiting.filter(status="awaiting_countersign")
        with bystander(other, "Renaming an unrelated user"):
            site.apply('[users.reviewer]\nname = "Someone Else"')
        with bystander(other, "A new denial reaches every card"):
            site.permit("refund", "deny", user="clerk")
            until(lambda: not queue.exclude(level="deny").exists(), 600)
        with bystander(other, "All expire"):
            queue.update(expires_at=timezone.now())
            until(lambda: not queue.exists(), 600)


def in_one_batch(site: Site, count: int) -> None:
    """Each call has a preview, and needs a signature."""
    add_links(site)
    site.apply("[settings]\nmax_calls_per_response = 1000\nmax_calls_per_conversation = 100000")
    site.rule("args.amount > 500 && args.amount <= preview.total")
    site.model.answer, reply = (
        lambda seen: refunds(*[900] * count) if is_batch(seen) else reply(seen),
        site.model.answer,
    )
    clerk, signer, other = site.client("clerk"), site.client("signer"), site.client("colleague")
    chat, rest = (
        clerk.chat(),
        partial(until, lambda: not Turn.objects.filter(user__username="clerk", state="running"), 600),
    )
    with bystander(other, f"Taking {count:,} previews"):
        chat.send("The batch")
        rest()
    print(f"The snapshot: {1000 * median_seconds(chat.snapshot, 5):.0f} ms")
    seen = chat.calls
    with bystander(other, "Approving them"):
        decide_all(clerk, seen).raise_for_status()
    print(f"The inbox: {1000 * median_seconds(partial(signer.ok, 'GET', '/approvals'), 5):.0f} ms")
    with bystander(other, "Signing, previewing again and running them"):
        decide_all(signer, seen).raise_for_status()
        rest()
    assert set(chat.statuses) == {"succeeded"}


def is_batch(seen: Seen) -> bool:
    return bool(seen.body["messages"][-1]["content"] == "The batch")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["nodes", "history", "queue", "batch"])
    parser.add_argument("size", type=int, help="how many nodes, earlier calls, waiting calls or rows")
    options = parser.parse_args()
    if options.what == "nodes":
        on_nodes(options.size)
        return
    with installation() as site:
        answer_at_once(site.model, site.service)
        site.apply(NO_RATE_LIMIT)
        {"history": over_history, "queue": beside_queue, "batch": in_one_batch}[options.what](site, options.size)


if __name__ == "__main__":
    main()
