"""How long a backlog takes to reach a SIEM, pushed and through the feed, and what it costs a user who chats."""

import statistics
import threading
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from uuid import uuid4

from benchmarks.installation import installation

# isort: split
from chatapp.audit.chain import About, Act, record_all
from chatapp.siem.models import Delivery
from tests.support.client import Client, Watcher
from tests.support.server import until
from tests.support.siem import Receiver
from tests.support.site import Site
from tests.support.streams import answer

BETWEEN_TURNS_SECONDS = 0.12  # which keeps under the limit of messages a minute


def fill(count: int) -> int:
    """Entries like those of a call's first step. Gives the last one's number."""
    content = {"tool": "refund", "digest": "0" * 64, "verdict": "ask", "arguments": "x" * 200, "row": "0" * 64}
    for _ in range(count // 1000):
        about = About(1, str(uuid4()))
        last = record_all([Act("clerk", "call.pending", f"call:{uuid4()}", about, content) for _ in range(1000)])
    return last


def while_chatting(site: Site, name: str, work: Callable[[], object]) -> None:
    """Each turn is a new conversation's, and is timed from its request to the event that ends it."""
    clerk, done, times = site.client("clerk"), threading.Event(), list[float]()

    def talk() -> None:
        while not done.wait(BETWEEN_TURNS_SECONDS):
            site.model.script(answer())
            with (chat := clerk.chat()).watch() as watcher:
                begun = time.monotonic()
                chat.send("Hello")
                watcher.read_until(partial(has_ended, watcher))
                times.append(1000 * (time.monotonic() - begun))

    (talker := threading.Thread(target=talk)).start()
    begun = time.monotonic()
    work()
    seconds = time.monotonic() - begun
    done.set()
    talker.join()
    turns = f"median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms"
    print(f"{name}: {seconds:.1f} s; {len(times)} turns meanwhile, {turns}")


def has_ended(watcher: Watcher) -> bool:
    return bool(watcher.view["state"] != "running" and watcher.view["messages"])


def read_feed(reviewer: Client, last: int) -> None:
    after = 0
    while after < last:
        after = reviewer.ok("GET", f"/review/audit/feed?after={after}")["next"]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100_000)
    count = parser.parse_args().entries
    with installation() as site, Receiver() as receiver:
        last = fill(count)
        while_chatting(site, "nothing else", partial(time.sleep, 10))
        while_chatting(site, "the feed", partial(read_feed, site.client("reviewer"), last))
        site.apply(f'settings.siem_url = "{receiver.url}"')
        while_chatting(site, "the push", partial(until, Delivery.objects.filter(cursor__gte=last).exists, 600))
        numbers = receiver.numbers
        assert numbers == list(range(1, len(numbers) + 1))
        print(f"{len(numbers)} entries in order, {len(receiver.taken)} requests, {sum(map(len, receiver.taken))} bytes")


if __name__ == "__main__":
    main()
