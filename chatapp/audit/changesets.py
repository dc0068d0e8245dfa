"""Many changes to configuration, worked out in memory and then written in bulk. `changes.commit` runs both steps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from graphlib import TopologicalSorter
from typing import Any, TypeVar

from django.db import models
from django.dispatch import Signal

from chatapp.audit.differences import Difference, RowChange, membership
from chatapp.common.secrets import clear_moved_secrets
from chatapp.db.rows import Overwritten, insert, update

M = TypeVar("M", bound=models.Model)

KEYS_AT_ONCE = 30_000  # SQLite takes 32,766 parameters

recorded_models: list[type[models.Model]] = []

# Sent before a row of configuration is written, whether by `save()` or by a changeset, with the `row`, what it was
# `before` (None if it is new) and a `changeset`. A receiver may change the row, and makes any other change through the
# changeset. It must write nothing, since this may be a dry run.
saving = Signal()


class Changeset:
    """The configuration as it would be after some changes. Each table is read once, when it is first needed.

    Its rows refer to each other, so following a foreign key takes no query, and shows what has been changed.
    """

    def __init__(self) -> None:
        self.stored: dict[type[models.Model], dict[int, Any]] = {}  # by primary key
        self.stored_links: dict[Any, dict[int, dict[int, int]]] = {}  # by many-to-many field, row and member
        self.new: dict[type[models.Model], list[Any]] = defaultdict(list)
        # A row that is not stored has no hash, so these go by its `id()`.
        self.changes: dict[int, RowChange] = {}
        self.deleted: set[int] = set()
        self.new_members: dict[int, dict[Any, list[Any]]] = defaultdict(dict)  # then by many-to-many field

    def rows(self, model: type[M]) -> list[M]:
        return [row for row in [*self.read(model).values(), *self.new[model]] if id(row) not in self.deleted]

    def read(self, model: type[M]) -> dict[int, M]:
        """The rows that are stored, by primary key."""
        if model not in self.stored:
            rows = self.stored[model] = {row.pk: row for row in model._default_manager.all()}
            for field in foreign_keys(model):
                for row in rows.values():
                    key = getattr(row, field.attname)
                    if key is not None and (target := self.read(field.related_model).get(key)):
                        field.set_cached_value(row, target)
        return self.stored[model]

    def save(self, row: M, /, **values: Any) -> M:
        """Adds the row or changes it, with all that follows from that. It validates nothing."""
        is_new = row._state.adding and id(row) not in self.changes
        before = None if is_new else copy(row)
        if is_new:
            self.new[type(row)].append(row)
        self.changes.setdefault(id(row), RowChange(row, before))
        for name, value in values.items():
            setattr(row, name, value)
        self.add_consequences(before, row)
        return row

    def add_consequences(self, before: M | None, row: M) -> None:
        if before is not None:
            clear_moved_secrets(before, row)
        saving.send(type(row), row=row, before=before, changeset=self)

    def has_changed(self, row: models.Model) -> bool:
        return id(row) in self.changes and bool(self.changes[id(row)].fields())

    def delete(self, rows: list[Any]) -> None:
        """Rows of one model, and the configuration that belongs to them."""
        doomed = set(map(id, rows))
        for model in recorded_models if rows else ():
            for field in foreign_keys(model):
                if isinstance(rows[0], field.related_model) and field.remote_field.on_delete is models.CASCADE:
                    self.delete([each for each in self.rows(model) if id(getattr(each, field.name)) in doomed])
        for row in rows:
            if row._state.adding:
                self.new[type(row)] = [each for each in self.new[type(row)] if each is not row]
                self.changes.pop(id(row), None)
            else:
                self.changes.setdefault(id(row), RowChange(row, copy(row))).deleted = True
                self.deleted.add(id(row))

    def members(self, row: models.Model, relation: str) -> list[Any]:
        """What a many-to-many field holds."""
        field: Any = row._meta.get_field(relation)
        if field in self.new_members.get(id(row), ()):
            return self.new_members[id(row)][field]
        stored = self.read(field.related_model)
        return [stored[key] for key in self.links(field, row) if key in stored]

    def set_members(self, row: models.Model, relation: str, members: Iterable[models.Model]) -> None:
        """Sets a many-to-many field of a row that has been given to `save`."""
        self.new_members[id(row)][row._meta.get_field(relation)] = list({id(each): each for each in members}.values())

    def links(self, field: Any, row: models.Model) -> dict[int, int]:
        """The keys of the row's stored members, each with that of its row in the field's own table."""
        if field not in self.stored_links:
            found = self.stored_links[field] = defaultdict(dict)
            ends = field.m2m_field_name(), field.m2m_reverse_field_name()
            for link, owner, member in field.remote_field.through.objects.values_list("pk", *ends):
                found[owner][member] = link
        return self.stored_links[field].get(row.pk, {})

    def member_changes(self, row: models.Model) -> Iterator[tuple[Any, list[Any], list[Any]]]:
        """For each many-to-many field that has been set: the field, who is removed, and who is added."""
        for field, members in self.new_members.get(id(row), {}).items():
            stored, staying = self.links(field, row), {each.pk for each in members}
            removed = filter(None, (self.read(field.related_model).get(key) for key in stored.keys() - staying))
            yield field, list(removed), [each for each in members if each.pk not in stored]

    def differences(self) -> Iterator[Difference]:
        """Yields a difference for each entry that the record would get."""
        for change in self.changes.values():
            if type(change.row) in recorded_models:
                yield from change.differences()
            for field, removed, added in self.member_changes(change.row):
                for verb, members in (("removed", removed), ("added", added)):
                    if members:
                        yield membership(change.row, field.name, verb, members)


class BulkWrite:
    """A changeset's statements: a few for each table. They are sorted out first, to keep `run` short."""

    def __init__(self, changeset: Changeset) -> None:
        self.changes: list[RowChange] = []
        self.deleted: dict[Any, list[int]] = defaultdict(list)
        self.created: dict[Any, list[Any]] = defaultdict(list)
        self.changed: dict[Any, list[Any]] = defaultdict(list)
        self.fields: dict[Any, set[Any]] = defaultdict(set)  # that have changed in any of a model's rows
        for change in changeset.changes.values():
            self.add(change)
            for field, removed, added in changeset.member_changes(row := change.row):
                through, ends = field.remote_field.through, (field.m2m_field_name(), field.m2m_reverse_field_name())
                self.deleted[through] += [changeset.links(field, row)[each.pk] for each in removed]
                self.created[through] += [through(**{ends[0]: row, ends[1]: each}) for each in added]

    def add(self, change: RowChange) -> None:
        model = type(change.row)
        if change.deleted:
            self.deleted[model].append(change.row.pk)
        elif change.before is None:
            self.created[model].append(change.row)
        elif fields := change.fields():
            self.changed[model].append(change.row)
            self.fields[model].update(fields)
        else:
            return
        self.changes.append(change)

    def __bool__(self) -> bool:
        return any([*self.deleted.values(), *self.created.values(), *self.changed.values()])

    def lock_conversations(self) -> None:
        """Locks the conversations that refer to a row which is deleted.

        Call it before the record's lock, which their turns wait for.
        """
        for model, keys in self.deleted.items():
            for relation in model._meta.related_objects if keys else ():
                if relation.one_to_many and relation.related_model._meta.label == "conversations.Conversation":
                    using = relation.related_model.objects.filter(**{f"{relation.field.name}__in": keys})
                    list(using.select_for_update(no_key=True, of=["self"]).order_by("pk").values_list("pk"))

    def run(self) -> None:
        """Call it under the record's lock. It records nothing."""
        for model, keys in self.deleted.items():
            for start in range(0, len(keys), KEYS_AT_ONCE):
                model._default_manager.filter(pk__in=keys[start : start + KEYS_AT_ONCE]).delete()
        needs = {
            model: [each.related_model for each in foreign_keys(model)] for model in [*self.created, *self.changed]
        }
        for model in TopologicalSorter(needs).static_order():
            created, changed = self.created.get(model, []), self.changed.get(model, [])
            fill_in_keys(model, created + changed)
            if model._meta.auto_created:
                insert(created)
            elif model in recorded_models:
                insert_numbered(created)
                if changed:
                    update(changed, tuple(sorted(self.fields[model])), "")
            else:  # no version covers it, so it may have been made meanwhile
                for row in created:
                    row.save()
                for row in changed:
                    row.save(update_fields=[each.name for each in self.fields[model]])


