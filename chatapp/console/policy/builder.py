"""The part of a rule's form that builds a condition from the arguments of the tools that the rule covers."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import time
from decimal import Decimal
from typing import Any

from django import forms
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.rules.syntax import parse_window
from agents.tools.schemas.schema import Schema, in_place
from chatapp.accounts.locale import zones
from chatapp.audit.versions import Config, current_config, once_a_version
from chatapp.catalog import cached
from chatapp.catalog.models import Tool
from chatapp.common.numbers import read_number, write_number
from chatapp.common.visible import visible
from chatapp.common.widgets import IntegerField
from chatapp.console.policy import conditions
from chatapp.console.policy.conditions import DAYS, Above, Condition, OutsideHours, OutsideList, OverTotal, Path, dotted
from chatapp.permissions import coverage

MAX_DEPTH = 3  # of the arguments that are offered. A schema may refer to itself.
MAX_DIGITS = 15  # which a double keeps exactly
USED_BY = {
    "above": ["argument", "amount"],
    "total": ["argument", "amount", "length", "unit", "whose", "key"],
    "list": ["argument", "list_name"],
    "hours": ["days", "start", "end", "zone"],
}


def arguments_in(parts: list[Schema], root: Schema, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each argument that a condition can be built on, with its kind: "number", "text" or "array"."""
    described = in_place(parts, root)
    types, items = types_of(described), in_place([part.get("items") for part in described], root)
    if path and types & {"number", "integer"}:
        yield path, "number"
    elif path and ("string" in types or any("enum" in part for part in described)):
        yield path, "text"
    elif path and types_of(items) & {"string", "number", "integer"}:
        yield path, "array"
    for part in described if len(path) < MAX_DEPTH else ():
        for key, inner in part.get("properties", {}).items():
            yield from arguments_in([inner], root, (*path, key))


def types_of(described: list[Schema]) -> set[str]:
    named = [part.get("type", []) for part in described]
    return {name for each in named for name in ([each] if isinstance(each, str) else each)}


@once_a_version
def arguments_of(config: Config, tool: Tool) -> dict[Path, str]:
    schema = cached.spec(config, tool).parameters
    return dict(arguments_in([schema], schema))


def covered_tools(config: Config, chosen: Mapping[str, Any]) -> list[Tool]:
    """`chosen` has a rule's `tool`, `toolset` and `only`, as its form has them."""
    tool, toolset, only = (str(chosen.get(name) or "") for name in ("tool", "toolset", "only"))
    if tool:
        return [each for pk, each in cached.tools(config).items() if str(pk) == tool]
    tools = (each for each in cached.tools(config).values() if toolset in ("", str(each.toolset_id)))
    return [each for each in tools if only != ("writes" if each.only_reads else "reads")]


