from django.apps import AppConfig


class CallsConfig(AppConfig):
    name = "chatapp.calls"

    def ready(self) -> None:
        from chatapp.calls import recovery  # noqa: F401  (connects its receiver)
        from chatapp.calls.notices import triggers  # noqa: F401  (likewise)
