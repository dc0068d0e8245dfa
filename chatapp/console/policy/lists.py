"""The admin's pages for named lists, which are edited as text with one item a line."""

import json
import re
from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.rules.lists import Item
from agents.text import clean
from chatapp.audit.versions import Config, current_config, once_a_version
from chatapp.permissions.lists import rules_reading
from chatapp.permissions.models import NamedList, Rule
from chatapp.webforms.admin import GuardedAdmin

WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def trimmed(line: str) -> str:
    """The line without the spaces and the unseen marks that come along when text is copied."""
    return re.sub(r"\A[\s\u200b\u200e\u200f\ufeff]+", "", clean(line)).rstrip().rstrip("\u200b\u200e\u200f").rstrip()


def line_of(item: Item) -> str:
    """A list's item as a line of the form.

    A text that a line could not hold as it is, which only a file can have given, is shown as JSON.
    """
    is_plain = isinstance(item, str) and [trimmed(item)] == item.splitlines() == [item] and "\t" not in item
    return str(item) if is_plain else json.dumps(item)


def items_in(text: str, stored: list[Item]) -> list[Item]:
    """A line that shows a stored item stays that item. A new one is text, but for a whole number among numbers."""
    known = defaultdict[str, list[Item]](list)
    for item in stored:
        known[line_of(item)].append(item)
    of_numbers = bool(stored) and not any(isinstance(item, str) for item in stored)
    lines = list(map(trimmed, text.splitlines()))
    for number, line in enumerate(lines, 1):
        if "\t" in line:
            raise forms.ValidationError(_("Line %(number)s has several columns. Paste one."), params={"number": number})
    return [
        item
        for line in dict.fromkeys(filter(None, lines))
        for item in dict.fromkeys(
            known.get(line) or [int(line) if of_numbers and WHOLE_NUMBER.fullmatch(line) else line]
        )
    ]


class LinesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(line_of, value)) if isinstance(value, list) else value


class NamedListForm(forms.ModelForm[NamedList]):
    items = LinesField(
        label=_("Items"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 14, "class": "vLargeTextField code", "spellcheck": "false"}),
        help_text=_(
            "One a line, such as a column from a spreadsheet. Blank lines, repeats and the spaces around an item "
            "are dropped. All else stays as it is, so 007 is not 7."
        ),
    )

    def clean_items(self) -> list[Item]:
        return items_in(self.cleaned_data["items"], self.instance.items)


@once_a_version
def all_rules(config: Config) -> list[Rule]:
    """All rules, also those that are turned off, which would fail once they were on again."""
    return list(Rule.objects.all())


def links_to(rules: list[Rule]) -> list[tuple[str, str]]:
    return [(reverse("admin:permissions_rule_change", args=[rule.pk]), rule.name) for rule in rules]


@admin.register(NamedList)
class NamedListAdmin(GuardedAdmin[NamedList]):
    form = NamedListForm
    list_display = ["name", "size", "read_by"]
    search_fields = ["name"]
    readonly_fields = ["read_by"]

    def get_fields(self, request: HttpRequest, obj: NamedList | None = None) -> Any:
        return ["name", "items", *["read_by"] * bool(obj)]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        words = gettext("It reads the list %(name)s. Take that out of its condition, or delete the rule, first.")
        for each in objs:
            for link, name in links_to(rules_reading(each.name, all_rules(current_config()))):
                protected.append(format_html('<a href="{}">{}</a>: {}', link, name, words % {"name": each.name}))
        return listed, counts, lacking, protected

    @admin.display(description=_("items"))
    def size(self, row: NamedList) -> int:
        return len(row.items)

    @admin.display(description=_("read by the rules"))
    def read_by(self, row: NamedList) -> str:
        links = links_to(rules_reading(row.name, all_rules(current_config())))
        return format_html_join(", ", '<a href="{}">{}</a>', links) or gettext("none")