class BuilderForm(forms.Form):
    """Only the fields that its kind uses are checked. static/js/rule-builder.js hides the others."""

    prefix = "build"
    use_required_attribute = False
    kind = forms.ChoiceField(
        label=_("It matches a call"),
        choices=[
            ("", _("by a condition that I write")),
            ("above", _("above an amount")),
            ("total", _("over a total")),
            ("list", _("outside a list")),
            ("hours", _("outside hours")),
        ],
    )
    argument = forms.ChoiceField(label=_("Argument"))
    amount = forms.CharField(label=_("Above"), max_length=40, widget=forms.TextInput({"inputmode": "decimal"}))
    length = IntegerField(label=_("In the last"), min_value=1, initial=24)
    unit = forms.ChoiceField(
        label=_("Unit"), initial="h", choices={"m": _("minutes"), "h": _("hours"), "d": _("days"), "w": _("weeks")}
    )
    whose = forms.ChoiceField(
        label=_("Counted for"),
        initial="user",
        choices={"user": _("each user"), "everyone": _("everyone together"), "record": _("one record, whoever asks")},
    )
    key = forms.ChoiceField(label=_("Record named by"))
    list_name = forms.ChoiceField(label=_("List"))
    days = forms.TypedMultipleChoiceField(
        label=_("Days"), choices=DAYS, coerce=int, initial=[1, 2, 3, 4, 5], widget=forms.CheckboxSelectMultiple
    )
    start = forms.TimeField(label=_("From"), initial=time(9), widget=forms.TimeInput({"type": "time"}, "%H:%M"))
    end = forms.TimeField(label=_("Until"), initial=time(18), widget=forms.TimeInput({"type": "time"}, "%H:%M"))
    zone = forms.ChoiceField(label=_("Time zone"), initial=timezone.get_current_timezone_name)

    def __init__(self, chosen: Mapping[str, Any], source: str, data: Any = None) -> None:
        """`chosen` says what the rule covers. The form begins with what `source` was built from, if it was."""
        config, self.covers_many = current_config(), not chosen.get("tool")
        self.condition = conditions.read(source.strip(), covers_many=self.covers_many) if source else None
        super().__init__(data, initial=values_of(self.condition))
        kind = self["kind"].value()
        self.used = [name for name in USED_BY.get(kind, ()) if name != "key" or self["whose"].value() == "record"]
        self.tools, self.kinds = covered_tools(config, chosen), defaultdict[Path, Counter[str]](Counter)
        for tool in self.tools if "argument" in self.used else ():
            for path, found in arguments_of(config, tool).items():
                self.kinds[path][found] += 1
        offered = {"total": {"number"}, "above": {"number", "text"}}.get(kind, {"number", "text", "array"})
        self.offer("argument", self.arguments(offered))
        self.offer("key", self.arguments({"number", "text"}) if "key" in self.used else {})
        self.offer("list_name", {name: name for name in coverage.lists(config)})
        self.offer("zone", {name: name for name in sorted({"UTC", *zones()})})
        for name, field in self.fields.items():
            field.required = name in self.used
        if not coverage.lists(config):
            self.fields["list_name"].error_messages["required"] = _("There is no list yet. Add one under Lists.")

    def arguments(self, kinds: set[str]) -> dict[str, str]:
        """Numbers first, and then those that most tools have."""
        paths = [path for path, found in self.kinds.items() if kinds & found.keys()]
        paths.sort(key=lambda path: ("number" not in self.kinds[path], -self.kinds[path].total(), path))
        words = gettext("%(name)s (in %(count)s of %(all)s tools)") if self.covers_many else "%(name)s"
        return {
            json.dumps(path): words
            % {"name": visible(dotted(path)), "count": self.kinds[path].total(), "all": len(self.tools)}
            for path in paths
        }

    def offer(self, name: str, choices: dict[str, str]) -> None:
        """What a stored condition names stays a choice, also if no tool has it any more."""
        if (own := self.initial.get(name)) and own not in choices:
            choices[own] = visible(dotted(json.loads(own))) if name in ("argument", "key") else own
        field: Any = self.fields[name]
        field.choices = {"": "\N{EN DASH}", **choices}
        field.error_messages["invalid_choice"] = _("Choose one of these.")

    def clean(self) -> None:
        """A condition that was left alone stays as it is, also one that these fields would have refused."""
        is_kept = self.condition and {"kind", *self.used}.isdisjoint(self.changed_data)
        for name in self.errors.keys() - (set() if is_kept else {"kind", *self.used}):
            del self.errors[name]
        if not is_kept:
            self.condition = self.built(self.cleaned_data) if self.used and not self.errors else None

    def clean_amount(self) -> str:
        if "amount" not in self.used:
            return ""
        amount = Decimal(read_number(self.cleaned_data["amount"]))
        if len((text := f"{amount:f}").lstrip("-").replace(".", "")) > MAX_DIGITS:
            raise forms.ValidationError(_("Give at most %(limit)s digits."), params={"limit": MAX_DIGITS})
        return text.rstrip("0").removesuffix(".") if "." in text else text  # 1.500 would be read back in two ways

    def built(self, data: dict[str, Any]) -> Condition:
        """Raises ValidationError."""
        if data["kind"] == "hours":
            start, end = (data[name].replace(second=0, microsecond=0) for name in ("start", "end"))
            if start == end and DAYS.keys() == set(data["days"]):
                raise forms.ValidationError({"end": _("That leaves no time outside. Change the hours or the days.")})
            return OutsideHours(tuple(day for day in DAYS if day in data["days"]), start, end, data["zone"])
        argument = tuple(json.loads(data["argument"]))
        if data["kind"] == "above":
            return Above(argument, data["amount"])
        if data["kind"] == "list":
            kinds = self.kinds[argument]
            return OutsideList(argument, data["list_name"], 2 * kinds["array"] > kinds.total())
        key, window = tuple(json.loads(data["key"])) if "key" in self.used else (), f"{data['length']}{data['unit']}"
        for name, path in (("argument", argument), ("key", key)):
            if any("." in part for part in path):
                raise forms.ValidationError({name: _("A total cannot use a name with a dot in it. Choose another.")})
        try:
            parse_window(window)
        except ValueError:
            raise forms.ValidationError({"length": _("A total looks back a year at most. Give less.")}) from None
        return OverTotal(argument, data["amount"], window, data["whose"], key)

    @property
    def source(self) -> str:
        """The CEL. It is empty unless a whole condition has been built."""
        if self.errors or not self.condition:
            return ""
        return conditions.write(self.condition, covers_many=self.covers_many)

    @property
    def sentence(self) -> str:
        if self.errors or not self.condition:
            return ""
        return visible(conditions.describe(self.condition, covers_many=self.covers_many))


def values_of(condition: Condition | None) -> dict[str, Any]:
    """What the form shows for it."""
    match condition:
        case Above(argument, amount):
            return {"kind": "above", "argument": json.dumps(argument), "amount": typed(amount)}
        case OverTotal(argument, amount, window, whose, key):
            values = {"argument": json.dumps(argument), "amount": typed(amount), "key": json.dumps(key) if key else ""}
            return values | {"kind": "total", "length": window[:-1], "unit": window[-1], "whose": whose}
        case OutsideList(argument, list_name):
            return {"kind": "list", "argument": json.dumps(argument), "list_name": list_name}
        case OutsideHours(days, start, end, zone):
            return {"kind": "hours", "days": list(days), "start": start, "end": end, "zone": zone}
    return {}


def typed(amount: str) -> str:
    return write_number(amount.rstrip("0").removesuffix(".") if "." in amount else amount)


def build(request: HttpRequest) -> JsonResponse:
    """What the form's script shows: for the builder's fields or, given `when`, for a condition that was typed."""
    query = request.GET
    form = (
        BuilderForm(query, query["when"])
        if "when" in query
        else BuilderForm(query, query.get("build-written", ""), query)
    )
    shown = {} if form.is_bound else form.initial
    fields: Any = form.fields
    return JsonResponse(
        {
            "when": form.source,
            "sentence": form.sentence,
            "used": form.used,
            "errors": {name: " ".join(map(str, errors)) for name, errors in form.errors.items() if form[name].data},
            "choices": {name: list(fields[name].choices) for name in ("argument", "key", "list_name")},
            "values": {name: fields[name].widget.format_value(value) for name, value in shown.items()},
        }
    )
