"""The review pages, an export and a verification, on a year's history. Give the number of messages.

With `--signing` after it, each refund has two previews, and each countersignature a passkey's assertion.
"""

import statistics
import subprocess
import sys
import time
from datetime import timedelta

from benchmarks.installation import installation

# isort: split
import httpx
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks.processes import resident_mib
from tests.support.history import MESSAGES_EACH, History
from tests.support.pages import session_of, visitor
from tests.support.server import MANAGE

RUNS = 5
USERS = 500
YEAR, HALF = ((timezone.now() - timedelta(days)).date() for days in (364, 180))
PAGES = [
    "/review/",
    "/review/?group=support&model=kimi-k3&tool=refund_order",
    f"/review/?until={HALF}&outcome=unknown",
    f"/review/?until={YEAR}",
    "/review/?feedback=down&flag=unreviewed",
    "/review/?user=user7",
    '/review/?q="A4711"',
    "/review/?q=w200x",
    "/review/?flag=held",
    "/review/?q=order+refund",
    "/review/tool-calls",
    '/review/tool-calls?q="A4711"',
    "/review/tool-calls?q=A4",
    "/review/tool-calls?tool=refund_order&outcome=denied&group=legal",
    "/review/tool-calls?tool=look_up_order&outcome=unknown",
    "/review/tool-calls?signer=user0&model=kimi-k3",
    "/review/tool-calls?tool=Refund+order&outcome=ran&q=12.50",
    "/review/tool-calls?kind=preview&q=A4",
    "/review/tool-calls?kind=undo",
    "/review/tool-calls?kind=undone",
    "/review/attention",
    "/review/audit",
    "/review/audit?action=call.unknown",
    "/usage/",
    "/usage/tools",
    f"/usage/?since={YEAR}",
    f"/usage/tools?since={YEAR}",
]
LIMITED = ["/review/", "/review/?q=order", "/review/tool-calls", "/review/attention", "/review/audit", "/usage/"]


def time_pages(url: str, username: str, paths: list[str]) -> None:
    with httpx.Client(base_url=url, cookies={"countersign_session": session_of(username).session_key}) as client:
        for path in paths:
            times = [client.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(RUNS)]
            browser = visitor(username)
            with CaptureQueriesContext(connection) as queries:
                browser.get(path)
            print(f"{statistics.median(times):5.0f} ms {len(queries):3} queries  {username} {path}", flush=True)


def time_export(url: str, headers: dict[str, str], pid: int) -> None:
    """The client waits before it reads, as on a slow line."""
    begun, before, most, lines = time.monotonic(), resident_mib(pid), 0, 0
    with httpx.stream("GET", f"{url}/api/review/tool-calls.csv", headers=headers, timeout=60) as reply:
        time.sleep(10)
        for piece in reply.iter_raw():
            lines, most = lines + piece.count(b"\n"), max(most, resident_mib(pid))
    print(f"Export of {lines - 1} calls: {time.monotonic() - begun:.0f} s; the server from {before} to {most} MiB")


def time_verification() -> None:
    begun, most = time.monotonic(), 0
    with subprocess.Popen([*MANAGE, "audit", "verify"]) as process:  # noqa: S603
        while process.poll() is None:
            most = max(most, resident_mib(process.pid))
            time.sleep(0.2)
    print(f"Verification: {time.monotonic() - begun:.0f} s; at most {most} MiB")


def main(messages: int, *, signing: bool) -> None:
    with installation() as site:
        History(USERS, signing=signing).write(messages // MESSAGES_EACH)
        site.apply('[users.limited]\nreviewer = true\nreview_groups = ["sales"]')
        time_pages(site.server.url, "reviewer", PAGES)
        time_pages(site.server.url, "limited", LIMITED)
        time_export(site.server.url, site.client("reviewer").headers, site.server.process.pid)
        time_verification()


if __name__ == "__main__":
    main(int(sys.argv[1]), signing="--signing" in sys.argv[2:])
