"""The console's first page: what is set up, what is failing and what is held. And the switches."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from chatapp.audit import chain
from chatapp.calls.models import CallStatus, Notification, ToolCall
from chatapp.catalog.models import Reading, Settings, Tool, Toolset
from chatapp.catalog.models.providers import Failure
from chatapp.console.pages import go_back, page
from chatapp.console.policy import new_tools
from chatapp.console.routines.overview import state_for_admin
from chatapp.console.steps import steps
from chatapp.console.troubles import Line, configuration_troubles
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
        steps=steps(),
        push=push_state(),
        toolsets=Toolset.objects.annotate(size=Count("tool")).select_related("provider").order_by("name"),
        **new_tools.context(),
    )


def troubles() -> Iterator[Line]:
    since = timezone.now() - RECENT
    yield from configuration_troubles()
    stopped = Timer.objects.filter(
        Q(routine__is_personal=False) | Q(routine__user__is_active=True), stopped_at__isnull=False
    )
    for timer in stopped.select_related("routine")[:MAX_ROUTINES_NAMED]:
        yield Line(
            timer.routine.name, reverse("admin:routines_routine_change", args=[timer.pk]), state_for_admin(timer)
        )
    if (push := push_state()) and push.trouble:
        yield Line("SIEM", reverse("admin:catalog_settings_changelist"), push.trouble)
    yield from failed_notices()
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


def failed_notices() -> Iterator[Line]:
    """The groups whose latest notice by email or webhook was not delivered."""
    tried = Notification.objects.filter(group__isnull=False, attempts__gt=0)
    latest = tried.values("group", "channel").annotate(last=Max("pk")).values("last")
    for each in tried.filter(pk__in=latest).exclude(fault="").select_related("group"):
        if (group := each.group) and each.channel in group.channels:
            words = _("Its latest notice was not delivered: %(fault)s") % {"fault": f"{each.channel}: {each.fault}"}
            yield Line(group.name, reverse("admin:accounts_group_change", args=[group.pk]), words)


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
