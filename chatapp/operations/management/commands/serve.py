import gc
import resource
from argparse import ArgumentParser
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection
from django.utils.translation import gettext as _

from agents import http
from chatapp.operations.database import prepare
from chatapp.operations.local_model.child import local_model
from chatapp.operations.setup import new_link


def port(text: str) -> int:
    if int(text) not in range(2**16):
        raise ValueError(text)
    return int(text)


class Command(BaseCommand):
    help = _("Migrates, then serves the pages, the API and the socket.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=port, default=8000)
        parser.add_argument(
            "--local-model",
            nargs="?",
            const="",
            metavar="FILE.gguf",
            help=_("First starts a model on this computer: SmolLM3-3B, or the one in the file."),
        )

    def handle(self, *args: Any, **options: Any) -> None:
        from chatapp.asgi import application
        from chatapp.operations.serving.server import Server  # installs a reactor, which no other command should get

        prepare()
        with suppress(ValueError):  # each socket is an open file, and the usual soft limit is 1,024
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        with nullcontext() if options["local_model"] is None else local_model(options["local_model"], self.say):
            server = Server(application, options["host"], options["port"], partial(self.announce, options["host"]))
            http.client(keep_alive=True)  # so that the first message does not wait for the certificates
            gc.freeze()  # what was imported lives for good, and need not be walked by each collection
            server.run()
        if server.failure:
            raise CommandError(_("%(failure)s Choose another with --host or --port.") % {"failure": server.failure})

    def say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()

    def announce(self, host: str, port: int) -> None:
        url = settings.SERVED_AT = settings.PUBLIC_URL or f"http://{'[::1]' if ':' in host else '127.0.0.1'}:{port}"
        self.stdout.write(_("Countersign is running at %(url)s") % {"url": url})
        self.stdout.write(_("Its data is in %(folder)s") % {"folder": settings.DATA_DIR})
        if not settings.PUBLIC_URL and host not in (*settings.LOOPBACK_HOSTS, "::1"):
            self.stdout.write(_("To reach it under any other address, set COUNTERSIGN_URL."))
        if link := new_link():
            self.stdout.write(_("To create the first administrator, open this link. It works once:"))
            self.stdout.write(f"\n    {url}{link}\n\n")
        self.stdout.flush()
        connection.close()
