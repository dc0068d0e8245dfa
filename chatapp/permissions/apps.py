from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class PermissionsConfig(AppConfig):
    name = "chatapp.permissions"
    verbose_name = _("Who may run what")

    def ready(self) -> None:
        from chatapp.permissions import lists, renames  # noqa: F401  (connects its receivers)
