"""What the pages say of a routine: its state, its next times and its recent runs."""

from datetime import datetime
from itertools import chain, islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.utils.translation import gettext as _

from chatapp.common.phrases import say
from chatapp.routines.models import Routine, Run, Timer
from chatapp.routines.schedules import due_times, in_words
from chatapp.routines.timers import lacks_assistant

NEXT_TIMES, RECENT_RUNS = 3, 10


class Overview(NamedTuple):
    routine: Routine

    @property
    def schedule(self) -> str:
        return in_words(self.routine.schedule, self.routine.time_zone)

    @property
    def next_times(self) -> list[str]:
        """The routine's next due times, in its own zone."""
        routine, first = self.routine, self.routine.timer.due_at
        times = chain([first], due_times(routine.schedule, routine.time_zone, first)) if first else ()
        return [local(at, routine) for at in islice(times, NEXT_TIMES)]

    @property
    def is_off(self) -> bool:
        return self.routine.paused or self.routine.timer.stopped_at is not None

    @property
    def waits_for_admin(self) -> bool:
        """Whether it is off, and neither its user nor its approvers can resume it."""
        return not self.routine.is_personal and (self.routine.paused or lacks_assistant(self.routine.timer))

    @property
    def state(self) -> str:
        return state_of(self.routine.timer)

    @property
    def runs(self) -> list[Run]:
        runs = self.routine.runs.filter(conversation__user=self.routine.user_id)
        return list(runs.select_related("asked_by", "turn", "conversation").order_by("-started_at")[:RECENT_RUNS])


def local(at: datetime, routine: Routine) -> str:
    return f"{at.astimezone(ZoneInfo(routine.time_zone)):%Y-%m-%d %H:%M}"


def state_of(timer: Timer) -> str:
    if timer.stopped_at:
        return _("This routine has been stopped until someone resumes it. %(why)s") % {"why": say(timer.fault)}
    if timer.routine.paused:
        return _("This routine is paused.")
    return _("Its last run failed. %(why)s") % {"why": say(timer.fault)} if timer.failures else ""


def state_for_admin(timer: Timer) -> str:
    """Why a user's own routine fails is their business, like its prompt."""
    if not timer.routine.is_personal:
        return state_of(timer)
    if timer.stopped_at:
        return _("This routine has been stopped. Its user, who made it, can see why and resume it.")
    return _("This routine is paused.") if timer.routine.paused else ""
