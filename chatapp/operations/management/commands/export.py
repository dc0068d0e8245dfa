import sys
from io import TextIOWrapper
from typing import Any

from django.core.management import BaseCommand
from django.utils.translation import gettext as _

from chatapp.config.export import export
from chatapp.operations.database import prepare


class Command(BaseCommand):
    help = _("Prints today's configuration, without secrets, as a file for apply.")
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        prepare(may_install=False)
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # TOML is UTF-8, whatever the locale
        self.stdout.write(export())
