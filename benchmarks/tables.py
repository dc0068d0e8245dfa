"""How long the largest tables take to read and to write, in their confined process.

python -m benchmarks.tables
"""

import asyncio
import json
import time
from collections.abc import Awaitable

from agents import tables


def order(n: int) -> dict[str, object]:
    day = f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}"
    paid = f"{day} {n % 24:02}:{n % 60:02}:{n % 59:02}"
    amount = n * 7919 % 10**7 / 100
    return {"order": f"{n:08}", "day": day, "paid": paid, "customer": f"José {n % 5000}", "amount": amount, "n": n % 50}


def as_json(count: int) -> bytes:
    return json.dumps([order(n) for n in range(count)], ensure_ascii=False).encode()


def as_csv(count: int) -> bytes:
    """With semicolons and decimal commas."""
    lines = (";".join(str(value).replace(".", ",") for value in order(n).values()) for n in range(count))
    return "\n".join([";".join(order(0)), *lines]).encode()


async def timed(name: str, size: int, work: Awaitable[bytes]) -> bytes:
    begun = time.monotonic()
    output = await work
    print(f"{name}, from {size / 2**20:.1f} MiB: {time.monotonic() - begun:.1f} s", flush=True)
    return output


async def main() -> None:
    narrow = b"a,b,c,d,e\n" + b"".join(b"%d,%d,12,34,ab\n" % (n, n % 97) for n in range(999_999))
    for name, data in (
        ("5,000 rows of JSON", as_json(5000)),
        ("200,000 rows of JSON", as_json(200_000)),
        ("410,000 rows of CSV", as_csv(410_000)),
        ("5,000,000 cells of CSV", narrow),
    ):
        await timed(f"Reading {name}", len(data), tables.read_rows(data))
    rows = as_json(333_000)
    book = await timed("Writing 333,000 rows as .xlsx", len(rows), tables.write_file("a.xlsx", rows))
    await timed("Reading that workbook", len(book), tables.read_rows(book))


if __name__ == "__main__":
    asyncio.run(main())
