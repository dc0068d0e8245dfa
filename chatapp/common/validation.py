"""Turns Pydantic's faults in an API request into sentences, in the reader's language."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from django.utils.formats import number_format
from django.utils.translation import gettext_lazy as _

from agents.text import clean, shorten

Fault = Mapping[str, Any]  # one of `pydantic.ValidationError.errors()`

MAX_FAULTS = 5
MAX_KEY_CHARACTERS = 100

# What a person types in a page is named as the page names it. Other keys are named as a program sends them.
TOO_LONG = {
    "title": _("A title can have at most %(limit)s characters. Shorten it."),
    "comment": _("A comment can have at most %(limit)s characters. Shorten it."),
    "reason": _("A reason can have at most %(limit)s characters. Shorten it."),
    "q": _("A search can have at most %(limit)s characters. Shorten it."),
    "tools": _("At most %(limit)s tools can be picked. Pick fewer, or all of them."),
}
# Other requests have these keys too, for a comment, a run's input or a signer's files.
TOO_LONG_IN_MESSAGE = TOO_LONG | {
    "text": _("A message can have at most %(limit)s characters. Shorten it, or attach the text as a file."),
    "files": _("A message can have at most %(limit)s files. Remove some."),
}
# By a fault's type, or by its first word: `int` stands for `int_type`, `int_parsing` and so on.
SENTENCES = {
    "missing": _("“%(key)s” is missing."),
    "extra_forbidden": _("“%(key)s” is not a key that this request takes."),
    "string_too_long": _("“%(key)s” can have at most %(limit)s characters."),
    "too_long": _("“%(key)s” can have at most %(limit)s items."),
    "less_than_equal": _("“%(key)s” can be at most %(limit)s."),
    "greater_than_equal": _("“%(key)s” must be at least %(limit)s."),
    "string_too_short": _("“%(key)s” must not be empty."),
    "string_type": _("“%(key)s” must be text."),
    "literal_error": _("“%(key)s” must be one of these: %(choices)s."),
    "bool": _("“%(key)s” must be true or false."),
    "int": _("“%(key)s” must be a whole number."),
    "uuid": _("“%(key)s” must be an id, in the form of a UUID."),
    "list": _("“%(key)s” must be a list."),
    **dict.fromkeys(["dict", "model"], _("“%(key)s” must be a JSON object.")),
}
OTHERWISE = _("“%(key)s” is not valid. /api/openapi.json describes it.")


def describe_faults(faults: Sequence[Fault], *, is_message: bool = False) -> str:
    """One sentence for each key at fault. A union gives a fault for each of its members, and the first is taken."""
    sentences: dict[str, str] = {}
    for fault in faults:
        sentences.setdefault(key := key_path(fault), describe(fault, key, is_message=is_message))
        if len(sentences) == MAX_FAULTS:
            break
    return " ".join(sentences.values())


def key_path(fault: Fault) -> str:
    """The path to the value at fault, such as `standing.within`.

    Pydantic's path begins with "body" and the view's parameter, and names a union's members by their types.
    """
    path = [str(part) for part in fault["loc"][2:] or fault["loc"][-1:]]
    keys = [part for part in path[:-1] if is_key(part)]
    if is_key(path[-1]) or fault["type"] == "extra_forbidden":
        keys.append(path[-1])
    return shorten(clean(".".join(keys)), MAX_KEY_CHARACTERS)


def is_key(part: str) -> bool:
    return bool(re.fullmatch("[a-z0-9_]+", part))


def describe(fault: Fault, key: str, *, is_message: bool) -> str:
    kind, context = fault["type"], fault.get("ctx", {})
    sentence = SENTENCES.get(kind) or SENTENCES.get(kind.split("_")[0], OTHERWISE)
    if kind.endswith("too_long"):
        sentence = (TOO_LONG_IN_MESSAGE if is_message else TOO_LONG).get(key, sentence)
    limit = next((context[bound] for bound in ("max_length", "le", "ge") if bound in context), 0)
    return sentence % {
        "key": key,
        "limit": number_format(limit, force_grouping=True),
        "choices": context.get("expected", "").replace(" or ", ", "),
    }
