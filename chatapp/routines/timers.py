"""Keeps each routine's timer true: its next due time, its failures, and whether it has been stopped."""

from datetime import datetime
from typing import Any

from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from agents.wording import Phrase
from chatapp.audit import chain
from chatapp.audit.changes import current_actor, saved
from chatapp.audit.differences import RowChange
from chatapp.catalog.models import Assistant
from chatapp.db.rows import insert
from chatapp.db.transactions import writing
from chatapp.routines.models import Routine, Timer
from chatapp.routines.schedules import due_times

MAX_FAILURES = 3  # in a row
TIMING = {"schedule", "time_zone", "paused"}
NO_ASSISTANT = Phrase("Its assistant has been deleted. Choose another, or resume it with none.")


def plan(timer: Timer, now: datetime) -> Timer:
    """Sets its next due time, which passes over all that have been missed. It does not save."""
    routine = timer.routine
    is_off = routine.paused or timer.stopped_at
    timer.due_at = timer.try_at = None if is_off else next(due_times(routine.schedule, routine.time_zone, now), None)
    timer.planned_at = now if timer.due_at else None
    return timer


@receiver(saved)
def follow_routines(changes: list[RowChange], **others: Any) -> None:
    now, own = timezone.now(), [each for each in changes if isinstance(each.row, Routine) and not each.deleted]
    insert([plan(Timer(routine=each.row), now) for each in own if each.before is None])
    changed = {each.row.pk: {field.name for field in each.fields()} for each in own if each.before is not None}
    for timer in Timer.objects.select_related("routine").in_bulk(changed).values():
        if "assistant" in changed[timer.pk] and lacks_assistant(timer):
            resume(timer)
        elif TIMING & changed[timer.pk]:
            plan(timer, now).save()


@receiver(pre_delete, sender=Assistant)
def stop_without_assistant(instance: Assistant, **others: Any) -> None:
    """Stops an assistant's routines as it is deleted. They would otherwise go on with all of their users' tools."""
    for timer in Timer.objects.filter(routine__assistant=instance).select_related("routine"):
        stop(timer, NO_ASSISTANT)


def lacks_assistant(timer: Timer) -> bool:
    """Whether it was stopped for that. To resume it then gives it all of its user's tools."""
    return timer.stopped_at is not None and timer.fault == NO_ASSISTANT


def count_failure(timer: Timer, fault: Phrase) -> None:
    if timer.stopped_at:
        return
    timer.failures, timer.fault = timer.failures + 1, fault
    if timer.failures < MAX_FAILURES:
        timer.save()
    else:
        stop(
            timer,
            Phrase("It failed %(count)s times in a row. The last time: %(fault)s", count=MAX_FAILURES, fault=fault),
        )


def stop(timer: Timer, why: Phrase) -> None:
    """Nothing starts it until someone resumes it. Its people are told."""
    chain.record(chain.SYSTEM, "routine.stopped", timer.routine.subject, timer.routine.about, reason=why)
    timer.stopped_at = timer.alert_at = timezone.now()
    timer.fault, timer.alert_attempts, timer.alerted = why, 0, []
    plan(timer, timer.stopped_at).save()


def resume(timer: Timer) -> None:
    chain.record(current_actor.get()(), "routine.resumed", timer.routine.subject, timer.routine.about)
    timer.stopped_at, timer.alert_at, timer.fault, timer.failures = None, None, None, 0
    plan(timer, timezone.now()).save()


@writing()
def set_paused(routine_id: int, *, paused: bool) -> None:
    """Resuming also starts one again that has been stopped. One that has been deleted is passed over."""
    chain.lock()
    if not (timer := Timer.objects.select_related("routine").filter(pk=routine_id).first()):
        return
    routine = timer.routine
    if timer.stopped_at and not paused:
        resume(timer)
    if routine.paused != paused:
        routine.paused = paused
        routine.save(update_fields=["paused"])


def pass_over_missed() -> None:
    """Skips the times that are overdue after a restore. They may well have run since the backup was made."""
    now = timezone.now()
    for timer in Timer.objects.filter(due_at__lte=now).select_related("routine"):
        plan(timer, now).save()
