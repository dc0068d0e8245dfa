"""Toolsets and their tools against groups, or against users, with each person's effective level."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from agents.policy import Level, permission_verdict
from agents.text import clean
from chatapp.accounts.models import Group, User
from chatapp.audit import chain
from chatapp.audit.versions import Config, current_config
from chatapp.catalog import cached
from chatapp.catalog.models import Tool, Toolset
from chatapp.common.phrases import say
from chatapp.console.pages import page
from chatapp.console.permissions.permitting import hindrance
from chatapp.permissions.access import grants_for, grants_of, obstacle_to, permissions_by_subject
from chatapp.permissions.models import LEVEL_NAMES, Permission
from chatapp.webforms.admin import guarded

ROWS, COLUMNS = 30, 6
CELL_NAME = re.compile(r"(?:(\d{1,18})|toolset(\d{1,18})(|reads|writes))-(User|Group|NoneType)-(\d{1,18})")

Subject = User | Group | None


@dataclass(frozen=True)
class Row:
    """A tool, or all of a toolset, its reads or its writes."""

    tool: Tool | None = None
    toolset: Toolset | None = None
    only: str = ""

    def __str__(self) -> str:
        return self.tool.name if self.tool else Permission(toolset=self.toolset, only=self.only).coverage

    @property
    def key(self) -> tuple[int | None, int | None, str]:
        return self.tool.pk if self.tool else None, self.toolset.pk if self.toolset else None, self.only


@dataclass(frozen=True)
class Cell:
    row: Row
    subject: Subject
    permission: Permission | None

    def __str__(self) -> str:
        subject = self.subject or _("everyone")
        return f"{self.row} · {subject}"

    @property
    def name(self) -> str:
        tool_id, toolset_id, only = self.row.key
        row = tool_id or f"toolset{toolset_id}{only}"
        return f"{row}-{type(self.subject).__name__}-{self.subject.pk if self.subject else 0}"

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
        permission = self.permission or Permission(**vars(self.row), **subject)
        permission.level, _colon, approvers = value.partition(":")
        permission.approvers_id = int(approvers) if approvers else None
        if permission.expired:
            permission.expires = None  # or the new level would be over before it began
        permission.save()
        return permission


def cells_at(places: list[tuple[Row, Subject]]) -> list[Cell]:
    rows, subjects = {row for row, _subject in places}, {subject for _row, subject in places}
    found = Permission.objects.filter(
        Q(tool__in={row.tool for row in rows} - {None}) | Q(toolset__in={row.toolset for row in rows} - {None}),
        Q(user__in=[each for each in subjects if isinstance(each, User)])
        | Q(group__in=[each for each in subjects if isinstance(each, Group)])
        | Q(user=None, group=None),
    ).select_related("user", "group")
    stored = {((each.tool_id, each.toolset_id, each.only), each.user or each.group): each for each in found}
    return [Cell(row, subject, stored.get((row.key, subject))) for row, subject in places]


def places_named(names: Iterable[str]) -> list[tuple[Row, Subject] | None]:
    """None for a cell whose tool, toolset or subject has been deleted."""
    named = [found.groups("0") for name in names if (found := CELL_NAME.fullmatch(name))]
    tools, toolsets = Tool.objects.in_bulk({int(each[0]) for each in named}), Toolset.objects.in_bulk()
    ids = {int(each[-1]) for each in named}
    subjects: dict[str, Any] = {
        "User": User.objects.in_bulk(ids),
        "Group": Group.objects.in_bulk(ids),
        "NoneType": {0: None},
    }
    places = list[tuple[Row, Subject] | None]()
    for tool_id, toolset_id, only, kind, pk in named:
        tool, toolset = tools.get(int(tool_id)), toolsets.get(int(toolset_id))
        row = Row(tool) if tool else Row(None, toolset, only) if toolset else None
        places.append((row, subjects[kind][int(pk)]) if row and int(pk) in subjects[kind] else None)
    return places


class LevelField(forms.ChoiceField):
    """Its menu lacks the signing groups but its own. The page has those once, and its script adds them to each."""

    def __init__(self, choices: dict[str, Any], offered: set[str], **options: Any) -> None:
        super().__init__(choices=[(value, choices[value]) for value in choices if value in offered], **options)
        self.valid = choices

    def valid_value(self, value: str) -> bool:
        return value in self.valid


@guarded
class GridForm(forms.Form):
    """It has the page's cells and, as hidden fields, the unsaved ones of other pages: see static/js/grid.js."""

    def __init__(self, shown: list[Cell], sent: QueryDict | None) -> None:
        self.independent_fields, places = True, places_named(sent or ())
        self.lost_cells = None in places
        self.cells = {cell.name: cell for cell in [*cells_at(list(filter(None, places))), *shown]}
        data = sent.copy() if sent else None
        self.signed = {
            f"countersign:{group.pk}": _("countersign: %(group)s") % {"group": group} for group in Group.objects.all()
        }
        choices = {
            "": "\N{EN DASH}",
            "allow": LEVEL_NAMES["allow"],
            "ask": LEVEL_NAMES["ask"],
            **self.signed,
            "deny": LEVEL_NAMES["deny"],
        }
        super().__init__(data)
        names = {cell.name for cell in shown}
        for name, cell in self.cells.items():
            attributes = {"aria-label": str(cell), "data-stored": cell.value}
            widget = forms.Select(attributes) if name in names else forms.HiddenInput(attributes)
            offered = {"", "allow", "ask", "deny", cell.value, sent.get(name, "") if sent else ""}
            self.fields[name] = LevelField(
                choices, offered, required=False, initial=cell.value, label=str(cell), widget=widget
            )
            if data is not None:
                data.setdefault(name, cell.value)  # the rows have shifted since the page was opened


