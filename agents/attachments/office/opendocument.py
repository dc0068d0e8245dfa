"""OpenDocument text and slides, as LibreOffice saves them."""

from functools import cache
from typing import Literal

from lxml import etree

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import Mark, font_marks, marked
from agents.attachments.office import blocks
from agents.attachments.office.package import Element, Package, added, attributes, child, tag_of
from agents.text import one_line

SPACE = "urn:oasis:names:tc:opendocument:xmlns:{}:1.0"
TEXT, DRAW, PRESENTATION = map(SPACE.format, ("text", "drawing", "presentation"))
PARAGRAPHS = (f"{{{TEXT}}}p", f"{{{TEXT}}}h")
MARGINS = {"header": Mark.HEADER, "footer": Mark.FOOTER}
INDEXES = ("table-index", "object-index", "user-index")  # anydoc reads only the other kinds


def read(package: Package, reading: Reading) -> str:
    styles, body = Styles(package), child(package.xml("content.xml"), "body")
    assert body is not None
    reading.omit(Omission.DELETIONS, len(body.findall(".//{*}changed-region/{*}deletion")))
    etree.strip_elements(body, "{*}tracked-changes", with_tail=False)
    for index in body.iter(*(f"{{{TEXT}}}{tag}" for tag in INDEXES)):
        index.tag = etree.QName(TEXT, "section")
    for hidden in [each for each in body.iter("{*}section") if attributes(each).get("display") == "none"]:
        reading.omit(Omission.HIDDEN_TEXT)
        hidden.clear(keep_tail=True)
    for comment in list(body.iter("{*}annotation")):
        write_comment(comment)
    for paragraph in body.iter(*PARAGRAPHS):
        write_marks(paragraph, {}, styles, reading)
    for frame in body.iter(f"{{{DRAW}}}frame"):
        if (held := child(frame, "object")) is not None:
            part = package.xml(attributes(held).get("href", "").removeprefix("./").rstrip("/") + "/content.xml")
            reading.omit(Omission.OBJECTS, tag_of(part) != "math" and child(held, "math") is None)
    kind: Literal["odt", "odp"] = "odp" if package.kind == "odp" else "odt"
    if kind == "odp":
        for page in body.iter(f"{{{DRAW}}}page"):
            start_page(page, hidden=styles.of(page).get("visibility") == "hidden")
    else:
        free_frames(body[0])
        add_margins(package.xml("styles.xml"), body[0])
    return blocks.document_text(package.saved(), kind, reading)


class Styles:
    def __init__(self, package: Package) -> None:
        found = (style for part in ("styles.xml", "content.xml") for style in package.xml(part).iter("{*}style"))
        self.by_name = {attributes(style).get("name"): style for style in found}
        self.named = cache(self.properties_named)

    def of(self, element: Element) -> dict[str, str]:
        return self.named(attributes(element).get("style-name"))

    def properties_named(self, name: str | None) -> dict[str, str]:
        found: dict[str, str] = {}
        seen = set()
        while name and name in self.by_name and name not in seen:
            seen.add(name)
            style = self.by_name[name]
            found = (
                attributes(child(style, "text-properties"))
                | attributes(child(style, "drawing-page-properties"))
                | found
            )
            name = attributes(style).get("parent-style-name")
        return found


def marks_of(properties: dict[str, str]) -> set[Mark]:
    marks = font_marks(properties.get("font-name"))
    if properties.get("text-line-through-style", "none") != "none":
        marks.add(Mark.STRUCK)
    shift = (properties.get("text-position") or "0").split()[0].removesuffix("%")
    if height := {"super": 1.0, "sub": -1.0}.get(shift) or float(shift):
        marks.add(Mark.RAISED if height > 0 else Mark.LOWERED)
    return marks


def write_marks(element: Element, inherited: dict[str, str], styles: Styles, reading: Reading) -> None:
    properties = inherited | styles.of(element)
    hidden, marks = properties.get("display") == "none", marks_of(properties)

    def shown(text: str | None) -> str:
        reading.omit(Omission.HIDDEN_TEXT, bool(hidden and text))
        return "" if hidden else marked(text or "", marks)

    element.text = shown(element.text)
    for each in element:
        if tag_of(each) in ("span", "a"):
            write_marks(each, properties, styles, reading)
        each.tail = shown(each.tail)


def words_in(element: Element) -> str:
    """The text of its paragraphs, on one line."""
    for space in element.iter("{*}s", "{*}tab", "{*}line-break"):
        space.text = " "
    return one_line(" ".join("".join(each.itertext()) for each in element.iter(*PARAGRAPHS)))


def write_comment(comment: Element) -> None:
    text = ": ".join(filter(None, [comment.findtext("{*}creator"), words_in(comment)]))
    comment.clear(keep_tail=True)
    if tag_of(comment.getparent()) == "page":
        comment.tag = etree.QName(DRAW, "rect")
        comment = etree.SubElement(comment, PARAGRAPHS[0])
    else:
        comment.tag = etree.QName(TEXT, "span")
    comment.text = marked(text, [Mark.COMMENT])


def start_page(page: Element, *, hidden: bool) -> None:
    box = added(page, "frame", "text-box")
    box.getparent().set(etree.QName(PRESENTATION, "class"), "title")  # anydoc puts titles first
    etree.SubElement(box, PARAGRAPHS[0]).text = blocks.NEW_PAGE + ("[Hidden slide]" if hidden else "")
    page.insert(0, box.getparent())


def free_frames(text: Element) -> None:
    """Puts into a paragraph each shape that is anchored to the page, where anydoc does not look."""
    for shape in text.findall(f"{{{DRAW}}}*"):
        shape.addprevious(paragraph := etree.Element(PARAGRAPHS[0]))
        paragraph.append(shape)


def add_margins(styles: Element, text: Element) -> None:
    found = (
        each for page in styles.iter("{*}master-page") for each in page if attributes(each).get("display") != "false"
    )
    for mark, words in dict.fromkeys((MARGINS.get(tag_of(each).partition("-")[0]), words_in(each)) for each in found):
        if mark and words:
            paragraph = etree.Element(PARAGRAPHS[0])
            paragraph.text = marked(words, [mark])
            text.insert(0 if mark == Mark.HEADER else len(text), paragraph)
