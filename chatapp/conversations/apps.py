from django.apps import AppConfig


class ConversationsConfig(AppConfig):
    name = "chatapp.conversations"

    def ready(self) -> None:
        from chatapp.calls import files, intake
        from chatapp.catalog.sources import openapi
        from chatapp.conversations import outputs, search, sent_files  # noqa: F401  (connects the search's receiver)

        files.storage.store, files.storage.read = outputs.store, outputs.read
        intake.reach.files, openapi.uploads.read = sent_files.within_reach, sent_files.read
