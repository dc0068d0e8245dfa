from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "chatapp.accounts"

    def ready(self) -> None:
        import chatapp.accounts.sign_in  # noqa: F401  (connects its receivers)
