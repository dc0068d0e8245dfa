"""Applies a large file while another user chats. TEST_DATABASE=postgresql runs it on PostgreSQL.

It exits with 1 if a turn took a second or more.
"""

import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.installation import installation

# isort: split
from django.db import connection

from chatapp.audit.models import Entry
from tests.support.client import Client
from tests.support.large_file import large_file
from tests.support.site import REFUND, Site
from tests.support.streams import answer, calls

LONGEST_TURN_SECONDS = 1
PAUSE_SECONDS = 0.02  # so short that some turn is bound to wait for nearly all of the write

# Each with the file's edition, and the command's options.
STEPS = [
    ("Dry run", 0, ["--dry-run"]),
    ("First apply", 0, []),
    ("The same again", 0, []),
    ("Every row changed", 1, []),
]


def time_turn(site: Site, client: Client) -> float:
    """From making a conversation until its turn has ended. The turn has a call, which needs the record's lock."""
    site.model.script(calls(("refund", REFUND)), answer())
    begun = time.monotonic()
    chat = client.chat().send("Hello")
    while (view := client.ok("GET", f"{chat.path}?limit=1"))["state"] == "running":
        time.sleep(PAUSE_SECONDS)
    assert view["messages"][-1]["text"], view
    return time.monotonic() - begun


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=int, default=1000)
    parser.add_argument("--users", type=int, default=2000)
    parser.add_argument("--groups", type=int, default=200)
    options, longest = parser.parse_args(), 0.0
    with installation() as site, ThreadPoolExecutor(1) as pool:
        site.apply("settings.max_messages_per_minute = 100_000")
        site.permit("refund", "allow", group="support")
        client, path = site.client("clerk"), site.folder / "large.toml"
        idle = median(time_turn(site, client) for _ in range(20))
        print(f"On {connection.vendor}. With nothing else going on, a turn takes {idle * 1000:.0f} ms.\n")
        print("| | The command | Entries | Turns meanwhile | Median | Longest |\n|---|--:|--:|--:|--:|--:|")
        for name, edition, flags in STEPS:
            path.write_text(large_file(options.tools, options.users, options.groups, edition))
            entries = Entry.objects.filter(actor="(command line)")
            before, begun, turns = entries.count(), time.monotonic(), []
            applying = pool.submit(site.server.run, "apply", *flags, path)
            while not applying.done():
                turns.append(time_turn(site, client))
                time.sleep(PAUSE_SECONDS)
            seconds = time.monotonic() - begun
            turns.append(time_turn(site, client))  # the server reads the new configuration
            assert applying.result().returncode == 0, applying.result().stderr
            longest = max(longest, *turns)
            print(
                f"| {name} | {seconds:.1f} s | {entries.count() - before:,} | {len(turns)} "
                f"| {median(turns) * 1000:.0f} ms | {max(turns) * 1000:.0f} ms |"
            )
    return longest >= LONGEST_TURN_SECONDS


if __name__ == "__main__":
    sys.exit(main())
