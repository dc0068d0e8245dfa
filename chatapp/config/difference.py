"""What a dry run would change, read from the entries that it would add to the record."""

import json
from collections.abc import Iterator

from django.utils.translation import gettext as _

from agents.text import shorten
from chatapp.audit import chain
from chatapp.audit.models import Entry

SIGNS = {"created": "+", "changed": "~", "deleted": "-"}
SHOWN_CHARACTERS = 200


def last_entry() -> int:
    return chain.lock().number


def since(number: int) -> Iterator[str]:
    entries = Entry.objects.filter(number__gt=number).order_by("number")
    changes = [entry for entry in entries if not entry.action.startswith("call.")]
    for entry in changes:
        kind, _dot, verb = entry.action.partition(".")
        yield f"{SIGNS[verb]} {kind} {entry.subject.partition(' ')[2]}"
        for name, value in json.loads(entry.content).items() if verb != "deleted" else ():
            if verb == "changed" and isinstance(value, dict):
                yield f"    {name}: {shown(value['from'])} -> {shown(value['to'])}"
            elif value not in ("", None, [], {}):
                yield f"    {name}: {shown(value)}"
    if not changes:
        yield _("Nothing would change.")


def shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), SHOWN_CHARACTERS)
