"""Text as search sees it: without case or accents, and with Chinese and the like in ones and twos, having no spaces."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

from typing_extensions import TypedDict

from agents.text import one_line

UNSPACED = "\u0e00-\u0eff\u3041-\u30fa\u30fc\u3400-\u9fff\U00020000-\U0003ffff"
RUN = re.compile(f"([{UNSPACED}]+)|([^\\W_{UNSPACED}]+)")
STROKED = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"}  # Unicode does not take these apart
QUOTE = re.compile('["“”]')
MAX_WORD_CHARACTERS = 64
MAX_TERMS = 32
BEFORE, EXTRACT = 40, 180


class Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        kept = (part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))
        self[code] = "".join(STROKED.get(part, part) for part in kept)
        return self[code]


FOLDING = Folding()


class Piece(TypedDict):
    text: str
    marked: bool


def pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def words_of(text: str) -> list[str]:
    """The text's words as the index holds them, each once."""
    found: list[str] = []
    for unspaced, word in dict.fromkeys(RUN.findall(text.translate(FOLDING))):
        found += [word[:MAX_WORD_CHARACTERS]] if word else [*unspaced, *pairs(unspaced)]
    return list(dict.fromkeys(found))


def terms_of(query: str) -> dict[str, bool]:
    """The words that a text must have, and for each, whether a longer one will do, as it does outside quotes."""
    terms: dict[str, bool] = {}
    for number, part in enumerate(QUOTE.split(query)):
        for unspaced, word in RUN.findall(part.translate(FOLDING)):
            begins = len(word) > 1 and number % 2 == 0
            terms |= {word[:MAX_WORD_CHARACTERS]: begins} if word else dict.fromkeys(pairs(unspaced) or unspaced, False)
    return dict(list(terms.items())[:MAX_TERMS])


def extract(text: str, query: str) -> list[Piece]:
    """The text around the first place that fits the query, with all that fit marked."""
    text, start_of_word = one_line(text), f"(?<![^\\W_{UNSPACED}])"
    wanted = [run or start_of_word + word for run, word in RUN.findall(query.translate(FOLDING))]
    ends = list(accumulate(len(FOLDING[ord(character)]) for character in text))
    start, at, pieces = 0, 0, list[Piece]()
    for found in re.finditer("|".join(sorted(wanted, key=len, reverse=True)) or "(?!)", text.translate(FOLDING)):
        left, right = (
            bisect_right(ends, found.start()),
            max(bisect_left(ends, found.end()) + 1, bisect_right(ends, found.end())),
        )
        if not pieces:
            start = at = max(0, left - BEFORE)
        if left >= start + EXTRACT:
            break
        pieces += [Piece(text=text[at:left], marked=False), Piece(text=text[max(at, left) : right], marked=True)]
        at = right
    end = max(at, start + EXTRACT)
    pieces.append(Piece(text=text[at:end] + "…" * (end < len(text)), marked=False))
    pieces[0]["text"] = "…" * (start > 0) + pieces[0]["text"]
    return [piece for piece in pieces if piece["text"]]
