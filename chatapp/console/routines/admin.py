from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from chatapp.common.widgets import TEXTS
from chatapp.console.routines.forms import AdminForm
from chatapp.console.routines.overview import Overview, local, state_for_admin
from chatapp.routines.access import concerning
from chatapp.routines.models import Routine
from chatapp.webforms.admin import GuardedAdmin


@admin.register(Routine)
class RoutineAdmin(GuardedAdmin[Routine]):
    """One that a user has made can be paused or deleted here, and neither read, changed nor run."""

    form = AdminForm
    formfield_overrides = TEXTS
    list_display = ["name", "user", "in_words", "next_time", "approvers", "state", "is_personal"]
    list_filter = ["paused", "is_personal", ("timer__stopped_at", admin.EmptyFieldListFilter)]
    search_fields = ["name", "user__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Routine]:
        return super().get_queryset(request).select_related("timer", "user", "approvers")

    def get_fields(self, request: HttpRequest, obj: Routine | None = None) -> Any:
        if obj and obj.is_personal:
            return ["name", "user", "is_personal"]
        return ["name", "user", "prompt", "assistant", "schedule", "time_zone", "approvers"]

    def has_change_permission(self, request: HttpRequest, obj: Routine | None = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and obj.is_personal)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """It shows the routine as it is stored, since a form with errors has changed the one in hand."""
        if (shown := context["original"]) and (routine := self.get_queryset(request).filter(pk=shown.pk).first()):
            may_read = concerning(request.user.pk).filter(pk=routine.pk).exists()
            context |= {"overview": Overview(routine), "state": state_for_admin(routine.timer), "may_read": may_read}
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("schedule"))
    def in_words(self, routine: Routine) -> str:
        return Overview(routine).schedule

    @admin.display(description=_("next run"), ordering="timer__due_at")
    def next_time(self, routine: Routine) -> str | None:
        return local(routine.timer.due_at, routine) if routine.timer.due_at else None

    @admin.display(description=_("state"))
    def state(self, routine: Routine) -> str:
        return state_for_admin(routine.timer)
