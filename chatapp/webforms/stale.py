"""Keeps a form that was opened earlier from undoing what someone has changed since."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import ValidationError
from django.utils.datastructures import MultiValueDict
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from agents.text import shorten
from agents.tools.arguments import digest

Values = list[str]  # of one control, as a browser sends them
Seen = dict[str, str | Values]


class StaleGuard(forms.BaseForm):
    """A mixin, to stand first among a form's bases. Its template must show `form.seen`.

    The page carries the stored values that it was made from. If they have changed since, nothing is saved: the form
    comes back with the new values in the fields that its user left alone, and says so.
    """

    independent_fields = False  # no field's meaning depends on another's, so only a change to the same one matters

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stale_errors: dict[str | None, str] = {}
        self.was_seen = read_seen(self.data.get(self.add_prefix("seen"), ""))
        if self.was_seen:
            self.catch_up(self.was_seen)
        elif self.is_bound and not self.prefix and not self.data.get("seen") and (stored := self.stored()):
            self.refuse_unseen(stored)  # a row of a form set is refused along with its page's form

    def refuse_unseen(self, stored: dict[str, Values]) -> None:
        """Refuses a form that does not say what it showed, as from a tab that was opened before an upgrade.

        What its user has changed cannot be told.
        """
        labels = [str(self[name].label) for name, values in stored.items() if self.sent(name) != values]
        words = _(
            "Nothing was saved, since the page was too old to tell what has changed meanwhile. "
            "Saving again would change: %(fields)s."
        )
        self.stale_errors[None] = words % {"fields": ", ".join(labels) or "\N{EN DASH}"}

    def stored(self) -> dict[str, Values]:
        """The values of the fields that show a stored one. There are none while the form makes something new."""
        if (instance := getattr(self, "instance", None)) is not None and instance._state.adding:
            return {}
        shown = {name: field for name, field in self.fields.items() if shows_value(field)}
        return {name: as_sent(field, self.get_initial_for_field(field, name)) for name, field in shown.items()}

    def seen(self) -> SafeString:
        summaries = {name: self.summary(name, values) for name, values in self.stored().items()}
        return format_html('<input type="hidden" name="{}" value="{}">', self.add_prefix("seen"), json.dumps(summaries))

    def summary(self, name: str, values: Values) -> str | Values:
        return values if takes_several(self.fields[name]) else digest(values)[:16]

    def catch_up(self, seen: Seen) -> None:
        stored = self.stored()
        changed = [name for name in stored if name in seen and seen[name] != self.summary(name, stored[name])]
        for name in changed:
            self.merge(name, seen[name], stored[name])
        if changed and not self.independent_fields:
            words = _(
                "Nothing was saved, since someone has changed this after you opened it: %(fields)s. "
                "The form now has their changes and yours. Check it, and save again."
            )
            self.stale_errors[None] = words % {"fields": ", ".join(str(self[name].label) for name in changed)}

    def merge(self, name: str, seen: str | Values, stored: Values) -> None:
        sent = self.sent(name)
        if isinstance(seen, list):
            self.set_data(name, {*stored, *(set(sent) - set(seen))} - (set(seen) - set(sent)))
        elif self.summary(name, sent) == seen:
            self.set_data(name, stored or ([] if is_checkbox(self.fields[name]) else [""]))
        elif sent != stored:
            words = _("Someone has changed this to “%(value)s” meanwhile. Saving again replaces that with yours.")
            self.stale_errors[name] = words % {"value": self.in_words(name, stored)}

    def in_words(self, name: str, values: Values) -> str:
        labels = {str(value): str(label) for value, label in getattr(self.fields[name], "choices", ())}
        return shorten(", ".join(labels.get(value, value) for value in values or [""]), 300)

    def is_edited(self) -> bool:
        """Whether its user has changed any of the values that the page showed."""
        names = self.was_seen.keys() & self.fields.keys()
        return any(self.was_seen[name] != self.summary(name, self.sent(name)) for name in names)

    def describe(self) -> str:
        """The values that were sent, with their labels."""
        given = [name for name, field in self.fields.items() if shows_value(field) and self.sent(name)]
        return "; ".join(f"{self[name].label}: {self.in_words(name, self.sent(name))}" for name in given)

    def sent(self, name: str) -> Values:
        values = self.data.getlist(self.add_prefix(name))  # type: ignore[attr-defined]
        return tidy(["on"] * bool(values) if is_checkbox(self.fields[name]) else values)

    def set_data(self, name: str, values: Iterable[str]) -> None:
        data: Any = self.data
        self.data = data = data if data._mutable else data.copy()
        data.setlist(self.add_prefix(name), list(values))

    def full_clean(self) -> None:
        super().full_clean()
        for name, words in self.stale_errors.items():
            self.add_error(name, ValidationError(words, code="stale"))


class StaleRowsGuard(forms.BaseInlineFormSet[Any, Any, Any]):
    """The same for the rows of a form set: it comes back without those that are gone, and with those that are new."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.rows_changed = False
        self.lost_edits: list[str] = []
        if self.is_bound and self.management_form.is_valid():
            self.catch_up()

    def catch_up(self) -> None:
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        numbered = defaultdict[int, dict[str, Values]](dict)
        for key in list(data):
            if found := re.fullmatch(rf"{re.escape(str(self.prefix))}-(\d{{1,5}})-(.+)", key):
                numbered[int(found[1])][found[2]] = data.pop(key)
        seen = {
            "".join(numbered[at].get("id", [])): numbered[at]
            for at in range(min(self.initial_form_count(), len(numbered)))
        }
        stored = list(self.get_queryset())
        if list(seen) == [str(row.pk) for row in stored] or not any(key.endswith("seen") for key in self.data):
            return
        stored_ids = {str(row.pk) for row in stored}
        gone: list[Any] = [self.form(MultiValueDict(row)) for pk, row in seen.items() if pk not in stored_ids]
        self.lost_edits = [form.describe() for form in gone if form.is_edited()]
        rows = [seen.get(str(row.pk)) or self.as_row(row) for row in stored]
        rows += [numbered[at] for at in range(self.initial_form_count(), self.total_form_count())]
        for at, row in enumerate(rows):
            for name, values in row.items():
                data.setlist(f"{self.prefix}-{at}-{name}", values)
        data[f"{self.prefix}-INITIAL_FORMS"], data[f"{self.prefix}-TOTAL_FORMS"] = str(len(stored)), str(len(rows))
        self.data, self.rows_changed = data, seen.keys() != stored_ids
        del self.management_form  # which has kept the old counts

    def as_row(self, instance: Any) -> dict[str, Values]:
        values: dict[str, Values] = self.form(instance=instance).stored()
        return values | {"id": [str(instance.pk)], self.fk.name: [str(self.instance.pk)]}

    def add_fields(self, form: Any, index: int | None) -> None:
        """Takes the tick off a stale row that is to be deleted. Django would ignore its errors, and delete it."""
        super().add_fields(form, index)
        if form.stale_errors and "DELETE" in form.fields and form.sent("DELETE"):
            form.set_data("DELETE", [])
            form.stale_errors[None] = _(
                "This was not deleted, since someone has changed it after you opened the page. "
                "Check it, and tick Delete again if you still mean to."
            )

    def clean(self) -> None:
        if self.lost_edits:
            words = _(
                "Nothing was saved, since someone has removed a row that you had edited: %(row)s. "
                "That edit is no longer in the form. Make it anew if it still applies, and save again."
            )
            raise ValidationError([ValidationError(words, "stale", {"row": row}) for row in self.lost_edits])
        if self.rows_changed:
            words = _(
                "Nothing was saved, since someone has added or removed one of these after you opened the page. "
                "The form now has their changes and yours. Check it, and save again."
            )
            raise ValidationError(words, code="stale")
        super().clean()


