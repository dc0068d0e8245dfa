"""Upgrades a long record of release 0.1.0, exports it, verifies it, and asks for a receipt. Give its entries."""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import benchmarks.installation  # noqa: F401  (sets Django up)

# isort: split
from benchmarks.processes import resident_mib
from chatapp.audit.chain import mac_of, sign
from chatapp.common.secrets import cipher
from evidence.entries import digest_of
from tests.stored.test_opening import unpack
from tests.support.client import Client
from tests.support.server import MANAGE, Server

CONTENT = json.dumps({"tool": "refund_order", "arguments": "x" * 200, "digest": "0" * 64, "row": "0" * 64})
COLUMNS = ("number", "at", "action", "owner", "conversation", "actor", "subject", "content", "salt", "digest", "mac")


def lengthen(folder, size):
    """Appends to the stored HMAC chain, as release 0.1.0 did."""
    with closing(sqlite3.connect(folder / "countersign.sqlite3")) as database, database:
        wrapped, last, mac = database.execute("SELECT wrapped_key, number, mac FROM audit_head").fetchone()
        key, start = cipher((folder / "secret_key").read_text().strip()).decrypt(wrapped).decode(), datetime.now(UTC)
        statement = f"INSERT INTO audit_entry ({', '.join(COLUMNS)}) VALUES (:{', :'.join(COLUMNS)})"  # noqa: S608
        database.execute("PRAGMA cache_size = -20000")
        for number in range(last + 1, size + 1):
            if number % 10 == 0 or number == last + 1:
                conversation = str(uuid4())
            entry = SimpleNamespace(number=number, at=start + timedelta(microseconds=number), action="review.read")
            vars(entry).update(owner=number % 500, conversation=conversation, subject=f"conversation:{conversation}")
            vars(entry).update(actor="reviewer", content=CONTENT, salt=uuid4().hex)
            entry.digest = digest_of(entry)
            entry.mac = mac = mac_of(entry, mac, key)
            database.execute(statement, vars(entry) | {"at": str(entry.at.replace(tzinfo=None))})
        database.execute(
            "UPDATE audit_head SET number = ?, mac = ?, seal = ?", [size, mac, sign(key, "head", size, mac)]
        )


def timed(name, folder, *words):
    variables, start, before, most = os.environ | {"COUNTERSIGN_DATA_DIR": str(folder)}, time.monotonic(), os.times(), 0
    command = [*MANAGE, "audit", *map(str, words)]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as child:  # noqa: S603
        while child.poll() is None:
            most = max(most, resident_mib(child.pid))
            time.sleep(0.05)
        output, after = child.stdout.read().strip(), os.times()
    assert child.returncode == 0, words
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{name}: {time.monotonic() - start:.1f} s, {cpu:.1f} s of CPU, {most} MiB at most", flush=True)
    return output


def time_receipt(folder, token, key):
    with Server(folder) as server:
        client, times = Client(server, token), []
        call = client.ok("GET", "/review/tool-calls?outcome=succeeded")["items"][0]["id"]
        for _ in range(9):
            start = time.perf_counter()
            receipt = client.request("GET", f"/review/tool-calls/{call}/receipt").raise_for_status().content
            times.append(time.perf_counter() - start)
    print(f"a receipt: {statistics.median(times) * 1000:.0f} ms, {len(receipt) / 1000:.0f} kB")
    (folder / "receipt.json").write_bytes(receipt)
    timed("verifying it", folder, "verify", "--receipt", folder / "receipt.json", "--key", key)


def main(size):
    with tempfile.TemporaryDirectory() as name:
        stored = unpack("0.1.0-signing", folder := Path(name))
        lengthen(folder, size)
        key = timed("the upgrade, with its backup", folder, "key")
        timed("export", folder, "export", folder / "export")
        print(f"its size: {sum(each.stat().st_size for each in (folder / 'export').iterdir()) / 1e6:.0f} MB")
        print(timed("verifying the export", folder, "verify", "--export", folder / "export", "--key", key))
        print(timed("verifying on the server", folder, "verify"))
        time_receipt(folder, stored["tokens"]["reviewer"], key)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
