from contextlib import closing
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import ConnectionHandler
from django.utils.translation import gettext as _

from chatapp.audit.chain import record
from chatapp.audit.changes import COMMAND_LINE
from chatapp.operations import database
from chatapp.operations.backups import archive, restoring, tables


class Command(BaseCommand):
    help = _("Moves the data folder's SQLite database to the empty PostgreSQL database in DATABASE_URL.")
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        if connection.vendor != "postgresql":
            raise CommandError(_("Set DATABASE_URL to the PostgreSQL database that the installation should move to."))
        with closing(ConnectionHandler({"default": dict(settings.SQLITE)})["default"]) as source, database.alone():
            database.connect(source)
            database.require_installation(source)
            database.require_stopped(source)
            if tables.own(connection):
                raise CommandError(_("The PostgreSQL database is not empty. Nothing has changed."))
            move(source)
        words = _("Moved to PostgreSQL. Keep DATABASE_URL set, and the same secret key. %(file)s is no longer used.")
        self.stdout.write(words % {"file": settings.SQLITE["NAME"]})
        call_command("audit", "verify", stdout=self.stdout)


def move(source: BaseDatabaseWrapper) -> None:
    with archive.temporary(source, settings.DATA_DIR) as backup:
        restoring.check(backup)
        with restoring.restored(backup):
            record(COMMAND_LINE, "database.moved", "database", to="PostgreSQL")
            if tables.has_moved(source):
                restoring.end_open_work()  # they may have gone on where it moved to before
            tables.mark_moved(source)  # before the commit, so that a waiting call is never live in both
