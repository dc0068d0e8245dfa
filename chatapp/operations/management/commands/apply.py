from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from chatapp.config import reading
from chatapp.config.apply import apply
from chatapp.config.errors import ConfigurationError
from chatapp.operations.database import prepare


class Command(BaseCommand):
    help = _("Creates or updates what a TOML file names, all or nothing.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help=_("Prints the difference, and changes nothing."))

    def handle(self, *args: Any, **options: Any) -> None:
        path: Path = options["file"]
        try:
            file = reading.read(path)
            prepare()
            notes = apply(file, dry_run=options["dry_run"])
        except ConfigurationError as error:
            values = {"file": path, "error": error}
            raise CommandError(_("%(file)s was not applied, and nothing has changed.\n%(error)s") % values) from None
        for note in notes:
            self.stdout.write(note)
        ending = _("This was a dry run of %(file)s.") if options["dry_run"] else _("Applied %(file)s.")
        self.stdout.write(ending % {"file": path})
