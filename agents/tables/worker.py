"""The confined process. Its arguments name a job, the data is its input, and the answer or an error is its output."""

import gc
import json
import sys
from typing import Any

from agents.confinement import confine
from agents.tables import outline, reading, writing
from agents.tables.base import MAX_JSON_BYTES, REFUSED, Grid, Options, TableError, too_large

MAX_CPU_SECONDS = 60


def grid_json(table: Grid, **more: object) -> bytes:
    found = {"columns": table.columns, "rows": table.rows, "notes": table.notes, **more}
    output = writing.encoded(json.dumps(found, ensure_ascii=False, allow_nan=False, separators=(",", ":")))
    if len(output) > MAX_JSON_BYTES:
        raise too_large(MAX_JSON_BYTES)
    return output


def for_browser(cell: Any) -> Any:
    """JavaScript would round a long number."""
    return str(cell) if type(cell) is int and abs(cell) > 2**53 else writing.flat(cell)


def answer(job: str, data: bytes, argument: Any) -> bytes:
    match job:
        case "read":
            return grid_json(reading.read(data, Options(**argument)))
        case "view":
            table = reading.for_people(data, argument)
            table.rows = [list(map(for_browser, row)) for row in table.rows]
            return grid_json(table, sheets=table.sheets, sheet=table.sheet, hidden=table.hidden)
        case "spreadsheet":
            table = reading.for_people(data, argument)
            return writing.workbook(table.columns, table.rows)
        case "describe":
            return writing.encoded(outline.describe(data))
    return writing.write(argument, json.loads(data))


def main() -> None:
    confine(MAX_CPU_SECONDS)
    gc.disable()  # it would walk millions of cells again and again, and they form no cycles
    try:
        output = answer(sys.argv[1], sys.stdin.buffer.read(), json.loads(sys.argv[2]))
    except TableError as error:
        output = REFUSED + json.dumps([error.phrase.template, error.phrase.values]).encode()
    sys.stdout.buffer.write(output)


if __name__ == "__main__":
    main()
