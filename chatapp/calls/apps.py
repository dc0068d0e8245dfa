from django.apps import AppConfig


class CallsConfig(AppConfig):
    name = "chatapp.calls"

    def ready(self) -> None:
        from chatapp.calls import notices, recovery  # noqa: F401  (connects their receivers)
