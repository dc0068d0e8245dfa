"""The forms that make up a link's page: its tool, that tool's arguments, the fields to show, and an example."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.rules.links import MAX_FIELDS, PLAIN_PATH, Link
from agents.text import shorten
from agents.tools.schemas.schema import Schema, in_place
from chatapp.calls.display.editing import form_fields
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Tool
from chatapp.common.visible import visible
from chatapp.common.widgets import TextField
from chatapp.console.links.paths import cel_for
from chatapp.console.tools.tool import ArgumentsForm

OWN_CEL = "cel"  # the choice that says to take the text beside it
MAX_EXAMPLE_RESULT = 50_000
CODE = {"class": "vLargeTextField code", "spellcheck": "false"}


class PickForm(forms.Form):
    """The other tool. For a preview, only those that read are on offer."""

    tool = forms.TypedChoiceField(
        label=_("Tool"),
        coerce=int,
        error_messages={"invalid_choice": _("That tool is gone, or cannot be used here. Choose another.")},
    )

    def __init__(self, data: QueryDict, field: str, stored: Link | None) -> None:
        tools = Tool.objects.only("name", "method", "read_only")
        offered = {tool.name: tool.pk for tool in tools if field == "undo" or tool.only_reads}
        chosen = data.get("tool") or (stored and offered.get(stored.tool))
        super().__init__({"tool": chosen} if chosen else None)
        self.fields["tool"].choices = [("", "---------"), *((pk, name) for name, pk in offered.items())]  # type: ignore[attr-defined]

    def chosen(self) -> Tool | None:
        return Tool.objects.filter(pk=self.cleaned_data["tool"]).first() if self.is_valid() else None


def argument_names(schema: Schema) -> list[str]:
    return list(dict.fromkeys(name for part in in_place([schema], schema) for name in part.get("properties", {})))


def is_result_field(choice: str) -> bool:
    return choice.startswith("result") and "\0" not in choice  # PostgreSQL cannot store that


class MatchForm(forms.Form):
    """For each argument of the other tool, where its value comes from."""

    def __init__(
        self, data: QueryDict | None, tool: Tool, other: Tool, stored: Link | None, results: list[str]
    ) -> None:
        """`stored` is the link so far, if it names the same tool. `results` is CEL for each field of an example."""
        super().__init__(data)
        self.required_names = other.schema.get("required", [])
        own = [cel_for("args", name) for name in argument_names(tool.schema)]
        names = dict.fromkeys([*argument_names(other.schema), *(stored.arguments if stored else ())])
        self.names = sorted(names, key=lambda name: name not in self.required_names)
        for name in self.names:
            namesakes = (each for each in (cel_for("args", name), cel_for("result", name)) if each in [*own, *results])
            self.add_row(name, stored.arguments.get(name, "") if stored else next(namesakes, ""), own, results)

    def add_row(self, name: str, source: str, own: list[str], results: list[str]) -> None:
        """A field of the result stays on offer once it has been chosen, also if the example lacks it."""
        sent = self.data.get(f"from-{name}", "")
        kept = [source] if source.startswith("result.") and PLAIN_PATH.fullmatch(source) else []
        results = list(dict.fromkeys([*results, *kept, *([sent] if is_result_field(sent) else [])]))
        groups = [(gettext("This call's arguments"), own), (gettext("This call's result"), results)]
        choices = [
            ("", gettext("(leave it out)")),
            *((label, [(each, visible(each)) for each in group]) for label, group in groups if group),
            (OWN_CEL, gettext("Write CEL…")),
        ]
        is_offered = source in ["", *own, *results]
        self.fields[f"from-{name}"] = forms.ChoiceField(
            label=visible(name), required=False, choices=choices, initial=source if is_offered else OWN_CEL
        )
        label = gettext("CEL for %(name)s") % {"name": visible(name)}
        self.fields[f"cel-{name}"] = TextField(
            required=False,
            initial="" if is_offered else source,
            widget=forms.Textarea({"rows": 2, "aria-label": label, **CODE}),
        )

    def rows(self) -> Iterator[tuple[forms.BoundField, forms.BoundField, bool]]:
        for name in self.names:
            yield self[f"from-{name}"], self[f"cel-{name}"], name in self.required_names

    def clean(self) -> None:
        for name in self.names:
            if self.cleaned_data.get(f"from-{name}") == OWN_CEL and self.cleaned_data.get(f"cel-{name}") == "":
                self.add_error(f"cel-{name}", gettext("Write an expression, or choose something else."))

    def arguments(self) -> dict[str, str]:
        chosen = {name: self.cleaned_data[f"from-{name}"] for name in self.names}
        return {
            name: self.cleaned_data[f"cel-{name}"] if source == OWN_CEL else source
            for name, source in chosen.items()
            if source
        }

    def add_fault(self, fault: str) -> None:
        """Shows a fault beside the argument that it begins with, if any."""
        for name in self.names:
            if fault.startswith(f"arguments.{name}: "):
                is_own_cel = self.cleaned_data[f"from-{name}"] == OWN_CEL
                self.add_error(f"cel-{name}" if is_own_cel else f"from-{name}", fault)
                return
        self.add_error(None, fault)


class ShowForm(forms.Form):
    """The fields of a preview's result that a card shows."""

    show = forms.MultipleChoiceField(label=_("Fields"), required=False, widget=forms.CheckboxSelectMultiple)
    more = TextField(
        label=_("Other fields"),
        required=False,
        widget=forms.Textarea({"rows": 2, **CODE}),
        help_text=_("One on each line, such as customer.name."),
    )

    def __init__(self, data: QueryDict | None, stored: Sequence[str]) -> None:
        super().__init__(data, initial={"show": list(stored)})
        self.ticked = [name for name in (data.getlist("show") if data else stored) if "\0" not in name]
        self.offer({})

    def offer(self, examples: Mapping[str, Any]) -> None:
        """Lists these fields of a result, each with its value, after those that are ticked."""
        labels = dict.fromkeys(self.ticked, "") | {
            name: f": {shorten(json.dumps(value, ensure_ascii=False), 60)}" for name, value in examples.items()
        }
        self.fields["show"].choices = [(name, visible(name + value)) for name, value in labels.items()]  # type: ignore[attr-defined]

    def clean(self) -> None:
        if not self.errors and len(self.chosen()) > MAX_FIELDS:
            self.add_error(None, gettext("Choose at most %(limit)s fields.") % {"limit": MAX_FIELDS})

    def chosen(self) -> list[str]:
        typed = filter(None, map(str.strip, self.cleaned_data["more"].splitlines()))
        return list(dict.fromkeys([*self.cleaned_data["show"], *typed]))


