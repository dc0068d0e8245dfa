"""The sums that rules read: what a tool's calls have come to within a window.

A window's sums are the difference of two stored running totals, however many calls lie between them. The sweep builds a
series backwards in time once a rule needs it. Until it has, the calls that the series lacks are read one by one, and if
they are too many for that, the tool's calls wait to be started.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from agents import rules
from agents.rules.totals import NOTHING, Sums, Whose, record_in, sums_of
from agents.tools.base import Arguments
from chatapp.audit import chain
from chatapp.audit.versions import Config, current_config, once_a_version
from chatapp.calls.models import CallStatus, RunningTotal, Series, Settlement, ToolCall
from chatapp.catalog import cached
from chatapp.catalog.models import Tool
from chatapp.db.queries import prepared, stored_form
from chatapp.db.rows import fields_named, insert_values, save_all
from chatapp.db.transactions import lock_numbers, writing
from chatapp.permissions import coverage

# A call counts if it took effect, or may have, and has not been undone.
COUNTED_STATUSES = [CallStatus.RUNNING, CallStatus.SUCCEEDED, CallStatus.UNKNOWN]
COUNTED = (Q(status__in=COUNTED_STATUSES) | Q(partial=True)) & ~Q(settlement=Settlement.NOT_DONE) & Q(undone=False)
EVERYONE = 0
TOTALS_LOCK = 1
CALLS_AT_ONCE = 2000  # about 50 ms of building a series
INSTANT = timedelta(microseconds=1)


class Started(NamedTuple):
    at: datetime
    user_id: int
    arguments: Arguments


def lock(tool_ids: Iterable[int | None]) -> None:
    """Locks these tools' totals until the transaction ends."""
    lock_numbers(TOTALS_LOCK, filter(None, tool_ids))


def counts(call: Mapping[str, Any]) -> bool:
    """`COUNTED`, for a call's columns in memory."""
    counted = call.get("status") in COUNTED_STATUSES or call.get("partial", False)
    return bool(counted) and call["settlement"] != Settlement.NOT_DONE and not call["undone"]


def started_calls(
    tool_id: int, after: datetime, until: datetime | None = None, owner: int = EVERYONE, most: int | None = None
) -> list[Started]:
    """The tool's calls that count towards totals and started in this period, the latest first."""
    calls = ToolCall.objects.filter(COUNTED, tool=tool_id, started_at__gt=after).order_by("-started_at")
    calls = calls.filter(Q(started_at__lte=until) if until else Q(), Q(user=owner) if owner else Q())
    rows = calls.values_list("started_at", "user", "arguments")[:most]
    return [Started(at, user_id, json.loads(arguments)) for at, user_id, arguments in rows if at]


# Reading


class Summed(NamedTuple):
    """What one series adds up."""

    tool_id: int
    path: str
    everyone: bool
    key: str = ""

    def owner_of(self, user_id: int, arguments: Arguments) -> int:
        """Whose sums in the series a call adds to: its record's, everyone's or its user's."""
        return record_in(arguments, self.key) if self.key else EVERYONE if self.everyone else user_id


def owner_for(whose: Whose, user_id: int) -> int:
    return whose.record if whose.key else EVERYONE if whose.everyone else user_id


def summed_by(series: Series) -> Summed:
    return Summed(series.tool_id, series.path, series.everyone, series.key)


