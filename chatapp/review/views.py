"""The review pages. Each form posts to its own page, which shows a refusal above what was typed."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any, cast
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django_stubs_ext import StrOrPromise

from chatapp.accounts.authentication import from_page
from chatapp.calls.models import Image, ToolCall
from chatapp.catalog.models import Settings
from chatapp.common.errors import Invalid, NotFound, Refusal
from chatapp.conversations.access import may_read_result
from chatapp.review import actions, attention, call_trees, submissions, transcripts
from chatapp.review.access import Viewer, check_job_rate, counter, reviewer, reviewer_or_404
from chatapp.review.lists.filters import FIRST_DAY, ModelUseFilters, ToolUseFilters, day
from chatapp.review.lists.kinds import LISTS
from chatapp.review.models import Hold
from chatapp.review.privacy import retention
from chatapp.review.templatetags.review import call_address
from chatapp.review.verification import transcript_checks
from chatapp.turns.prompting import requests
from chatapp.usage import reports

TABS: dict[str, dict[str, StrOrPromise]] = {
    "review": {
        "conversations": _("Conversations"),
        "tool-calls": _("Tool calls"),
        "attention": _("Needs attention"),
        "audit": _("Audit record"),
        "holds": _("Holds and data"),
        "siem": "SIEM",
    },
    "usage": {"model": _("Models"), "tool": _("Tools"), "model-use": _("Models by day"), "tool-use": _("Tools by day")},
}
ROUTES = {"conversations": "review", "model": "usage", "tool": "tool-usage"}
PERIODS, USUAL_PERIOD = (7, 30, 90, 365), 30  # in days
LONGEST_PERIOD = timedelta(days=3660)
HOLDS_A_PAGE = 100


def private(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    return never_cache(login_required(view))


def page(request: HttpRequest, viewer: Viewer, name: str, /, **context: Any) -> HttpResponse:
    """Its status is that of the context's `refusal`, or of the errors in its `form`."""
    tab, refusal, form = context.get("tab", name), context.get("refusal"), context.get("form")
    section = next(section for section, tabs in TABS.items() if tab in tabs)
    tabs = [(ROUTES.get(key, key), label, key == tab) for key, label in TABS[section].items()]
    status = refusal.status if refusal else Invalid.status if form and form.errors else 200
    context |= {"section": section, "tabs": tabs, "viewer": viewer}
    return render(request, f"review/{name}.html", context, status=status)


@private
def listing(request: HttpRequest, name: str) -> HttpResponse:
    kind, context = LISTS[name], dict[str, Any]()
    form = kind.form(kind.viewer(from_page(request)), request.GET)
    try:
        if form.is_valid():
            context["rows"], context["next"] = kind.page(form, request.GET.get("cursor", ""), kind.shown_order)
    except Invalid as error:
        form.add_error(None, str(error))
    return page(request, form.viewer, name, list=kind, form=form, query=form.export_query, **context)


@private
def report(request: HttpRequest, name: str) -> HttpResponse:
    today = timezone.now().date()
    filters, make = (ModelUseFilters, reports.models) if name == "model" else (ToolUseFilters, reports.tools)
    form = filters(counter(from_page(request)), with_period(request.GET, today))
    if form.is_valid() and form.given["until"] - form.given["since"] > LONGEST_PERIOD:
        form.add_error("since", _("A period is at most ten years long."))
    found = None if form.errors else make(form.scope())
    periods = [(days, (today - timedelta(days - 1)).isoformat()) for days in PERIODS]
    return page(request, form.viewer, "report", tab=name, form=form, report=found, periods=periods)


def with_period(query: QueryDict, today: date) -> QueryDict:
    """Fills in a date that is missing: the period ends today, and is 30 days long."""
    since, until = (day_in(query.get(name, "")) for name in ("since", "until"))
    until = until or max(today, since or today)
    data = query.copy()
    data["until"] = query.get("until") or until.isoformat()
    data["since"] = query.get("since") or max(until - timedelta(USUAL_PERIOD - 1), FIRST_DAY).isoformat()
    return data


def day_in(text: str) -> date | None:
    try:
        return cast(date | None, day("").clean(text))
    except ValidationError:
        return None  # the form will say what is wrong with it


def submit(request: HttpRequest, viewer: Viewer, conversation_id: UUID | None = None) -> Refusal | None:
    """Does what a posted form asks, and has the next page say so. Gives why not, if it was refused."""
    if request.method == "POST":
        try:
            messages.success(request, submissions.perform(viewer, request.POST, conversation_id))
        except Refusal as refusal:
            return refusal
    return None


