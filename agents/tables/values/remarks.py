"""Notes on a column whose values were read as they are, and would mislead a sum or a grouping."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from agents.tables.base import quoted
from agents.tables.values import dates, numbers
from agents.text import one_line

SAMPLE = 200
MAX_LABELS = 1000  # a column with more distinct texts is not one to group by
MEASURE = re.compile(r"(.*\d) [^\d\s]{1,8}")  # 12 kg


def on(name: str, cells: list[Any], rows: list[int]) -> Iterator[str]:
    texts = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str) and cell))
    if not texts or any(text.isdigit() and numbers.IDENTIFIER.fullmatch(text) for text in texts):
        return
    sample = [cell for cell in cells if cell is not None and cell != ""][:SAMPLE]
    if sum(map(is_like_number, sample)) * 2 >= len(sample):
        odd = next((text for text in texts if not numbers.parse(text)), texts[0])
        yield (
            f"{quoted(name)} has text, such as {quoted(odd)} in row {rows[cells.index(odd)]}. "
            f"as_number=[{quoted(name)}] reads it as numbers, without any unit or currency."
        )
    elif sum(isinstance(cell, str) and bool(dates.parse(cell)) for cell in sample) * 2 >= len(sample):
        if odd := next((text for text in texts if not dates.parse(text)), ""):
            yield f"{quoted(name)} was left as text: {quoted(odd)} in row {rows[cells.index(odd)]} is no date."
    elif len(texts) <= MAX_LABELS:
        yield from near_twins(name, texts)


def is_like_number(cell: object) -> bool:
    if not isinstance(cell, str):
        return type(cell) in (int, float)
    measure = MEASURE.fullmatch(cell[: numbers.MAX_CHARACTERS])
    return bool(numbers.parse(measure[1] if measure else cell))


def near_twins(name: str, texts: list[str]) -> Iterator[str]:
    seen: dict[str, str] = {}
    for text in texts:
        key = one_line(unicodedata.normalize("NFKC", text).casefold()).rstrip(".")
        if (twin := seen.setdefault(key, text)) != text:
            yield f"{quoted(name)} has values that differ only in how they are typed: {twin[:60]!r} and {text[:60]!r}."
            return
