"""A change to a row of configuration, and what the record says of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import models

from chatapp.common.secrets import SecretField

PREFERENCES = {"language", "instructions", "wants_emails"}  # a user's own: they make a new version, and no entry
UNRECORDED = {"id", "last_login", "last_used_at", "confirmed_at", "arguments", *PREFERENCES}
HASHES = {"password", "secret_digest"}


class Difference(NamedTuple):
    """What one entry of the record says of a row."""

    row: models.Model
    verb: str  # created, changed or deleted
    content: dict[str, Any]


@dataclass
class RowChange:
    """A row that is created, changed or deleted."""

    row: Any
    before: Any  # a copy of the row as it is stored, or None if it is new
    deleted: bool = False

    def fields(self) -> list[Any]:
        """The fields that get another value. A new row has all of them."""
        fields = self.row._meta.concrete_fields
        return [each for each in fields if self.before is None or differs(each, self.before, self.row)]

    def differences(self) -> Iterator[Difference]:
        row, before = self.row, self.before
        if self.deleted or before is None:
            fields = [each for each in row._meta.concrete_fields if each.name not in UNRECORDED]
            content = {each.name: described(each, row) for each in fields}
            yield Difference(row, "deleted" if self.deleted else "created", content)
        elif fields := [each for each in self.fields() if each.name not in UNRECORDED]:
            content = {each.name: {"from": described(each, before), "to": described(each, row)} for each in fields}
            yield Difference(row, "changed", content)


def membership(row: models.Model, relation: str, verb: str, members: Iterable[object]) -> Difference:
    """Such as a user's `groups`, of which some are `added` or `removed`."""
    return Difference(row, "changed", {f"{relation} {verb}": sorted(map(str, members))})


def differs(field: Any, before: models.Model, row: models.Model) -> bool:
    value = vars(row)[field.attname]
    refers_to_new_row = value is None and field.is_relation and field.get_cached_value(row, None) is not None
    return refers_to_new_row or bool(value != vars(before)[field.attname])


def described(field: Any, row: models.Model) -> object:
    value = getattr(row, field.name)
    return "(secret)" if value and (isinstance(field, SecretField) or field.name in HASHES) else value
