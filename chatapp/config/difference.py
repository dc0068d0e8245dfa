"""What a dry run would change: the entries that it would add to the record."""

import json
from collections.abc import Iterator

from django.utils.translation import gettext as _

from agents.text import shorten
from chatapp.audit.changesets import Changeset
from chatapp.config.keys import EMPTY

SIGNS = {"created": "+", "changed": "~", "deleted": "-"}
SHOWN_CHARACTERS = 200


def describe(changeset: Changeset) -> Iterator[str]:
    differences = list(changeset.differences())
    for row, verb, content in differences:
        yield f"{SIGNS[verb]} {row._meta.model_name} {row}"
        for name, value in content.items() if verb != "deleted" else ():
            if verb == "changed" and isinstance(value, dict):
                yield f"    {name}: {shown(value['from'])} -> {shown(value['to'])}"
            elif value not in EMPTY:
                yield f"    {name}: {shown(value)}"
    if not differences:
        yield _("Nothing would change.")


def shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False, default=str), SHOWN_CHARACTERS)
