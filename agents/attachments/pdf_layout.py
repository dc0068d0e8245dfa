"""Sets a PDF page's characters as lines of text, in which a table's cells keep their columns.

A PDF holds only characters and their places. Here they become runs of words with no wide gap, and the runs on one
baseline become a line. Distances are in ems: multiples of the text's size.
"""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median

import pypdfium2
from pypdfium2 import raw

from agents.attachments.marks import Mark, marked

Box = tuple[float, float, float, float]  # left, bottom, right, top

THIN = 2.5  # points
WIDE_GAP = 1.0
SAME_LINE = 0.45
SHIFTED = 0.12, 0.7  # how far a raised or lowered character is from its baseline
NUDGED = 0.05  # is enough for a smaller character
STRIKE_HEIGHT = 0.15, 0.5
PROSE = 25  # characters in a run
ROWS_OF_COLUMNS = 5  # with this many lines of prose side by side, a page is set in columns
MAX_COLUMN = 400
WORD = re.compile(r"[^\s\ufffe\x02]+[\ufffe\x02]?")  # PDFium gives those two for a hyphen at a line's end
DIGIT = re.compile(r"\d")
UNMAPPED = dict.fromkeys([*range(9), *range(14, 32)], "\ufffd") | {2: "-", 0xFFFE: "-"}