def example_arguments(request: HttpRequest, tool: Tool, call: ToolCall | None) -> ArgumentsForm:
    """Filled in from the call. None is required, since a link may need only some of them."""
    form = ArgumentsForm(tool, request, all_optional=True)
    for given in form_fields(tool.schema, json.loads(call.arguments)) if call else ():
        kind = form.described[given["name"]]["kind"] if given["name"] in form.described else None
        if kind in ("choice", "json"):
            form.initial[given["name"]] = given["json"]
        elif kind == given["kind"]:
            form.initial[given["name"]] = given["text"]
    return form


class ResultForm(forms.Form):
    """An example of what an undo is made from."""

    result = TextField(
        label=_("Result"),
        required=False,
        max_length=MAX_EXAMPLE_RESULT,
        widget=forms.Textarea({"rows": 4, "placeholder": '{"id": "R-17"}', **CODE}),
        help_text=_("What the call returned, as JSON or as plain text."),
    )

    def __init__(self, data: QueryDict | None, call: ToolCall | None) -> None:
        fits = call and len(call.result) <= MAX_EXAMPLE_RESULT
        super().__init__(data, initial={"result": call.result if call and fits else ""})

    @property
    def text(self) -> str:
        return str(self["result"].value() or "").strip()[:MAX_EXAMPLE_RESULT]
