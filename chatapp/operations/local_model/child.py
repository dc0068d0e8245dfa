"""Starts the local model's process, and enters it in the catalog."""

import os
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import transaction
from django.utils.translation import gettext as _

from chatapp.catalog.models import Effort, Model, Provider
from chatapp.operations.local_model.warming import common_prefixes, warm

NAME = "local"
CONTEXT_TOKENS = 16384
FIRST_SETTINGS = {
    "effort": Effort.OFF,  # two cores write about ten tokens a second, so thinking takes minutes
    "max_output_tokens": 4096,
    "context_tokens": CONTEXT_TOKENS,
    "input_price": 0,
    "output_price": 0,
}


@contextmanager
def local_model(file: str, say: Callable[[str], None]) -> Iterator[None]:
    """With no file, the child downloads and converts SmolLM3-3B, once."""
    if file and not Path(file).is_file():
        raise CommandError(_("There is no model file at %(file)s.") % {"file": file})
    if not find_spec("xllamacpp"):
        raise CommandError(_("The local model needs the optional extra “local-model”. Install Countersign with it."))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = secrets.token_urlsafe(24)  # other users of this computer, and web pages, can reach loopback too
    log = settings.DATA_DIR / "local-model.log"
    command = [
        sys.executable,
        "-m",
        f"{__package__}.server",
        str(port),
        str(CONTEXT_TOKENS),
        str(log),
        file and str(Path(file).resolve()),
    ]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("COUNTERSIGN_")}
    with subprocess.Popen(  # noqa: S603
        command,
        cwd=settings.PACKAGE.parent,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as child:
        assert child.stdin
        assert child.stdout
        try:
            print(key, file=child.stdin, flush=True)
            if child.stdout.readline().strip() != "ready":
                raise CommandError(_("The local model did not start. See above, and %(log)s.") % {"log": log})
            register(port, key)
            if prefixes := common_prefixes(NAME):
                say(_("The local model is reading its instructions and tools, so that it can answer sooner…"))
                warm(prefixes)
            yield
        except KeyboardInterrupt:  # during the download or the warming; later, the server handles the signal
            sys.exit(128 + signal.SIGINT)
        finally:
            child.kill()


@transaction.atomic
def register(port: int, key: str) -> None:
    address = {"preset": "llamacpp", "base_url": f"http://127.0.0.1:{port}/v1", "api_key": key}
    provider, _created = Provider.objects.update_or_create(name=NAME, defaults=address)
    first = {"provider": provider, "default": not Model.objects.exists(), **FIRST_SETTINGS}
    Model.objects.update_or_create(name=NAME, defaults={"provider": provider}, create_defaults=first)
