from django.apps import AppConfig


class ConversationsConfig(AppConfig):
    name = "chatapp.conversations"

    def ready(self) -> None:
        from chatapp.calls import files
        from chatapp.conversations import outputs, search  # noqa: F401  (connects the search's receiver)

        files.storage.store, files.storage.read = outputs.store, outputs.read
