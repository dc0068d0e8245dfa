"""Keeps the names in rules true: they follow a group or a user that is renamed, and a group that they name stays."""

from typing import Any

from django.db.models import ProtectedError
from django.db.models.signals import pre_delete, pre_save
from django.dispatch import receiver

from agents import rules
from agents.text import name_key
from chatapp.accounts.models import Group, User
from chatapp.permissions.models import Rule


def rules_naming(field: str, name: str) -> list[Rule]:
    """Those that compare `user.groups` or `user.username` with this name."""
    return [rule for rule in Rule.objects.all() if name_key(name) in map(name_key, rule.names(field))]


def follow(field: str, old: str | None, new: str) -> None:
    for rule in rules_naming(field, old) if old and old != new else ():
        rule.when = rules.renamed(rule.when, field, old or "", new)
        rule.save()


@receiver(pre_save, sender=Group)
def group_saved(instance: Group, **_: Any) -> None:
    follow("groups", instance.stored_name(), instance.name)


@receiver(pre_save, sender=User)
def user_saved(instance: User, update_fields: frozenset[str] | None, **_: Any) -> None:
    if instance.pk and (update_fields is None or "username" in update_fields):
        stored = User.objects.filter(pk=instance.pk).values_list("username", flat=True).first()
        follow("username", stored, instance.username)


@receiver(pre_delete, sender=Group)
def group_deleted(instance: Group, **_: Any) -> None:
    if naming := rules_naming("groups", instance.name):
        raise ProtectedError(f"rules name the group {instance}", set(naming))
