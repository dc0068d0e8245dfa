"""Changes the secret key. At each moment, the key that opens the database is on the disk or in the operator's hands."""

from collections.abc import Callable
from pathlib import Path

from allauth.mfa.models import Authenticator
from cryptography.fernet import InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.db import transaction
from django.db.models import Model, TextField, Value
from django.db.models.functions import Cast
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp import environment
from chatapp.accounts import consents
from chatapp.audit import chain
from chatapp.audit.changes import COMMAND_LINE
from chatapp.audit.models import Head
from chatapp.common.secrets import SecretField, cipher, opens, wrapped_keys
from chatapp.operations.database import NEXT_KEY, migrate

KEY_FILE = settings.DATA_DIR / "secret_key"


def is_key_in_file() -> bool:
    return not environment.key_variable("COUNTERSIGN_SECRET_KEY")


def is_stored_under(key: str) -> bool:
    return all(opens(token, key) for token in wrapped_keys())


def rotate_variable(new: str) -> None:
    if not is_stored_under(new):
        migrate()
        reencrypt(new)


def rotate_file(new: str) -> Path:
    """Finishes a rotation that was cut short, if there is one. Gives the file in which the old key is kept."""
    if not (NEXT_KEY.exists() and is_stored_under(NEXT_KEY.read_text())):
        migrate()
        NEXT_KEY.unlink(missing_ok=True)
        environment.write_key(NEXT_KEY, new)
        reencrypt(new)
    kept = settings.DATA_DIR / f"secret_key.until-{timezone.now():%Y%m%d-%H%M%S}"
    environment.write_key(kept, settings.SECRET_KEY)
    NEXT_KEY.replace(KEY_FILE)
    return kept


@transaction.atomic
def reencrypt(new: str) -> None:
    """The record has a key of its own, which is only wrapped anew, so its public key stays."""
    ciphers = MultiFernet([cipher(new), cipher()])
    chain.record(COMMAND_LINE, "key.rotated", "secret key")
    rewrite_secrets(lambda token: ciphers.rotate(token).decode())
    Session.objects.all().delete()  # they are signed with the old key
    consents.stored().delete()  # and allauth ties each OAuth token to it


def rewrite_secrets(anew: Callable[[str], str]) -> None:
    """Whatever is stored through `encrypt` outside a SecretField needs a line here."""
    rewrite_column(Head, "wrapped_key", anew)
    for each in Authenticator.objects.all():
        each.data |= {key: anew(each.data[key]) for key in each.data.keys() & {"secret", "seed"}}
        each.save()
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, SecretField) and not model._meta.proxy:
                rewrite_column(model, field.name, anew)


def rewrite_column(model: type[Model], name: str, anew: Callable[[str], str]) -> None:
    """Rewrites a column of secrets as plain text, so that the field neither decrypts nor encrypts."""
    rows = model._base_manager
    for pk, token in list(rows.values_list("pk", Cast(name, TextField()))):
        try:
            if token:
                rows.filter(pk=pk).update(**{name: Value(anew(token), TextField())})
        except (InvalidToken, ValueError):
            words = _("The secret %(secret)s cannot be read. Nothing has changed.")
            raise CommandError(words % {"secret": f"{model._meta.db_table}.{name} ({pk})"}) from None
