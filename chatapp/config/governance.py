"""The parts of a file that say who may run what: permissions, rules, budgets and the groups that sign."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.policy import Level
from chatapp.accounts.models import Group, User
from chatapp.catalog.models import Tool
from chatapp.config import file
from chatapp.config.saving import assign, at, find, group_named, refuse_former_name, save, variable
from chatapp.console.preview import preview
from chatapp.permissions.models import Budget, Permission, Rule


def subject_of(table: file.PermissionTable | file.BudgetTable) -> dict[str, Any]:
    refuse_former_name("users", table.user or "")
    return {
        "user": None if table.user is None else find(User, "user", username__iexact=table.user),
        "group": None if table.group is None else group_named(table.group),
    }


def approvers_of(table: file.PermissionTable | file.RuleTable) -> dict[str, Any]:
    """Another level has no use for the group that countersigned."""
    if table.approvers is not None:
        return {"approvers": group_named(table.approvers)}
    return {"approvers": None} if table.level not in ("", Level.COUNTERSIGN) else {}


def apply_permissions(tables: list[file.PermissionTable]) -> None:
    seen: dict[int, object] = {}
    for number, table in enumerate(tables):
        with at("permissions", number):
            subject = subject_of(table) | {"tool": find(Tool, "tool", name=table.tool)}
            permission = Permission.objects.filter(**subject).first() or Permission(**subject)
            save(permission, table.given("tool", "user", "group", "approvers") | approvers_of(table))
            if seen.setdefault(permission.pk, permission.grant()) != permission.grant():
                raise ValidationError(_("An earlier entry gives this tool and subject another level."))


def apply_rules(tables: list[file.RuleTable]) -> Iterator[str]:
    seen: set[int] = set()
    for number, table in enumerate(tables):
        with at("rules", number):
            key = {"tool": find(Tool, "tool", name=table.tool), "name": table.name}
            rule = Rule.objects.filter(**key).first() or Rule(**key)
            if rule.pk in seen:
                raise ValidationError(_("An earlier entry has this name and tool, and would be replaced."))
            assign(rule, table.given("tool", "approvers") | approvers_of(table)).full_clean()
            for name in rule.names("groups"):
                refuse_former_name("groups", name)
            for name in rule.names("username"):
                refuse_former_name("users", name)
            if (found := preview(rule)).changed:
                counts = {"rule": rule.name, "changed": len(found.changed), "calls": found.calls}
                yield _("The rule “%(rule)s” would have changed %(changed)s of the last %(calls)s calls.") % counts
            rule.save()
            seen.add(rule.pk)


def apply_budgets(tables: list[file.BudgetTable]) -> Iterator[str]:
    named, subjects = set(), []
    for number, table in enumerate(tables):
        with at("budgets", number):
            key = (subject := subject_of(table)) | {"period": table.period, "each": table.each}
            budget = assign(Budget.objects.filter(**key).first() or Budget(**key), table.given("user", "group"))
            if budget.dollars is not None or budget.tokens is not None or not table.given("user", "group", *key):
                named.add(save(budget, {}).pk)
            elif budget.pk:
                budget.delete()
            subjects.append(subject)
    for subject in subjects:
        for other in Budget.objects.filter(**subject).exclude(pk__in=named):
            named.add(other.pk)
            yield _("The budget “%(budget)s”, which this file does not name, holds too.") % {"budget": other}


def empty_groups(earlier: list[int]) -> Iterator[str]:
    """A misspelt name makes a new group, and a `deny` for it would then hold for nobody."""
    for group in Group.objects.exclude(pk__in=earlier).filter(members=None):
        yield _("The group “%(group)s” is new, and has no members.") % {"group": group}


def apply_group(name: str, table: file.GroupTable) -> None:
    with at("groups", name):
        group, url, secret = group_named(name), table.webhook_url_env, table.webhook_secret_env
        group.set_webhook(url and variable(url, "webhook_url"), secret and variable(secret, "webhook_secret"))
        save(group, table.given("webhook_url_env", "webhook_secret_env"))
