from django.apps import AppConfig


class TurnsConfig(AppConfig):
    name = "chatapp.turns"

    def ready(self) -> None:
        from agents.tools import sandbox
        from chatapp.calls.locking import callers
        from chatapp.calls.models import Origin
        from chatapp.catalog.sources.python import BUILT_INS
        from chatapp.turns import runner, steps  # noqa: F401  (connects the runner's receiver)
        from chatapp.turns.workspace import BranchOfCall

        callers[Origin.CHAT] = steps.open_as_caller
        BUILT_INS[sandbox.SPEC.name] = sandbox.Sandbox(BranchOfCall)
