"""The sweep's work on routines. Each step takes a bounded share, a transaction each, and says whether it found any."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.accounts.sso.lapsing import LAPSED, has_lapsed
from chatapp.audit import chain
from chatapp.common.errors import TooMany
from chatapp.conversations.models import LIVE, Conversation
from chatapp.db.queries import prepared
from chatapp.db.threads import DB_UNAVAILABLE
from chatapp.db.transactions import writing
from chatapp.events import tasks
from chatapp.routines import runs, timers
from chatapp.routines.models import Outcome, Run, Timer
from chatapp.turns.steps import OWN_FAULT

logger = logging.getLogger(__name__)

Key = TypeVar("Key")

AT_ONCE = 10  # so that a round of the sweep stays well within a second
PUT_OFF = timedelta(seconds=5)  # while a routine's user is at a limit of turns
SET_BACK = timedelta(hours=3)  # as in Debian's cron, a clock that goes back further has been corrected
ORPHANED = Phrase("The routine has been deleted, or given to another user.")


def start_due() -> bool:
    now = timezone.now()
    due = (due_by(now) or planned_after(now + SET_BACK)) if tasks.taking_work() else []
    return len(failed_among(failed_among(due, claim), give_up)) < len(due)


@prepared
def due_by(now: datetime) -> QuerySet[Timer, int]:
    return Timer.objects.filter(try_at__lte=now).order_by("try_at").values_list("pk", flat=True)[:AT_ONCE]


@prepared
def planned_after(far_ahead: datetime) -> QuerySet[Timer, int]:
    """Those that were planned by a clock which has since been set back."""
    return Timer.objects.filter(planned_at__gt=far_ahead).order_by("planned_at").values_list("pk", flat=True)[:AT_ONCE]


@writing()
def claim(routine_id: int) -> None:
    """Moves the timer on and starts the run in one transaction, so that neither can happen without the other."""
    chain.lock()
    now, timer = timezone.now(), runs.timers_with_routines().filter(pk=routine_id).first()
    if not (timer and timer.try_at and timer.due_at and timer.planned_at):
        return
    if timer.try_at <= now:
        try:
            start(timer, timer.due_at)
        except TooMany:
            Timer.objects.filter(routine__user=timer.routine.user, try_at__lte=now).update(try_at=now + PUT_OFF)
            return
    elif timer.planned_at <= now + SET_BACK:
        return  # another node was first
    timers.plan(timer, now).save()


def start(timer: Timer, due_at: datetime) -> None:
    routine = timer.routine
    if runs.is_under_way(timer):
        why = Phrase("The run before had not ended.")
        chain.record(
            chain.SYSTEM, "routine.skipped", routine.subject, routine.about, due_at=due_at.isoformat(), reason=why
        )
    elif timer.stopped_at or routine.runs.filter(due_at=due_at).exists():  # it ran before the clock was set back
        return
    elif obstacle := runs.obstacle_to(routine):
        timers.stop(timer, obstacle)
    else:
        with writing():  # so that a refusal leaves no conversation
            runs.start(routine, due_at=due_at)


@writing()
def give_up(routine_id: int) -> None:
    """Stops a routine after a fault of our own, which trying again would only repeat."""
    chain.lock()
    if timer := runs.timers_with_routines().filter(pk=routine_id).first():
        timers.stop(timer, OWN_FAULT)


def end_runs() -> bool:
    """Gives the runs that are over their outcomes, and stops those that have lost their routine or their user."""
    if failed := [*failed_among(orphaned(), stop_orphan), *failed_among(ended := over(), end)]:
        with writing():  # or they would be tried each second, and hide the others
            Run.objects.filter(pk__in=failed).update(outcome=Outcome.FAILED)
    return len(ended) == AT_ONCE


@prepared
def over() -> QuerySet[Run, UUID]:
    return runs.just_ended().values_list("pk", flat=True)[:AT_ONCE]


@prepared
def orphaned() -> QuerySet[Run, UUID]:
    live = runs.open_runs().filter(turn__state__in=LIVE, turn__stop_requested=False)
    is_lapsed = Exists(User.objects.filter(LAPSED, pk=OuterRef("turn__user")))
    lost = Q(routine=None) | ~Q(routine__user=F("turn__user")) | is_lapsed
    return live.filter(lost).values_list("pk", flat=True)[:AT_ONCE]


def stop_orphan(conversation_id: UUID) -> None:
    with suppress(Conversation.DoesNotExist):
        why = runs.USER_LAPSED if has_lapsed(Conversation.objects.get(pk=conversation_id).user) else ORPHANED
        runs.stop(conversation_id, why, chain.SYSTEM)


@writing()
def end(conversation_id: UUID) -> None:
    chain.lock()
    if run := runs.just_ended().select_related("turn", "routine__timer").filter(pk=conversation_id).first():
        runs.end(run, run.routine.timer if run.routine else None)


def failed_among(keys: Iterable[Key], work: Callable[[Key], None]) -> list[Key]:
    """Works on each, and each fails alone."""
    failed = []
    for key in keys:
        try:
            work(key)
        except DB_UNAVAILABLE:
            raise
        except Exception:
            logger.exception("The sweep's %s failed for %s", work.__name__, key)
            failed.append(key)
    return failed
