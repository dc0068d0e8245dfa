from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import connection
from django.utils.translation import gettext as _

from chatapp.audit.models import Entry
from chatapp.common.errors import Invalid
from chatapp.operations import database
from chatapp.review import integrity
from evidence.heads import KnownHead
from evidence.notes import MAX_NOTE_BYTES


class Command(BaseCommand):
    help = _("Checks that no entry of the audit record was altered, removed, moved or forged, or prints its head.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["verify", "head"])
        parser.add_argument("--head", type=Path, metavar="FILE", help=_("An earlier head, which must still be there."))

    def handle(self, *args: Any, **options: Any) -> None:
        database.connect(connection)
        database.require_unmoved()  # the copy that was left behind stays intact, whatever befalls the real one
        # Before any migration, which would give a mistyped data folder an empty record, which is intact.
        if Entry._meta.db_table not in connection.introspection.table_names():
            raise CommandError(_("This database has no audit record. Is the data folder the right one?"))
        if database.is_behind():
            database.prepare()
        if options["action"] == "head":
            self.stdout.write(integrity.export_head())
            return
        try:
            self.verify(options["head"] and head_in(options["head"]))
        except integrity.Broken as fault:
            raise CommandError(_("The audit record is not intact. %(fault)s") % {"fault": fault}) from None

    def verify(self, known: KnownHead | None) -> None:
        tenths = 0
        for progress in integrity.verify(known):
            if tenths < (tenths := int(progress.share * 10)) and progress.entries >= integrity.BATCH:
                self.stderr.write(f"{tenths * 10}%", str)
        self.stdout.write(integrity.intact(progress))


def head_in(path: Path) -> KnownHead:
    try:
        with path.open("rb") as file:
            return integrity.read_head(file.read(MAX_NOTE_BYTES))
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}") from None
    except Invalid as error:
        raise CommandError(f"{path}: {error}") from None
