"""A table's keys. Each stands for a model's field, whose class says how it is written in the file."""

import json
import os
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BeforeValidator, JsonValue

from chatapp.common.secrets import SecretField
from chatapp.config.variables import OPTIONAL

Find = Callable[[type[models.Model], str], Any]  # gives the row of that name

Json = Annotated[
    str, BeforeValidator(lambda v: json.dumps(v, ensure_ascii=False, default=str) if type(v) is dict else v)
]
Lines = Annotated[str, BeforeValidator(lambda v: "\n".join(map(str, v)) if type(v) is list else v)]
Amount = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]
Day = Annotated[date, BeforeValidator(lambda value: date.fromisoformat(value) if isinstance(value, str) else value)]

TYPES: dict[type, Any] = {
    models.BooleanField: bool,
    models.IntegerField: int,
    models.DecimalField: Amount,
    models.DateField: Day,
    models.JSONField: dict[str, JsonValue],
}
EMPTY: tuple[object, ...] = (None, "", [], {})


def or_false(type_: Any) -> Any:
    """TOML has no null, so `false` empties a field."""
    return Annotated[type_ | None, BeforeValidator(lambda value: None if value is False else value)]


class Key:
    """A plain value. Its model checks it, as it does in the admin."""

    def __init__(self, field: Any, name: str = "", type_: Any = None) -> None:
        self.field, self.name = field, name or field.name
        self.type = type_ or self.default_type()

    def default_type(self) -> Any:
        field = self.field
        type_ = next((type_ for kind, type_ in TYPES.items() if isinstance(field, kind)), str)
        if type_ is str and field.choices:
            choices = {value.lower(): value for value, _label in field.choices}
            return Annotated[str, AfterValidator(lambda text: choices.get(text.strip().lower(), text))]
        return or_false(type_) if field.null and type_ in (int, Amount, Day) else type_

    def read(self, value: Any, find: Find) -> Any:
        """The field's value, from the file's. Raises ValidationError."""
        return value

    def write(self, value: Any) -> Any:
        """The file's value, from the field's. None leaves out what is empty, and is so by default."""
        if value in EMPTY and self.field.get_default() in EMPTY:
            return None
        return float(value) if isinstance(value, Decimal) else value


class Reference(Key):
    """Another row, by its name."""

    def default_type(self) -> Any:
        return or_false(str) if self.field.remote_field.on_delete is models.SET_NULL else str

    def read(self, value: str | None, find: Find) -> Any:
        return None if value is None else find(self.field.related_model, value)

    def write(self, value: Any) -> str | None:
        return value and str(value)


class Members(Key):
    """Other rows, by their names. It is the whole list."""

    def default_type(self) -> Any:
        return list[str]

    def read(self, value: list[str], find: Find) -> list[Any]:
        return [find(self.field.related_model, name) for name in value]

    def write(self, value: list[Any]) -> list[str] | None:
        return sorted(map(str, value)) or None


class Variable(Key):
    """The name of the environment variable that holds the value."""

    def __init__(self, field: Any, name: str = "", type_: Any = None) -> None:
        super().__init__(field, name or f"{field.name}_env", type_)

    def read(self, value: Any, find: Find) -> str:
        return value and variable(value)

    def unset(self, value: Any) -> dict[str, str]:
        """The optional variables that are not set, by their keys as `needs_secrets` lists them."""
        names = (
            {f"{self.name}.{part}": name for part, name in value.items()} if type(value) is dict else {self.name: value}
        )
        return {key: name.removesuffix(OPTIONAL) for key, name in names.items() if is_unset(name)}

    def write(self, value: Any) -> None:
        return None


class Secret(Variable):
    """An export lists it as needed. An empty name says that there is to be none."""

    def stored(self, row: Any) -> list[str]:
        """The keys that would give what the row has of it, as `needs_secrets` lists them."""
        return [self.name] if getattr(row, self.field.name) else []


class Secrets(Secret):
    """Several in one field, each with a name and a variable of its own."""

    def parts(self, row: Any) -> dict[str, str]:
        raise NotImplementedError

    def joined(self, parts: dict[str, str]) -> str:
        raise NotImplementedError

    def read(self, value: dict[str, str], find: Find) -> str:
        return self.completed(value, {})

    def completed(self, value: dict[str, str], stored: dict[str, str]) -> str:
        """The field's value, with what is `stored` in place of each optional variable that is not set."""
        parts = {part: stored.get(part) if is_unset(name) else variable(name) for part, name in value.items()}
        return self.joined({part: secret for part, secret in parts.items() if secret is not None})

    def stored(self, row: Any) -> list[str]:
        return [f"{self.name}.{part}" for part in self.parts(row)]


def key_class(field: Any) -> type[Key]:
    if field.is_relation:
        return Members if field.many_to_many else Reference
    return Secret if isinstance(field, SecretField) else Key


def is_unset(name: str) -> bool:
    """Whether the variable is optional, and has no value. Other text that ends so may be a pasted secret."""
    bare = name.removesuffix(OPTIONAL)
    return bare != name and bare.isidentifier() and bare.isupper() and not os.environ.get(bare, "").strip("\r\n")


def variable(name: str) -> str:
    name = name.removesuffix(OPTIONAL)
    if value := os.environ.get(name, "").strip("\r\n"):
        return value
    # The name is repeated only if it looks like one, since people paste the secret itself here.
    if not (name.isidentifier() and name.isupper()):
        raise ValidationError(_("The environment variable that it names is not set, or is empty."))
    raise ValidationError(_("The environment variable %(name)s is not set, or is empty.") % {"name": name})