class Totals:
    """Each total is read once. The calls that are about to start are added as they are judged."""

    def __init__(self, most: int | None = None) -> None:
        """`most` is how many calls may be read one by one. Past it, their tool is among the `incomplete`."""
        self.now, self.most, self.incomplete = timezone.now(), most, set[int]()
        self.known: dict[tuple[Summed, int, timedelta], Sums] = {}
        self.starting: list[tuple[int, int, Arguments]] = []
        self.starting_sums: dict[Summed, tuple[int, dict[int, Sums]]] = {}  # with how many of those they have seen

    def earlier(self, tool_id: int, user_id: int, path: str, window: timedelta, whose: Whose) -> Sums:
        summed = Summed(tool_id, path, whose.everyone, whose.key)
        owner = owner_for(whose, user_id)
        if (key := (summed, owner, window)) not in self.known:
            self.known[key] = self.stored(summed, owner, self.now - window)
        return self.known[key].plus(self.about_to_start(summed).get(owner, NOTHING))

    def add(self, tool_id: int, user_id: int, arguments: Arguments) -> None:
        self.starting.append((tool_id, user_id, arguments))

    def about_to_start(self, summed: Summed) -> dict[int, Sums]:
        """The sums of the calls that are about to start, by owner."""
        seen, sums = self.starting_sums.get(summed, (0, {}))
        for tool_id, user_id, arguments in self.starting[seen:]:
            if tool_id == summed.tool_id:
                owner = summed.owner_of(user_id, arguments)
                sums[owner] = sums.get(owner, NOTHING).plus(sums_of([arguments], summed.path))
        self.starting_sums[summed] = len(self.starting), sums
        return sums

    def stored(self, summed: Summed, owner: int, since: datetime) -> Sums:
        sums, covers_after = NOTHING, None
        if found := window_ends(*summed, owner, since):
            covers_after, *ends = found[0]
            for first, last in (ends[:2], ends[2:]):
                if first:
                    sums = sums.plus(Sums.parse(last)).minus(Sums.parse(first))
        if covers_after and covers_after <= since:
            return sums
        lacking = started_calls(summed.tool_id, since, covers_after, EVERYONE if summed.everyone else owner, self.most)
        if len(lacking) == self.most:
            self.incomplete.add(summed.tool_id)
        own = (call.arguments for call in lacking if summed.owner_of(call.user_id, call.arguments) == owner)
        return sums.plus(sums_of(own, summed.path))


@prepared
def window_ends(
    tool_id: int, path: str, everyone: bool, key: str, owner: int, since: datetime
) -> QuerySet[Series, Any]:
    """How far back the series goes, and the sums at each end of the window: of the starts, and of the corrections."""
    ends: list[Any] = []
    for correction in (False, True):
        rows = RunningTotal.objects.filter(
            series=OuterRef("pk"), owner=owner, correction__in=[correction], at__gt=since
        )
        ends += [rows.order_by("at", "id").values("before")[:1], rows.order_by("-at", "-id").values("after")[:1]]
    series = Series.objects.filter(tool=tool_id, path=path, everyone=everyone, key=key)
    return series.values_list("covers_after", *(Subquery(end) for end in ends))


# Writing


def recounted(calls: Iterable[ToolCall]) -> list[ToolCall]:
    """Those of these unsaved calls that have begun, or ceased, to count."""
    return [call for call in calls if call.tool_id and counts(vars(call)) != counts(call.as_saved)]


def enter(calls: list[ToolCall]) -> None:
    """Adds `recounted` calls to their tools' series, or takes them out. Call it under `lock`, before they are saved."""
    for series in series_of({call.tool_id for call in calls}) if calls else ():
        changes = defaultdict[tuple[int, bool, datetime], Sums](lambda: NOTHING)
        for call in calls:
            if call.tool_id == series.tool_id and call.started_at and call.started_at > series.covers_after:
                arguments, is_correction = json.loads(call.arguments), bool(call.as_saved.get("started_at"))
                key = (summed_by(series).owner_of(call.user_id, arguments), is_correction, call.started_at)
                own = sums_of([arguments], series.path)
                changes[key] = changes[key].plus(own) if counts(vars(call)) else changes[key].minus(own)
        for (owner, correction, at), change in changes.items():
            insert_row(RunningTotal(series=series, owner=owner, correction=correction, at=at), change)


def insert_row(row: RunningTotal, change: Sums) -> None:
    place = (row.series_id, row.owner, row.correction)
    later = rows_after(*place, row.at)
    row.before = later[0].before if later else next(iter(latest_sums(*place)), str(NOTHING))
    row.after = str(Sums.parse(row.before).plus(change))
    for each in later:
        each.before, each.after = (str(Sums.parse(sums).plus(change)) for sums in (each.before, each.after))
    save_all([row, *later])


@prepared
def series_of(tool_ids: set[int | None]) -> QuerySet[Series]:
    return Series.objects.filter(tool__in=tool_ids)


def rows_of(series_id: int, owner: int, correction: bool) -> QuerySet[RunningTotal]:
    return RunningTotal.objects.filter(series=series_id, owner=owner, correction=correction).order_by("at", "id")


@prepared
def rows_after(series_id: int, owner: int, correction: bool, at: datetime) -> QuerySet[RunningTotal]:
    return rows_of(series_id, owner, correction).filter(at__gt=at)


@prepared
def latest_sums(series_id: int, owner: int, correction: bool) -> QuerySet[RunningTotal, str]:
    return rows_of(series_id, owner, correction).reverse().values_list("after", flat=True)[:1]


