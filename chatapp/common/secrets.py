"""Encryption at rest, under the installation's secret key."""

from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, models
from django.utils.crypto import salted_hmac


def cipher(secret_key: str = "") -> Fernet:
    key = salted_hmac("countersign.secrets", "", secret=secret_key or settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(urlsafe_b64encode(key))


def encrypt(text: str) -> str:
    return cipher().encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return cipher().decrypt(token).decode()
    except InvalidToken:
        raise ImproperlyConfigured(
            "the secret key is not the one that this database was made with. "
            "Restore the data folder's secret_key file, or set COUNTERSIGN_SECRET_KEY."
        ) from None


def opens(token: str, secret_key: str = "") -> bool:
    try:
        cipher(secret_key).decrypt(token)
    except (InvalidToken, ValueError):
        return False
    return True


def wrapped_keys() -> list[str]:
    """The audit record's key, which shows what secret key the database has. In SQL, so any version of it will do."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT wrapped_key FROM audit_head")
        return [token for (token,) in cursor.fetchall()]


class StoredSecret(str):
    """A secret that was read from its row, and so was given for the address that the row had then."""


class SecretField(models.TextField[str, str]):
    """Plain in Python, encrypted in the database. The audit record notes only that it changed.

    `sent_to` names the attribute that holds the address where it goes. When a `@recorded` row is saved with another
    address, the secret is cleared, unless it has been assigned again. Of several names, the first that had a value
    counts. `pinned_to` names others, each of which clears it too when it had a value and gets another.
    """

    def __init__(
        self, *args: Any, sent_to: str | tuple[str, ...] = (), pinned_to: tuple[str, ...] = (), **kwargs: Any
    ) -> None:
        self.pinned_to = pinned_to
        self.sent_to = (sent_to,) if isinstance(sent_to, str) else sent_to
        kwargs["serialize"] = False  # `dumpdata` would print it
        super().__init__(*args, **kwargs)

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        return value and StoredSecret(decrypt(value))

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        """Checks that this node's key is still the installation's.

        A node that was cut off from the database during a rotation must not store a secret under the old key.
        """
        if value := super().pre_save(model_instance, add):
            for token in wrapped_keys():
                decrypt(token)
            setattr(model_instance, self.attname, StoredSecret(value))
        return value

    def get_prep_value(self, value: Any) -> str:
        return encrypt(value) if value else ""

    def has_moved(self, before: models.Model, row: models.Model) -> bool:
        address = next((name for name in self.sent_to if getattr(before, name)), self.sent_to[0])
        pins = [name for name in self.pinned_to if getattr(before, name)]
        return any(getattr(before, name) != getattr(row, name) for name in [address, *pins])


def clear_moved_secrets(before: models.Model, row: models.Model) -> None:
    """Each secret that has not been assigned stays as it was `before`, or is cleared if its address is another now."""
    for field in row._meta.concrete_fields:
        if isinstance(field, SecretField) and field.sent_to and isinstance(getattr(row, field.attname), StoredSecret):
            setattr(row, field.attname, "" if field.has_moved(before, row) else getattr(before, field.attname))
