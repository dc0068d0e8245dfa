"""Writes a request's body from a call's arguments. What a form cannot carry is refused, and never left out."""

import mimetypes
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import httpx

from agents.tools.arguments import InvalidArguments, canonical
from agents.tools.base import MAX_FILES, Arguments
from agents.tools.openapi import styles
from agents.tools.openapi.bodies import FORM, JSON, MULTIPART, bare
from agents.tools.openapi.parts import Part
from agents.tools.web.sending import as_text
from agents.wording import Phrase

MAX_SENT_BYTES = 100 * 2**20  # of one call's files, which are held in memory

Contents = Mapping[str, bytes]  # of files, by id
FormPart = tuple[str, tuple[str | None, bytes, str | None]]  # a field, with its file's name, content and media type


@dataclass(frozen=True)
class Payload:
    plan: Part
    content: Any

    @classmethod
    def of(cls, request: Part, arguments: Arguments) -> "Payload | None":
        if not (plan := request["body"]):
            return None
        places = request["arguments"]
        names = {name: place["name"] for name, place in places.items() if place["in"] == "body"}
        fields = {
            names.get(name, name): value for name, value in arguments.items() if name in names or name not in places
        }
        if not fields and not plan["required"]:
            return None
        payload = cls(plan | {"fields": list(names.values())}, fields if plan["flat"] else fields.get("body"))
        payload.check()
        return payload

    def check(self) -> None:
        """Raises InvalidArguments."""
        files = [file for _field, file in self.files()]
        if len(files) > MAX_FILES or sum(file["size"] for file in files) > MAX_SENT_BYTES:
            raise InvalidArguments(
                Phrase(
                    "A call can send %(files)s files, of %(size)s MiB together.",
                    files=MAX_FILES,
                    size=MAX_SENT_BYTES // 2**20,
                )
            )
        if self.plan["type"] in (FORM, MULTIPART):
            self.written({file["id"]: b"" for file in files})

    def files(self) -> list[tuple[str, Arguments]]:
        """Each with its field, which is empty for a file that is the whole body."""
        if self.plan.get("raw") == "file":
            return [("", self.content)]
        return [(name, file) for name in self.plan.get("files", ()) for file in items_of(self.content.get(name, []))]

    def written(self, contents: Contents) -> tuple[str, bytes]:
        """The media type and the bytes."""
        kind, raw = self.plan["type"], self.plan.get("raw")
        if raw == "file":
            return media_type_of(self.content["name"], kind), contents[self.content["id"]]
        if raw == "lines":
            return kind, "".join(f"{canonical(item)}\n" for item in self.content).encode()
        if raw == "text":
            return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind, as_text(self.content).encode()
        if kind not in (FORM, MULTIPART):
            return kind, canonical(self.content).encode()
        if not isinstance(self.content, dict):
            raise InvalidArguments(Phrase("The body of a form must be an object."))
        fields = [(name, value) for name, value in self.content.items() if value is not None]
        if kind == FORM:
            return kind, styles.written([pair for each in fields for pair in self.pairs(*each)]).encode()
        if not (parts := [part for each in fields for part in self.parts(*each, contents)]):
            return f"{MULTIPART}; boundary=empty", b"--empty--\r\n"
        request = httpx.Request("POST", "", files=parts)
        return request.headers["Content-Type"], request.read()

    def pairs(self, name: str, value: Any) -> styles.Pairs:
        if kind := self.plan.get("types", {}).get(name):
            write = canonical if JSON.fullmatch(bare(kind)) else as_text
            return [(name, styles.encoded(write(item))) for item in items_of(not_empty(name, value, deep=False))]
        style = self.plan["styles"].get(name)
        is_joined = style and not style["explode"] and style["style"] != "deepObject"
        pairs = styles.in_form(name, value if is_joined else not_empty(name, value, deep=True), style)
        return styles.own_pairs(name, pairs, {*self.plan["fields"], *self.content} - {name})

    def parts(self, name: str, value: Any, contents: Contents) -> Iterator[FormPart]:
        kind = self.plan.get("types", {}).get(name, "")
        if name in self.plan.get("files", ()):
            for file in items_of(value):
                yield name, (file["name"], contents[file["id"]], media_type_of(file["name"], kind))
        elif name in self.plan["styles"]:
            yield from ((key, (None, unquote(each).encode(), None)) for key, each in self.pairs(name, value))
        else:
            for item in items_of(not_empty(name, value, deep=False)):
                default = "application/json" if isinstance(item, dict | list) else None
                yield name, (None, as_text(item).encode(), default if "*" in kind else kind.split(",")[0] or default)


def items_of(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def not_empty(name: str, value: Any, *, deep: bool) -> Any:
    """A form has no way to write an empty list, nor an empty object among brackets."""
    if value == [] or (deep and value == {}):
        raise InvalidArguments(
            Phrase("“%(name)s” holds an empty list or object, which a form cannot carry. Leave it out.", name=name)
        )
    if deep and isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            not_empty(name, item, deep=True)
    return value


def media_type_of(file_name: str, taken: str) -> str:
    """The one type that the document names, or else the one that the file's name suggests."""
    if taken and "*" not in taken and "," not in taken:
        return taken
    kind, compression = mimetypes.guess_type(f"/{file_name}")  # the slash keeps it from being read as a URL
    return kind if kind and not compression else "application/octet-stream"