def validate(row: models.Model) -> None:
    """As `full_clean`, less what asks the database: that its references exist, and its constraints."""
    known = [field.name for field in foreign_keys(type(row)) if field.get_cached_value(row, None)]
    row.full_clean(exclude=known, validate_unique=False, validate_constraints=False)


def foreign_keys(model: type[models.Model]) -> list[Any]:
    """The model's foreign keys that lead to configuration."""
    return [field for field in model._meta.concrete_fields if field.related_model in recorded_models]


def fill_in_keys(model: type[models.Model], rows: list[Any]) -> None:
    """Sets these rows' foreign keys to rows that were new, and so had no key, when they were assigned."""
    for field in foreign_keys(model):
        for row in rows:
            if (target := field.get_cached_value(row, None)) is not None:
                vars(row)[field.attname] = target.pk


def insert_numbered(rows: list[Any]) -> None:
    """Inserts the rows, and gives each its primary key. Raises Overwritten if another came in among them."""
    if not rows:
        return
    keys = type(rows[0])._default_manager.order_by("pk").values_list("pk", flat=True)
    last = keys.last() or 0
    insert(rows)
    if len(new := list(keys.filter(pk__gt=last))) != len(rows):
        raise Overwritten(f"{len(new)} rows like {rows[0]} are new, and {len(rows)} were inserted")
    for row, key in zip(rows, new, strict=True):
        row.pk = key