@prepared
def earliest_sums(series_id: int, owner: int, correction: bool) -> QuerySet[RunningTotal, str]:
    return rows_of(series_id, owner, correction).values_list("before", flat=True)[:1]


# Keeping the series that the rules need


@once_a_version
def needed(config: Config) -> dict[Summed, timedelta]:
    """For each series, the longest window that a rule reads."""
    windows = defaultdict[Summed, timedelta](timedelta)
    counting = [rule for own in coverage.enabled_rules(config).values() for rule in own if rule.window]
    for tool in cached.tools(config).values() if counting else ():
        covering = [rule for rule in counting if rule.covers(tool)]
        for _rule, fit in coverage.fitted(covering, tool, coverage.lists(config)):
            for tally in () if fit.fault else rules.parse(fit.source).tallies:
                key = Summed(tool.pk, tally.argument or "", tally.everyone, tally.key)
                windows[key] = max(windows[key], tally.window)
    return dict(windows)


@once_a_version
def summed_tools(config: Config) -> set[int | None]:
    return {each.tool_id for each in needed(config)}


def build() -> bool:
    """Takes one series a step further back, and says whether there was one that needed it."""
    windows, now = needed(current_config()), timezone.now()
    stored = series_of({each.tool_id for each in windows}) if windows else []
    covered = {summed_by(each): each.covers_after for each in stored}
    for key, window in windows.items():
        if covered.get(key, now) > now - window:
            extend(key, now - window)
            return True
    return False


@writing()
def extend(summed: Summed, floor: datetime) -> None:
    tool_id = summed.tool_id
    lock([tool_id])
    calls = ToolCall.objects.filter(tool=tool_id)
    latest = calls.aggregate(latest=Max("started_at"))["latest"] or floor
    key = summed._asdict()
    series = Series.objects.filter(**key).first() or Series(**key, covers_after=latest)
    times = calls.filter(started_at__range=(floor, series.covers_after)).order_by("-started_at")
    last = times.values_list("started_at", flat=True)[CALLS_AT_ONCE:].first()
    reached = min(last - INSTANT if last else floor, series.covers_after)
    rows = rows_before(series, started_calls(tool_id, reached, series.covers_after))
    chain.lock()  # as whoever deletes the tool does
    if Tool.objects.filter(pk=tool_id).exists():
        series.covers_after = reached
        series.save()
        fields = fields_named(RunningTotal, "series", "correction", "owner", "at", "before", "after")
        insert_values(fields, [(series.pk, False, *row) for row in reversed(rows)])


def rows_before(series: Series, calls: list[Started]) -> list[tuple[int, object, str, str]]:
    """The owner, time and sums of a row for each of these calls, which go back in time from where the series ends.

    Making them as models would take half as long again, while the tool's calls wait.
    """
    summed, database, rows = summed_by(series), connections[DEFAULT_DB_ALIAS], []
    earliest: dict[int, tuple[Sums, str]] = {}
    for call in calls:
        if (owner := summed.owner_of(call.user_id, call.arguments)) not in earliest:
            stored = next(iter(earliest_sums(series.pk, owner, False)), str(NOTHING))
            earliest[owner] = Sums.parse(stored), stored
        sums, after = earliest[owner]
        sums = sums.minus(sums_of([call.arguments], summed.path))
        earliest[owner] = sums, (before := str(sums))
        rows.append((owner, stored_form(call.at, database), before, after))
    return rows


def drop_unneeded() -> None:
    """Deletes the rows that no rule looks back to, since they tell the amounts of calls that may be purged."""
    for series in Series.objects.all():
        window = needed(current_config()).get(summed_by(series))
        while drop_some(series, timezone.now() - window if window else None):
            pass


@writing()
def drop_some(series: Series, floor: datetime | None) -> bool:
    """The oldest go first, so that the series is whole after each step. Says whether there is more to do."""
    lock([series.tool_id])
    stored, rows = Series.objects.filter(pk=series.pk), RunningTotal.objects.filter(series=series)
    started = ToolCall.objects.filter(tool=series.tool_id, started_at__gt=Subquery(stored.values("covers_after")))
    step = started.order_by("started_at").values_list("started_at", flat=True)[10 * CALLS_AT_ONCE :].first()
    if not (reached := min(filter(None, [step, floor]), default=None)):
        stored.delete()
        return False
    rows.filter(at__lte=reached).delete()
    stored.filter(covers_after__lt=reached).update(covers_after=reached)
    return reached != floor
