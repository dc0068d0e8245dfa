"""Arguments as an approver must see them: whole, and with nothing hidden in them."""

import json
import re
import unicodedata
from typing import Any

from django.utils.translation import gettext as _

from agents.tools.arguments import digest
from chatapp.common.numbers import write_number
from chatapp.conversations.shapes import ShownArgument

UNUSUAL = re.compile(r"[^ -~\n]|\A | \Z")
# Control characters, and those that set the direction of what follows.
STEERING = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2029-\u202e\u2066-\u2069]|\r(?!\n)")
# Letters, marks and symbols that draw nothing: fillers, joiners, variation selectors and the blank Braille cell.
BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)


def in_order(text: str) -> str:
    """For text that shares a line, or goes to a terminal. A `bdi` is not enough, since U+2069 ends it early."""
    return STEERING.sub(reveal, text)


def visible(text: str, *, line_ends: bool = True) -> str:
    return UNUSUAL.sub(reveal, text).replace("\n", "↵\n" if line_ends else "\n")


def reveal(match: re.Match[str]) -> str:
    character = match[0]
    if character == " ":
        return "␣"
    hidden = unicodedata.category(character)[0] in "CZ" or BLANK.match(character)
    return f"⟨U+{ord(character):04X}⟩" if hidden or character in "␣↵⟨" else character  # our own marks cannot be faked


def shown_arguments(
    arguments: dict[str, Any] | None, written: str, original: dict[str, Any] | None = None
) -> list[ShownArgument]:
    """With the model's `original`, each argument that was edited, added or removed also says what it was."""
    if arguments is None:
        return [{"name": "", "label": _("As written"), "value": visible(written), "is_text": False, "was": None}]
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
