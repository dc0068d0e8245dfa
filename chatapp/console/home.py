"""The console's first page: what is set up, what is failing and what is held. And the switches."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents.policy import Level
from chatapp.accounts.models import User
from chatapp.audit import chain
from chatapp.audit.versions import current_config
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.catalog import cached
from chatapp.catalog.models import Model, Reading, Settings, Tool, Toolset
from chatapp.catalog.models.providers import Failure
from chatapp.console.pages import go_back, page
from chatapp.console.policy import new_tools
from chatapp.console.routines.overview import state_for_admin
from chatapp.console.troubles import Line, configuration_troubles
from chatapp.permissions.models import Rule, unexpired
from chatapp.routines.models import Timer
from chatapp.siem.state import push_state

MAX_ROUTINES_NAMED = 20  # of those that have been stopped. Their list can show all
RECENT = timedelta(hours=24)
OUTCOMES: dict[str, Any] = {
    "ran": Count("id"),
    "failed": Count("id", filter=Q(status__in=[CallStatus.FAILED, CallStatus.UNKNOWN])),
}


def home(request: HttpRequest) -> HttpResponse:
    return page(
        request,
        "home",
        _("Administration"),
        tools_enabled=Settings.objects.get().tools_enabled,
        troubles=list(troubles()),
        totals=totals(),
        toolsets=Toolset.objects.annotate(size=Count("tool")).select_related("provider").order_by("name"),
        **new_tools.context(),
    )


def troubles() -> Iterator[Line]:
    since = timezone.now() - RECENT
    if not Model.objects.exists():
        yield Line(_("Providers"), reverse("admin:catalog_provider_changelist"), _("No model is set up."))
    yield from configuration_troubles()
    stopped = Timer.objects.filter(
        Q(routine__is_personal=False) | Q(routine__user__is_active=True), stopped_at__isnull=False
    )
    for timer in stopped.select_related("routine")[:MAX_ROUTINES_NAMED]:
        yield Line(
            timer.routine.name, reverse("admin:routines_routine_change", args=[timer.pk]), state_for_admin(timer)
        )
    if (push := push_state()) and push.trouble:
        yield siem_line(push.trouble)
    for reading in Reading.objects.exclude(fault="").filter(toolset__enabled=True).select_related("toolset"):
        yield Line(reading.toolset.name, reverse("toolset", args=[reading.pk]), reading.fault)
    for pk, name in Tool.objects.exclude(held="").values_list("pk", "name"):
        yield Line(name, reverse("tool", args=[pk]), _("It has changed at its source, and is held."))
    calls = ToolCall.objects.filter(tool__in=Tool.objects.all(), started_at__gt=since).order_by()
    row: Any
    for row in calls.values("tool", "tool__name").annotate(**OUTCOMES):
        if row["ran"] <= 2 * row["failed"]:
            words = _("Calls that failed in the last 24 hours: %(failed)s of %(ran)s.") % row
            yield Line(row["tool__name"], reverse("tool", args=[row["tool"]]), words)
    for pk, name in (
        Failure.objects.filter(at__gt=since).values_list("provider", "provider__name").order_by().distinct()
    ):
        link = reverse("admin:catalog_provider_change", args=[pk])
        yield Line(name, link, _("A request to this provider has failed in the last 24 hours."))


def siem_line(words: str) -> Line:
    return Line("SIEM", reverse("admin:catalog_settings_changelist"), words)


def totals() -> list[Line]:
    given = set(unexpired().exclude(level=Level.DENY).values_list("tool", "toolset", "only"))
    unused = 0
    for tool in cached.tools(current_config()).values():
        kind = "reads" if tool.only_reads else "writes"
        unused += given.isdisjoint([(tool.pk, None, ""), (None, tool.toolset_id, ""), (None, tool.toolset_id, kind)])
    tools = {"all": Tool.objects.count(), "unused": unused}
    words = _("%(all)s, with %(unused)s that nobody may use") if tools["unused"] else "%(all)s"
    return [
        Line(_("Models"), reverse("admin:catalog_model_changelist"), str(Model.objects.count())),
        Line(_("Users"), reverse("admin:accounts_user_changelist"), str(User.objects.filter(is_active=True).count())),
        Line(_("Rules"), reverse("admin:permissions_rule_changelist"), str(Rule.objects.filter(enabled=True).count())),
        Line(_("Tools"), reverse("admin:catalog_tool_changelist"), words % tools),
        *([siem_line(_("Entries that wait: %(count)s") % {"count": push.backlog})] if (push := push_state()) else []),
    ]


@require_POST
@transaction.atomic
def switch(request: HttpRequest) -> HttpResponse:
    chain.lock()
    on = "on" in request.POST
    if "all" in request.POST:
        row = Settings.objects.get()
        row.tools_enabled = on
        row.save()
    for model in (Tool, Toolset):
        if (pk := request.POST.get(model.__name__.lower(), "")[:20]).isdecimal():
            chosen = get_object_or_404(model._default_manager.select_for_update(no_key=True), pk=pk)
            vars(chosen).update(enabled=on)
            chosen.save()
    return go_back(request)
