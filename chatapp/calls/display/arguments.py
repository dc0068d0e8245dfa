"""Arguments as an approver must see them: whole, and with nothing hidden in them."""

import json
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from agents.text import shorten
from agents.tools.arguments import digest
from chatapp.calls.display.readable import readable
from chatapp.calls.display.shapes import ShownArgument
from chatapp.calls.models import ToolCall
from chatapp.catalog.models.tools import SUMMARY_PLACE
from chatapp.common.numbers import write_number
from chatapp.common.visible import in_order, visible

DECIMAL = re.compile(r"-?(0|[1-9]\d{0,39})(\.\d{1,40})?")
IDENTIFIER = re.compile(r"\b(id|ids|number|no|nr|code|zip|phone|account|iban|year|month|version|port|page|timestamp)$")
MONEY = re.compile(r"\b(amount|total|price|sum|cost|fee|value)\b")


def shown_arguments(
    arguments: dict[str, Any] | None,
    raw_arguments: str,
    original: dict[str, Any] | None = None,
    traces: Iterable[Sequence[str]] = (),
) -> list[ShownArgument]:
    """With the model's `original`, each argument that was edited, added or removed also says what it was."""
    plain = ShownArgument(name="", label="", value="", is_text=False, was=None, amount=None, readable=None, source=None)
    if arguments is None:
        return [plain | {"label": _("As written"), "value": visible(raw_arguments)}]
    before, sources, shown = arguments if original is None else original, {each[0]: each[2] for each in traces}, []
    for name in dict.fromkeys([*arguments, *before]):
        value = arguments.get(name)
        shown.append(each := plain | {"name": name, "label": label(name), "value": given(name, arguments)})
        each["was"], each["amount"] = (
            None if same(name, arguments, before) else given(name, before),
            amount_in(name, value),
        )
        each["source"] = visible(sources[name]) if name in sources else None
        if isinstance(value, str) and value:
            each["is_text"], each["readable"] = True, readable(value)
    return shown


def given(name: str, arguments: dict[str, Any]) -> str:
    return value_text(arguments[name]) if name in arguments else _("(not given)")


def amount_in(name: str, value: object) -> str | None:
    """None for a number that names something, and for a text that may be a code."""
    if type(value) not in (int, float) and not (isinstance(value, str) and DECIMAL.fullmatch(value)):
        return None
    words = re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    if IDENTIFIER.search(words) or (isinstance(value, str) and not MONEY.search(words)):
        return None
    return f"{Decimal(str(value)):f}"


def summary_of(template: str, arguments: dict[str, Any]) -> str:
    """A tool's `summary`, with a call's arguments in its places."""
    filled = SUMMARY_PLACE.sub(lambda place: shorten(" ".join(given(place[1], arguments).split()), 80), template)
    return in_order(filled)


def call_summary(call: ToolCall) -> str:
    return (
        summary_of(call.summary, json.loads(call.arguments))
        if call.summary
        else source_name(call.title, call.arguments)
    )


def source_name(title: str, arguments: str) -> str:
    """How a call is named as the source of what its result says."""
    first = [shorten(value_text(value), 60) for value in list(json.loads(arguments).values())[:1]]
    return " · ".join([shorten(title, 100), *first])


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
