"""From what a reviewer types into a filter to what is stored: names in any case, and numbers in any notation."""

import re
from collections.abc import Mapping
from functools import partial

from agents.text import one_line

NUMBER = re.compile(r"(?<![\w.,-])-?(\d+(?:[.,]\d+)+)(?![\w-])", re.ASCII)  # not the 5.3 of glm-5.3
NOTATIONS = {  # by decimal mark
    ".": re.compile(r"(\d+|\d{1,3}(,\d{3})+)(\.\d+)?"),
    ",": re.compile(r"(\d+|\d{1,3}(\.\d{3})+)(,\d+)?"),
}


def folded(name: str) -> str:
    return one_line(name.replace("_", " ").casefold())


def names_meant(typed: str, titles: Mapping[str, str]) -> list[str]:
    """Of these names, each with its title, the one that was typed exactly, or else those that read the same."""
    if typed in titles:
        return [typed]
    return [name for name, title in titles.items() if folded(typed) in (folded(name), folded(title))] or [typed]


def of_numbers(query: str) -> list[str]:
    """The search as typed, and with its numbers as arguments hold them: 12.50 and 12,50 also find 12.5, and back."""
    others = (NUMBER.sub(partial(respell, mark, places), query) for mark in NOTATIONS for places in (0, 2))
    return list(dict.fromkeys([query, *others]))


def respell(mark: str, least_places: int, number: re.Match[str]) -> str:
    """Reads a number by this decimal mark, and writes it with a point, in quotes so that it must be whole."""
    if not NOTATIONS[mark].fullmatch(number[1]):
        return number[0]
    whole, _mark, fraction = number[1].partition(mark)
    fraction = fraction.rstrip("0").ljust(least_places, "0")
    plain = re.sub("[.,]", "", whole) + (f".{fraction}" if fraction else "")
    is_quoted = len(re.findall('["“”]', number.string[: number.start()])) % 2
    return plain if is_quoted else f'"{plain}"'
