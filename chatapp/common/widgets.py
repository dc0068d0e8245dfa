from decimal import Decimal
from typing import Any

from django import forms
from django.db import models

from chatapp.common.numbers import read_number, write_number

# The browser's own date picker. The admin's has too little contrast, and opens past the page's edge.
NATIVE_DATES: Any = {models.DateField: {"widget": forms.DateInput({"type": "date"}, format="%Y-%m-%d")}}


class NumberInput(forms.TextInput):
    """A text field, since a browser's number field can take 20,50 for 2050, and 1.000 for 1, whatever the language."""

    def __init__(self, attrs: dict[str, Any] | None = None) -> None:
        super().__init__({"inputmode": "decimal", "size": 14, **(attrs or {})})

    def format_value(self, value: Any) -> str | None:
        """Shows 50, where the database has 50.000000."""
        return write_number(f"{value.normalize():f}") if isinstance(value, Decimal) else super().format_value(value)


def as_plain_number(value: Any) -> Any:
    return value.strip() and read_number(value) if isinstance(value, str) else value


class IntegerField(forms.IntegerField):
    widget = NumberInput

    def to_python(self, value: Any) -> int | None:
        return super().to_python(as_plain_number(value))


class DecimalField(forms.DecimalField):
    widget = NumberInput

    def to_python(self, value: Any) -> Any:
        return super().to_python(as_plain_number(value))


class TextField(forms.CharField):
    """A browser sends each line end as two characters. They would count twice, and make a saved text a changed one."""

    def to_python(self, value: Any) -> str | None:
        return super().to_python(value and value.replace("\r\n", "\n"))


TEXTS: Any = {models.TextField: {"form_class": TextField}}
