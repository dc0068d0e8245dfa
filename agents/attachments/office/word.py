"""A Word document's text, as it reads with its tracked changes accepted."""

from copy import deepcopy
from functools import cache

from lxml import etree

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import SYMBOL_PAGE, Mark, font_marks, marked
from agents.attachments.office import blocks
from agents.attachments.office.charts import write_charts
from agents.attachments.office.numbering import Numbering
from agents.attachments.office.package import Element, Package, added, attributes, child, tag_of, value_of, words_in

OFF = ("0", "false", "off")
SCRIPTS = {"superscript": Mark.RAISED, "subscript": Mark.LOWERED}
RAISED_BY = 5  # half-points. Less only lines text up with its neighbours, unless it is a sign in a size of its own.
OLD_PROPERTIES = ("{*}rPrChange", "{*}pPrChange")
REMOVED = ("{*}del", "{*}moveFrom")

Properties = dict[str, dict[str, str]]  # the attributes of each element in a run's properties


def read(package: Package, reading: Reading) -> str:
    document = package.xml(package.main)
    styles = Styles(package.related_xml(package.main, "styles"))
    comments = package.related_xml(package.main, "comments").iter("{*}comment")
    said = {attributes(each).get("id"): signed(each) for each in comments}
    add_margins(package, document.find("{*}body"))
    write_charts(package, package.main, reading)
    for root in (document, *map(package.xml, package.related(package.main, "footnotes", "endnotes"))):
        accept_changes(root, reading)
        numbering = Numbering(package.related_xml(package.main, "numbering"))
        for paragraph in list(root.iter("{*}p")):
            if next(paragraph.iterancestors("{*}Fallback"), None) is None:  # or a text box would count twice
                write_number(paragraph, styles, numbering)
        for run in list(root.iter(etree.QName(root, "r").text)):
            write_signs(run, said)
            write_marks(run, styles, reading)
    etree.strip_elements(package.related_xml(package.main, "numbering"), "{*}num")  # the numbers are text by now
    unplaced = "".join(f"\n[Comment: {comment}]" for comment in said.values())
    return blocks.document_text(package.saved(), "docx", reading) + unplaced


def signed(comment: Element) -> str:
    return ": ".join(filter(None, [attributes(comment).get("author"), words_in(comment)]))


class Styles:
    def __init__(self, root: Element) -> None:
        self.by_id = {attributes(each).get("styleId"): each for each in root.iterfind("{*}style")}
        self.run_properties = cache(self.run_properties_of)

    def lineage(self, style: str | None) -> list[str]:
        """The style, and then those that it is based on."""
        found: list[str] = []
        while style and style in self.by_id and style not in found:
            found.append(style)
            style = value_of(self.by_id[style], "basedOn")
        return found

    def run_properties_of(self, style: str | None) -> Properties:
        found: Properties = {}
        for each in reversed(self.lineage(style)):
            found |= properties_in(child(self.by_id[each], "rPr"))
        return found


def properties_in(element: Element | None) -> Properties:
    return {} if element is None else {tag_of(each): attributes(each) for each in element}


def add_margins(package: Package, body: Element) -> None:
    """Copies each different header to the start of the body, and each footer to its end."""
    for kind in ("header", "footer"):
        parts = {words_in(root): root for root in map(package.xml, package.related(package.main, kind))}
        for root in (root for words, root in parts.items() if words):
            copy = deepcopy(root)
            etree.strip_elements(copy, "{*}blip", "{*}imagedata")  # their ids, and those of links, are the part's own
            etree.strip_tags(copy, "{*}hyperlink")
            opening, closing = added(body, "p"), added(body, "p")
            added(opening, "r", "t", text=f"[{kind.title()}]")
            added(closing, "r", "t", text=f"[End of {kind}]")
            place = 0 if kind == "header" else len(body)
            body[place:place] = [opening, *copy, closing]


def accept_changes(root: Element, reading: Reading) -> None:
    etree.strip_elements(root, *OLD_PROPERTIES)
    for change in list(root.iter(*REMOVED)):
        if (holder := change.getparent()) is None:  # it went with its paragraph
            continue
        owner = holder.getparent()
        if tag_of(change) == "del":
            reading.omit(Omission.DELETIONS)
        if tag_of(holder) == "trPr" and owner.getparent() is not None:
            owner.getparent().remove(owner)
        elif tag_of(holder) == "rPr" and tag_of(owner) == "pPr":
            join_to_next(owner.getparent())
    etree.strip_elements(root, *REMOVED)


