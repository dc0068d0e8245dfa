"""Schedules in cron's syntax: checking one, finding its due times, and putting it into words."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.dates import WEEKDAYS
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from agents.text import one_line
from chatapp.accounts.locale import zones

FIELDS = 5  # a sixth would be seconds, so the shortest interval is a minute
LAST_DAY = "L"
PLAIN = re.compile(r"(\d\d?) (\d\d?) (?:\* \* (\*|1-5|[0-7])|(\d\d?|L) \* \*)")


def check_schedule(schedule: str) -> None:
    if len(schedule.split()) != FIELDS:
        raise ValidationError(_("Give five fields: minute, hour, day of the month, month and day of the week."))
    try:
        first = next(CronSim(schedule, timezone.now()), None)
    except (CronSimError, ValueError) as error:  # the second for a number of thousands of digits
        raise ValidationError(fault_in_words(error)) from None
    if not first:
        raise ValidationError(_("This schedule is never due."))


def fault_in_words(error: Exception) -> str:
    """cronsim names the field at fault, in English."""
    faults = {
        "Bad minute": _("The first field is the minute, from 0 to 59."),
        "Bad hour": _("The second field is the hour, from 0 to 23."),
        "Bad day-of-month": _("The third field is a day that the month has, from 1 to 31, or L for its last."),
        "Bad month": _("The fourth field is the month, from 1 to 12."),
        "Bad day-of-week": _("The fifth field is the day of the week, from 0 to 7, where both are Sunday."),
    }
    return " ".join([_("This is no schedule in cron's syntax."), faults.get(str(error), "")]).strip()


def check_zone(name: str) -> None:
    if name not in zones():
        raise ValidationError(_("There is no time zone named “%(name)s”. Europe/Lisbon is one.") % {"name": name})


def due_times(schedule: str, zone: str, after: datetime) -> Iterator[datetime]:
    """A schedule's times after this one, in UTC, each later than the one before.

    As in Debian's cron, a fixed time of day is due once when the clocks change: at the end of a missing hour, and in
    the first of a doubled one. A schedule whose minute or hour begins with `*` goes by the time that passes.
    """
    for local in CronSim(schedule, after.astimezone(ZoneInfo(zone))) if schedule else ():
        if (at := local.astimezone(UTC)) > after:  # from within a doubled hour, cronsim also gives times of the first
            yield (after := at)


class Plain(NamedTuple):
    """A schedule that can be given without cron."""

    repeat: str  # daily, weekdays, weekly or monthly
    at: time
    weekday: int = 0  # Monday is 0
    day: str = "1"  # of the month

    @classmethod
    def of(cls, schedule: str) -> "Plain | None":
        """Reads a schedule that has been checked. None if it has no plain form."""
        if not (match := PLAIN.fullmatch(one_line(schedule))):
            return None
        minute, hour, weekday, day = match.groups()
        at = time(int(hour), int(minute))
        if day:
            return cls("monthly", at, day=day)
        if weekday.isdigit():
            return cls("weekly", at, weekday=(int(weekday) - 1) % 7)
        return cls("daily" if weekday == "*" else "weekdays", at)

    @property
    def schedule(self) -> str:
        days = {
            "daily": "* * *",
            "weekdays": "* * 1-5",
            "weekly": f"* * {self.weekday + 1}",
            "monthly": f"{self.day} * *",
        }
        return f"{self.at.minute} {self.at.hour} {days[self.repeat]}"


def in_words(schedule: str, zone: str) -> str:
    if not schedule:
        return _("Only on a request")
    if not (plain := Plain.of(schedule)):
        return f"{explained(schedule)} ({zone})"
    words = {
        "daily": _("Each day at %(time)s"),
        "weekdays": _("Monday to Friday at %(time)s"),
        "weekly": _("Each week, on %(weekday)s at %(time)s"),
        "monthly": _("On the last day of each month at %(time)s")
        if plain.day == LAST_DAY
        else _("On day %(day)s of each month at %(time)s"),
    }[plain.repeat]
    parts = {"time": f"{plain.at:%H:%M}", "weekday": WEEKDAYS[plain.weekday], "day": plain.day}
    return f"{words % parts} ({zone})"


def explained(schedule: str) -> str:
    """cronsim has only English. In other languages, each field is given under its name."""
    if (get_language() or "en").startswith("en"):
        return CronSim(schedule, timezone.now()).explain()
    words = _("As in cron: minute %(minute)s, hour %(hour)s, day %(day)s, month %(month)s, day of the week %(weekday)s")
    return words % dict(zip(("minute", "hour", "day", "month", "weekday"), schedule.split(), strict=True))
