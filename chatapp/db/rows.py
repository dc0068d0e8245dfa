"""Writes many rows in one statement, which is made from their model once. No signal is sent."""
# ruff: noqa: S608  (the names are the models' own, and cannot be parameters)

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

Fields = tuple["models.Field[Any, Any]", ...]

# By a field's exact class, the type of value that it would hand to the database unchanged.
SENT_AS_IT_IS: dict[type, type] = {
    **dict.fromkeys([models.CharField, models.TextField], str),
    **dict.fromkeys([models.ForeignKey, models.PositiveIntegerField, models.PositiveBigIntegerField], int),
    models.BooleanField: bool,
}


class Overwritten(RuntimeError):
    """A row is gone, or is no longer as it was read. Its writer cannot have held its lock."""


class Tracked(models.Model):
    """Remembers what it was read or saved with, so that `save_all` writes only what has changed.

    To change a list or a dictionary in it, assign a new one.
    """

    class Meta:
        abstract = True

    @classmethod
    def from_db(cls, db: str | None, field_names: Collection[str], values: Collection[Any], **options: Any) -> Self:
        row = super().from_db(db, field_names, values, **options)
        row.as_saved = dict(zip(field_names, values, strict=True))
        return row

    as_saved: Mapping[str, Any] = {}

    def changed_fields(self) -> Fields:
        now, stored, missing = vars(self), self.as_saved, object()
        return tuple(
            field
            for field in self._meta.concrete_fields
            if not field.primary_key
            and field.attname in now
            and now[field.attname] != stored.get(field.attname, missing)
        )


def save_all(rows: Iterable[Tracked], *, if_unchanged: str = "") -> None:
    """Inserts the new rows, and updates the others. Raises Overwritten.

    With `if_unchanged`, that column must still hold what it held when the row was read.
    """
    rows, new, changed = list(rows), defaultdict[Any, list[Any]](list), defaultdict[Fields, list[Any]](list)
    for row in rows:
        if row._state.adding:
            new[type(row)].append(row)
        elif fields := row.changed_fields():
            changed[fields].append(row)
    for alike in new.values():
        insert(alike)
    for fields, alike in changed.items():
        update(alike, fields, if_unchanged)
    for row in rows:
        row.as_saved = vars(row) | {"as_saved": None}


def insert(rows: Sequence[models.Model]) -> None:
    """Rows of one model. If the database numbers them, only a row that comes alone learns its number."""
    if not rows:
        return
    table, numbered = rows[0]._meta, rows[0].pk is None
    fields = tuple(field for field in table.concrete_fields if not (numbered and field.primary_key))
    values = values_of(rows, fields)
    if numbered and len(rows) == 1:
        with connection.cursor() as cursor:
            cursor.execute(f"{insert_sql(fields)} RETURNING {quoted(table.pk)}", values[0])
            rows[0].pk = cursor.fetchall()[0][0]
    else:
        insert_values(fields, values)
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def insert_values(fields: Fields, values: Sequence[Sequence[Any]]) -> None:
    """Rows that are given as their values for these fields, in the form that the database takes."""
    if connection.vendor == "postgresql" and len(values) > 1:
        with connection.cursor() as cursor:
            cursor.execute(insert_columns_sql(fields), list(map(list, zip(*values, strict=True))))
    else:
        execute_for_each(insert_sql(fields), values)


def update(rows: Sequence[Tracked], fields: Fields, if_unchanged: str) -> None:
    values = values_of(rows, (*fields, rows[0]._meta.pk))
    if if_unchanged:
        values = [[*each, row.as_saved[if_unchanged]] for each, row in zip(values, rows, strict=True)]
    if (count := execute_for_each(update_sql(fields, if_unchanged), values)) != len(rows):
        raise Overwritten(f"{count} of {len(rows)} rows like {rows[0]} were as they had been read")


def add_to(rows: Sequence[models.Model], key: tuple[str, ...]) -> None:
    """Adds each row's numbers to those of the stored row that has the same `key`, or inserts it if there is none."""
    if rows:
        fields = tuple(field for field in rows[0]._meta.concrete_fields if not field.primary_key)
        execute_for_each(addition_sql(fields, key), values_of(rows, fields))


def execute_for_each(statement: str, rows: Sequence[Sequence[Any]]) -> int:
    """Runs a statement with each row of parameters, and gives the number of rows that it changed.

    PostgreSQL is sent them as one text. In `executemany`, as in COPY, a session counts as active while it waits
    for its client, so a node that froze there would keep its locks for good: see `limit_pauses`.
    """
    if not rows:
        return 0
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            cursor.executemany(statement, rows)
            return int(cursor.rowcount)
        cursor.execute(";".join([statement] * len(rows)), [value for row in rows for value in row])
        count = int(cursor.rowcount)
        while cursor.nextset():
            count += cursor.rowcount
        return count


def values_of(rows: Sequence[models.Model], fields: Fields) -> list[list[Any]]:
    database = connections[DEFAULT_DB_ALIAS]
    columns = [(field.attname, SENT_AS_IT_IS.get(type(field)), field.get_db_prep_save) for field in fields]
    return [
        [
            value if type(value := getattr(row, name)) is plain else prepare(value, database)
            for name, plain, prepare in columns
        ]
        for row in rows
    ]


def fields_named(model: type[models.Model], *names: str) -> Fields:
    by_name = {field.name: field for field in model._meta.concrete_fields}
    return tuple(by_name[name] for name in names)


def quoted(field: "models.Field[Any, Any]") -> str:
    return f'"{field.column}"'


@lru_cache(maxsize=100)
def insert_sql(fields: Fields) -> str:
    columns, places = ", ".join(map(quoted, fields)), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {fields[0].model._meta.db_table} ({columns}) VALUES ({places})"


@lru_cache(maxsize=100)
def insert_columns_sql(fields: Fields) -> str:
    """A PostgreSQL INSERT that takes a list of values for each column.

    Its casts leave out a type's length, which would cut a text.
    """
    types = (re.sub(r"\(.*", "", field.cast_db_type(connection) or "") for field in fields)
    columns, lists = ", ".join(map(quoted, fields)), ", ".join(f"%s::{name}[]" for name in types)
    return f"INSERT INTO {fields[0].model._meta.db_table} ({columns}) SELECT * FROM unnest({lists})"


@lru_cache(maxsize=1000)
def update_sql(fields: Fields, if_unchanged: str) -> str:
    table = fields[0].model._meta
    assignments = ", ".join(f"{quoted(field)} = %s" for field in fields)
    condition = f' AND "{if_unchanged}" = %s' if if_unchanged else ""
    return f"UPDATE {table.db_table} SET {assignments} WHERE {quoted(table.pk)} = %s{condition}"


@lru_cache(maxsize=100)
def addition_sql(fields: Fields, key: tuple[str, ...]) -> str:
    table, unique = fields[0].model._meta.db_table, ", ".join(quoted(each) for each in fields if each.name in key)
    numbers = [quoted(each) for each in fields if isinstance(each, models.IntegerField | models.DecimalField)]
    sums = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in numbers)
    return f"{insert_sql(fields)} ON CONFLICT ({unique}) DO UPDATE SET {sums}"
