from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from chatapp.accounts import totp
from chatapp.accounts.models import User
from chatapp.operations.database import prepare


class Command(BaseCommand):
    help = _("Removes a user's authenticator app, recovery codes and passkeys, and signs them out.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, **options: Any) -> None:
        prepare(may_install=False)
        if not (user := User.objects.filter(username__iexact=options["username"]).first()):
            raise CommandError(_("There is no user named “%(username)s”.") % options)
        totp.reset(user)
        self.stdout.write(_("%(username)s can now sign in without a code, and has no passkeys.") % options)
