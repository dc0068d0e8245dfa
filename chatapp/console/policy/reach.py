"""What covers a tool, and what a permission or a rule covers, as the console's pages say it."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Group
from chatapp.catalog.models import Tool, Toolset
from chatapp.permissions.models import Permission, unexpired

NAMED = 10  # in a message. The row's own page has them all.


def covering(tool: Tool) -> Q:
    """`Covering.covers`, as a filter for permissions or rules."""
    wide = Q(tool=None, only__in=["", "reads" if tool.only_reads else "writes"])
    return Q(tool=tool) | (wide & (Q(toolset=None) | Q(toolset=tool.toolset_id)))


def permissions_in_force(matching: Q) -> QuerySet[Permission]:
    return unexpired().filter(matching).select_related("tool", "toolset", "user", "group", "approvers").order_by("id")


def tools_of(permission: Permission) -> list[Tool]:
    if permission.tool:
        return [permission.tool]
    return list(
        filter(permission.covers_kind_of, Tool.objects.filter(toolset=permission.toolset).select_related("toolset"))
    )


def some_of(rows: Sequence[object]) -> str:
    """The names of the first few."""
    names = ", ".join(map(str, rows[:NAMED])) or gettext("none")
    if len(rows) <= NAMED:
        return names
    return gettext("%(names)s and %(count)s more") % {"names": names, "count": len(rows) - NAMED}


class MenuFilter(admin.SimpleListFilter):
    """A list's filter as a menu, since a link for each of a thousand choices would bury the other filters."""

    template = "admin/console/menu-filter.html"
    model: Any

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        return [(str(pk), name) for pk, name in self.model.objects.order_by("name").values_list("pk", "name")]

    def choices(self, changelist: Any) -> Any:
        """The list's other parameters, which the menu's form must keep."""
        return [(name, value) for name, value in changelist.params.items() if name != self.parameter_name]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (value := self.value()):
            return queryset
        row = self.model.objects.filter(pk=value).first() if value in dict(self.lookup_choices) else None
        return queryset.filter(self.matching(row)) if row else queryset.none()

    def matching(self, row: Any) -> Q:
        raise NotImplementedError


class CoversTool(MenuFilter):
    title, parameter_name, model = _("Covers the tool"), "covers", Tool

    def matching(self, row: Tool) -> Q:
        return covering(row)


class InToolset(MenuFilter):
    title, parameter_name, model = _("Covers tools of"), "within", Toolset

    def matching(self, row: Toolset) -> Q:
        return Q(toolset=row) | Q(tool__toolset=row) | Q(tool=None, toolset=None)


class ForGroup(MenuFilter):
    title, parameter_name, model = _("For the group"), "for", Group

    def matching(self, row: Group) -> Q:
        return Q(group=row)


class Breadth(admin.SimpleListFilter):
    title, parameter_name = _("what it covers"), "breadth"
    kinds = {
        "tool": (_("one tool"), ~Q(tool=None)),
        "toolset": (_("a whole toolset"), ~Q(toolset=None) & Q(only="")),
        "reads": (_("tools that only read"), Q(only="reads")),
        "writes": (_("tools that change data"), Q(only="writes")),
        "all": (_("every toolset"), Q(tool=None, toolset=None)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, Any]]:
        is_permission = model_admin.model is Permission
        return [(name, words) for name, (words, _q) in self.kinds.items() if not (is_permission and name == "all")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(self.kinds[value][1]) if (value := self.value() or "") in self.kinds else queryset
