from django.apps import AppConfig


class ConversationsConfig(AppConfig):
    name = "chatapp.conversations"

    def ready(self) -> None:
        from chatapp.calls import intake
        from chatapp.calls.execution import files
        from chatapp.catalog.sources import openapi
        from chatapp.conversations import search  # noqa: F401  (connects the search's receiver)
        from chatapp.conversations.storage import outputs, sent_files

        files.storage.store, files.storage.read = outputs.store, outputs.read
        intake.file_lookup.files, openapi.uploads.read = sent_files.within_reach, sent_files.read
