from django.apps import AppConfig


class TurnsConfig(AppConfig):
    name = "chatapp.turns"

    def ready(self) -> None:
        from chatapp.calls.locking import callers
        from chatapp.calls.models import Origin
        from chatapp.turns import runner, steps  # noqa: F401  (connects the runner's receiver)

        callers[Origin.CHAT] = steps.open_as_caller
