"""Imports each API document in a folder, and counts the usable operations and the reasons for the rest.

    python -m benchmarks.openapi_documents FOLDER [--log FILE]

No service is called. `--log` keeps a line of JSON for each document, and one that has a line is not read again.
"""

import argparse
import json
import statistics
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

from agents.tools.openapi import InvalidDocument, read_document

SUFFIXES = (".json", ".yaml", ".yml")
REASONS_LISTED = 20

Row = dict[str, Any]


def imported(path: Path) -> Row:
    try:
        operations = read_document(path.read_bytes()).operations
    except InvalidDocument as error:
        return {"refused": str(error.phrase)}
    except Exception:  # noqa: BLE001  (crashes are what it counts)
        return {"crashed": traceback.format_exc()}
    left_out = [
        (each.name, each.unsupported.template, str(each.unsupported)) for each in operations if each.unsupported
    ]
    return {"operations": len(operations), "left_out": left_out}


def report(rows: list[Row]) -> None:
    read = [row for row in rows if row.get("operations")]
    total, reasons = sum(row["operations"] for row in read), Counter(e[1] for row in read for e in row["left_out"])
    print(f"{len(rows):,} documents in {sum(row['seconds'] for row in rows):.0f} s of CPU")
    print(f"{total - reasons.total():,} of {total:,} operations are usable: {1 - reasons.total() / total:.1%}")
    share = statistics.mean(1 - len(row["left_out"]) / row["operations"] for row in read)
    print(f"{sum(not row['left_out'] for row in read):,} of {len(read):,} are wholly usable. Mean share: {share:.1%}")
    for reason, count in reasons.most_common(REASONS_LISTED):
        print(f"{count:7,}  {reason}")
    for outcome in ("refused", "crashed"):
        for row in (row for row in rows if outcome in row):
            print(f"{outcome}: {row['name']}: {row[outcome]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--log", type=Path)
    options = parser.parse_args()
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    rows = {row["name"]: row for row in map(json.loads, lines)}
    for path in sorted(options.folder.rglob("*")):
        name = str(path.relative_to(options.folder))
        if path.suffix in SUFFIXES and path.is_file() and not path.name.startswith("_") and name not in rows:
            began = time.process_time()
            rows[name] = {"name": name, **imported(path), "seconds": round(time.process_time() - began, 2)}
            if options.log:
                with options.log.open("a") as log:
                    print(json.dumps(rows[name]), file=log)
    report(list(rows.values()))


if __name__ == "__main__":
    main()
