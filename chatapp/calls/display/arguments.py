"""Arguments as an approver must see them: whole, and with nothing hidden in them."""

import json
import re
from typing import Any

from django.utils.translation import gettext as _

from agents.tools.arguments import digest
from chatapp.calls.display.shapes import ShownArgument
from chatapp.common.numbers import write_number
from chatapp.common.visible import visible


def shown_arguments(
    arguments: dict[str, Any] | None, raw_arguments: str, original: dict[str, Any] | None = None
) -> list[ShownArgument]:
    """With the model's `original`, each argument that was edited, added or removed also says what it was."""
    if arguments is None:
        return [{"name": "", "label": _("As written"), "value": visible(raw_arguments), "is_text": False, "was": None}]
    before, nothing = arguments if original is None else original, _("(not given)")
    return [
        {
            "name": name,
            "label": label(name),
            "value": value_text(arguments[name]) if name in arguments else nothing,
            "is_text": isinstance(arguments.get(name), str) and bool(arguments[name]),
            "was": None if same(name, arguments, before) else value_text(before[name]) if name in before else nothing,
        }
        for name in dict.fromkeys([*arguments, *before])
    ]


def same(name: str, one: dict[str, Any], other: dict[str, Any]) -> bool:
    return one is other or (name in one and name in other and digest(one[name]) == digest(other[name]))


def label(name: str) -> str:
    return name.replace("_", " ").capitalize() if re.fullmatch(r"[a-z]+(_[a-z\d]+)*", name) else visible(name) or '""'


def value_text(value: Any) -> str:
    if isinstance(value, str) and value:
        return visible(value)
    if isinstance(value, float):
        return write_number(json.dumps(value))
    lines = json.dumps(value, ensure_ascii=False, indent=2).split("\n")
    return "\n".join(line[: len(line) - len(line.lstrip(" "))] + visible(line.lstrip(" ")) for line in lines)
