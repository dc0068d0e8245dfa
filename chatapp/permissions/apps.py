from django.apps import AppConfig


class PermissionsConfig(AppConfig):
    name = "chatapp.permissions"

    def ready(self) -> None:
        from chatapp.permissions import lists, renames  # noqa: F401  (connects its receivers)
