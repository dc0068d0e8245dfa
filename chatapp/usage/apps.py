from django.apps import AppConfig


class UsageConfig(AppConfig):
    name = "chatapp.usage"

    def ready(self) -> None:
        import chatapp.usage.sums  # noqa: F401  (connects its receivers)
