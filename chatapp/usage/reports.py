"""The figures of the two dashboards, from the sums. Each figure has the address of its rows."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.db.models import F, FloatField, Q, QuerySet, Sum
from django.urls import reverse
from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.usage.charts import Column, Span, Table, table, timeline
from chatapp.usage.figures import dollars, duration, number, percent
from chatapp.usage.models import NONE, sums_of
from chatapp.usage.plots import Plot

Sums = Counter[str]
Groups = dict[Any, Sums]

SPENDING = ["cost", "unknown_costs", "input_tokens", "output_tokens", "requests"]
LONGEST_IN_DAYS = 92  # a longer period is drawn by the month


@dataclass(frozen=True)
class Scope:
    """What a report is of, and for whom."""

    rows: QuerySet[Any]  # of any day
    given: dict[str, Any]  # the filters, among them `since` and `until`
    groups: set[str]  # those that its reader may see
    for_reviewer: bool  # who may also read the calls behind a figure


@dataclass(frozen=True)
class Report:
    headline: Table
    timeline: Plot
    tables: list[Table] = field(default_factory=list)
    note: str = ""


def summed(scope: Scope, keys: list[Any], columns: list[str]) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
    sums = {f"sum_{name}": Sum(name, output_field=FloatField()) if name == "cost" else Sum(name) for name in columns}
    found = [row for part in parts(spans(scope)) for row in scope.rows.filter(part).values_list(*keys).annotate(**sums)]
    return [(row[: len(keys)], dict(zip(columns, row[len(keys) :], strict=True))) for row in found]


def parts(periods: list[Span]) -> list[Q]:
    """Whole months have sums of their own. Each part is one range of the index."""

    def between(first: Span, last: Span, *, monthly: bool = False) -> Q:
        return Q(monthly__in=[monthly], day__range=(first[0], last[1]))

    first, last = periods[0], periods[-1]
    if all(start == end for start, end in periods):
        return [between(first, last)]
    return [between(first, first), between(periods[1], periods[-2], monthly=True), between(last, last)]


def regrouped(found: list[tuple[tuple[Any, ...], dict[str, Any]]], key: Callable[..., Any]) -> Groups:
    groups = defaultdict[Any, Sums](Counter)
    for keys, sums in found:
        groups[key(*keys)].update(sums)
    return groups


def ratio(above: str, below: str) -> Callable[[Sums], float | None]:
    return lambda sums: sums[above] / sums[below] if sums[below] else None


def plain(name: str) -> Callable[[Sums], float | None]:
    return lambda sums: sums[name]


def tokens(sums: Sums) -> float:
    return sums["input_tokens"] + sums["output_tokens"]


def address(page: str, scope: Scope, **more: object) -> str:
    return f"{reverse(page)}?{urlencode({key: value for key, value in (scope.given | more).items() if value})}"


def spans(scope: Scope) -> list[Span]:
    first, last = scope.given["since"], scope.given["until"]
    days = [first + timedelta(count) for count in range((last - first).days + 1)]
    starts = days if len(days) <= LONGEST_IN_DAYS else [day for day in days if day.day == 1 or day == first]
    return list(zip(starts, [*(start - timedelta(1) for start in starts[1:]), last], strict=True))


def over_time(scope: Scope, found: Any, title: str, column: Column, kind: str) -> Plot:
    periods = spans(scope)
    span_of = {first + timedelta(n): (first, last) for first, last in periods for n in range((last - first).days + 1)}
    groups = regrouped(found, lambda day, name: (span_of[day], name))

    def link(span: Span, name: str) -> str:
        return address(f"{kind}-use", scope, since=span[0], until=span[1], **({kind: name} if name else {}))

    return timeline(title, periods, groups, column, link)


def models(scope: Scope) -> Report:
    found = summed(scope, ["day", "name"], sums_of(scope.rows.model))
    by_name, total = regrouped(found, lambda day, name: name), regrouped(found, lambda day, name: "")
    by_user, by_group = people(scope)
    cost = Column(_("Cost"), plain("cost"), dollars, bar=True, missing="unknown_costs")
    volume = Column(_("Tokens"), tokens, number, bar=True)
    priced = any(sums["cost"] for sums in by_name.values())
    spending = [cost, volume] if priced else [volume, cost]
    if any(sums["unknown_costs"] for sums in by_name.values()):
        spending.append(Column(_("Requests of unknown cost"), plain("unknown_costs"), number))
    counts = [Column(_("Turns"), plain("turns"), number), Column(_("Requests"), plain("requests"), number)]
    side_by_side = [
        counts[0],
        Column(_("Cost per turn"), ratio("cost", "turns"), dollars, bar=True, missing="unknown_costs"),
        Column(_("Input from cache"), ratio("cached_tokens", "input_tokens"), percent, bar=True),
        Column(_("Output that is reasoning"), ratio("reasoning_tokens", "output_tokens"), percent, bar=True),
        Column(_("Mean time to first token"), ratio("first_token_ms", "timed"), duration, bar=True),
        Column(_("Mean time of a response"), ratio("duration_ms", "timed"), duration, bar=True),
    ]

    def rows_by(key: str) -> Callable[[str, Column], str]:
        return lambda name, column: address("model-use", scope, **({key: name} if name else {}))

    chatting: Groups = {name: sums for name, sums in by_name.items() if sums["turns"]}
    groups = table(_("By group"), _("Group"), spending, by_group, rows_by("group"), {NONE: _("(no group)")})
    if sum(sums["requests"] for sums in by_group.values()) > sum(sums["requests"] for sums in by_user.values()):
        groups = groups._replace(note=_("Someone who is in several groups counts in each, so these add up to more."))
    return Report(
        table("", "", [*spending, *counts], total, rows_by("model")),
        over_time(scope, found, _("Cost over time") if priced else _("Tokens over time"), spending[0], "model"),
        [
            table(_("By model"), _("Model"), spending, by_name, rows_by("model")),
            table(_("Models side by side"), _("Model"), side_by_side, chatting, rows_by("model")),
            groups,
            table(_("By user"), _("User"), spending, by_user, rows_by("user")),
        ],
    )


def people(scope: Scope) -> tuple[Groups, Groups]:
    """A group has the sums of those who are in it now, so one person can count in several. The rest are under NONE."""
    # The sum keeps SQLite from reading the rows in the order of their users, which takes twice as long.
    by_id = regrouped(summed(scope, [F("user_id") + 0], SPENDING), lambda user: user)
    by_user: Groups = {}
    by_group, visible = defaultdict[str, Sums](Counter), scope.groups
    for pk, name, group in User.objects.filter(pk__in=by_id).values_list("pk", "username", "groups__name"):
        by_user[name] = by_id[pk]
        if group is None:
            by_group[NONE].update(by_id[pk])
        elif group in visible and scope.given.get("group", group) == group:
            by_group[group].update(by_id[pk])
    return by_user, by_group


def tools(scope: Scope) -> Report:
    found = summed(scope, ["day", "name"], sums_of(scope.rows.model))
    by_name, total = regrouped(found, lambda day, name: name or NONE), regrouped(found, lambda day, name: "")
    calls = Column(_("Calls"), plain("calls"), number, bar=True)
    outcomes = {
        "denied": _("Denied"),
        "blocked": _("Blocked"),
        "invalid": _("Invalid"),
        "failed": _("Failed"),
        "unknown": _("Unknown"),
    }
    counts = {name: Column(label, plain(name), number, narrows={"outcome": name}) for name, label in outcomes.items()}
    own, signed = {"stage": "user"}, {"stage": "countersign"}
    waiting = [
        Column(_("Decisions by their user"), plain("approvals"), number, narrows=own),
        Column(_("Mean wait for the user"), ratio("approval_ms", "approvals"), duration, bar=True, narrows=own),
        Column(_("Decisions by countersigners"), plain("signatures"), number, narrows=signed),
        Column(
            _("Mean wait for a countersigner"), ratio("signature_ms", "signatures"), duration, bar=True, narrows=signed
        ),
    ]
    failing = [
        Column(
            _("Failed or unknown, of those that ran"),
            lambda sums: (sums["failed"] + sums["unknown"]) / sums["ran"],
            percent,
            bar=True,
            narrows={"outcome": "failed_or_unknown"},
        ),
        Column(_("Ran"), plain("ran"), number, narrows={"outcome": "ran"}),
        counts["failed"],
        counts["unknown"],
        Column(_("Mean time"), ratio("run_ms", "ran"), duration, bar=True, narrows={"outcome": "ran"}),
    ]
    previews = [
        Column(_("Previews"), plain("previews"), number, bar=True, narrows={"kind": "preview"}),
        Column(
            _("Unsuccessful"),
            plain("unsuccessful_previews"),
            number,
            narrows={"kind": "preview", "outcome": "unsuccessful"},
        ),
    ]
    denial = Column(_("Share denied"), ratio("denied", "calls"), percent, bar=True, narrows={"outcome": "denied"})

    def rows(name: str, column: Column) -> str:
        """An administrator's rows are counts. A reviewer's are the calls."""
        tool = {"tool": name} if name else {}
        if scope.for_reviewer:
            return address("tool-calls", scope, utc=1, **tool, **column.narrows)
        return address("tool-use", scope, **tool)

    def those_with(*names: str) -> Groups:
        return {tool: sums for tool, sums in by_name.items() if any(sums[name] for name in names)}

    volume = [calls, denial, counts["denied"], counts["blocked"], counts["invalid"]]
    if those_with("client_calls"):
        volume.append(Column(_("From other clients"), plain("client_calls"), number, narrows={"kind": "client"}))
    previewing = table(_("Previews"), _("Tool"), previews, those_with("previews"), rows, {NONE: _("no such tool")})
    previewing = previewing._replace(note=_("These calls took the preview of another. They count in no other figure."))
    return Report(
        table(
            "", "", [calls, counts["denied"], counts["blocked"], counts["failed"], waiting[1], waiting[3]], total, rows
        ),
        over_time(scope, found, _("Calls over time"), calls, "tool"),
        [
            table(_("Failures and time"), _("Tool"), failing, those_with("ran"), rows),
            table(_("Volume and denials"), _("Tool"), volume, those_with("calls"), rows, {NONE: _("no such tool")}),
            table(_("Waiting for approval"), _("Tool"), waiting, those_with("approvals", "signatures"), rows),
            *([previewing] if those_with("previews") else []),
        ],
        _("These sums still count calls that have been purged or erased. The lists behind them do not.")
        if scope.for_reviewer and Entry.objects.filter(action="retention.purged").exists()
        else "",
    )
