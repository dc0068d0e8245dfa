"""Keeps the lists that rules name true: a rule follows one that is renamed, and one that a rule names stays."""

from collections.abc import Iterable
from typing import Any

from django.db.models import ProtectedError
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from agents import rules
from chatapp.audit.changes import deleting
from chatapp.audit.changesets import Changeset, saving
from chatapp.permissions.models import NamedList, Rule


def rules_reading(name: str, among: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in among if name in rule.list_names]


@receiver(saving, sender=NamedList)
def follow_list(row: NamedList, before: NamedList | None, changeset: Changeset, **_: Any) -> None:
    if before and before.name != row.name:
        for rule in rules_reading(before.name, changeset.rows(Rule)):
            changeset.save(rule, when=rules.with_list_renamed(rule.when, before.name, row.name))


@receiver(pre_delete, sender=NamedList)
def list_deleted(instance: NamedList, **_: Any) -> None:
    """Protects a list that a rule reads. A changeset is exempt, having checked its rules as they will be."""
    if deleting.get() is None and (reading := rules_reading(instance.name, Rule.objects.all())):
        raise ProtectedError(f"rules read the list {instance}", set(reading))
