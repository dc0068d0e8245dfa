from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from chatapp.config import reading
from chatapp.config.apply import apply
from chatapp.config.errors import ConfigurationError
from chatapp.operations.database import prepare, require_ready


class Command(BaseCommand):
    help = _("Creates or updates what a TOML file names, all or nothing.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help=_("Prints the difference, and changes nothing."))
        parser.add_argument("--check", action="store_true", help=_("A dry run that fails if anything would change."))
        parser.add_argument("--prune", action="store_true", help=_("Also removes what the file does not name."))
        parser.add_argument("--allow-empty", action="store_true", help=_("Lets --prune leave only what ships."))

    def handle(self, *args: Any, **options: Any) -> None:
        path: Path = options["file"]
        dry_run = options["dry_run"] or options["check"]
        if options["allow_empty"] and not options["prune"]:
            raise CommandError(_("--allow-empty has no use without --prune."))
        try:
            file = reading.read(path)
            (require_ready if options["check"] else prepare)()
            report = apply(file, dry_run=dry_run, prune=options["prune"], allow_empty=options["allow_empty"])
        except ConfigurationError as error:
            values = {"file": path, "error": error}
            raise CommandError(_("%(file)s was not applied, and nothing has changed.\n%(error)s") % values) from None
        for line in report.lines:
            self.stdout.write(line)
        if options["check"] and report.differs:
            words = _("The installation differs from %(file)s. Apply the file, or bring it up to date.")
            raise CommandError(words % {"file": path})
        ending = _("This was a dry run of %(file)s.") if dry_run else _("Applied %(file)s.")
        self.stdout.write(ending % {"file": path})
