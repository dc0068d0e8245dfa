"""From bytes of JSON or YAML to plain values."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from agents.text import one_line, shorten
from agents.tools.openapi.source import InvalidDocument, within_limit
from agents.wording import Phrase

MAX_NUMBER_CHARACTERS = 100
MAX_YAML_DEPTH = 100
MAX_YAML_VALUES = 3_000_000  # an alias counts as all that it stands for

WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]+)|(?P<based>0x[0-9a-fA-F]+|0o[0-7]+)|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
)


def load(data: bytes) -> Any:
    if re.match(rb"(?i)\s*<(!doctype|html|!--)", data):
        raise InvalidDocument(
            Phrase("This is a web page. Give the OpenAPI document that it shows, such as /openapi.json.")
        )
    try:
        try:
            return json.loads(within_limit(data))
        except ValueError:
            return load_yaml(data)
    except (yaml.YAMLError, ValueError) as error:
        if "maximum nesting depth" in str(error):  # libyaml reads ahead, and can reach its own limit before ours
            raise too_deep() from None
        fault = shorten(one_line(str(error)), 300)
        raise InvalidDocument(Phrase("The document is neither JSON nor YAML: %(fault)s.", fault=fault)) from None
    except RecursionError:
        raise too_deep() from None


def too_deep() -> InvalidDocument:
    return InvalidDocument(Phrase("The document is nested more than %(limit)s levels deep.", limit=MAX_YAML_DEPTH))


def load_yaml(data: bytes) -> Any:
    """Built from the parser's events: PyYAML's own builder follows YAML 1.1, and deep nesting overflows its C stack."""
    parser = yaml.CSafeLoader(data)
    try:
        parser.get_event()  # the start of the stream
        if isinstance(parser.get_event(), yaml.StreamEndEvent):
            return None
        return Builder(parser, {}).value(parser.get_event(), 0)
    finally:
        parser.dispose()


@dataclass
class Builder:
    parser: Any
    anchors: dict[str, tuple[Any, int]]
    count: int = 0

    def value(self, event: Any, depth: int) -> Any:
        if depth > MAX_YAML_DEPTH:
            raise too_deep()
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor))
        before = self.count
        self.add(1)
        if isinstance(event, yaml.ScalarEvent):
            built = scalar(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.MappingStartEvent):
            built = self.mapping(depth + 1)
        else:
            built = []
            while not isinstance(item := self.parser.get_event(), yaml.SequenceEndEvent):
                built.append(self.value(item, depth + 1))
        if event.anchor:
            self.anchors[event.anchor] = built, self.count - before
        return built

    def alias(self, name: str) -> Any:
        if name not in self.anchors:
            raise InvalidDocument(Phrase("The alias “%(name)s” is used before it is defined.", name=shorten(name, 100)))
        built, size = self.anchors[name]
        self.add(size)
        return built

    def add(self, values: int) -> None:
        self.count += values
        if self.count > MAX_YAML_VALUES:
            raise InvalidDocument(
                Phrase(
                    "The document has more than %(limit)s values, with its aliases written out.", limit=MAX_YAML_VALUES
                )
            )

    def mapping(self, depth: int) -> dict[str, Any]:
        built: dict[str, Any] = {}
        while not isinstance(event := self.parser.get_event(), yaml.MappingEndEvent):
            key = self.value(event, depth)
            if isinstance(key, dict | list):
                raise InvalidDocument(Phrase("The document has a key that is not a text."))
            name = event.value if isinstance(event, yaml.ScalarEvent) else str(key)
            value = self.value(self.parser.get_event(), depth)
            merged = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(other, dict) for other in merged):
                for other in merged:
                    built.update({field: item for field, item in other.items() if field not in built})
            else:
                built[name] = value
        return built


def scalar(text: str) -> Any:
    if len(text) > MAX_NUMBER_CHARACTERS or not (number := NUMBER.fullmatch(text)):
        return WORDS.get(text, text)
    return int(text) if number["whole"] else int(text, 0) if number["based"] else float(text)
