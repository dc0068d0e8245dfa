"""Queries whose SQL the ORM builds once. Building one takes ten times as long as running it.

    @prepared
    def live_turns(conversation_id: UUID) -> QuerySet[Turn]:
        return Turn.objects.filter(conversation=conversation_id, state__in=LIVE)

    live_turns(conversation.id)  # a list of turns

The function is called once, with a placeholder for each argument, so it can only hand its arguments to `filter`. A list
or set stands for the values of an `__in` that is not negated. The query gives models (with no `select_related`), or
a `values_list`, which is flat if it has one column.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cached_property, lru_cache, wraps
from itertools import chain
from typing import Any, TypeVar, TypeVarTuple
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.models import Expression, Field, QuerySet

Row = TypeVar("Row")
Arguments = TypeVarTuple("Arguments")

SEVERAL = (list, set, frozenset)


def prepared(build: Callable[[*Arguments], QuerySet[Any, Row]]) -> Callable[[*Arguments], list[Row]]:
    query = Query(build)

    @wraps(build)
    def fetch(*arguments: *Arguments) -> list[Row]:
        return query.convert(query.run("{}", arguments))

    return fetch


def prepared_count(build: Callable[[*Arguments], QuerySet[Any, Any]]) -> Callable[[*Arguments], int]:
    """Like `prepared`, for the number of rows."""
    query = Query(build)

    @wraps(build)
    def count(*arguments: *Arguments) -> int:
        return int(query.run("SELECT COUNT(*) FROM ({}) AS counted", arguments)[0][0])

    return count


class Placeholder(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class Compiled:
    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, self.parameters = compiler.as_sql()
        self.first, *self.rest = sql.split("%s")  # the text around the parameters
        columns = [column for column, _sql, _alias in compiler.select]
        self.converters = list(compiler.get_converters(columns).items())
        self.model = queryset.model if queryset.query.default_cols else None
        self.fields = [column.target.attname for column in columns] if self.model else []
        self.flat = len(columns) == 1
        self.statement = lru_cache(maxsize=50)(self.spell)

    def spell(self, around: str, sizes: tuple[int, ...]) -> str:
        """`sizes` has the number of values for each parameter."""
        places = (", ".join(["%s"] * size) or "NULL" for size in sizes)
        return around.format(self.first + "".join(chain.from_iterable(zip(places, self.rest, strict=True))))


class Query:
    def __init__(self, build: Callable[..., QuerySet[Any, Any]]) -> None:
        self.build = build

    @cached_property
    def compiled(self) -> Compiled:
        return Compiled(self.build(*map(Placeholder, range(self.build.__code__.co_argcount))))

    def run(self, around: str, arguments: Sequence[object]) -> list[tuple[Any, ...]]:
        database, compiled = connections[DEFAULT_DB_ALIAS], self.compiled
        values, sizes = list[Any](), []
        for parameter in compiled.parameters:
            if type(parameter) is not Placeholder:
                values.append(parameter)
            elif isinstance(given := arguments[parameter.position], SEVERAL):
                values += [stored_form(each, database) for each in given]
                sizes.append(len(given))
                continue
            else:
                values.append(stored_form(given, database))
            sizes.append(1)
        with database.cursor() as cursor:
            cursor.execute(compiled.statement(around, tuple(sizes)), values)
            return list(cursor.fetchall())

    def convert(self, stored: list[tuple[Any, ...]]) -> list[Any]:
        database, compiled, rows = connections[DEFAULT_DB_ALIAS], self.compiled, list(map(list, stored))
        for position, (converters, column) in compiled.converters:
            for convert in converters:
                for row in rows:
                    row[position] = convert(row[position], column, database)
        if compiled.model:
            return [compiled.model.from_db(DEFAULT_DB_ALIAS, compiled.fields, row) for row in rows]
        return [row[0] if compiled.flat else tuple(row) for row in rows]


def stored_form(value: object, database: Database) -> Any:
    if isinstance(value, UUID):
        return value if database.features.has_native_uuid_field else value.hex
    if isinstance(value, datetime):
        return database.ops.adapt_datetimefield_value(value)
    return database.ops.adapt_datefield_value(value) if isinstance(value, date) else value
