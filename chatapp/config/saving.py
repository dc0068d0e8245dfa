"""Saves what a file says through the models' own checks, and names the key of whatever they refuse."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models
from django.utils.translation import gettext as _

from agents.text import name_key
from chatapp.accounts.models import Group
from chatapp.config.reading import ConfigurationError, place

M = TypeVar("M", bound=models.Model)

SECRETS = ("api_key", "secret_headers", "smtp_password", "webhook_url", "webhook_secret", "secret")
KEYS = {NON_FIELD_ERRORS: None, "answer_schema": "schema"} | {name: f"{name}_env" for name in SECRETS}  # by model field


@contextmanager
def at(*keys: str | int) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        lines = [
            f"{place(*keys, *filter(None, [KEYS.get(field, field)]))}: {' '.join(messages)}"
            for field, messages in faults.items()
        ]
        raise ConfigurationError("\n".join(lines)) from None


def assign(instance: M, values: dict[str, Any]) -> M:
    for name, value in values.items():
        setattr(instance, name, value)
    return instance


def save(instance: M, values: dict[str, Any]) -> M:
    assign(instance, values).full_clean()
    instance.save()
    return instance


def find(model: type[M], key: str, **lookup: str) -> M:
    if found := model._default_manager.filter(**lookup).first():
        return found
    values = {"kind": model._meta.verbose_name, "name": next(iter(lookup.values()))}
    raise ValidationError({key: _("There is no %(kind)s named “%(name)s”.") % values})


def variable(name: str, key: str) -> str:
    if value := os.environ.get(name, "").strip("\r\n"):
        return value
    # The name is repeated only if it looks like one, since people paste the secret itself here.
    if not (name.isidentifier() and name.isupper()):
        raise ValidationError({key: _("The environment variable that it names is not set, or is empty.")})
    raise ValidationError({key: _("The environment variable %(name)s is not set, or is empty.") % {"name": name}})


former_names: dict[str, dict[str, str]] = {}


def note_former_names(table: str, stored: dict[str, str], tables: dict[str, Any], key: str) -> None:
    """Keeps each former name that the file does not settle, with its owner's name."""
    declared = set(map(name_key, tables))
    given = {name: getattr(each, key) for name, each in tables.items() if key in each.model_fields_set}
    kept = {name: lines for name, lines in stored.items() if name_key(name) not in set(map(name_key, given))}
    former_names[table] = {
        name_key(line): name
        for name, lines in (kept | given).items()
        for line in lines.splitlines()
        if name_key(line) != name_key(name) and not (name in given and name_key(line) in declared)
    }


def refuse_former_name(table: str, name: str) -> None:
    """The file may mean its owner, or another."""
    if owner := former_names[table].get(name_key(name)):
        words = _("“%(name)s” is another name of the group “%(group)s”. Write that, or remove it from its other names.")
        if table == "users":
            words = _(
                "“%(name)s” is a former name of the user “%(user)s”. Write that, or remove it from their former_names."
            )
        raise ValidationError(words % {"name": name, "group": owner, "user": owner})


def group_named(name: str) -> Group:
    """It is made if it is new."""
    refuse_former_name("groups", name)
    if exact := Group.objects.filter(name=name.strip()).first():
        return exact
    for group in Group.objects.all():
        if name_key(group.name) == name_key(name):
            return group
    return save(Group(), {"name": name.strip()})


def secret_removed(*keys: str) -> str:
    words = _("%(place)s: its stored secret was removed. A new address needs it to be given again.")
    return words % {"place": place(*keys)}
