"""What a dry run would change: the entries that it would add to the record."""

import json
from collections.abc import Iterator

from django.utils.translation import gettext as _

from agents.text import shorten
from chatapp.audit.changesets import Changeset
from chatapp.config.errors import some
from chatapp.config.keys import EMPTY
from chatapp.permissions.models import NamedList, Permission, Rule

SIGNS = {"created": "+", "changed": "~", "deleted": "-"}
SHOWN_CHARACTERS = 200


def describe(changeset: Changeset) -> Iterator[str]:
    differences = list(changeset.differences())
    for row, verb, content in differences:
        yield f"{SIGNS[verb]} {row._meta.model_name} {row}"
        if isinstance(row, Rule) and verb != "created":  # several may have its name
            yield f"    covers: {row.coverage}"
        if isinstance(row, Rule | Permission) and verb == "deleted":
            yield f"    level: {shown(row.level)}"
        for name, value in content.items() if verb != "deleted" else ():
            if isinstance(row, NamedList) and name == "items":
                yield from item_changes(*((value["from"], value["to"]) if verb == "changed" else ([], value)))
            elif verb == "changed" and isinstance(value, dict):
                yield f"    {name}: {shown(value['from'])} -> {shown(value['to'])}"
            elif value not in EMPTY:
                yield f"    {name}: {shown(value)}"
    if not differences:
        yield _("Nothing would change.")


def item_changes(old: list[object], new: list[object]) -> Iterator[str]:
    """The items that a list loses and gains. The whole of two long lists, each cut short, would look the same."""
    for verb, items, others in (("removed", old, set(new)), ("added", new, set(old))):
        if changed := [shown(item) for item in items if item not in others]:
            yield f"    items {verb}: {some(changed)}"
    if old and set(old) == set(new):
        yield "    items: " + _("only their order or their repeats change")


def shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False, default=str), SHOWN_CHARACTERS)
