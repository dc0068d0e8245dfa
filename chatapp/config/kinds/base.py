"""How the tables of a file's section become a model's rows, and its rows tables."""

from collections.abc import Hashable, Iterator
from copy import copy
from functools import cache, cached_property
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext as _

from chatapp.audit.changesets import validate
from chatapp.config.errors import at, place
from chatapp.config.keys import Key, Members, Secret, Secrets, Variable, key_class
from chatapp.config.plan import Label, Plan, Table
from chatapp.config.variables import OPTIONAL, variable_name

Values = dict[str, Any]  # by the model's field


class Kind:
    """A section of tables such as `[tools.NAME]`. Each field of its model is a key, unless it is listed otherwise here.

    A subclass overrides a step where its kind has rules of its own.
    """

    section: ClassVar[str]
    model: ClassVar[Any]
    layout: ClassVar[str] = "named"  # or "list" as `[[rules]]` is, "single" as `[settings]`, "values" as `[lists]`
    identity: ClassVar[tuple[str, ...]] = ("name",)  # the fields that say which row a table means
    prunable: ClassVar[bool] = False  # with `--prune`, the file is the whole truth of it
    # By field:
    internal: ClassVar[set[str]] = set()  # which the file cannot give
    renamed: ClassVar[dict[str, str]] = {}  # its key, where that is not its name
    types: ClassVar[dict[str, Any]] = {}  # where its class does not say
    key_classes: ClassVar[dict[str, type[Key]]] = {}  # likewise
    limits: ClassVar[dict[str, str]] = {}  # the flag that a list of groups turns on. As a key, it limits to no group
    # The types of keys that stand for no field:
    other_keys: ClassVar[dict[str, Any]] = {}

    def __init__(self, plan: Plan) -> None:
        self.plan, self.changeset = plan, plan.changeset
        self.tables = dict(plan.file.sections.get(self.section, {}))
        self.is_pruned = self.prunable and plan.prune
        self.applied: dict[Label, Any] = {}  # the row of each table

    @classmethod
    @cache
    def field_keys(cls) -> list[Key]:
        left_out = {
            "id",
            *cls.internal,
            *cls.limits.values(),
            *(cls.identity if cls.layout in ("named", "values") else ()),
        }
        return [
            cls.key_classes.get(field.name, key_class(field))(
                field, cls.renamed.get(field.name, ""), cls.types.get(field.name)
            )
            for field in [*cls.model._meta.concrete_fields, *cls.model._meta.many_to_many]
            if field.name not in left_out
        ]

    @classmethod
    @cache
    def secret_keys(cls) -> list[Secret]:
        return [key for key in cls.field_keys() if isinstance(key, Secret)]

    def path(self, label: Label) -> list[str | int]:
        return [self.section] if label is None else [self.section, label]

    def place(self, label: Label, *keys: str) -> str:
        return place(*self.path(label), *keys)

    # Finding rows

    @cached_property
    def index(self) -> dict[Hashable, Any]:
        rows = self.changeset.rows(self.model)
        return {self.index_key([getattr(row, name) for name in self.identity]): row for row in reversed(rows)}

    def index_key(self, identity: list[Any]) -> Hashable:
        return tuple(id(value) if isinstance(value, models.Model) else value for value in identity)

    def existing(self, *identity: Any) -> Any:
        return self.index.get(self.index_key(list(identity)))

    def find(self, name: str) -> Any:
        """The row that another table refers to."""
        if row := self.existing(name):
            return row
        words = _("There is no %(kind)s named “%(name)s”.")
        raise ValidationError(words % {"kind": self.model._meta.verbose_name, "name": name})

    def row_for(self, values: Values) -> Any:
        """The row that a table means, which may be new. This takes the fields that say so out of `values`."""
        identity = {name: values.pop(name, self.model._meta.get_field(name).get_default()) for name in self.identity}
        if not (row := self.existing(*identity.values())):
            row = self.index[self.index_key(list(identity.values()))] = self.model(**identity)
        return row

    # Applying

    def apply_all(self) -> None:
        key_of_field = {key.field.name: key.name for key in self.field_keys()}
        if self.layout == "values":  # the label is the only key
            key_of_field = dict.fromkeys([*self.identity, *key_of_field], "")
        for label, table in self.tables.items():
            with at(*self.path(label), key_of_field=key_of_field):
                self.applied[label] = self.apply(label, table)

    def apply(self, label: Label, table: Table) -> Any:
        values = self.values_of(table) | ({self.identity[0]: label} if self.layout == "named" else {})
        row = self.row_for(values)
        if self.is_pruned and row.pk:
            values = self.defaults(row, table) | values
        members = {
            key.field.name: values.pop(key.field.name)
            for key in self.field_keys()
            if isinstance(key, Members) and key.field.name in values
        }
        values |= {flag: bool(members[name]) for name, flag in self.limits.items() if name in members}
        values |= {flag: True for flag in self.limits.values() if flag in table}
        values |= self.completed_secrets(row, values, table)
        had_secrets = [key for key in self.secret_keys() if key.stored(row)]
        self.save(row, values, table)
        for name, rows in members.items():
            self.changeset.set_members(row, name, rows)
        for lost in (key for key in had_secrets if not key.stored(row)):
            words = _("%(place)s: its stored secret was removed. A new address needs it to be given again.")
            self.plan.notes.append(words % {"place": self.place(label, lost.name)})
        return row

    def values_of(self, table: Table) -> Values:
        values = {}
        for key in self.field_keys():
            if key.name in table and not self.is_skipped(key, table[key.name]):
                try:
                    values[key.field.name] = key.read(table[key.name], self.plan.find)
                except ValidationError as error:
                    raise ValidationError({key.field.name: error.messages}) from None
        return values

    def is_skipped(self, key: Key, value: Any) -> bool:
        """Whether the key counts as left out, since none of its variables is to be read."""
        if not isinstance(key, Variable):
            return False
        return self.plan.offline or 0 < len(key.unset(value)) == (len(value) if isinstance(value, dict) else 1)

    def save(self, row: Any, values: Values, table: Table) -> None:
        if self.changeset.has_changed(self.changeset.save(row, **values)):
            validate(row)

    def warnings(self) -> Iterator[str]:
        """What the operator should know of, once the whole file has been planned."""
        return iter(())

    # Pruning

    def prune(self) -> None:
        """Removes the rows that the file does not name. One that ships stays, as it shipped."""
        unnamed = self.unnamed()
        self.changeset.delete([row for row in unnamed if not self.ships(row)])
        for row in filter(self.ships, unnamed):
            self.changeset.save(row, **self.defaults(row, {}))

    def unnamed(self) -> list[Any]:
        if self.layout == "list":
            named = set(map(id, self.applied.values()))
            return [row for row in self.changeset.rows(self.model) if id(row) not in named]
        return [row for row in self.changeset.rows(self.model) if getattr(row, self.identity[0]) not in self.tables]

    def ships(self, row: Any) -> bool:
        """Whether it is there without any file."""
        return False

    def defaults(self, row: Any, table: Table) -> Values:
        """What the keys that the table leaves out go back to. A secret stays, and so does what has no default."""
        values: Values = {}
        for key in self.field_keys():
            field = key.field
            if key.name in table or field.name in self.identity or isinstance(key, Variable):
                continue
            if isinstance(key, Members):  # a limit to no group is left as it is
                values |= {field.name: []} if self.changeset.members(row, field.name) else {}
            elif field.blank or field.has_default():
                values[field.name] = field.get_default()
        return values

    # Secrets

    def completed_secrets(self, row: Any, values: Values, table: Table) -> Values:
        """Where only some of a key's variables are set, the others' secrets stay, unless their address changes."""
        completed = {}
        for key in self.secret_keys():
            if isinstance(key, Secrets) and key.field.name in values and key.unset(table[key.name]):
                draft = copy(row)
                for name, value in values.items():
                    setattr(draft, name, value)
                stored = {} if key.field.has_moved(row, draft) else key.parts(row)
                completed[key.field.name] = key.completed(table[key.name], stored)
        return completed

    def stored_secrets(self, row: Any) -> list[str]:
        return [name for key in self.secret_keys() for name in key.stored(row)]

    def implied_secrets(self, row: Any, table: Table) -> list[str]:
        """The keys of those that the row's other values suggest that it needs."""
        return []

    def missing_secrets(self) -> Iterator[str]:
        """A sentence for each that a table needs, and that is neither given nor stored."""
        for label, table in self.tables.items() if self.secret_keys() else ():
            row = self.applied.get(label) or self.existing(label)  # after an error, it may not have been applied
            listed = table.get("needs_secrets", [])
            stored, implied = (self.stored_secrets(row), self.implied_secrets(row, table)) if row else ([], [])
            given_keys = [each for each in self.secret_keys() if each.name in table]
            unset = {needed: name for each in given_keys for needed, name in each.unset(table[each.name]).items()}
            for needed in dict.fromkeys([*listed, *unset, *implied]):
                if needed in unset and needed not in stored:
                    words = _("%(place)s: a secret is missing. Set the variable %(name)s, and apply again.")
                    yield words % {"place": self.place(label, *needed.split(".", 1)), "name": unset[needed]}
                key, _dot, name = needed.partition(".")
                given = table.get(key)  # an empty value says that there is to be none
                if needed in stored or (name in given if given and isinstance(given, dict) else given is not None):
                    continue
                words = (
                    _('%(place)s: a secret is missing. Add %(key)s = "VARIABLE", set that variable, and apply again.')
                    if needed in listed
                    else _('%(place)s: it has no secret. If it needs one, add %(key)s = "VARIABLE", and apply again.')
                )
                yield words % {"place": self.place(label), "key": place(key, *filter(None, [name]))}

    # Exporting

    def export_all(self) -> Any:
        rows = self.changeset.rows(self.model)
        if self.layout == "named":
            return {getattr(row, self.identity[0]): self.export(row) for row in rows}
        return self.export(rows[0]) if self.layout == "single" else list(map(self.export, rows))

    def export(self, row: Any) -> Table:
        table: Table = {}
        for key in self.field_keys():
            name = key.field.name
            table[key.name] = key.write(
                self.changeset.members(row, name) if isinstance(key, Members) else getattr(row, name)
            )
        for name, flag in self.limits.items():
            if not getattr(row, flag):
                table[name] = None
            elif not table[name]:  # an empty list alone would open it to everyone
                table |= {name: [], flag: True}
        label = getattr(row, self.identity[0]) if self.layout == "named" else None
        for needed in self.stored_secrets(row):
            secret, _dot, part = needed.partition(".")
            variable = variable_name(self.section, label, secret, part) + OPTIONAL
            table[secret] = (table[secret] or {}) | {part: variable} if part else variable
        table["needs_secrets"] = self.stored_secrets(row) or None
        return {name: value for name, value in table.items() if value is not None}
