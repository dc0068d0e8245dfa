"""Tools against groups, or against users, with each person's effective level."""

import re
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from agents.policy import Level
from agents.text import clean
from chatapp.accounts.models import Group, User
from chatapp.audit import chain
from chatapp.catalog.models import Tool
from chatapp.common.phrases import say
from chatapp.console.pages import page
from chatapp.console.permitting import hindrance
from chatapp.permissions.access import obstacle_to, verdicts_by_tool
from chatapp.permissions.models import LEVEL_NAMES, Permission
from chatapp.webforms.admin import guarded

ROWS, COLUMNS = 25, 6
CELL_NAME = re.compile(r"(\d{1,18})-(User|Group|NoneType)-(\d{1,18})")

Subject = User | Group | None


@dataclass(frozen=True)
class Cell:
    tool: Tool
    subject: Subject
    permission: Permission | None

    def __str__(self) -> str:
        return f"{self.tool} · " + str(self.subject or _("everyone"))

    @property
    def name(self) -> str:
        return f"{self.tool.pk}-{type(self.subject).__name__}-{self.subject.pk if self.subject else 0}"

    @property
    def value(self) -> str:
        if not self.permission:
            return ""
        return f"countersign:{self.permission.approvers_id}" if self.permission.approvers_id else self.permission.level

    def save(self, value: str) -> Permission | None:
        if not value:
            if self.permission:
                self.permission.delete()
            return None
        subject: dict[str, Any] = {"user" if isinstance(self.subject, User) else "group": self.subject}
        permission = self.permission or Permission(tool=self.tool, **subject)
        permission.level, _colon, approvers = value.partition(":")
        permission.approvers_id = int(approvers) if approvers else None
        if permission.expired:
            permission.expires = None  # or the new level would be over before it began
        permission.save()
        return permission


def cells_at(places: list[tuple[Tool, Subject]]) -> list[Cell]:
    found = Permission.objects.filter(tool__in={tool for tool, _subject in places}).select_related("user", "group")
    stored = {(each.tool_id, each.user or each.group): each for each in found}
    return [Cell(tool, subject, stored.get((tool.pk, subject))) for tool, subject in places]


def places_named(names: Iterable[str]) -> list[tuple[Tool, Subject] | None]:
    """None for a cell whose tool or subject has been deleted."""
    named = [(int(found[1]), found[2], int(found[3])) for name in names if (found := CELL_NAME.fullmatch(name))]
    tools, ids = Tool.objects.in_bulk({tool for tool, _kind, _pk in named}), {pk for _tool, _kind, pk in named}
    subjects: dict[str, Any] = {
        "User": User.objects.in_bulk(ids),
        "Group": Group.objects.in_bulk(ids),
        "NoneType": {0: None},
    }
    return [
        (tools[tool], subjects[kind][pk]) if tool in tools and pk in subjects[kind] else None
        for tool, kind, pk in named
    ]


@guarded
class GridForm(forms.Form):
    """It has the page's cells and, as hidden fields, the unsaved ones of other pages: see static/js/grid.js."""

    def __init__(self, shown: list[Cell], sent: QueryDict | None) -> None:
        self.independent_fields, places = True, places_named(sent or ())
        self.lost_cells = None in places
        self.cells = {cell.name: cell for cell in [*cells_at(list(filter(None, places))), *shown]}
        data = sent.copy() if sent else None
        signed = {
            f"countersign:{group.pk}": _("countersign: %(group)s") % {"group": group} for group in Group.objects.all()
        }
        choices = {
            "": "\N{EN DASH}",
            "allow": LEVEL_NAMES["allow"],
            "ask": LEVEL_NAMES["ask"],
            **signed,
            "deny": LEVEL_NAMES["deny"],
        }
        super().__init__(data)
        for name, cell in self.cells.items():
            attributes = {"aria-label": str(cell), "data-stored": cell.value}
            widget = forms.Select(attributes) if cell in shown else forms.HiddenInput(attributes)
            self.fields[name] = forms.ChoiceField(
                choices=choices, required=False, initial=cell.value, label=str(cell), widget=widget
            )
            if data is not None:
                data.setdefault(name, cell.value)  # the rows have shifted since the page was opened


def grid(request: HttpRequest) -> HttpResponse:
    query = {key: clean(request.GET.get(key, "")).strip() for key in ("by", "tool", "who")}
    by_user = query["by"] == "user"
    named: Any = (
        User.objects.filter(username__icontains=query["who"])
        if by_user
        else Group.objects.filter(name__icontains=query["who"])
    )
    columns = Paginator(named, COLUMNS).get_page(request.GET.get("columns"))
    found = Tool.objects.filter(name__icontains=query["tool"]).select_related("toolset")
    tools = Paginator(found, ROWS).get_page(request.GET.get("page"))
    subjects: list[Subject] = [*columns] if by_user else [None, *columns]
    places = [(tool, subject) for tool in tools for subject in subjects]
    with transaction.atomic() if request.POST else nullcontext():
        if request.POST:
            chain.lock()  # no permission changes between the check and the save
        form = GridForm(cells := cells_at(places), request.POST or None)
        if form.is_valid():
            save(request, form)
            request.session["grid saved"] = True
            return redirect(request.get_full_path())
    verdicts = {user: verdicts_by_tool(user) for user in subjects if isinstance(user, User)}

    def shown(cell: Cell) -> dict[str, Any]:
        if not isinstance(cell.subject, User):
            return {"cell": cell, "field": form[cell.name]}
        verdict = verdicts[cell.subject][cell.tool.pk]
        obstacle = obstacle_to(cell.subject, cell.tool) if verdict.level is Level.DENY else None
        return {
            "cell": cell,
            "field": form[cell.name],
            "level": verdict.level,
            "reason": say(obstacle or verdict.reason),
        }

    rows = [(tool, [shown(cell) for cell in cells if cell.tool == tool]) for tool in tools]
    context = {"query": query, "tools": tools, "columns": columns, "subjects": subjects, "form": form}
    answered = form.is_bound or request.session.pop("grid saved", False)
    return page(request, "grid", _("Permission grid"), rows=rows, answered=answered, **context)


def save(request: HttpRequest, form: GridForm) -> None:
    saved = [form.cells[name].save(form.cleaned_data[name]) for name in form.changed_data]
    messages.success(request, _("Permissions changed: %(count)s.") % {"count": len(saved)})
    for words in dict.fromkeys(hindrance(permission) for permission in saved if permission):
        messages.warning(request, words)  # an empty one is dropped
    if form.lost_cells:
        messages.error(request, _("Some cells were not saved, since their tools or people have been deleted."))
