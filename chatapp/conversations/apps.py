from django.apps import AppConfig


class ConversationsConfig(AppConfig):
    name = "chatapp.conversations"

    def ready(self) -> None:
        import chatapp.conversations.search  # noqa: F401  (connects its receiver)
