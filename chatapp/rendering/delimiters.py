"""Keeps the Markdown parser from taking figures for markup, prose for maths, and maths for prose.

The marks that do it are taken out of the HTML again, so it does no harm when one lands in code.
"""

import re
from html import escape
from urllib.parse import quote, unquote

from chatapp.rendering.literals import address_ends, find_literals

# Marks are made of noncharacters, which Unicode keeps for a program's own use.
NONCHARACTER = re.compile("[\ufdd0-\ufdef]")
MARK = "\ufdd0"
EDGE = "\u2e1a"  # rare punctuation, since emphasis has to treat a stand-in as it does the character that it stands for
STAND_INS = {character: f"{EDGE}{chr(0xFDD3 + index)}{EDGE}" for index, character in enumerate("$~*_-+=>.():")}
LATEX_BRACKET = f"{EDGE}\ufdd1{EDGE}"
ADDRESS_END = f" {EDGE}\ufdd2{EDGE}"
ORIGINALS = {stand_in: character for character, stand_in in STAND_INS.items()}
LEFT_OVER = re.compile(f"{EDGE}[\ufdd1-\ufdef]{EDGE}")
LEFT_IN_ADDRESS = re.compile(f"{quote(EDGE)}%EF%B7%[9A][0-9A-F]{quote(EDGE)}|{quote(MARK)}")

DISPLAY = re.compile(r"^ *(?:\$\$|\\\[) *\n(?:.+\n){1,40}? *(?:\$\$|\\\])", re.MULTILINE)
BLOCK_MARKER = re.compile(r"\n *(?=[-+*=>])")
CITATION = re.compile(r"\\\[(?=(?:\d[\d, ]*|[^\W\d_]{2,})\\\])")
LATEX_OPENING = re.compile(rf"\\[(\[](?!{MARK})")
MARKED_CITATION = re.compile(f'<span data-math-style="display">{MARK}([^<]*)</span>')
BRACKETED = re.compile(rf'(<span data-math-style="\w+")>{LATEX_BRACKET}')
# The parser leaves a block of HTML outside any element, and with its lines run together.
HTML_LINE = re.compile(r"^(?:[ \t>]|[-+*] |\d+[.)] )*+(?=<[A-Za-z/!?])", re.MULTILINE)
BREAK = re.compile(r"<(?<!\\<)(?=(?i:br) ?/?>)")
MARKED_BREAK = re.compile(rf"(<code>[^<]*|<span [^<]*)|&lt;{MARK}(?i:br) ?/?&gt;")
CELL = re.compile(r"<t[dh](?: [^>]*)?>.*")


def mark(text: str) -> str:
    """The text for the parser. Noncharacters of its own become U+FFFD, so that they cannot pass for marks."""
    if not text.isascii():
        text = NONCHARACTER.sub("\ufffd", text)
    changes = {at: STAND_INS[text[at]] for at in find_literals(text)}
    for at in address_ends(text):
        changes[at] = ADDRESS_END + text[at]
    if changes:
        text = replace_at(text, changes)
    if "<" in text:
        text = HTML_LINE.sub(with_mark, BREAK.sub(f"<{MARK}", text))
    return mark_maths(text) if "\\" in text or "$$" in text else text


def mark_maths(text: str) -> str:
    """An escaped `[1]` is no maths, and a formula's line that starts with `+` is no list."""
    if "$$" in text or "\\[" in text:
        text = DISPLAY.sub(lambda formula: BLOCK_MARKER.sub(with_mark, formula[0]), text)
        text = CITATION.sub(with_mark, text)
    return LATEX_OPENING.sub(lambda bracket: bracket[0] + LATEX_BRACKET, text)


def with_mark(found: re.Match[str]) -> str:
    return found[0] + MARK


def unmark(html: str) -> str:
    """The HTML without marks. A `<br>` in a table's cell becomes a line break, since Markdown has no other there."""
    if MARK in html:
        html = CELL.sub(lambda cell: MARKED_BREAK.sub(lambda found: found[1] or "<br>", cell[0]), html)
        html = MARKED_CITATION.sub(r"[\1]", html).replace(MARK, "")
    if LATEX_BRACKET in html:
        html = BRACKETED.sub(lambda formula: f"{formula[1]} data-brackets>", html)
    if EDGE in html:
        html = LEFT_OVER.sub(lambda found: escape(ORIGINALS.get(found[0], "")), html.replace(ADDRESS_END, ""))
    if "%EF%B7" in html:
        html = LEFT_IN_ADDRESS.sub(lambda found: escape(ORIGINALS.get(unquote(found[0]), "")), html)
    return html


def replace_at(text: str, changes: dict[int, str]) -> str:
    """Puts each text of `changes` in the place of the one character at its position."""
    parts: list[str] = []
    start = 0
    for at in sorted(changes):
        parts += text[start:at], changes[at]
        start = at + 1
    return "".join(parts) + text[start:]
