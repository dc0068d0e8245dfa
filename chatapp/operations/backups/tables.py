"""Raw rows, out of and into either database: no models, so no signals, no decryption, and any version of the schema.

Rows are in the form in which Django stores them in SQLite, which PostgreSQL's COPY reads as well.
"""
# ruff: noqa: S608  (names are quoted, and cannot be parameters)

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.backends.base.base import BaseDatabaseWrapper as Database

Row = tuple[Any, ...]

# Each database makes its own of these, and a session's key would sign in whoever reads it.
NOT_COPIED = {
    "django_migrations",
    "django_session",
    "usersessions_usersession",
    "cache",
    "search_index",
    "passage_index",
    "webforms_memo",
}


def quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def ask(database: Database, statement: str, *values: Any) -> list[Row]:
    with database.cursor() as cursor:
        cursor.execute(statement, values or None)
        return list(cursor.fetchall()) if cursor.description else []


def migrations(database: Database) -> list[tuple[str, str]]:
    if "django_migrations" not in database.introspection.table_names():
        return []
    return sorted(ask(database, "SELECT app, name FROM django_migrations"))


def own(database: Database) -> list[str]:
    """Another program's tables in the same database are left alone."""
    prefixes = ("django_", *(f"{app}_" for app, _ in migrations(database)))
    return [name for name in database.introspection.table_names() if name.startswith(prefixes) or name in NOT_COPIED]


def copied(database: Database) -> list[str]:
    return [name for name in own(database) if name not in NOT_COPIED]


def columns(database: Database, table: str) -> list[str]:
    with database.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {quoted(table)} LIMIT 0")
        return [column[0] for column in cursor.description]


@contextmanager
def snapshot(database: Database) -> Iterator[None]:
    """Holds up no writer, as `atomic` would on SQLite."""
    ask(database, "BEGIN" if database.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    try:
        yield
    finally:
        database.connection.rollback()


def read(database: Database, table: str, names: list[str]) -> Generator[Row, None, None]:
    """Reads a table one row at a time, since a row may hold a whole file."""
    with database.wrap_database_errors, closing(database.connection.cursor()) as cursor:
        if database.vendor == "sqlite":
            unparsed = ", ".join(f"+{quoted(name)}" for name in names)  # Django's converters skip expressions
            yield from cursor.execute(f"SELECT {unparsed} FROM {quoted(table)}")
        else:
            with closing(cursor.stream(f"SELECT {quoted(*names)} FROM {quoted(table)}")) as rows:
                yield from (tuple(map(plain, row)) for row in rows)


def plain(value: object) -> object:
    match value:
        case bool():
            return int(value)
        case UUID():
            return value.hex
        case datetime():
            return str(value.astimezone(UTC).replace(tzinfo=None))
        case date() | Decimal():
            return str(value)
    return value


def insert_statement(table: str, names: list[str]) -> str:
    return f"INSERT INTO {quoted(table)} ({quoted(*names)}) VALUES ({', '.join('?' * len(names))})"


def fill(database: Database, table: str, names: list[str], rows: Iterable[Row]) -> None:
    """Through the driver, since Django's cursor for SQLite would keep each row in memory."""
    with database.wrap_database_errors, closing(database.connection.cursor()) as cursor:
        if database.vendor == "sqlite":
            cursor.executemany(insert_statement(table, names), rows)
        else:
            with cursor.copy(f"COPY {quoted(table)} ({quoted(*names)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)


def empty(database: Database, names: list[str]) -> None:
    if database.vendor == "postgresql":
        database.check_constraints()  # a table whose checks are still due cannot be truncated
        ask(database, f"TRUNCATE {quoted(*names)} CASCADE")
    else:
        for name in names:
            ask(database, f"DELETE FROM {quoted(name)}")


def drop(database: Database) -> None:
    for name in own(database):
        ask(database, f"DROP TABLE {quoted(name)}{' CASCADE' if database.vendor == 'postgresql' else ''}")
    if database.vendor == "sqlite":
        ask(database, "PRAGMA user_version = 0")


def sequence(database: Database, table: str) -> str | None:
    with database.cursor() as cursor:
        return next((each["name"] for each in database.introspection.get_sequences(cursor, table)), None)


def last_id(database: Database, table: str) -> int:
    """The last id that a table has given out.

    It can be above the highest that is left. The record names users by id, so none may be given out twice.
    """
    if database.vendor == "sqlite":
        rows = ask(database, "SELECT seq FROM sqlite_sequence WHERE name = %s", table)
    else:
        name = sequence(database, table)
        rows = ask(database, f"SELECT last_value FROM {quoted(name)} WHERE is_called") if name else []
    return int(rows[0][0]) if rows else 0


def set_last_id(database: Database, table: str, last: int) -> None:
    if database.vendor == "sqlite":
        ask(database, "DELETE FROM sqlite_sequence WHERE name = %s", table)
        ask(database, "INSERT INTO sqlite_sequence VALUES (%s, %s)", table, last)
    elif name := sequence(database, table):
        ask(database, "SELECT setval(%s, %s)", quoted(name), last)


def has_moved(database: Database) -> bool:
    return database.vendor == "sqlite" and ask(database, "PRAGMA user_version") != [(0,)]


def mark_moved(database: Database) -> None:
    ask(database, "PRAGMA user_version = 1")
