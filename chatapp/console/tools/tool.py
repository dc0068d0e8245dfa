"""A tool's page: what a model sees of it, how it fares, a change that is held, and trying it."""

import json
from dataclasses import asdict
from datetime import timedelta
from difflib import SequenceMatcher
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.html import escape
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents.messages import Message, Prompt
from agents.prompting.request import plan
from agents.tools.arguments import digest
from agents.tools.finding.hints import hints
from chatapp.accounts.authentication import from_page
from chatapp.audit import chain
from chatapp.audit.versions import current_config
from chatapp.calls.display.editing import FormField, as_arguments, form_fields, json_of
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.models import ToolCall
from chatapp.calls.trying import try_tool
from chatapp.catalog import cached, toolsets
from chatapp.catalog.links import FIELDS, check_summary, uses_of
from chatapp.catalog.models import Model, Tool
from chatapp.catalog.sources import Definition
from chatapp.common.errors import TooMany
from chatapp.common.phrases import say
from chatapp.common.visible import in_order, visible
from chatapp.console.home import OUTCOMES
from chatapp.console.links.overview import overview
from chatapp.console.pages import page
from chatapp.console.policy import new_tools
from chatapp.console.policy.reach import covering, permissions_in_force

COUNTED = timedelta(days=30)


class ArgumentsForm(forms.Form):
    required_css_class = "required"

    def __init__(self, tool: Tool, request: HttpRequest, *, all_optional: bool = False) -> None:
        super().__init__(request.POST if request.method == "POST" else None, prefix="argument")
        fields = sorted(form_fields(tool.schema, {}), key=lambda each: not each["required"])
        for each in fields if all_optional else ():
            each["required"] = False
        self.fields = {each["name"]: input_for(each) for each in fields}
        self.described = {each["name"]: each for each in fields}

    def clean(self) -> dict[str, str | None]:
        """Each value becomes JSON text."""
        values = {}
        for name, typed in list(self.cleaned_data.items()):
            try:
                values[name] = json_of(self.described[name], typed)
            except ValidationError as error:
                self.add_error(name, error)
        return values


def input_for(field: FormField) -> forms.Field:
    common: dict[str, Any] = {
        "label": field["label"],
        "required": field["required"],
        "help_text": escape(in_order(field["help"])),
    }
    if field["kind"] == "choice":
        choices = [(choice, in_order(choice.strip('"'))) for choice in ["", *field["choices"]]]
        return forms.ChoiceField(choices=choices, **common)
    if field["kind"] == "json":
        common["widget"] = forms.Textarea({"rows": 3, "class": "vLargeTextField code", "placeholder": "JSON"})
    return forms.CharField(**common)


def tool(request: HttpRequest, pk: int) -> HttpResponse:
    found, user = get_object_or_404(Tool, pk=pk), from_page(request).user
    if (form := ArgumentsForm(found, request)).is_valid():
        try:
            call = try_tool(user, found.name, as_arguments(form.cleaned_data))
            return redirect("call", call.id)
        except TooMany as error:
            form.add_error(None, str(error))
    model, proposed = Model.objects.first(), toolsets.proposal(found) if found.held else None
    sent = plan(model.ready(), Prompt("", [Message("user", "")], [found.spec()])).tools if model else []
    refusal = (policy := policy_of(current_config(), user.pk, found.pk)) and policy.refusal
    return page(
        request,
        "tool",
        found.name,
        tool=found,
        form=form,
        refusal=refusal and say(refusal.reason),
        counts=ToolCall.objects.filter(tool=found, started_at__gt=timezone.now() - COUNTED).aggregate(**OUTCOMES),
        hints=list(map(say, hints(found.spec()))),
        model=model if sent else None,
        seen_by_model=pretty(asdict(sent[0] if sent else found.spec())),
        links=[overview(found, field) for field in FIELDS],
        uses=uses_of([found]) if found.held and not proposed else [],
        gone=not proposed,
        difference=proposed
        and side_by_side(*(lines(each, found) for each in (toolsets.definition_of(found), proposed))),
        seen=seen_of(found),
        permissions=permissions_in_force(covering(found)),
        rules=[rule for rule, _fit in policy.rules] if policy else [],
        **new_tools.context(tool_id=pk),
    )


def seen_of(tool: Tool) -> str:
    """A digest of the held change. For a new tool it includes the permissions that accepting would bring."""
    current = cached.tools(current_config()).get(tool.pk) if tool.is_new else None
    return digest([tool.held, new_tools.described([current])[0].seen] if current else tool.held)


def pretty(value: object) -> str:
    return visible(json.dumps(value, ensure_ascii=False, indent=2), line_ends=False)


def lines(definition: Definition, tool: Tool) -> list[str]:
    parts = [visible(definition.description, line_ends=False), pretty(json.loads(definition.parameters))]
    if tool.toolset and tool.toolset.source.has_operations:
        parts.append(pretty(json.loads(definition.request)))
    return "\n".join(parts).split("\n")


def side_by_side(old: list[str], new: list[str]) -> list[tuple[bool, str, str]]:
    return [
        (change != "equal", "\n".join(old[start:end]), "\n".join(new[new_start:new_end]))
        for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes()
    ]


@require_POST
@transaction.atomic
def accept(request: HttpRequest, pk: int) -> HttpResponse:
    chain.lock()
    found = get_object_or_404(Tool.objects.select_for_update(no_key=True), pk=pk)
    try:
        if not found.held or request.POST.get("seen") != seen_of(found):
            raise ValidationError(_("It has changed again. Look at it once more."))
        if proposed := toolsets.proposal(found):
            check_summary(found, proposed.parameters)
        toolsets.accept(found)
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
    return redirect("tool", pk) if found.pk else redirect("toolset", found.toolset_id)
