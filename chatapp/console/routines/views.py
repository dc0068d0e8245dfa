"""A user's page of routines, and the buttons that run, pause, resume and delete one."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from chatapp.accounts.authentication import from_page
from chatapp.audit import chain
from chatapp.common.errors import Forbidden, Refusal
from chatapp.console.routines.forms import PersonalForm
from chatapp.console.routines.overview import Overview
from chatapp.db.transactions import writing
from chatapp.routines import runs, timers
from chatapp.routines.access import concerning
from chatapp.routines.models import Routine

PAGE = 20


@never_cache
@login_required
def listing(request: HttpRequest) -> HttpResponse:
    """The page of a user's routines. Those that have been stopped come first."""
    routines = concerning(request.user.pk).select_related("timer", "user", "assistant", "approvers")
    in_order = routines.order_by(F("timer__stopped_at").desc(nulls_last=True), "-is_personal", "name", "pk")
    page = Paginator(in_order, PAGE).get_page(request.GET.get("page"))
    return render(request, "settings_routines.html", {"page": page, "overviews": list(map(Overview, page))})


@never_cache
@login_required
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    user = from_page(request).user

    def own() -> Routine:
        new = Routine(user=user, is_personal=True)
        return new if pk is None else get_object_or_404(user.routines, pk=pk, is_personal=True)

    if request.method == "POST":
        with writing():
            chain.lock()  # so that two tabs cannot pass the limit, or take one name, together
            if (form := PersonalForm(request.POST, instance=own(), label_suffix="")).is_valid():
                messages.success(request, _("The routine “%(name)s” is saved.") % {"name": form.save()})
                return redirect("routines")
    else:
        form = PersonalForm(instance=own(), label_suffix="")
    return render(request, "settings_routine.html", {"form": form})


@require_POST
@login_required
def act(request: HttpRequest, pk: int) -> HttpResponse:
    """Handles a routine's buttons.

    Its user can run it. They and its approvers can resume one that has been stopped. The rest is its maker's.
    """
    routine, action = get_object_or_404(concerning(request.user.pk), pk=pk), request.POST.get("action", "")
    may_run = action == "run" and routine.user_id == request.user.pk
    with writing():
        chain.lock()
        may_resume = action == "resume" and not Overview(get_object_or_404(Routine, pk=pk)).waits_for_admin
        if not (routine.is_personal or may_run or may_resume):
            raise Forbidden(_("An administrator made this routine, and only they can do that."))
        if action == "delete":
            Routine.objects.filter(pk=pk).delete()
            messages.success(request, _("The routine “%(name)s” is deleted.") % {"name": routine})
        conversation = perform(request, routine, action)
    return redirect(f"/c/{conversation}" if conversation else "routines")


@require_POST
def act_as_admin(request: HttpRequest, pk: int) -> HttpResponse:
    routine, action = get_object_or_404(Routine, pk=pk), request.POST.get("action", "")
    if routine.is_personal and action != "pause":
        raise Forbidden(_("Its user made this routine, and only they can do that."))
    if perform(request, routine, action):
        messages.success(request, _("A run of “%(name)s” has started.") % {"name": routine})
    return redirect("admin:routines_routine_change", pk)


def perform(request: HttpRequest, routine: Routine, action: str) -> str:
    """Gives the id of the conversation that it has started, if any."""
    if action in ("pause", "resume"):
        timers.set_paused(routine.pk, paused=action == "pause")
        words = _("The routine “%(name)s” is paused.") if action == "pause" else _("The routine “%(name)s” is resumed.")
        messages.success(request, words % {"name": routine})
    elif action == "run":
        try:
            return str(runs.request_run(routine.pk, from_page(request).user))
        except Refusal as refusal:
            messages.error(request, str(refusal))
    return ""
