"""What an .xlsx file shows besides its values. openpyxl gives that only with a whole workbook in memory."""

import io
from collections.abc import Iterator

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import coordinate_to_tuple

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import Mark, marked
from agents.attachments.office.package import Element, Package, attributes, child, tag_of, value_of, words_in
from agents.attachments.sheets.sheet import Sheet

ON = ("1", "true")
SCRIPTS = {"superscript": Mark.RAISED, "subscript": Mark.LOWERED}
LOCAL_CURRENCY = (5, 6, 7, 8, 42, 44)  # built-in formats whose sign is that of whoever opens the file


def complete(package: Package, sheets: dict[str, Sheet], reading: Reading) -> None:
    styles = styles_of(package.related_xml(package.main, "styles"))
    shared = package.read(next(iter(package.related(package.main, "sharedStrings")), ""))
    strings = {str(index): text for index, item in enumerate(streamed(shared, "si")) if (text := with_marks(item))}
    links = package.links(package.main)
    for entry in package.xml(package.main).iter("{*}sheet"):
        if (sheet := sheets.get(entry.get("name"))) and (link := links.get(attributes(entry).get("id", ""))):
            add_cells(package, link[1], sheet, styles, strings)
            add_notes(package, link[1], sheet)
            add_drawings(package, link[1], sheet, reading)


def streamed(part: bytes, *tags: str) -> Iterator[Element]:
    """These elements of a large part, of which only one is in memory at a time."""
    wanted = [f"{{*}}{tag}" for tag in tags]
    for _, element in etree.iterparse(io.BytesIO(part.lstrip() or b"<none/>"), tag=wanted, resolve_entities=False):
        yield element
        element.clear()


def styles_of(root: Element) -> dict[str, tuple[str, bool]]:
    """By its index, each style's number format and whether it strikes text out."""
    forms = {
        str(key): form.replace("$", "") if key in LOCAL_CURRENCY else form for key, form in BUILTIN_FORMATS.items()
    }
    forms |= {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/{*}numFmt")}
    forms["0"] = ""
    struck = {str(index) for index, font in enumerate(root.iterfind("{*}fonts/{*}font")) if is_struck(font)}
    return {
        str(index): (forms.get(style.get("numFmtId"), ""), style.get("fontId") in struck)
        for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf"))
    }


def is_struck(font: Element | None) -> bool:
    return child(font, "strike") is not None and (value_of(font, "strike") or "1") in ON


def with_marks(string: Element | None) -> str:
    """A cell's text, if parts of it are raised, lowered or struck out."""
    pieces, any_marks = [], False
    for run in () if string is None else string.iterfind("{*}r"):
        marks = [Mark.STRUCK] * is_struck(child(run, "rPr"))
        if script := SCRIPTS.get(value_of(run, "rPr/vertAlign") or ""):
            marks.append(script)
        pieces.append(marked(run.findtext("{*}t") or "", marks))
        any_marks |= bool(marks)
    return "".join(pieces) if any_marks else ""


def place_of(address: str) -> tuple[int, int]:
    row, column = coordinate_to_tuple(address.partition(":")[0].replace("$", ""))
    return row - 1, column - 1


def add_cells(
    package: Package, part: str, sheet: Sheet, styles: dict[str, tuple[str, bool]], strings: dict[str, str]
) -> None:
    row, links = -1, package.links(part)
    for element in streamed(package.read(part), "col", "row", "hyperlink"):
        hidden = element.get("hidden") in ON
        if tag_of(element) == "row":
            row = int(element.get("r", row + 2)) - 1
            if hidden:
                sheet.hidden_rows.add(row)
            add_row(element, row, sheet, styles, strings)
        elif tag_of(element) == "hyperlink":
            sheet.link(*place_of(element.get("ref")), links.get(attributes(element).get("id", ""), ("", ""))[1])
        elif hidden:
            sheet.hide_columns(int(element.get("min")) - 1, int(element.get("max")) - 1)


def add_row(
    cells: Element, row: int, sheet: Sheet, styles: dict[str, tuple[str, bool]], strings: dict[str, str]
) -> None:
    column = -1
    for cell in cells.iterfind("{*}c"):
        row, column = place_of(address) if (address := cell.get("r")) else (row, column + 1)
        kind, text = cell.get("t"), None
        if kind == "s":
            text = strings.get(cell.findtext("{*}v")) if strings else None
        elif kind == "inlineStr":
            text = with_marks(cell.find("{*}is"))
        elif sheet.value(row, column) is None and (formula := cell.findtext("{*}f")):
            saved_as_blank = kind == "str" and cell.find("{*}v") is not None
            text = None if saved_as_blank else f"={formula}"
        form, struck = styles.get(cell.get("s", "0"), ("", False))
        if text:
            sheet.put(row, column, text)
        if form or struck:
            sheet.style(row, column, form, struck=struck and not (text and kind in ("s", "inlineStr")))


def add_notes(package: Package, part: str, sheet: Sheet) -> None:
    """A thread of comments is also saved as a note, behind a notice for older versions of Excel."""
    threads = list(package.related_xml(part, "threadedComment").iter("{*}threadedComment"))
    threaded = {each.get("ref") for each in threads}
    notes = [
        each for each in package.related_xml(part, "comments").iter("{*}comment") if each.get("ref") not in threaded
    ]
    for note in (*threads, *notes):
        sheet.note(*place_of(note.get("ref", "A1")), words_in(note))


def add_drawings(package: Package, part: str, sheet: Sheet, reading: Reading) -> None:
    drawing = package.related_xml(part, "drawing")
    sheet.remarks += [f"[Text box: {words}]" for shape in drawing.iter("{*}sp") if (words := words_in(shape))]
    reading.omit(Omission.PICTURES, len(list(drawing.iter("{*}pic", "{*}graphicFrame"))))
    reading.omit(Omission.OBJECTS, len(package.related(part, "oleObject", "package")))
