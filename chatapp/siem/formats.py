"""How each kind of receiver wants a request's events, and says that it has taken them."""

import json
from collections.abc import Callable
from typing import NamedTuple

from agents.http import WRONG_SHAPE
from chatapp.catalog.models.settings import SiemFormat
from chatapp.siem.ocsf import Event

# In ASCII, so that no receiver finds a line's end in a text.
compact = json.JSONEncoder(separators=(",", ":")).encode


class Format(NamedTuple):
    media_type: str
    write: Callable[[Event], str]
    join: Callable[[list[str]], str]
    is_taken: Callable[[bytes], bool] = lambda reply: True  # of a reply whose status is 2xx


def as_lines(events: list[str]) -> str:
    return "".join(f"{event}\n" for event in events)


def as_array(events: list[str]) -> str:
    return f"[{','.join(events)}]"


def for_splunk(event: Event) -> str:
    return compact({"time": event["time"] / 1000, "source": "countersign", "sourcetype": "_json", "event": event})


def splunk_has_taken(reply: bytes) -> bool:
    """Whether the reply has Splunk's code for success.

    A page of Splunk's own, or of a proxy, can have the status 200 too.
    """
    try:
        return bool(json.loads(reply)["code"] == 0)
    except WRONG_SHAPE:
        return False


FORMATS: dict[str, Format] = {
    SiemFormat.LINES: Format("application/x-ndjson", compact, as_lines),
    SiemFormat.ARRAY: Format("application/json", compact, as_array),
    SiemFormat.SPLUNK: Format("application/json", for_splunk, as_lines, splunk_has_taken),
}
