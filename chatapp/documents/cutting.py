"""Cuts a text into pages, and a page into passages. Links name both by number, so the cuts must stay where they are.

Sizes are in bytes of UTF-8, in which a page of Chinese says about as much as a page of English.
"""

import math
import re

PAGE_BYTES = 8000  # of a text that has no pages of its own
MAX_PAGE_BYTES = 30_000  # a longer page, such as a whole sheet, is cut too, so that it fits a tool's result
PASSAGE_BYTES = 1500  # about 250 words, which a small embedding model still takes whole
MAX_PAGES = 50_000  # in a text with more form feeds than this, they do not stand for pages
# Where to cut, the best first: after a paragraph, a sentence, a line or a word.
BREAKS = [re.compile(rf"(?s).*(?:{end})") for end in (r"\n[ \t]*\n", r"[.!?]\s|[\u3002\uff01\uff1f]", r"\n", r"\s")]

Span = tuple[int, int]


def pages_of(text: str) -> list[str]:
    """Form feeds separate a text's own pages. Empty ones stay, so that the numbers are the original's."""
    if not 0 < text.count("\f") < MAX_PAGES:
        return [text[start:end] for start, end in cut(text, PAGE_BYTES)]
    pages = []
    for page in text.split("\f"):
        spans = cut(page, PAGE_BYTES) if len(page.encode()) > MAX_PAGE_BYTES else [(0, len(page))]
        pages += [page[start:end] for start, end in spans]
    return pages


def passages_of(page: str) -> list[Span]:
    return [(start, end) for start, end in cut(page, PASSAGE_BYTES) if page[start:end].strip()]


def cut(text: str, most_bytes: int) -> list[Span]:
    """Spans that cover the text, each of at most so many bytes, and of about the same size."""
    spans, start, left = [], 0, len(text.encode())
    while left > most_bytes:
        even = left / math.ceil(left / most_bytes)
        window = text[start : start + most_bytes].encode()[: min(most_bytes, int(even * 1.2))].decode(errors="ignore")
        breaks = (each.match(window, len(window) * 2 // 3) for each in BREAKS)
        length = next((found.end() for found in breaks if found), len(window))
        spans.append((start, start + length))
        start, left = start + length, left - len(window[:length].encode())
    return [*spans, (start, len(text))]
