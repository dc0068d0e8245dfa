"""Makes the database ready, before a command uses it, and keeps commands out of each other's way."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.utils.translation import gettext as _

from chatapp.catalog.toolsets import add_installed
from chatapp.common.secrets import decrypt, opens, wrapped_keys
from chatapp.environment import APPLICATION_NAME
from chatapp.operations.backups import archive, tables
from chatapp.operations.installing import install
from chatapp.review.verification.message_integrity import enter_earlier_messages

MIGRATION_LOCK = 0x636F756E  # any number that no other program on the database uses
NEXT_KEY = settings.DATA_DIR / "secret_key.new"  # there only during a rotation


def prepare(*, may_install: bool = True) -> None:
    """Installs or migrates the database.

    Without `may_install`, a mistyped data folder is refused, and does not become a second installation.
    """
    with migration_lock():
        if not may_install:
            require_installation(connection)
        if connection.vendor == "sqlite":
            fcntl.flock(presence(), fcntl.LOCK_SH)  # until the process ends
        migrate()


def require_ready() -> None:
    """Checks that the database is installed and migrated. It writes nothing: no migration, and no lock file."""
    connect(connection)
    require_installation(connection)
    check_usable()
    if is_behind():
        raise CommandError(_("The database is of an earlier version of Countersign. Run serve or apply to migrate it."))


def prepare_scratch() -> None:
    """Makes a new installation in memory."""
    if connection.settings_dict["NAME"] != ":memory:":
        raise CommandError(_("Run this as “countersign policy” or “manage.py policy”, which leave your data alone."))
    install()
    add_installed()


def migrate() -> None:
    """Call it under the migration lock."""
    check_usable()
    if is_behind():
        run_migrations()
    enter_earlier_messages()


def run_migrations() -> None:
    if not tables.own(connection):
        install()
    elif connection.vendor == "sqlite" and is_installed(connection):
        # Named after the version, so that a start which fails again and again does not fill the disk.
        path = settings.DATA_DIR / f"before-migration-{len(tables.migrations(connection))}.backup"
        path.unlink(missing_ok=True)
        archive.write(connection, path)
    call_command("migrate", verbosity=0, interactive=False)


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    if executor.loader.applied_migrations.keys() - executor.loader.graph.nodes.keys():
        raise ImproperlyConfigured("the database was written by a later version of Countersign.")
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def is_installed(database: BaseDatabaseWrapper) -> bool:
    return "audit_head" in database.introspection.table_names()


def require_installation(database: BaseDatabaseWrapper) -> None:
    if not is_installed(database):
        words = _("There is no installation in %(database)s. Are the data folder and DATABASE_URL the right ones?")
        raise CommandError(words % {"database": database.settings_dict["NAME"]})


def check_usable() -> None:
    """A wrong secret key is refused here, and not at the first use of a secret."""
    require_unmoved()
    for token in wrapped_keys() if is_installed(connection) else []:
        if not opens(token) and NEXT_KEY.exists():
            raise ImproperlyConfigured("a change of the secret key was cut short. Run rotatekey again to finish it.")
        decrypt(token)


def require_unmoved() -> None:
    if tables.has_moved(connection):
        raise ImproperlyConfigured("this installation has moved to PostgreSQL. Set DATABASE_URL.")


def connect(database: BaseDatabaseWrapper) -> None:
    try:
        database.ensure_connection()
    except DatabaseError as error:
        raise ImproperlyConfigured(f"the database cannot be reached: {error}") from None


@contextmanager
def migration_lock() -> Iterator[None]:
    """`serve` and `apply`, or several nodes, are often started together."""
    connect(connection)
    if connection.vendor == "sqlite":
        with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])


@cache
def presence() -> int:
    """The file that each process on the SQLite database has a lock on."""
    return os.open(settings.DATA_DIR / "in-use.lock", os.O_CREAT | os.O_RDWR, 0o600)


@contextmanager
def alone() -> Iterator[None]:
    """Refuses while a server runs. One that starts meanwhile waits."""
    with migration_lock():
        require_stopped(connection)
        yield


def require_stopped(database: BaseDatabaseWrapper) -> None:
    if is_sqlite_in_use() if database.vendor == "sqlite" else is_postgresql_in_use():
        raise CommandError(_("Countersign is running on this database. Stop each server first. Nothing has changed."))


def is_sqlite_in_use() -> bool:
    try:
        fcntl.flock(presence(), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def is_postgresql_in_use() -> bool:
    others = "datname = current_database() AND application_name = %s AND pid <> pg_backend_pid()"
    return bool(tables.ask(connection, f"SELECT 1 FROM pg_stat_activity WHERE {others}", APPLICATION_NAME))  # noqa: S608
