from django.apps import AppConfig


class CatalogConfig(AppConfig):
    name = "chatapp.catalog"

    def ready(self) -> None:
        from chatapp.catalog import links, toolsets  # noqa: F401  (connects their receivers)