class Folds:
    """The grid's rows: each toolset's three, then its tools if it is unfolded, and last the tools that have none."""

    def __init__(self, config: Config, text: str, opened: str | None) -> None:
        """`opened` has the ids of the toolsets that are unfolded. With None, all are if they fit a page or a filter."""
        self.tools = defaultdict[int | None, list[Tool]](list)
        for tool in cached.tools(config).values():
            if text.casefold() in tool.name.casefold():
                self.tools[tool.toolset_id].append(tool)
        every = Toolset.objects.order_by("name")
        self.toolsets = [each for each in every if each.pk in self.tools or text.casefold() in each.name.casefold()]
        self.opened = {each.pk for each in self.toolsets}
        if opened is not None:
            self.opened = {pk for pk in self.opened if str(pk) in opened.split(".")}
        elif not text and len(self.rows()) > ROWS:
            self.opened = set()

    def rows(self) -> list[Row]:
        rows = list[Row]()
        for toolset in self.toolsets:
            rows += [Row(None, toolset, only) for only in ("", "reads", "writes")]
            rows += map(Row, self.tools[toolset.pk] if toolset.pk in self.opened else ())
        return rows + list(map(Row, self.tools[None]))

    def control(self, row: Row) -> dict[str, Any] | None:
        """What folds or unfolds a toolset, in its first row."""
        if not row.toolset or row.only:
            return None
        pk = row.toolset.pk
        toggled = ".".join(map(str, sorted(self.opened ^ {pk}))) or "0"
        return {"is_open": pk in self.opened, "toggled": toggled, "size": len(self.tools[pk])}


def grid(request: HttpRequest) -> HttpResponse:
    query = {key: clean(request.GET.get(key, "")).strip() for key in ("by", "tool", "who")}
    by_user = query["by"] == "user"
    named: Any = (
        User.objects.filter(username__icontains=query["who"])
        if by_user
        else Group.objects.filter(name__icontains=query["who"])
    )
    columns = Paginator(named, COLUMNS).get_page(request.GET.get("columns"))
    folds = Folds(config := current_config(), query["tool"], request.GET.get("open"))
    shown = Paginator(folds.rows(), ROWS).get_page(request.GET.get("page"))
    subjects: list[Subject] = [*columns] if by_user else [None, *columns]
    places = [(row, subject) for row in shown for subject in subjects]
    with transaction.atomic() if request.POST else nullcontext():
        if request.POST:
            chain.lock()  # no permission changes between the check and the save
        form = GridForm(cells := cells_at(places), request.POST or None)
        if form.is_valid():
            save(request, form)
            request.session["grid saved"] = True
            return redirect(request.get_full_path())
    notes = [{"cell": cell, "field": form[cell.name], **notes_on(config, cell)} for cell in cells]
    rows = [(row, folds.control(row), [each for each in notes if each["cell"].row is row]) for row in shown]
    context = {"query": query, "shown": shown, "columns": columns, "subjects": subjects, "form": form}
    answered = form.is_bound or request.session.pop("grid saved", False)
    return page(request, "grid", _("Permission grid"), rows=rows, answered=answered, **context)


def notes_on(config: Config, cell: Cell) -> dict[str, Any]:
    """What a tool inherits and what that comes to for a user, or how many of a toolset's tools have their own."""
    subject, tool = cell.subject, cell.row.tool
    ids = (subject.pk, None) if isinstance(subject, User) else (None, subject.pk if subject else None)
    if not tool:
        tools, given = cached.tools(config), permissions_by_subject(config).get(ids, [])
        own = (tools[each.tool_id] for each in given if each.tool_id in tools and not cell.row.only)
        return {"exceptions": sum(each.toolset == cell.row.toolset for each in own)}
    if not isinstance(subject, User):
        grants = grants_of(config, ids).get(tool.pk, ())
        return {"inherited": [(each.level, Row(None, tool.toolset, each.only)) for each in grants if each.toolset]}
    verdict = permission_verdict(grants_for(config, subject.pk).get(tool.pk, []))
    obstacle = obstacle_to(subject, tool) if verdict.level is Level.DENY else None
    return {"level": verdict.level, "reason": say(obstacle or verdict.reason)}


def save(request: HttpRequest, form: GridForm) -> None:
    saved = [form.cells[name].save(form.cleaned_data[name]) for name in form.changed_data]
    messages.success(request, _("Permissions changed: %(count)s.") % {"count": len(saved)})
    for words in dict.fromkeys(hindrance(permission) for permission in saved if permission):
        messages.warning(request, words)  # an empty one is dropped
    if form.lost_cells:
        messages.error(request, _("Some cells were not saved, since their tools or people have been deleted."))
