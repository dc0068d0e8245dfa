from decimal import Decimal
from typing import Any

from django import forms
from django.db import models

# The browser's own date picker. The admin's has too little contrast, and opens past the page's edge.
NATIVE_DATES: Any = {models.DateField: {"widget": forms.DateInput({"type": "date"}, format="%Y-%m-%d")}}


class ShortDecimalInput(forms.NumberInput):
    """Shows 50, where the database has 50.000000."""

    def format_value(self, value: Any) -> str | None:
        return f"{value.normalize():f}" if isinstance(value, Decimal) else super().format_value(value)


SHORT_DECIMALS: Any = {models.DecimalField: {"widget": ShortDecimalInput}}


class TextField(forms.CharField):
    """A browser sends each line end as two characters. They would count twice, and make a saved text a changed one."""

    def to_python(self, value: Any) -> str | None:
        return super().to_python(value and value.replace("\r\n", "\n"))


TEXTS: Any = {models.TextField: {"form_class": TextField}}
