"""The page of a tool's preview or undo: pick the other tool, match its arguments, try it, and save it."""

from copy import copy
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _

from agents import rules
from agents.previews import value_of
from agents.rules.links import MAX_FIELDS, InvalidLink, Link
from agents.tools.arguments import InvalidArguments, digest, parse_arguments
from chatapp.accounts.authentication import from_page
from chatapp.audit import chain
from chatapp.audit.versions import current_config
from chatapp.calls.display.editing import as_arguments
from chatapp.calls.previews import MAX_SECONDS
from chatapp.catalog import cached
from chatapp.catalog.links import fault_in, stored_tool
from chatapp.catalog.models import Tool
from chatapp.common.errors import TooMany
from chatapp.common.phrases import say
from chatapp.console.links import trials
from chatapp.console.links.forms import MatchForm, PickForm, ResultForm, ShowForm, example_arguments
from chatapp.console.links.overview import left_out, overview
from chatapp.console.links.paths import expressions_in
from chatapp.console.pages import page
from chatapp.permissions import coverage


class Editor:
    """The forms for one link to one other tool, and what has come of trying it."""

    def __init__(self, request: HttpRequest, tool: Tool, field: str, other: Tool) -> None:
        self.tool, self.field, self.other, self.user = tool, field, other, from_page(request).user
        data = request.POST if request.method == "POST" else None
        stored = link if (link := tool.link(field)) and link.tool == other.name else None
        self.own_call = None if data else trials.latest_own_call(self.user, tool)
        self.example = example_arguments(request, tool, self.own_call)
        self.result = ResultForm(data, self.own_call) if field == "undo" else None
        results = expressions_in(value_of(self.result.text)) if self.result and self.result.text else []
        self.match = MatchForm(data, tool, other, stored, results)
        self.show = ShowForm(data, stored.show if stored else ())
        earlier = trials.earlier_try(self.user, other, request.POST.get("call", ""))
        self.preview = trials.TriedPreview(earlier) if earlier else None
        self.undo: trials.TriedUndo | None = None
        self.failure = ""  # why the try came to nothing

    def draft(self) -> Tool | None:
        """A copy of the tool with the link as the forms have it, unchecked. None if they have errors."""
        if not (self.match.is_valid() and self.show.is_valid()):
            return None
        show = self.show.chosen() if self.field == "preview" else []
        link = {"tool": self.other.name, "arguments": self.match.arguments(), **({"show": show} if show else {})}
        setattr(draft := copy(self.tool), self.field, link)
        return draft

    def checked_draft(self) -> Tool | None:
        """The draft, or None if its link is unsound. The forms then show where."""
        if (draft := self.draft()) and (fault := fault_in(draft, self.field, stored_tool)):
            if fault.startswith("show: "):
                self.show.add_error(None, fault)
            else:
                self.match.add_fault(fault)
            return None
        return draft

    def try_it(self) -> None:
        draft = self.checked_draft()
        if draft and self.example.is_valid() and (not self.result or self.result.is_valid()):
            link = draft.link(self.field)
            assert link
            try:
                self.try_link(link)
            except (InvalidArguments, InvalidLink) as error:
                self.failure = _("%(cause)s Change the example, or the match.") % {"cause": say(error.phrase)}
            except TooMany as error:
                self.failure = str(error)

    def try_link(self, link: Link) -> None:
        arguments = parse_arguments(as_arguments(self.example.cleaned_data))
        if self.result:
            self.undo = trials.try_undo(link, self.other, arguments, self.result.text)
        else:
            self.preview = trials.TriedPreview(trials.take_preview(self.user, link, arguments))

    def context(self) -> dict[str, Any]:
        card, draft = None, self.draft()
        if self.preview:
            card = self.preview.card(self.show.chosen() if self.show.is_valid() else [])
            self.show.offer(self.preview.fields())
        return {
            "editor": self,
            "card": card,
            "is_unsaved": self.match.is_bound and not (draft and is_same(draft, self.tool, self.field)),
            "left_out": left_out(self.tool, self.field, self.other),
        }


def is_same(one: Tool, other: Tool, field: str) -> bool:
    """Whether their links mean the same. A file may spell out a key that the page leaves out when it is empty."""
    first, second = ({key: value for key, value in getattr(each, field).items() if value} for each in (one, other))
    return first == second


def edit_link(request: HttpRequest, pk: int, field: str) -> HttpResponse:
    if "save" in request.POST or "remove" in request.POST:
        with transaction.atomic():
            chain.lock()  # so that what is checked stays true until it is saved
            return respond(request, pk, field)
    return respond(request, pk, field)


def respond(request: HttpRequest, pk: int, field: str) -> HttpResponse:
    tool = get_object_or_404(Tool, pk=pk)
    seen = digest(getattr(tool, field))
    is_stale = bool(request.POST) and request.POST.get("seen") != seen
    if "remove" in request.POST:
        return remove(request, tool, field, is_stale=is_stale)
    pick = PickForm(request.GET, field, tool.link(field))
    editor = Editor(request, tool, field, other) if (other := pick.chosen()) else None
    if editor and not is_stale:
        if "save" in request.POST and (draft := editor.checked_draft()):
            draft.save()
            messages.success(request, _("The preview is saved.") if field == "preview" else _("The undo is saved."))
            return redirect("tool", pk)
        if "try" in request.POST:
            editor.try_it()
    title = _("Preview of %(tool)s") if field == "preview" else _("Undo of %(tool)s")
    config = current_config()
    reading = (
        coverage.rules_for(config, cached.tools(config).get(pk, tool)) if field == "preview" and tool.preview else []
    )
    return page(
        request,
        "link",
        title % {"tool": tool},
        tool=tool,
        link=overview(tool, field),
        rules=[rule for rule, fit in reading if rules.reads_preview(fit.source)],
        pick=pick,
        seen=seen,
        is_stale=is_stale,
        max_fields=MAX_FIELDS,
        max_seconds=MAX_SECONDS,
        **(editor.context() if editor else {}),
    )


def remove(request: HttpRequest, tool: Tool, field: str, *, is_stale: bool) -> HttpResponse:
    if is_stale and getattr(tool, field):
        messages.error(request, _("It has changed again. Look at it once more."))
        return redirect(f"tool_{field}", tool.pk)
    setattr(tool, field, {})
    tool.save()
    messages.success(request, _("The preview is removed.") if field == "preview" else _("The undo is removed."))
    return redirect("tool", tool.pk)
