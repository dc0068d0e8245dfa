from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class RoutinesConfig(AppConfig):
    name = "chatapp.routines"
    verbose_name = _("Routines")

    def ready(self) -> None:
        from chatapp.calls.judging.deciders import routines
        from chatapp.routines import access, timers  # noqa: F401  (connects the timers' receivers)

        routines.terms, routines.runs_for_approver = access.terms, access.runs_for_approver
