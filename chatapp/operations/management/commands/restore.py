from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.audit.chain import record
from chatapp.audit.changes import COMMAND_LINE
from chatapp.operations import database
from chatapp.operations.backups import archive, restoring, tables


class Command(BaseCommand):
    help = _("Checks a backup and its secret key, and loads it into the database, all or nothing.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--replace", action="store_true", help=_("Backs up what is there, and then replaces it."))
        parser.add_argument(
            "--unused-since",
            action="store_true",
            help=_("Says that the installation has not run since this backup was begun, so its calls go on waiting."),
        )

    def handle(self, *args: Any, **options: Any) -> None:
        with archive.opened(options["file"]) as backup, database.alone():
            restoring.check(backup)
            if tables.own(connection):
                self.set_aside(allowed=options["replace"])
            made_at = backup.manifest.made_at.isoformat(" ", "seconds")
            with restoring.restored(backup):
                record(
                    COMMAND_LINE,
                    "backup.restored",
                    "backup",
                    made_at=made_at,
                    checksum=backup.checksum,
                    unused_since=options["unused_since"],
                )
                ended = 0 if options["unused_since"] else restoring.end_open_work()
        self.stdout.write(_("Restored the backup of %(time)s.") % {"time": made_at})
        if ended:
            words = _("Tool calls that were open then may have run since, and will not run again: %(count)s.")
            self.stdout.write(words % {"count": ended})
        call_command("audit", "verify", stdout=self.stdout)

    def set_aside(self, *, allowed: bool) -> None:
        if not allowed:
            raise CommandError(_("The database is not empty. Choose an empty one, or add --replace."))
        if not database.is_installed(connection):
            raise CommandError(_("The database is not empty, and is not Countersign's. Choose an empty one."))
        path = settings.DATA_DIR / f"before-restore-{timezone.now():%Y%m%d-%H%M%S}.backup"
        archive.write(connection, path)
        self.stdout.write(_("What was in the database is kept in %(file)s.") % {"file": path})
