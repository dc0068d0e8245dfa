"""Which secrets a table needs. An export lists them, without their values, and `apply` names those that are missing."""

from collections.abc import Iterator

from django.db import models
from django.utils.translation import gettext as _

from agents.providers.facts import PRESETS
from chatapp.accounts.models import Group, IdentityProvider, User
from chatapp.catalog.models import Provider, Settings, Tool, Toolset
from chatapp.catalog.models.toolsets import Reading, SignIn
from chatapp.config import file
from chatapp.config.reading import place

# The key that gives each secret field, by model.
KEYS: dict[type[models.Model], dict[str, str]] = {
    Settings: {"smtp_password": "smtp_password_env"},
    Provider: {"api_key": "api_key_env"},
    Toolset: {"secret": "secret_env", "variables": "secret_variables_env"},
    Tool: {"headers": "secret_headers_env"},
    Group: {"webhook_url": "webhook_url_env", "webhook_secret": "webhook_secret_env"},
    IdentityProvider: {"client_secret": "client_secret_env"},
}


def stored_keys(row: models.Model) -> list[str]:
    """The keys that would give the row's secrets. A header's or a variable's is its table's key, a dot and its name."""
    keys = []
    for field, key in KEYS.get(type(row), {}).items():
        if isinstance(value := getattr(row, field), dict):
            keys += [f"{key}.{name}" for name in value]
        elif value:
            keys.append(key)
    return keys


def implied_keys(row: models.Model) -> list[str]:
    """What the row's other values suggest that it needs, for a file that does not say."""
    match row:
        case Provider() if PRESETS[row.preset].needs_key:
            return ["api_key_env"]
        case IdentityProvider():
            return ["client_secret_env"]
        case Settings() if row.smtp_url and row.smtp_options()["username"]:
            return ["smtp_password_env"]
        case Toolset() if row.sign_in == SignIn.SHARED:
            document_asks = Reading.objects.filter(toolset=row).exclude(credential="").exists()
            return ["secret_env"] if row.secret_header or document_asks else []
    return []


def missing(configuration: file.Configuration) -> Iterator[str]:
    """A sentence for each secret that one of the file's tables needs, and that is neither given nor stored."""
    if configuration.settings.model_fields_set & {"smtp_url", "needs_secrets"}:
        yield from missing_from(configuration.settings, Settings.objects.get(), "settings")
    for kind, rows, lookup in (
        ("providers", Provider.objects, "name"),
        ("toolsets", Toolset.objects, "name"),
        ("tools", Tool.objects, "name"),
        ("groups", Group.objects, "name__iexact"),
        ("identity_providers", IdentityProvider.objects, "name"),
    ):
        for name, table in getattr(configuration, kind).items():
            if table.needs_secrets or kind not in ("tools", "groups"):  # which imply none, and can be thousands
                yield from missing_from(table, rows.filter(**{lookup: name}).first(), kind, name)


def missing_from(table: file.TableWithSecrets, row: models.Model | None, *where: str) -> Iterator[str]:
    stored, implied = (stored_keys(row), implied_keys(row)) if row else ([], [])
    for needed in dict.fromkeys([*table.needs_secrets, *implied]):
        key, _dot, name = needed.partition(".")
        if needed in stored or is_settled(getattr(table, key), name):
            continue
        words = (
            _('%(place)s: a secret is missing. Add %(key)s = "VARIABLE", set that variable, and apply again.')
            if needed in table.needs_secrets
            else _('%(place)s: it has no secret. If it needs one, add %(key)s = "VARIABLE", and apply again.')
        )
        yield words % {"place": place(*where), "key": place(key, *filter(None, [name]))}


def is_settled(given: str | dict[str, str] | None, name: str) -> bool:
    """Whether the file gives the secret, or says with an empty value that there is to be none."""
    return name in given if given and isinstance(given, dict) else given is not None


def missing_password(configuration: file.Configuration) -> str | None:
    """An export has no passwords, and once there is an administrator, `serve` prints no link for making one."""
    if not (named := [name for name, table in configuration.users.items() if table.is_admin and table.is_active]):
        return None
    administrators = User.objects.filter(is_admin=True, is_active=True)
    if any(user.has_usable_password() or user.identity_set.exists() for user in administrators):
        return None
    words = _("%(place)s: no administrator has a password. Add password_env, or run the command changepassword.")
    return words % {"place": place("users", named[0])}
