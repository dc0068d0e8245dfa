"""A PowerPoint file's slides as pages, with their tables, charts, speaker notes and comments."""

from lxml import etree

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import SYMBOL_PAGE, Mark, font_marks, marked
from agents.attachments.office import blocks
from agents.attachments.office.charts import DRAWING, write_charts
from agents.attachments.office.package import Element, Package, added, attributes, child, words_in

ON = ("1", "true")


def read(package: Package, reading: Reading) -> str:
    if not (slides := package.related(package.main, "slide")):
        return ""
    for name in slides:
        slide = package.xml(name)
        drop_hidden_shapes(slide, reading)
        write_charts(package, name, reading)
        for part in (name, *package.related(name, "notesSlide", "diagramData")):
            for run in package.xml(part).iter("{*}r"):
                write_marks(run)
        for placeholder in list(slide.iter("{*}ph")):
            if placeholder.get("type") in ("ftr", "dt"):  # anydoc would drop the footer and the date
                placeholder.getparent().remove(placeholder)
        if (shapes := child(slide, "cSld/spTree")) is None:
            continue
        hidden = "[Hidden slide]" if slide.get("show") in ("0", "false") else ""
        shapes.insert(0, text_box(shapes, blocks.NEW_PAGE + hidden))
        for comment in package.related_xml(name, "comments").iter("{*}cm"):
            text_box(shapes, f"[Comment: {words_in(comment)}]")
    return blocks.document_text(package.saved(), "pptx", reading)


def drop_hidden_shapes(slide: Element, reading: Reading) -> None:
    for properties in list(slide.iter("{*}cNvPr")):
        if properties.get("hidden") in ON:
            shape = properties.getparent().getparent()
            reading.omit(Omission.HIDDEN_TEXT, bool(words_in(shape)))
            shape.getparent().remove(shape)


def write_marks(run: Element) -> None:
    properties, text = child(run, "rPr"), child(run, "t")
    if properties is None or text is None or not text.text or etree.QName(run).namespace.endswith("math"):
        return
    has_symbols = all(ord(each) in SYMBOL_PAGE or each.isspace() for each in text.text)
    marks = font_marks(attributes(child(properties, "sym" if has_symbols else "latin")).get("typeface"))
    if properties.get("strike", "noStrike") != "noStrike":
        marks.add(Mark.STRUCK)
    if shift := float(properties.get("baseline", "0").removesuffix("%")):
        marks.add(Mark.RAISED if shift > 0 else Mark.LOWERED)
    text.text = marked(text.text, marks)


def text_box(shapes: Element, text: str) -> Element:
    body = added(shapes, "sp", "txBody")
    added(body, f"{{{DRAWING}}}p", "r", "t", text=text)
    return body.getparent()
