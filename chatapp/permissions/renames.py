"""Keeps the names in rules true: they follow a group or a user that is renamed, and a group that they name stays."""

from collections.abc import Iterable
from typing import Any

from django.db.models import ProtectedError
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from agents import rules
from agents.text import name_key
from chatapp.accounts.models import Group, User
from chatapp.audit.changesets import Changeset, saving
from chatapp.permissions.models import Rule


def rules_naming(field: str, name: str, among: Iterable[Rule] | None = None) -> list[Rule]:
    """Those that compare `user.groups` or `user.username` with this name."""
    among = Rule.objects.all() if among is None else among
    return [rule for rule in among if name_key(name) in map(name_key, rule.names(field))]


def follow(changeset: Changeset, field: str, old: str, new: str) -> None:
    for rule in rules_naming(field, old, changeset.rows(Rule)) if old != new else ():
        changeset.save(rule, when=rules.renamed(rule.when, field, old, new))


@receiver(saving, sender=Group)
def follow_group(row: Group, before: Group | None, changeset: Changeset, **_: Any) -> None:
    if before:
        follow(changeset, "groups", before.name, row.name)


@receiver(saving, sender=User)
def follow_user(row: User, before: User | None, changeset: Changeset, **_: Any) -> None:
    if before:
        follow(changeset, "username", before.username, row.username)


@receiver(pre_delete, sender=Group)
def group_deleted(instance: Group, **_: Any) -> None:
    if naming := rules_naming("groups", instance.name):
        raise ProtectedError(f"rules name the group {instance}", set(naming))
