"""The `countersign` command, and manage.py."""

import gc
import os
import sys
from io import TextIOWrapper
from pathlib import Path

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, load_command_class
from django.utils.translation import gettext as _

from chatapp import environment

# Django's own list has these among some forty that an operator has no use for, such as `flush`.
COMMANDS = "serve apply policy export token audit backup restore move rotatekey changepassword resettotp"


def main() -> None:
    allow_any_text()
    os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
    gc.set_threshold(50_000)  # at Python's 700, collecting took a sixth of the start
    if sys.argv[1:] in (["version"], ["--version"]):
        sys.stdout.write(f"{version()}\n")
        return
    environment.access = access_for(sys.argv[1:])
    try:
        import chatapp.settings  # noqa: F401  (Django would swallow the error, and report an unknown command)

        if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
            sys.stdout.write(overview())
        else:
            execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(f"Countersign cannot start: {error}")


def access_for(words: list[str]) -> environment.Access:
    """It must be known before Django parses the command, since importing the settings makes the data folder."""
    is_offline = words[:1] == ["audit"] and any(word.startswith(("--e", "--r", "--k")) for word in words)
    if words[:1] == ["policy"] or is_offline:  # --export, --receipt and --key may be abbreviated
        return environment.Access.NONE
    is_check = words[:1] == ["apply"] and any(word.startswith("--c") and "--check".startswith(word) for word in words)
    return environment.Access.EXISTING if is_check else environment.Access.FULL


def allow_any_text() -> None:
    """In an ASCII locale, Python can neither print an accent nor take one in an argument, a variable or a file's name.

    UTF-8 changes nothing that was ASCII, and Python can only be switched to it at its start. In any other locale, what
    the terminal cannot show is printed as an escape.
    """
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])  # noqa: S606
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def version() -> str:
    import tomllib
    from importlib import metadata

    if (checkout := Path(__file__).parent.with_name("manage.py")).exists():
        return str(tomllib.loads(checkout.with_name("pyproject.toml").read_text("utf-8"))["project"]["version"])
    return metadata.version("countersign")


def overview() -> str:
    django.setup()
    lines = [f"  {name:16}{load_command_class('chatapp.operations', name).help}" for name in COMMANDS.split()]
    ending = _("“help COMMAND” gives a command's options, and “help --commands” also lists Django's commands.")
    return "\n".join([*lines, "", ending, ""])
