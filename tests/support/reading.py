"""Reads a file as the reading process does, but in this one, which is ten times as quick."""

from dataclasses import dataclass

from agents.attachments.reader import content_of


@dataclass
class Seen:
    text: str
    pictures: list[str]  # their labels
    omitted: dict[str, int]
    unread: list[tuple[str, str]]


def seen(data):
    found = content_of(data)
    return Seen(found["text"], [label for label, *_ in found["pictures"]], found["omitted"], found["unread"])
