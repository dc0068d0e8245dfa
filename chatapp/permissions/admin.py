from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import ValidationError
from django.template.defaultfilters import floatformat
from django.utils.translation import gettext_lazy as _

from chatapp.catalog.admin.tools import ToolAdmin
from chatapp.catalog.models import Tool
from chatapp.common.widgets import NATIVE_DATES
from chatapp.permissions.models import TWICE, Budget, Permission
from chatapp.webforms.admin import GuardedAdmin


class BudgetForm(forms.ModelForm[Budget]):
    def clean(self) -> None:
        """Refuses a second budget that a configuration file could not tell from the first."""
        super().clean()
        identity = {name: self.cleaned_data.get(name) for name in Budget.IDENTITY}
        has_new_identity = not self.instance.pk or identity.keys() & set(self.changed_data)
        if (
            has_new_identity
            and not self.errors
            and Budget.objects.filter(**identity).exclude(pk=self.instance.pk).exists()
        ):
            raise ValidationError(_("There is such a budget already. Change that one."))


@admin.register(Budget)
class BudgetAdmin(GuardedAdmin[Budget]):
    form = BudgetForm
    fields = ["group", "user", "each", "period", "dollars", "tokens"]
    list_display = ["__str__", "in_dollars", "in_tokens", "each"]
    list_select_related = ["user", "group"]

    @admin.display(description=_("dollars"), ordering="dollars")
    def in_dollars(self, budget: Budget) -> str | None:
        return None if budget.dollars is None else floatformat(budget.dollars, f"{places_of(budget.dollars)}g")

    @admin.display(description=_("tokens"), ordering="tokens")
    def in_tokens(self, budget: Budget) -> str | None:
        return None if budget.tokens is None else floatformat(budget.tokens, "0g")


def places_of(amount: Decimal) -> int:
    return max(2, -int(amount.normalize().as_tuple().exponent))


class PermissionFormSet(forms.BaseInlineFormSet[Permission, Tool, Any]):
    def clean(self) -> None:
        """Django does not check a conditional constraint, such as everyone's, across the rows of a form set."""
        rows = [form.cleaned_data for form in self.forms if form.cleaned_data and not form.cleaned_data.get("DELETE")]
        subjects = [(row.get("user"), row.get("group")) for row in rows]
        if len(set(subjects)) < len(subjects):
            raise ValidationError(TWICE)
        super().clean()


class PermissionForm(forms.ModelForm[Permission]):
    def has_changed(self) -> bool:
        """Counts a new row as changed. Left as it is, it means "everyone, ask", and Django would drop it as empty."""
        return super().has_changed() or self.instance.pk is None


class PermissionInline(admin.StackedInline[Permission, Tool]):
    model = Permission
    form = PermissionForm
    formset = PermissionFormSet
    fields = ["group", "user", "level", "approvers", "expires"]
    formfield_overrides = NATIVE_DATES
    extra = 0
    verbose_name_plural = _("Its own permissions: nobody may use a tool that no permission covers")

    def formfield_for_dbfield(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        """Four icons beside each of three lists would not fit in a row."""
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget
        return field


ToolAdmin.inlines = [PermissionInline]
