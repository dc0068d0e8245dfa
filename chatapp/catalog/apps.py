from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CatalogConfig(AppConfig):
    name = "chatapp.catalog"
    verbose_name = _("Models and tools")

    def ready(self) -> None:
        from chatapp.catalog import links, toolsets  # noqa: F401  (connects their receivers)
