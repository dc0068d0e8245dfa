"""Writes the document that anydoc has parsed as plain text, with Markdown's headings, tables and links.

anydoc's own Markdown escapes ordinary characters, and puts a bullet before a clause's number.
"""

from collections.abc import Iterator

import anydoc

from agents.attachments.content import MAX_PAGES, Cause, Omission, Reading, Refused, gathered, paged
from agents.attachments.marks import linked, spelt_out, table_row
from agents.attachments.office.numbering import numeral
from agents.text import one_line

NEW_PAGE = "\ufdef"  # a noncharacter, which a reader of slides puts at the start of each
NEW_LINE = "\ufded"  # another, for where anydoc would turn a line break into a space
NUMERALS = {
    "lower_alpha": "lowerLetter",
    "upper_alpha": "upperLetter",
    "lower_roman": "lowerRoman",
    "upper_roman": "upperRoman",
}


def document_text(data: bytes, kind: anydoc.Format, reading: Reading) -> str:
    try:
        document = anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise Refused(Cause.ENCRYPTED) from None
    slides = kind in ("pptx", "odp")
    writer = Writer(document, reading, "[Speaker notes] " if slides else "> ")
    text = gathered(writer.lines(document.blocks)) + "".join(writer.notes())
    if not slides:
        return spelt_out(text, reading).replace("\f", "\n").strip()
    pages = [spelt_out(page, reading).strip() for page in text.split(NEW_PAGE)[1:]]
    if len(pages) > MAX_PAGES:
        raise Refused(Cause.TOO_MANY_PAGES)
    return paged(pages) if any(pages) else ""


class Writer:
    def __init__(self, document: anydoc.Document, reading: Reading, quote: str) -> None:
        self.document, self.reading, self.quote = document, reading, quote
        self.note_numbers: dict[str | None, int] = {}  # in the order of their references

    def notes(self) -> Iterator[str]:
        for note in self.document.notes:
            if text := " ".join(self.lines(note.blocks)).strip():
                yield f"\n[^{self.note_number(note.id)}]: {text}"

    def note_number(self, note_id: str | None) -> int:
        return self.note_numbers.setdefault(note_id, len(self.note_numbers) + 1)

    def lines(self, blocks: list[anydoc.Block]) -> Iterator[str]:
        for block in blocks:
            if block.list:
                yield from self.items(block.list)
            elif block.table:
                yield from self.rows(block.table)
            elif block.kind == "block_quote":
                yield from (self.quote + line for line in self.lines(block.blocks or []))
            elif block.kind == "math":
                yield f"$${block.text}$$"
            elif (text := block.text or self.inline(block.content or [])).strip():
                yield f"{'#' * block.level} {text}" if block.level and NEW_PAGE not in text else text.rstrip()

    def items(self, listed: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(listed.items, listed.start):
            label = "-" if listed.marker == "bullet" else f"{numeral(number, NUMERALS.get(listed.marker, ''))}."
            for place, line in enumerate(self.lines(item.blocks)):
                yield f"  {line}" if place else f"{item.marker_label or label} {line}"

    def rows(self, table: anydoc.Table) -> Iterator[str]:
        """Every row has every column. A merged cell's text stands in its first place."""
        yield ""
        width = max(map(len, table.grid), default=0)
        for row in table.grid:
            cells = [list(self.lines(slot.cell.blocks)) if slot.cell else [] for slot in row]
            cells += [[]] * (width - len(cells))
            if len(cells) == 1:
                yield from cells[0]
            elif any(cells):
                yield table_row(" <br> ".join(filter(None, cell)) for cell in cells)
        yield ""

    def inline(self, content: list[anydoc.Inline]) -> str:
        return "".join(map(self.piece, content))

    def piece(self, piece: anydoc.Inline) -> str:
        match piece.kind:
            case "link":
                text = self.inline(piece.content or [])
                return linked(text, piece.target.value) if piece.target and piece.target.kind != "anchor" else text
            case "image":
                description = one_line(piece.alt or "")
                self.reading.omit(Omission.OBJECTS if description.startswith("Embedded object") else Omission.PICTURES)
                return f"[Picture: {description}]" if description else "[Picture]"
            case "note_ref":
                return f"[^{self.note_number(piece.note_id)}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${piece.text}$"
            case "checkbox":
                return "☒" if piece.checked else "☐"
        return (piece.text or "").replace(NEW_LINE, "\n")
