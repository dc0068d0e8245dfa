"""The HTML body of a mail as text. All of it is kept, whereas a web page loses its menus."""

import re

import lxml.html
from lxml import etree

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import Mark, font_marks, linked, marked, spelt_out, table_row
from agents.attachments.office.package import Element

SKIPPED = ("head", "script", "style", "template", "title")
BLOCKS = {"p", "div", "br", "hr", "ul", "ol", "li", "dl", "dt", "dd", "pre", "table", "tr", "td", "th", "blockquote"}
BLOCKS |= {"section", "article", "header", "footer", "center", "caption", "h1", "h2", "h3", "h4", "h5", "h6"}
TAGS = {"sup": Mark.RAISED, "sub": Mark.LOWERED, "s": Mark.STRUCK, "strike": Mark.STRUCK, "del": Mark.STRUCK}
STYLES = {"vertical-align:super": Mark.RAISED, "vertical-align:sub": Mark.LOWERED, "line-through": Mark.STRUCK}
HIDDEN = re.compile(r"(?<![\w-])(display:none|visibility:hidden)")
FONT = re.compile(r"(?<![\w-])font-family:([^;,]+)")
MAX_SPAN = 100
ITEM = "\ufdee"  # a noncharacter, which stands for a list item's label until its list is known


def to_text(markup: str, reading: Reading) -> str:
    root = etree.fromstring(markup.encode(errors="replace"), lxml.html.HTMLParser(encoding="utf-8", huge_tree=True))
    if root is None:
        return ""
    etree.strip_elements(root, etree.Comment, etree.ProcessingInstruction, *SKIPPED, with_tail=False)
    return "\n".join(lines_in(spelt_out(written(root, reading), reading)))


def lines_in(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def style_of(element: Element) -> str:
    return "".join(element.get("style", "").lower().split())


def is_hidden(element: Element) -> bool:
    return bool(HIDDEN.search(style_of(element))) or element.get("hidden") is not None


def written(element: Element, reading: Reading) -> str:
    tag, style = element.tag, style_of(element)
    if is_hidden(element):
        reading.omit(Omission.HIDDEN_TEXT, bool(element.text_content().strip()))
        return ""
    if tag == "img":
        if not element.get("src", "").startswith("cid:") and element.get("width") not in ("0", "1"):
            reading.omit(Omission.PICTURES)  # one with a cid is an attachment, and a dot only tracks the reader
        return f"[Picture: {element.get('alt')}]" if element.get("alt") else ""
    if tag == "table" and element.find(".//table") is None:  # one that holds others only lays the mail out
        return table_text(element, reading)
    text = contents(element, reading)
    marks = {mark for rule, mark in STYLES.items() if rule in style} | ({TAGS[tag]} if tag in TAGS else set())
    if font := FONT.search(style):
        marks |= font_marks(font[1])
    text = marked(text, marks)
    if tag == "a" and element.get("href", "#")[:1] != "#":
        return linked(text, element.get("href"))
    if tag == "blockquote":
        text = "\n".join(f"> {line}" for line in lines_in(text))
    if tag in ("ol", "ul"):
        return numbered(text, element)
    return f"\n{ITEM * (tag == 'li')}{text.strip() if tag == 'li' else text}\n" if tag in BLOCKS else text


def contents(element: Element, reading: Reading) -> str:
    space = str if element.tag == "pre" else collapsed
    return space(element.text or "") + "".join(written(each, reading) + space(each.tail or "") for each in element)


def table_text(table: Element, reading: Reading) -> str:
    """A line for each row. Text that is in none of their cells comes first, where a browser shows it."""
    rows = rows_of(table, reading)
    for done in table.xpath(".//caption | .//tr//td | .//tr//th"):
        done.clear(keep_tail=True)
    return "\n".join(["", contents(table, reading), *rows, ""])


def numbered(text: str, listed: Element) -> str:
    first, *items = text.split(ITEM)
    start = whole_number(listed, "start")
    labels = (f"{number}." if listed.tag == "ol" else "-" for number in range(start, start + len(items)))
    return first + "".join(f"{label} {item}" for label, item in zip(labels, items, strict=True))


def rows_of(table: Element, reading: Reading) -> list[str]:
    """A merged cell's text stands in its first place, and its other places stay empty."""
    lines = [written(caption, reading) for caption in table.iter("caption")]
    covered: dict[int, int] = {}  # by column, the first row that is free again
    for number, row in enumerate(table.iter("tr")):
        if any(map(is_hidden, [row, *row.iterancestors("thead", "tbody", "tfoot")])):
            reading.omit(Omission.HIDDEN_TEXT)
            continue
        cells: list[str] = []
        for cell in row.iter("td", "th"):
            while covered.get(len(cells), 0) > number:
                cells.append("")
            for text in [written(cell, reading), *[""] * (min(whole_number(cell, "colspan"), MAX_SPAN) - 1)]:
                covered[len(cells)] = number + whole_number(cell, "rowspan")
                cells.append(text)
        if "".join(cells).strip():
            lines.append(table_row(cells) if len(cells) > 1 else cells[0])
    return lines


def whole_number(element: Element, name: str) -> int:
    value = element.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 10 else 1


def collapsed(text: str) -> str:
    return re.sub(r"\s+", " ", text)
