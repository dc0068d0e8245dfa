"""The backup file, the same for both databases: an SQLite file with the bare rows, a manifest and a checksum."""
# ruff: noqa: S608  (names are quoted, and cannot be parameters)

import hashlib
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pydantic
from django.core.management import CommandError
from django.db import DatabaseError
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.environment import publish
from chatapp.operations.backups import drafts, tables
from chatapp.operations.backups.tables import Row, quoted

PROGRESS_SECONDS = 2


class Table(pydantic.BaseModel):
    name: str
    columns: list[str]
    rows: int
    last_id: int


class Manifest(pydantic.BaseModel):
    made_at: datetime
    migrations: list[tuple[str, str]]
    tables: list[Table]


class RowCounter:
    """Quiet unless the work takes a while."""

    def __init__(self, doing: str, manifest: Manifest) -> None:
        self.doing, self.total = doing, sum(table.rows for table in manifest.tables)
        self.done, self.told = 0, time.monotonic()

    def count(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self.done += 1
            if time.monotonic() > self.told + PROGRESS_SECONDS:
                self.told = time.monotonic()
                sys.stderr.write(f"{self.doing}: {100 * self.done // max(self.total, self.done)}%\n")
            yield row


@dataclass(frozen=True)
class Archive:
    file: sqlite3.Connection
    manifest: Manifest
    checksum: str

    def rows(self, table: Table) -> Iterator[Row]:
        return self.file.execute(f"SELECT * FROM {quoted(table.name)} ORDER BY rowid")

    def wrapped_keys(self) -> list[str]:
        return [token for (token,) in self.file.execute("SELECT wrapped_key FROM audit_head")]


def write(database: Database, path: Path) -> str:
    """Gives the checksum. The file appears whole or not at all, and never takes another's place."""
    with explaining(path):
        if path.exists():
            raise FileExistsError
        with drafts.new_draft(path.parent) as draft:
            checksum = fill(database, draft)
            publish(draft, path)
    return checksum


@contextmanager
def temporary(database: Database, folder: Path) -> Iterator[Archive]:
    """A backup that is only for this process."""
    with ExitStack() as stack:
        with explaining(folder):
            fill(database, draft := stack.enter_context(drafts.new_draft(folder)))
        yield stack.enter_context(opened(draft))


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise CommandError(_("%(file)s exists already, and is left as it is.") % {"file": path}) from None
    except (OSError, sqlite3.Error, DatabaseError) as error:
        values = {"file": path, "error": getattr(error, "strerror", None) or error}
        raise CommandError(_("The backup %(file)s could not be written: %(error)s") % values) from None


def fill(database: Database, draft: Path) -> str:
    """Gives the checksum. SQLite takes no lock of its own, which on some systems would wait for the draft's."""
    with closing(sqlite3.connect(f"{draft.as_uri()}?nolock=1", uri=True)) as file, file:
        file.execute("PRAGMA journal_mode = OFF")
        with tables.snapshot(database):
            text = copy_rows(database, file).model_dump_json()
        checksum = checksum_of(file, text)
        file.execute("CREATE TABLE countersign_backup (manifest, checksum)")
        file.execute("INSERT INTO countersign_backup VALUES (?, ?)", [text, checksum])
    return checksum


def copy_rows(database: Database, file: sqlite3.Connection) -> Manifest:
    described = [describe(database, name) for name in tables.copied(database)]
    manifest = Manifest(made_at=timezone.now(), migrations=tables.migrations(database), tables=described)
    progress = RowCounter(_("Copying"), manifest)
    for table in manifest.tables:
        file.execute(f"CREATE TABLE {quoted(table.name)} ({quoted(*table.columns)})")  # no types, so nothing is cast
        with closing(tables.read(database, table.name, table.columns)) as rows:
            file.executemany(tables.insert_statement(table.name, table.columns), progress.count(rows))
    return manifest


def describe(database: Database, name: str) -> Table:
    [(rows,)] = tables.ask(database, f"SELECT count(*) FROM {quoted(name)}")
    return Table(name=name, columns=tables.columns(database, name), rows=rows, last_id=tables.last_id(database, name))


def checksum_of(file: sqlite3.Connection, text: str) -> str:
    """SQLite's own check would not notice a changed byte inside a value."""
    archive, checksum = Archive(file, Manifest.model_validate_json(text), ""), hashlib.sha256(text.encode())
    progress = RowCounter(_("Checking"), archive.manifest)
    for table in archive.manifest.tables:
        for row in progress.count(archive.rows(table)):
            values = [hashlib.sha256(each).digest() if isinstance(each, bytes) else each for each in row]
            checksum.update(ascii(values).encode())
    return checksum.hexdigest()


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    try:
        path.open("rb").close()
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}") from None
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as file:
        try:
            [(text, checksum)] = file.execute("SELECT manifest, checksum FROM countersign_backup")
            whole = isinstance(text, str) and checksum_of(file, text) == checksum
        except (sqlite3.Error, ValueError):
            whole = False
        if not whole:
            raise CommandError(_("%(file)s is damaged, or is not a Countersign backup.") % {"file": path})
        yield Archive(file, Manifest.model_validate_json(text), checksum)
