"""Times the sweep among many routines, and many that fall due at once.

TEST_DATABASE=postgresql runs it on PostgreSQL.
"""

import time
from argparse import ArgumentParser
from collections.abc import Callable
from datetime import timedelta
from statistics import median

from benchmarks.installation import installation

# isort: split
from django.db import connection
from django.db.models import Max
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.calls.deciding import inboxes
from chatapp.conversations.models import Conversation, Turn
from chatapp.routines import alerts, sweep
from chatapp.routines.models import Outcome, Routine, Run, Timer
from tests.support.streams import answer

USERS = 100
TABLE = '[routines.r{}]\nuser = "bot{}"\nprompt = "Look."\nschedule = "0 8 29 2 *"\napprovers = "support"\n'


def milliseconds(work: Callable[[], object], times: int = 200) -> float:
    """The median."""
    taken = []
    for _ in range(times):
        begun = time.perf_counter()
        work()
        taken.append(time.perf_counter() - begun)
    return median(taken) * 1000


def add_past_runs(count: int) -> None:
    """Dated back, or their user would be at the limit of messages a minute."""
    routine = Routine.objects.get(name="r0")
    past = {"user": routine.user, "created_at": timezone.now() - timedelta(days=1)}
    conversations = Conversation.objects.bulk_create(Conversation(**past) for _ in range(count))
    turns = Turn.objects.bulk_create(Turn(conversation=each, state="done", **past) for each in conversations)
    Run.objects.bulk_create(
        Run(conversation=each.conversation, turn=each, routine=routine, outcome=Outcome.DONE) for each in turns
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--routines", type=int, default=10_000)
    parser.add_argument("--due", type=int, default=1000)
    parser.add_argument("--past-runs", type=int, default=20_000)
    options = parser.parse_args()
    with installation() as site:
        users = "".join(f"[users.bot{number}]\n" for number in range(USERS))
        file = users + "".join(TABLE.format(number, number % USERS) for number in range(options.routines))
        print(f"On {connection.vendor}. apply: {milliseconds(lambda: site.apply(file), 1) / 1000:.1f} s")
        add_past_runs(options.past_runs)
        idle = milliseconds(lambda: (sweep.end_runs(), sweep.start_due(), alerts.take_due()))
        approver = User.objects.get(username="clerk").pk
        badge = milliseconds(lambda: inboxes.counts(current_config(), approver))
        print(f"An idle sweep of routines: {idle:.2f} ms. An approver's badge: {badge:.2f} ms")

        site.model.script(*(answer() for _ in range(options.due)))
        client, now, reads = site.client("clerk"), timezone.now(), []
        due = list(Timer.objects.order_by("-pk").values_list("pk", flat=True)[: options.due])
        Timer.objects.filter(pk__in=due).update(due_at=now, try_at=now)
        runs = Run.objects.filter(routine__in=due)
        while runs.exclude(outcome="").count() < options.due:
            assert timezone.now() < now + timedelta(minutes=10)
            reads.append(milliseconds(lambda: client.ok("POST", "/conversations", {}), 1))
            time.sleep(0.25)
        started, ended = runs.aggregate(last=Max("started_at"))["last"] - now, timezone.now() - now
        assert runs.filter(outcome=Outcome.DONE).count() == len(site.model.requests) == options.due
        print(f"{options.due} due at once: all started in {started.total_seconds():.1f} s", end=", ")
        print(f"and had ended in {ended.total_seconds():.1f} s")
        print(f"Making a conversation meanwhile: median {median(reads):.0f} ms, longest {max(reads):.0f} ms")


if __name__ == "__main__":
    main()
