from django.apps import AppConfig


class RoutinesConfig(AppConfig):
    name = "chatapp.routines"

    def ready(self) -> None:
        from chatapp.calls.judging.deciders import routines
        from chatapp.routines import access, timers  # noqa: F401  (connects the timers' receivers)

        routines.terms, routines.runs_for_approver = access.terms, access.runs_for_approver