@private
def needs_attention(request: HttpRequest) -> HttpResponse:
    viewer = reviewer(from_page(request))
    if not (refusal := submit(request, viewer)) and request.method == "POST":
        return redirect(request.get_full_path())
    recent = urlencode({"flag": "unreviewed", "since": attention.first_day(), "utc": 1})
    return page(request, viewer, "attention", refusal=refusal, recent=recent, **attention.gather(viewer))


@private
def holds(request: HttpRequest) -> HttpResponse:
    viewer = reviewer(from_page(request))
    if not (refusal := submit(request, viewer)) and request.method == "POST":
        return redirect("holds")
    viewer.note("review.searched", "holds")
    days, hold_id = Settings.objects.get().retention_days, request.POST.get("hold") or request.GET.get("release", "")
    try:
        if hold_id.isdecimal():
            hold = actions.releasable(viewer, int(hold_id[:30]))
            to_purge = retention.preview(retention.freed_by(hold))
            return page(
                request, viewer, "release", tab="holds", refusal=refusal, hold=hold, to_purge=to_purge, days=days
            )
        if "export" in request.GET:
            user = submissions.person(viewer, request.GET["export"])
            check_job_rate(viewer.user)  # here, where the refusal can be shown above the form
            return redirect("api-1:export_user", user.username)
    except Refusal as error:
        refusal = error
    found = Hold.objects.filter(user__in=viewer.users).select_related("user", "placed_by")
    shown = Paginator(found.annotate(title=F("conversation__title")), HOLDS_A_PAGE).get_page(request.GET.get("page"))
    return page(request, viewer, "holds", refusal=refusal, page=shown, days=days)


@private
def transcript(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    viewer = reviewer_or_404(from_page(request))
    if not (refusal := submit(request, viewer, conversation_id)) and request.method == "POST":
        return redirect(request.get_full_path())
    if isinstance(refusal, NotFound):  # it may have been purged, while its reviewer was writing
        return page(request, viewer, "gone", tab="conversations", refusal=refusal)
    conversation, at = viewer.read(conversation_id), request.GET.get("at", "")
    holds = list(conversation.user.holds.filter(Q(conversation=None) | Q(conversation=conversation)))
    return page(
        request,
        viewer,
        "transcript",
        tab="conversations",
        refusal=refusal,
        conversation=conversation,
        at=at,
        summary=LISTS["conversations"].rows([conversation.id])[0],
        shares=conversation.shares.select_related("reader", "group"),
        holds=holds,
        has_own_hold=any(hold.conversation_id for hold in holds),
        **transcripts.transcript(conversation, request.GET.get("page"), at),
    )


@private
def one_call(request: HttpRequest, call_id: UUID) -> HttpResponse:
    """Leads to a call's place in its transcript. One that belongs to no conversation has this page.

    There, as in a transcript, a preview or an undo is shown under the call that it serves.
    """
    viewer = reviewer_or_404(from_page(request))
    if (call := viewer.call(call_id)).conversation_id:
        return redirect(call_address(call.id, call.conversation_id))
    if not (refusal := submit(request, viewer)) and request.method == "POST":
        return redirect(request.path)
    place = call_trees.place_of(ToolCall.objects.filter(user=viewer.read_call(call_id).user_id), str(call_id))
    if not (trees := call_trees.trees_of(ToolCall.objects.filter(pk=place.call_id if place else call_id))):
        raise NotFound  # it has just been purged
    shown = {"tree": trees[0], "at": str(call_id), "findings": transcript_checks.check_calls(call_trees.ids_in(trees))}
    return page(request, viewer, "lone-call", tab="tool-calls", refusal=refusal, **shown)


@private
def sent_request(request: HttpRequest, message_id: UUID) -> HttpResponse:
    response = (viewer := reviewer_or_404(from_page(request))).response(message_id)
    if not (ask := requests.rebuild(response)):
        raise NotFound
    return page(
        request,
        viewer,
        "request",
        tab="conversations",
        response=response,
        model=ask.model,
        sent=ask.request,
        tools=[(tool, json.dumps(tool.parameters, ensure_ascii=False, indent=2)) for tool in ask.request.tools],
        verified=ask.request.prefix == response.prefix,
    )


@private
def image(request: HttpRequest, pk: int) -> HttpResponse:
    """From a call's result, for whoever may read that, and for reviewers."""
    credential, found = from_page(request), get_object_or_404(Image.objects.select_related("call"), pk=pk)
    if not may_read_result(credential.user, found.call):
        reviewer_or_404(credential).read_call(found.call_id, "review.read_file", image=pk)
    return HttpResponse(bytes(found.data), found.media_type)
