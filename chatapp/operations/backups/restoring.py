"""Puts a backup in the place of the database, in one transaction. Both databases can roll back a change of schema."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils.translation import gettext as _

from agents.wording import Phrase
from chatapp.calls import recovery as calls
from chatapp.common.secrets import opens
from chatapp.operations.backups import tables
from chatapp.operations.backups.archive import Archive, RowCounter
from chatapp.operations.installing import all_migrations, install
from chatapp.review.verification.message_integrity import enter_earlier_messages
from chatapp.routines import timers
from chatapp.turns import recovery as turns


def check(backup: Archive) -> None:
    if not all(map(opens, backup.wrapped_keys())):
        words = _(
            "The secret key is not the one that this data was stored with. "
            "Move %(file)s to a safe place, since nothing else opens the data that was stored with it. "
            "Then put the right key there, or set COUNTERSIGN_SECRET_KEY. Nothing has changed."
        )
        raise CommandError(words % {"file": settings.DATA_DIR / "secret_key"})
    if set(backup.manifest.migrations) - all_migrations():
        raise CommandError(_("This data was written by a later version of Countersign. Nothing has changed."))


@contextmanager
def restored(backup: Archive) -> Iterator[None]:
    """What is done inside is part of the transaction."""
    try:
        # SQLite's migrations need its checks off, which cannot be done once a transaction has begun.
        with connection.constraint_checks_disabled(), transaction.atomic():
            tables.drop(connection)
            make_schema(backup.manifest.migrations)
            load(backup)
            connection.check_constraints()
            call_command("migrate", verbosity=0, interactive=False)
            enter_earlier_messages()
            yield
    except DatabaseError as error:
        words = _("The database did not take the data, and nothing has changed: %(error)s")
        raise CommandError(words % {"error": error}) from None


def make_schema(migrations: list[tuple[str, str]]) -> None:
    """Makes the tables as they were when the backup was made."""
    if set(migrations) == all_migrations():
        install()
        return
    executor = MigrationExecutor(connection)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate([], plan=[(step, False) for step, _back in plan if (step.app_label, step.name) in migrations])


def load(backup: Archive) -> None:
    tables.empty(connection, tables.copied(connection))  # of what a new installation starts with
    progress = RowCounter(_("Loading"), backup.manifest)
    for table in backup.manifest.tables:
        try:
            tables.fill(connection, table.name, table.columns, progress.count(backup.rows(table)))
        except DatabaseError as error:
            raise DatabaseError(f"{table.name}: {error}") from None
        if table.last_id:
            tables.set_last_id(connection, table.name, table.last_id)


def end_open_work() -> int:
    """Ends the calls and turns that were open in the backup, and gives the number of calls.

    Even a call that only waited may have been approved and run since, so none may run now.
    """
    error = Phrase("Countersign was restored from a backup that was made during this turn.")
    count = calls.end_after_restore(error)
    turns.end_after_restore(error)
    timers.pass_over_missed()
    return count
