from django.apps import AppConfig


class SiemConfig(AppConfig):
    name = "chatapp.siem"

    def ready(self) -> None:
        import chatapp.siem.receivers  # noqa: F401  (connects its receivers)
