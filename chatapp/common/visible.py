"""Makes visible the characters that draw nothing, or that reorder the text around them."""

import re
import unicodedata

UNUSUAL = re.compile(r"[^ -~\n]|\A | \Z")
# Control characters, and those that set the direction of what follows.
STEERING = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2029-\u202e\u2066-\u2069]|\r(?!\n)")
# Letters, marks and symbols that draw nothing: fillers, joiners, variation selectors and the blank Braille cell.
BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)


def in_order(text: str) -> str:
    """Reveals the characters that would reorder text that shares a line, or goes to a terminal.

    A `bdi` is not enough, since U+2069 ends it early.
    """
    return STEERING.sub(reveal, text)


def visible(text: str, *, line_ends: bool = True) -> str:
    return UNUSUAL.sub(reveal, text).replace("\n", "↵\n" if line_ends else "\n")


def reveal(match: re.Match[str]) -> str:
    character = match[0]
    if character == " ":
        return "␣"
    hidden = unicodedata.category(character)[0] in "CZ" or BLANK.match(character)
    return f"⟨U+{ord(character):04X}⟩" if hidden or character in "␣↵⟨" else character  # our own marks cannot be faked