@dataclass(slots=True)
class TextRun:
    """Its places are measured along and across its own direction of writing."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    turns: int  # quarter turns from level
    order: int  # in the file


def page_text(page: pypdfium2.PdfTextPage, strikes: list[Box]) -> str:
    runs = list(runs_of(Characters(page, strikes)))
    amounts = Counter(run.turns for run in runs)
    runs.sort(key=lambda run: (-amounts[run.turns], run.turns))
    return "\n".join(line for _, alike in groupby(runs, lambda run: run.turns) for line in lines_of(list(alike)))


class Characters:
    """Asks PDFium about as few characters as will do, since each question costs microseconds."""

    def __init__(self, page: pypdfium2.PdfTextPage, strikes: list[Box]) -> None:
        self.page = page.raw
        self.x, self.y, self.box, self.matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF(), raw.FS_MATRIX()
        self.text: str = page.get_text_range()
        if len(self.text) != page.count_chars():  # then its indexes are not those of the characters
            codes = (raw.FPDFText_GetUnicode(self.page, index) for index in range(page.count_chars()))
            self.text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        self.struck = {index for strike in strikes for index in self.under(strike)}

    def origin(self, index: int, turns: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self.page, index, self.x, self.y)
        x, y = self.x.value, self.y.value
        return ((x, y), (y, -x), (-x, -y), (-y, x))[turns]

    def span(self, index: int, turns: int) -> tuple[float, float]:
        raw.FPDFText_GetLooseCharBox(self.page, index, box := self.box)
        low, high = (box.bottom, box.top) if turns % 2 else (box.left, box.right)
        return (low, high) if turns < 2 else (-high, -low)

    def size_and_turns(self, index: int) -> tuple[float, int]:
        raw.FPDFText_GetMatrix(self.page, index, matrix := self.matrix)
        size = raw.FPDFText_GetFontSize(self.page, index)
        turns = round(math.atan2(matrix.b * size, matrix.a * size) / (math.pi / 2)) % 4
        return max(abs(size) * math.hypot(matrix.c, matrix.d), 1), turns

    def under(self, strike: Box) -> range:
        """The characters that a line strikes out. A rule or a grid line does not start and end on text."""
        left, bottom, right, top = strike
        height = (bottom + top) / 2
        first, last = (raw.FPDFText_GetCharIndexAtPos(self.page, x, height, 4, 1) for x in (left + 2, right - 2))
        if not 0 <= first <= last:
            return range(0)
        size = self.size_and_turns(first)[0]
        rises = [(height - self.origin(index, 0)[1]) / size for index in (first, last)]
        crosses = top - bottom >= THIN or all(STRIKE_HEIGHT[0] < rise < STRIKE_HEIGHT[1] for rise in rises)
        return range(first, last + 1) if crosses else range(0)

    def pieces(self) -> Iterator[tuple[TextRun, bool]]:
        """Each word, split where its baseline shifts, and whether a space stands before it."""
        for word in WORD.finditer(self.text):
            start, end = word.span()
            size, turns = self.size_and_turns(start)
            asked = range(start, end) if DIGIT.search(word[0]) else (start, end - 1)
            heights = [self.origin(index, turns)[1] for index in asked]
            cuts = [start, end]
            if max(heights) - min(heights) > NUDGED * size:
                heights = [self.origin(index, turns)[1] for index in range(start, end)]
                shifts = enumerate(pairwise(heights), start + 1)
                cuts[1:1] = [index for index, (one, other) in shifts if abs(one - other) > NUDGED * size]
            for first, after in pairwise(cuts):
                edges = *self.span(first, turns), *self.span(after - 1, turns)
                size = size if first == start else self.size_and_turns(first)[0]
                text = self.written(first, after)
                yield TextRun(text, min(edges), max(edges), heights[first - start], size, turns, first), first == start

    def written(self, start: int, end: int) -> str:
        if not self.struck:
            return self.text[start:end].translate(UNMAPPED)
        each = (marked(self.text[index], [Mark.STRUCK] * (index in self.struck)) for index in range(start, end))
        return "".join(each).translate(UNMAPPED)


def runs_of(characters: Characters) -> Iterator[TextRun]:
    run = None
    for piece, spaced in characters.pieces():
        if not (run and extend(run, piece, spaced=spaced)):
            if run:
                yield run
            run = piece
    if run:
        yield run


def extend(run: TextRun, piece: TextRun, *, spaced: bool) -> bool:
    """Adds the piece to the run if it continues it, as a raised or lowered mark if it is one."""
    size = max(run.size, piece.size)
    gap, rise = max(piece.left - run.right, run.left - piece.right) / size, (piece.baseline - run.baseline) / size
    if piece.turns != run.turns or gap > WIDE_GAP or abs(rise) > SHIFTED[1]:
        return False
    shifted = abs(rise) > (NUDGED if piece.size < run.size * 0.85 else SHIFTED[0])
    text, space = piece.text, " " if spaced and (abs(gap) > 0.1 or not shifted) else ""
    if shifted:
        if gap < -0.5:
            return False
        if piece.size > run.size * 1.1 and len(run.text) < 4:  # the mark came first, as in a footnote
            run.text = marked(run.text, [Mark.RAISED if rise < 0 else Mark.LOWERED])
            run.baseline, run.size = piece.baseline, piece.size
        elif piece.size < run.size * 0.95 or not space:
            text = marked(text, [Mark.RAISED if rise > 0 else Mark.LOWERED])
        else:
            run.baseline, run.size = piece.baseline, piece.size
    if space and run.text.endswith(Mark.STRUCK.closing) and text.startswith(Mark.STRUCK.opening):
        space = marked(space, [Mark.STRUCK])
    run.text += space + text
    run.left, run.right = min(run.left, piece.left), max(run.right, piece.right)
    return True


def rows_of(runs: list[TextRun]) -> list[list[TextRun]]:
    """Groups neighbours in the list that share a baseline."""
    rows: list[list[TextRun]] = []
    for run in runs:
        if rows and abs(rows[-1][0].baseline - run.baseline) < SAME_LINE * min(run.size, rows[-1][0].size):
            rows[-1].append(run)
        else:
            rows.append([run])
    return [sorted(row, key=lambda run: run.left) for row in rows]


def lines_of(runs: list[TextRun]) -> Iterator[str]:
    """A page's lines of text, from the top down.

    Prose in columns follows the file's own order, which is a column at a time.
    """
    rows = rows_of(sorted(runs, key=lambda run: -run.baseline))
    if sum(map(crosses_columns, rows)) >= ROWS_OF_COLUMNS:
        rows = rows_of(runs)
    margin = min(run.left for run in runs)
    width = max(median((run.right - run.left) / len(run.text) for run in runs), 2) * 0.9  # of a character
    for index, row in enumerate(rows):
        if all(len(near) == 1 for near in rows[max(index - 2, 0) : index + 3]):  # no table is near
            yield row[0].text
            continue
        line = ""
        for run in row:
            line = (line + "  " if line else "").ljust(min(round((run.left - margin) / width), MAX_COLUMN)) + run.text
        yield line


def crosses_columns(row: list[TextRun]) -> bool:
    """Whether it has two runs of prose that are far apart in the file."""
    orders = [run.order for run in row if len(run.text) >= PROSE]
    return bool(orders) and max(orders) - min(orders) > 2 * sum(len(run.text) for run in row) + 100
