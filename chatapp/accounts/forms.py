"""A box that says "only for the groups below", together with those groups."""

from typing import Any

from django import forms
from django.utils.translation import gettext as _


class LimitedToGroups(forms.ModelForm[Any]):
    """A mixin. Choosing a group ticks the box, so unticking it can take effect only once no group is chosen."""

    box, chosen = "restricted", "groups"

    def clean(self) -> None:
        super().clean()
        if not self.cleaned_data.get(self.chosen) or self.cleaned_data.get(self.box):
            return
        if self.initial.get(self.box):
            self.add_error(self.box, _("To turn this off, also remove the groups below."))
        else:
            self.cleaned_data[self.box] = True
