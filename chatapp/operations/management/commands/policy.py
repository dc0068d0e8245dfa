from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from chatapp.common.visible import in_order
from chatapp.config import reading
from chatapp.config.apply import apply_offline
from chatapp.config.errors import ConfigurationError, place
from chatapp.config.policy_tests import CaseRunner
from chatapp.operations.database import prepare_scratch


class Command(BaseCommand):
    help = _("Runs a file's tests against that file alone: policy test FILE.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["test"])
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, **options: Any) -> None:
        path: Path = options["file"]
        try:
            if not (file := reading.read(path)).tests:
                raise ConfigurationError(_("It has no tests. Add a [[tests]] entry."))
            prepare_scratch()
            notes = apply_offline(file)
        except ConfigurationError as error:
            raise CommandError(_("%(file)s was not tested.\n%(error)s") % {"file": path, "error": error}) from None
        for note in notes:
            self.stdout.write(note)
        runner, failed = CaseRunner(), 0
        for number, case in enumerate(file.tests):
            if lines := runner.failure(case):
                failed += 1
                title = _("FAILED %(place)s: %(name)s") % {"place": place("tests", number), "name": case.name}
                self.stdout.write("\n    ".join(map(in_order, [title, *lines])))
        counts = {"file": path, "passed": len(file.tests) - failed, "failed": failed}
        ending = _("%(file)s: %(passed)s passed, %(failed)s failed.") % counts
        if failed:
            raise CommandError(ending)
        self.stdout.write(ending)