def join_to_next(paragraph: Element) -> None:
    """A paragraph whose end was deleted runs on into the next one, and has no number of its own."""
    following = next(paragraph.itersiblings("{*}p", "{*}tbl"), None)
    etree.strip_elements(paragraph, *REMOVED)
    if following is not None and tag_of(following) == "p":
        place = int(child(following, "pPr") is not None)
        following[place:place] = [each for each in paragraph if tag_of(each) != "pPr"]
    elif words_in(paragraph):
        return
    paragraph.getparent().remove(paragraph)


def write_number(paragraph: Element, styles: Styles, numbering: Numbering) -> None:
    lineage = styles.lineage(value_of(paragraph, "pPr/pStyle"))
    sources = [child(each, "pPr/numPr") for each in (paragraph, *(styles.by_id[style] for style in lineage))]
    if not (list_id := next(filter(None, (value_of(source, "numId") for source in sources)), None)):
        return
    stated = next(filter(None, (value_of(source, "ilvl") for source in sources)), None)
    depth = int(stated) if stated else numbering.depth_for(list_id, lineage)
    if label := numbering.next_label(list_id, depth):
        indent = "" if "." in label[:-1] else "  " * depth  # "2.1" shows its own depth
        run = added(paragraph, "r", "t", text=f"{indent}{label} ").getparent()
        paragraph.insert(int(child(paragraph, "pPr") is not None), run)


def write_signs(run: Element, comments: dict[str | None, str]) -> None:
    """Turns into text what anydoc would drop. Takes out of `comments` those that it places."""
    for each in list(run):
        match tag_of(each):
            case "noBreakHyphen":
                text = "-"
            case "sym":
                sign, font = chr(int(attributes(each).get("char", "FFFD"), 16)), attributes(each).get("font")
                text = marked(sign, font_marks(font) or ({Mark.DINGBATS} if ord(sign) in SYMBOL_PAGE else ()))
            case "commentReference":
                text = marked(comments.pop(attributes(each).get("id"), ""), [Mark.COMMENT])
            case "ruby":
                text = f"{words_in(child(each, 'rubyBase'))}({words_in(child(each, 'rt'))})"
            case "fldChar" if (form := child(each, "ffData")) is not None and (text := chosen_in(form)):
                each.addprevious(added(run, "t", text=text))
                continue
            case _:
                continue
        run.replace(each, added(run, "t", text=text))


def chosen_in(field: Element) -> str:
    """The state of an old form's check box or list."""
    if (box := child(field, "checkBox")) is not None:
        state = properties_in(box)
        return "☒" if is_on(state, "checked" if "checked" in state else "default") else "☐"
    entries = [attributes(each).get("val", "") for each in field.iter("{*}listEntry")]
    return "".join(entries[int(value_of(field, "ddList/result") or 0) :][:1])


def is_on(properties: Properties, name: str) -> bool:
    return name in properties and properties[name].get("val") not in OFF


def write_marks(run: Element, styles: Styles, reading: Reading) -> None:
    own = properties_in(run.find("{*}rPr"))
    paragraph = next(run.iterancestors("{*}p"), None)
    inherited = styles.run_properties(value_of(paragraph, "pPr/pStyle"))
    if not (properties := inherited | styles.run_properties(own.get("rStyle", {}).get("val")) | own):
        return
    if is_on(properties, "vanish"):
        reading.omit(Omission.HIDDEN_TEXT, bool(words_in(run)))
        etree.strip_elements(run, "{*}t", "{*}drawing", "{*}pict")
        return
    marks = font_marks(properties.get("rFonts", {}).get("ascii"))
    if is_on(properties, "strike") or is_on(properties, "dstrike"):
        marks.add(Mark.STRUCK)
    position = properties.get("position", {}).get("val", "")
    shift = int(position) if position.removeprefix("-").isdecimal() else 0
    if script := SCRIPTS.get(properties.get("vertAlign", {}).get("val", "")):
        marks.add(script)
    elif abs(shift) >= RAISED_BY or (shift and "sz" in own and len(words_in(run)) <= 2):
        marks.add(Mark.RAISED if shift > 0 else Mark.LOWERED)
    for text in run.iterfind("{*}t") if marks else ():
        text.text = marked(text.text or "", marks)
