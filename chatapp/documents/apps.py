from django.apps import AppConfig


class DocumentsConfig(AppConfig):
    name = "chatapp.documents"

    def ready(self) -> None:
        from chatapp.catalog.sources.documents import Documents
        from chatapp.catalog.sources.python import BUILT_INS
        from chatapp.documents import attachments, tools
        from chatapp.documents.indexing import schedule  # noqa: F401  (connects its receiver)

        Documents.tool_class = tools.ToolsetTool
        BUILT_INS.update(attachments.TOOLS)
