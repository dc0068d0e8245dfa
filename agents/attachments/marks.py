"""Formatting that changes what text means, written the same way for every kind of file.

A reader puts each run of such text between two Unicode noncharacters, which pass through a parser as text.
`spelt_out` then joins neighbouring runs and turns the pairs into signs that models know: 10^{6}, H_{2}O, ~~30~~.
"""
# ruff: noqa: RUF001

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import partial

from agents.attachments.content import Omission, Reading
from agents.text import one_line


class Mark(IntEnum):
    """From the innermost to the outermost."""

    SYMBOL = 0  # in the font of that name, where "m" is drawn as μ
    WINGDINGS = 1
    DINGBATS = 2  # in a font of pictures for which there is no table here
    RAISED = 3
    LOWERED = 4
    STRUCK = 5
    COMMENT = 6
    HEADER = 7
    FOOTER = 8

    @property
    def opening(self) -> str:
        return chr(0xFDD0 + self)

    @property
    def closing(self) -> str:
        return chr(0xFDE0 + self)


SIGNS = {
    Mark.RAISED: ("^{", "}"),
    Mark.LOWERED: ("_{", "}"),
    Mark.STRUCK: ("~~", "~~"),
    Mark.COMMENT: (" [Comment: ", "]"),
    Mark.HEADER: ("[Header: ", "]"),
    Mark.FOOTER: ("[Footer: ", "]"),
}
FONTS = {"symbol": Mark.SYMBOL, "wingdings": Mark.WINGDINGS}
FONTS |= dict.fromkeys(("wingdings 2", "wingdings 3", "webdings"), Mark.DINGBATS)
UNKNOWN = "\ufffd"
GLYPHS = {
    Mark.SYMBOL: dict(
        enumerate(
            " !∀#∃%&∋()*+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x20
        )
    )
    | dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑", 0xA0)),
    Mark.WINGDINGS: dict(
        zip(b" (*JKLlnoq\xa7\xa8\xd8\xdf\xe0\xe8\xfb\xfc\xfd\xfe", " ☎✉☺😐☹●■☐❑▪☐➢←→➔✗✓☒☑", strict=True)
    ),
    Mark.DINGBATS: {0x20: " "},
}
SYMBOL_PAGE = range(0xF000, 0xF100)  # where Office keeps the characters of such fonts
STRAY = re.compile("[\ufdd0-\ufdef]")


def marked(text: str, marks: Iterable[Mark]) -> str:
    for mark in sorted(marks) if text else ():
        text = mark.opening + text + mark.closing
    return text


def font_marks(name: str | None) -> set[Mark]:
    mark = FONTS.get((name or "").strip("'\" ").lower())
    return set() if mark is None else {mark}


def spelt_out(text: str, reading: Reading) -> str:
    if not STRAY.search(text):
        return text
    for mark in reversed(Mark):
        text = text.replace(mark.closing + mark.opening, "")
    unknown = text.count(UNKNOWN)
    for mark in Mark:
        text = re.sub(f"{mark.opening}([^{mark.opening}{mark.closing}]*){mark.closing}", partial(spelt, mark), text)
    reading.omit(Omission.SYMBOLS, text.count(UNKNOWN) - unknown)
    return STRAY.sub("", text)


def spelt(mark: Mark, run: re.Match[str]) -> str:
    text = run[1]
    if mark in GLYPHS:
        return "".join(glyph(mark, character) for character in text)
    if not (core := text.strip()):
        return text
    return text.replace(core, core.join(SIGNS[mark]), 1)


def glyph(font: Mark, character: str) -> str:
    code = ord(character)
    if character.isspace() or (code > 0xFF and code not in SYMBOL_PAGE):
        return character
    return GLYPHS[font].get(code & 0xFF, UNKNOWN)


def linked(text: str, address: str) -> str:
    """A link as Markdown, unless its text already is its address."""
    if not text.strip() or address.removeprefix("mailto:").rstrip("/") == text.strip().rstrip("/"):
        return text
    return f"[{text}]({address})"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(one_line(cell).replace("|", "\\|") for cell in cells) + " |"
