"""The zip archive of an Office or OpenDocument file, whose XML parts can be changed before it is parsed."""

import io
import posixpath
import zipfile
from typing import Any
from urllib.parse import unquote

from lxml import etree

from agents.attachments.content import MAX_UNPACKED_BYTES, Cause, Refused
from agents.text import one_line

Element = Any  # lxml has no types

OPENDOCUMENT = {"text": "odt", "presentation": "odp", "spreadsheet": "ods"}
OFFICE = {"document": "docx", "presentation": "pptx", "workbook": "xlsx"}


class Package:
    def __init__(self, data: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(data))
        self.names = {name.replace("\\", "/").lower(): name for name in self.archive.namelist()}
        self.parsed: dict[str, Element] = {}
        entries = self.archive.infolist()
        if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            raise Refused(Cause.TOO_LARGE_UNPACKED)
        if any(entry.flag_bits & 1 for entry in entries) or b"encryption-data" in self.read("META-INF/manifest.xml"):
            raise Refused(Cause.ENCRYPTED)
        self.main = next(iter(self.related("", "officeDocument")), "xl/workbook.xml")
        self.kind = self.find_kind()

    def find_kind(self) -> str:
        """The usual extension of such a file, or nothing."""
        if media_type := self.read("mimetype").decode("latin-1").strip():
            return OPENDOCUMENT.get(media_type.rpartition(".")[2].removesuffix("-template"), "")
        if self.main.endswith(".bin"):
            return "xlsb"
        return OFFICE.get(tag_of(self.xml(self.main)), "")

    def read(self, name: str) -> bytes:
        """A part's bytes, or none if there is no such part."""
        return self.archive.read(self.names[name.lower()]) if name.lower() in self.names else b""

    def xml(self, name: str) -> Element:
        """A part's root, or an empty element if there is none. Changes to it are in `saved`."""
        if name.lower() not in self.parsed:
            data = self.read(name).lstrip() or b"<missing/>"
            self.parsed[name.lower()] = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
        return self.parsed[name.lower()]

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """A part's relationships by id: the last word of each one's type, and its part or its outside address."""
        folder, name = posixpath.split(part)
        found = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{name}.rels")).iter("{*}Relationship"):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            found[link.get("Id")] = (link.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, part: str, *kinds: str) -> list[str]:
        return [target for kind, target in self.links(part).values() if kind in kinds]

    def related_xml(self, part: str, kind: str) -> Element:
        return self.xml(next(iter(self.related(part, kind)), ""))

    def saved(self) -> bytes:
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as written:
            for key, name in self.names.items():
                written.writestr(name, etree.tostring(self.parsed[key]) if key in self.parsed else self.read(key))
        return copy.getvalue()


def tag_of(element: Element) -> str:
    """An element's tag without its namespace, which differs between Office's strict and usual formats."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attributes(element: Element | None) -> dict[str, str]:
    """An element's attributes, without their namespaces. Empty for None."""
    return {} if element is None else {name.rpartition("}")[2]: value for name, value in element.items()}


def value_of(parent: Element | None, path: str) -> str | None:
    """The `val` of the element at a path such as "pPr/pStyle"."""
    return attributes(child(parent, path)).get("val")


def child(parent: Element | None, path: str) -> Element | None:
    return None if parent is None else parent.find("/".join("{*}" + step for step in path.split("/")))


def added(parent: Element, *tags: str, text: str | None = None) -> Element:
    """Appends elements, each inside the last, and gives the innermost. A bare tag takes its parent's namespace."""
    for tag in tags:
        parent = etree.SubElement(parent, tag if "}" in tag else etree.QName(parent, tag))
    parent.text = text
    return parent


def words_in(element: Element) -> str:
    """The text of an Office element's paragraphs, on one line."""
    paragraphs = list(element.iter("{*}p")) or [element]
    return one_line(" ".join("".join(each.itertext("{*}t", "{*}text", with_tail=False)) for each in paragraphs))
