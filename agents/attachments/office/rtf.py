"""Rich Text Format, with its tracked changes accepted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from agents.attachments.content import Omission, Reading
from agents.attachments.marks import GLYPHS, Mark, font_marks, marked
from agents.attachments.office import blocks

TOKEN = re.compile(rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'..|\\.|[{}]|[\r\n]+|[^\\{}\r\n]+|\\", re.S)
FONT = re.compile(rb"\\f(\d+)(?:\\[a-z]+\d* ?|\s|\{[^{}]{0,99}\}){1,12}+(Symbol|W[a-z]+dings(?: \d)?)\s*[;{]")
SWITCHES = {b"super": Mark.RAISED, b"sub": Mark.LOWERED, b"strike": Mark.STRUCK, b"striked": Mark.STRUCK}
SHIFTS = {b"up": Mark.RAISED, b"dn": Mark.LOWERED}  # by so many half-points
UNSEEN = {b"v": Omission.HIDDEN_TEXT, b"deleted": Omission.DELETIONS}
ASIDES = {b"annotation": Mark.COMMENT}  # groups that anydoc would drop
ASIDES |= {b"header" + side: Mark.HEADER for side in (b"", b"l", b"r", b"f")}
ASIDES |= {b"footer" + side: Mark.FOOTER for side in (b"", b"l", b"r", b"f")}
NOT_TEXT = {
    b"fonttbl",
    b"stylesheet",
    b"listtable",
    b"pict",
    b"objdata",
    b"fldinst",
    b"bkmkstart",
    b"listtext",
    b"pntext",
}
CHARACTERS = {b"u", b"emdash", b"endash", b"lquote", b"rquote", b"ldblquote", b"rdblquote", b"bullet"}
BREAKS = {b"par", b"cell", b"nestcell", b"row", b"line", b"sect", b"page"}


@dataclass(frozen=True)
class RtfGroup:
    """The formatting in force, which a closing brace restores."""

    marks: frozenset[Mark] = frozenset()
    unseen: frozenset[Omission] = frozenset()
    is_text: bool = True
    is_shifted: bool = False  # by one of SHIFTS, whose 0 does not undo \super


def read(data: bytes, reading: Reading) -> str:
    return blocks.document_text(b"".join(with_marks(data, reading)), "rtf", reading)


def with_marks(data: bytes, reading: Reading) -> Iterator[bytes]:
    """The same RTF, with marks around its text, and without what is hidden or deleted."""
    fonts = {int(number): font_marks(name.decode()) for number, name in FONT.findall(data)}
    groups, opened = [RtfGroup()], frozenset[Mark]()
    for token, word, number in tokens(data.replace(b"\\*\\annotation", b"\\annotation")):
        group = groups[-1]
        is_text = group.is_text and (word in CHARACTERS if word else token[:1] not in b"{}\r\n" and token != b"\\*")
        if is_text and group.unseen:
            reading.omit(min(group.unseen, key=lambda each: each.value))
            continue
        if is_text or token in (b"{", b"}") or word in BREAKS:
            wanted = group.marks if is_text else frozenset()
            if wanted != opened:
                yield escaped(marked("|", opened).partition("|")[2] + marked("|", wanted).partition("|")[0])
                opened = wanted
        if token == b"{":
            groups.append(group)
        elif token == b"}":
            groups[-1:] = [] if len(groups) > 1 else [RtfGroup()]
        elif word:
            groups[-1] = changed(group, word, number, fonts)
        if word not in ASIDES:
            yield token


def tokens(data: bytes) -> Iterator[tuple[bytes, bytes | None, int | None]]:
    """Each token, with its control word and that word's number."""
    place = 0
    while found := TOKEN.match(data, place):
        number = int(found[2]) if found[2] else None
        place = found.end() + (max(number or 0, 0) if found[1] == b"bin" else 0)
        token = data[found.start() : place]
        yield token + b" " if found[1] and found[1] != b"bin" and not token.endswith(b" ") else token, found[1], number


def changed(group: RtfGroup, word: bytes, number: int | None, fonts: dict[int, set[Mark]]) -> RtfGroup:
    if word in NOT_TEXT:
        return replace(group, is_text=False)
    if word in UNSEEN:
        return replace(group, unseen=group.unseen - {UNSEEN[word]} if number == 0 else group.unseen | {UNSEEN[word]})
    if word == b"plain":
        return RtfGroup(group.marks & set(ASIDES.values()), is_text=group.is_text)
    if word in ASIDES:
        return RtfGroup(frozenset({ASIDES[word]}))
    if word == b"f":
        return replace(group, marks=group.marks - set(GLYPHS) | fonts.get(number or 0, set()))
    if word == b"nosupersub" or word in SHIFTS:
        shifted = {SHIFTS[word]} if word in SHIFTS and (number is None or number > 1) else set()
        kept = (
            group.marks if word in SHIFTS and number == 0 and not group.is_shifted else group.marks - {*SHIFTS.values()}
        )
        return replace(group, marks=kept | shifted, is_shifted=bool(shifted))
    if word in SWITCHES:
        return replace(group, marks=group.marks - {SWITCHES[word]} if number == 0 else group.marks | {SWITCHES[word]})
    return group


def escaped(text: str) -> bytes:
    return b"{\\uc0" + b"".join(b"\\u%d " % (ord(each) - 2**16) for each in text) + b"}"
