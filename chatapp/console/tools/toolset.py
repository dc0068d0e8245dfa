"""A toolset's page: what its source offers, and ticking what to import, permit or mark as only reading."""

from collections.abc import Sequence
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Group
from chatapp.audit import chain
from chatapp.catalog import toolsets
from chatapp.catalog.models import Reading, Tool, Toolset
from chatapp.catalog.models.toolsets import SignIn
from chatapp.common.addresses import absolute
from chatapp.console.pages import page
from chatapp.console.permissions.permitting import hindrance, permit
from chatapp.console.policy import new_tools
from chatapp.console.policy.reach import permissions_in_force
from chatapp.console.troubles import moved_server_words
from chatapp.permissions.models import Permission, Rule, unexpired

HINDRANCES_NAMED = 10


@dataclass
class Row:
    function: str
    words: str = ""
    route: str = ""
    reason: str = ""  # for which it cannot be a tool
    tool: Tool | None = None
    permissions: Sequence[Permission] = ()  # the tool's own, then its toolset's


def audiences() -> list[tuple[str, str]]:
    groups = [(str(pk), name) for pk, name in Group.objects.values_list("pk", "name")]
    return [("me", gettext("only me")), *groups, ("all", gettext("everyone"))]


class PermitForm(forms.Form):
    who = forms.ChoiceField(label=_("For"), choices=audiences, help_text=_("Each call asks for its user's approval."))


def toolset(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Toolset, pk=pk)
    can_read = found.source.rereadable
    if "read" in request.POST and can_read:
        toolsets.refresh(found)
        return redirect("toolset", pk)
    if "server" in request.POST:
        return choose_server(request, found)
    if "only_reads" in request.POST:
        count = mark_as_reading(found, request.POST.getlist("function"))
        messages.info(request, gettext("Tools that are now marked as only reading: %(count)s.") % {"count": count})
        return redirect("toolset", pk)
    if (form := PermitForm(request.POST or None)).is_valid():
        try:
            hindrances = permit_ticked(request, found, form.cleaned_data["who"])
        except ValidationError as error:
            messages.error(request, " ".join(error.messages))
        else:
            count = hindrances.count("")
            words = ngettext("%(count)s tool is permitted.", "%(count)s tools are permitted.", count)
            messages.info(request, words % {"count": count})
            for words in list(filter(None, hindrances))[:HINDRANCES_NAMED]:
                messages.warning(request, words)
        return redirect("toolset", pk)
    reading = Reading.objects.filter(toolset=found).first()
    lacks_secret = found.sign_in == SignIn.SHARED and not found.secret
    return page(
        request,
        "toolset",
        found.name,
        toolset=found,
        reading=reading,
        can_read=can_read,
        moved=reading and reading.server_moved and moved_server_words(reading),
        wants=reading and lacks_secret and reading.credential,
        redirect_url=found.sign_in == SignIn.OAUTH and absolute(request, reverse("connected", args=[pk])),
        rows=rows(found, reading or Reading()),
        form=form,
        permissions=permissions_in_force(Q(toolset=found)),
        rules=Rule.objects.filter(Q(toolset=found) | Q(tool=None, toolset=None), enabled=True).select_related(
            "toolset"
        ),
        **new_tools.context(toolset_id=pk),
    )


def rows(toolset: Toolset, reading: Reading) -> list[Row]:
    found = {name: Row(name, summary, route) for name, summary, route in reading.operations}
    own = Prefetch("permission_set", unexpired().select_related("user", "group").order_by("id"))
    wide = list(permissions_in_force(Q(toolset=toolset)))
    for tool in toolset.tool_set.prefetch_related(own).order_by("name"):
        row = found.setdefault(tool.function, Row(tool.function, tool.description))
        row.tool, row.permissions = (
            tool,
            [*tool.permission_set.all(), *(each for each in wide if each.covers_kind_of(tool))],
        )
    for function, reason in reading.skipped.items():
        found.setdefault(function, Row(function)).reason = reason
    return sorted(found.values(), key=lambda row: not row.tool)


def choose_server(request: HttpRequest, toolset: Toolset) -> HttpResponse:
    """Only the old one is chosen here. The new one needs its secret, so it is given in the toolset's form."""
    if not Reading.objects.filter(toolset=toolset, server=request.POST["server"]).update(accepted_server=F("server")):
        messages.error(request, _("It has changed again. Look at it once more."))
    return redirect("toolset", toolset.pk)


def permit_ticked(request: HttpRequest, toolset: Toolset, who: str) -> list[str]:
    """Gives, for each tool, why it still cannot be used, or nothing."""
    ticked = set(request.POST.getlist("function"))
    toolsets.import_operations(toolset, ticked)
    subject = {"user_id": request.user.pk if who == "me" else None, "group_id": int(who) if who.isdecimal() else None}
    with transaction.atomic():
        tools = [tool for tool in toolset.tool_set.all() if tool.function in ticked]
        return [hindrance(permit(tool, **subject), meant_to_permit=tool) for tool in tools]


@transaction.atomic
def mark_as_reading(toolset: Toolset, functions: list[str]) -> int:
    chain.lock()
    tools = [tool for tool in toolset.tool_set.select_for_update(no_key=True) if tool.function in functions]
    for tool in tools:
        tool.read_only = True
        tool.save()
    return len(tools)
