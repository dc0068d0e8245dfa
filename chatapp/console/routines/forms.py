"""The forms for a routine: a user's own, which needs no cron, and the admin's."""

from datetime import time
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.locale import zones
from chatapp.audit.versions import current_config
from chatapp.common.widgets import TextField
from chatapp.permissions.access import usable_assistants
from chatapp.routines.models import MAX_PERSONAL, MAX_PROMPT_CHARACTERS, MAX_ROUTINES, Routine
from chatapp.routines.schedules import LAST_DAY, Plain
from chatapp.webforms.admin import guarded

DAYS_IN_EACH_MONTH = 28


def zone_field() -> forms.ChoiceField:
    return forms.ChoiceField(label=_("Time zone"), choices=lambda: [(name, name) for name in sorted(zones())])


class AdminForm(forms.ModelForm[Routine]):
    time_zone = zone_field()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            self.initial["time_zone"] = timezone.get_current_timezone_name()

    def clean(self) -> None:
        super().clean()
        others, data = Routine.objects.filter(is_personal=False).exclude(pk=self.instance.pk), self.cleaned_data
        if others.filter(name=data.get("name")).exists():
            self.add_error("name", _("A routine of that name exists."))
        if others.filter(user=data.get("user")).count() >= MAX_ROUTINES:
            self.add_error("user", _("A user can have at most %(limit)s routines.") % {"limit": MAX_ROUTINES})


@guarded
class PersonalForm(forms.ModelForm[Routine]):
    prompt = TextField(label=_("Prompt"), max_length=MAX_PROMPT_CHARACTERS, widget=forms.Textarea({"rows": 5}))
    repeat = forms.ChoiceField(
        label=_("How often"),
        choices=[
            ("daily", _("Each day")),
            ("weekdays", _("Monday to Friday")),
            ("weekly", _("Each week")),
            ("monthly", _("Each month")),
        ],
    )
    weekday = forms.TypedChoiceField(label=_("Day of the week"), coerce=int, choices=list(WEEKDAYS.items()))
    day = forms.ChoiceField(
        label=_("Day of the month"),
        choices=[*((str(day), str(day)) for day in range(1, DAYS_IN_EACH_MONTH + 1)), (LAST_DAY, _("The last"))],
    )
    at = forms.TimeField(label=_("Time of day"), widget=forms.TimeInput({"type": "time"}, format="%H:%M"))
    time_zone = zone_field()

    class Meta:
        model = Routine
        fields = ["name", "prompt", "assistant", "repeat", "weekday", "day", "at", "time_zone"]
        help_texts = {"assistant": _("With none, it has your default model and all of your tools.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        routine = self.instance
        self.initial.update((Plain.of(routine.schedule) or Plain("daily", time(8)))._asdict())
        if not routine.pk:
            self.initial["time_zone"] = timezone.get_current_timezone_name()
        usable = [each.pk for each in usable_assistants(current_config(), routine.user_id)]
        field: Any = self.fields["assistant"]
        field.queryset = field.queryset.filter(pk__in=[*usable, routine.assistant_id])
        if not (usable or routine.assistant_id):
            del self.fields["assistant"]

    def clean(self) -> None:
        super().clean()
        routine, data = self.instance, self.cleaned_data
        others = routine.user.routines.exclude(pk=routine.pk)
        if data.get("name") != routine.name and others.filter(name=data.get("name")).exists():
            self.add_error("name", _("A routine of that name exists."))
        if others.filter(is_personal=True).count() >= MAX_PERSONAL:
            raise forms.ValidationError(_("You have %(limit)s routines. Delete one.") % {"limit": MAX_PERSONAL})
        if not self.errors:
            routine.schedule = Plain(*(data[name] for name in Plain._fields)).schedule