def read_seen(text: str) -> Seen:
    try:
        seen = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return (
        {name: list(map(str, each)) if isinstance(each, list) else str(each) for name, each in seen.items()}
        if isinstance(seen, dict)
        else {}
    )


def widget_of(field: forms.Field) -> forms.Widget:
    """The admin wraps a list of related rows in a widget of its own."""
    widget: forms.Widget = field.widget.widget if isinstance(field.widget, RelatedFieldWidgetWrapper) else field.widget
    return widget


def shows_value(field: forms.Field) -> bool:
    widget = widget_of(field)
    return not (field.disabled or isinstance(widget, forms.FileInput) or getattr(widget, "render_value", True) is False)


def is_checkbox(field: forms.Field) -> bool:
    return isinstance(widget_of(field), forms.CheckboxInput)


def takes_several(field: forms.Field) -> bool:
    return bool(getattr(widget_of(field), "allow_multiple_selected", False))


def as_sent(field: forms.Field, value: object) -> Values:
    """What a browser sends for a control that shows this value, if its user leaves it alone."""
    if is_checkbox(field):
        return ["on"] * bool(value)
    shown: object = widget_of(field).format_value(field.prepare_value(value))
    return tidy(shown if isinstance(shown, list) else [shown])


def tidy(values: Iterable[object]) -> Values:
    return sorted(str(value).replace("\r\n", "\n") for value in values if value not in (None, ""))
