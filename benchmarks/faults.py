"""Approved writes at a counting shop, on three nodes, under faults. It exits with 1 if a promise did not hold."""

import shutil
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

import benchmarks.installation  # noqa: F401  (sets Django up)
from tests.support.cluster import cluster
from tests.support.faults import Run
from tests.support.server import MANAGE, ROOT

FENCE = " or change.turn.id != response.turn_id or change.conversation.leaf_id != response.id"


def without_fence(folder: Path) -> list[str]:
    """A copy of the product in which a runner may write to any live turn of its conversation."""
    for name in ("agents", "chatapp", "evidence", "static", "templates"):
        shutil.copytree(ROOT / name, folder / name)
    replies = folder / "chatapp/turns/replies.py"
    assert FENCE in replies.read_text()
    replies.write_text(replies.read_text().replace(FENCE, ""))
    return [sys.executable, shutil.copy(ROOT / "manage.py", folder)]


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    for name, default in {"calls": 1000, "faults": 100, "seed": 1, "workers": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--without-fence", action="store_true")
    options, begun = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        program = without_fence(Path(folder)) if options.without_fence else MANAGE
        with cluster(Path(folder), 3, program, options.seed) as running:
            run = Run(running, options.seed).go(options.calls, options.faults, options.workers)
            print("Faults:", dict(run.faults))
            print(
                "Calls:",
                dict(
                    running.rows("SELECT status, count(*) FROM calls_toolcall WHERE preview_of_id IS NULL GROUP BY 1")
                ),
            )
            print("Of those that succeeded:", run.coverage())
            print("Clients:", run.clients.report())
            print("Routines:", run.routines.report())
            print("Turns:", dict(running.rows("SELECT state, count(*) FROM conversations_turn GROUP BY 1")))
    print(f"Acknowledged: {len(run.sent)} messages, {len(run.decided)} decisions. Watchers: {len(run.followers)}.")
    print(*dict.fromkeys(run.broken), f"Broken: {len(set(run.broken))}, in {time.monotonic() - begun:.0f} s.", sep="\n")
    return bool(run.broken)


if __name__ == "__main__":
    sys.exit(main())
