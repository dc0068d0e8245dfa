"""Reads a condition: its tree and its totals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from agents.rules.tree import Node, Parser, Unexpected, rewritten
from agents.text import shorten
from agents.wording import Phrase, WordedError

MAX_CHARACTERS = 2000
MAX_WINDOW = timedelta(days=366)
UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
TALLIES = ("total", "count", "total_for", "count_for")
TOO_DEEP = Phrase("The condition is nested too deeply. Split it into several rules.")


class InvalidRule(WordedError):
    pass


@dataclass(frozen=True)
class Tally:
    """One use of `total` or, with no argument, of `count`. With a `key`, of `total_for` or `count_for`."""

    argument: str | None
    window: timedelta
    everyone: bool
    at: int
    key: str = ""


@dataclass(frozen=True)
class Condition:
    tree: Node
    tallies: tuple[Tally, ...]
    names: frozenset[str]  # the variables that it reads
    lists: frozenset[str]

    @property
    def window(self) -> timedelta:
        """The longest that it looks back."""
        return max((tally.window for tally in self.tallies), default=timedelta())


def mistake(source: str, at: int, what: Phrase) -> InvalidRule:
    line, column = source.count("\n", 0, at) + 1, at - source.rfind("\n", 0, at)
    return InvalidRule(Phrase("Line %(line)s, column %(column)s: %(what)s", line=line, column=column, what=what))


def parse_window(text: str) -> timedelta:
    if (found := re.fullmatch(r"([1-9]\d{0,5})([mhdw])", text)) and (
        window := timedelta(**{UNITS[found[2]]: int(found[1])})
    ) <= MAX_WINDOW:
        return window
    raise ValueError(text)


@lru_cache(maxsize=2000)
def parse(source: str) -> Condition:
    if len(source) > MAX_CHARACTERS:
        raise InvalidRule(Phrase("A condition has at most %(limit)s characters.", limit=MAX_CHARACTERS))
    compiled(source)  # the library has the last word on what is valid, and names the mistake
    try:
        tree = Parser(source).whole()
    except Unexpected as error:
        raise mistake(source, error.at, Phrase("this part of CEL cannot be used in a rule.")) from None
    except RecursionError:
        raise InvalidRule(TOO_DEEP) from None
    names = frozenset(node.word for node in tree.walk() if node.kind == "name")
    return Condition(tree, tuple(tallies(source, tree)), names, frozenset(filter(None, map(list_name, tree.walk()))))


def list_name(node: Node) -> str:
    """NAME, if the node is `lists.NAME`."""
    return node.word if node.kind == "member" and (node.parts[0].kind, node.parts[0].word) == ("name", "lists") else ""


def with_list_renamed(source: str, old: str, new: str) -> str:
    return rewritten(source, parse(source).tree, lambda node, parts: f"lists.{new}" if list_name(node) == old else None)


def compiled(source: str) -> Any:
    import cel  # 0.2 s and 15 MB, which an installation without rules need not pay

    try:
        return cel.compile(source)
    except ValueError as error:
        place = re.search(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*?)(?: expecting.*)?$", str(error), re.MULTILINE)
        line, column, cause = place.groups() if place else ("1", "1", "")
        what = Phrase("this is not valid CEL (%(cause)s).", cause=shorten(cause, 80))
        raise InvalidRule(
            Phrase("Line %(line)s, column %(column)s: %(what)s", line=line, column=column, what=what)
        ) from None


@lru_cache(maxsize=10_000)
def value_of(literal: str) -> object:
    return compiled(literal).execute({})


def string_literal(node: Node) -> str | None:
    """The text that the node spells out, if it is one."""
    return value if node.kind == "text" and isinstance(value := value_of(node.word), str) else None


def tallies(source: str, tree: Node) -> Iterator[Tally]:
    for node in tree.walk():
        if node.kind != "function" or node.word not in TALLIES:
            continue
        try:
            match node.word, list(map(string_literal, node.parts)):
                case "total", [str(argument), str(window)] | [str(argument), str(window), "everyone"]:
                    yield Tally(argument, parse_window(window), len(node.parts) == 3, node.start)
                case "count", [str(window)] | [str(window), "everyone"]:
                    yield Tally(None, parse_window(window), len(node.parts) == 2, node.start)
                case "total_for", [str(key), str(argument), str(window)] if key:
                    yield Tally(argument, parse_window(window), True, node.start, key)
                case "count_for", [str(key), str(window)] if key:
                    yield Tally(None, parse_window(window), True, node.start, key)
                case _:
                    raise ValueError(node.word)
        except ValueError:
            what = Phrase(
                "write total('ARGUMENT', 'WINDOW') or count('WINDOW'), with 'everyone' last if you wish. "
                "A window is such as 30m, 24h, 7d or 4w, up to a year."
            )
            if node.word.endswith("_for"):
                what = Phrase(
                    "write total_for('KEY', 'ARGUMENT', 'WINDOW') or count_for('KEY', 'WINDOW'). "
                    "A window is such as 30m, 24h, 7d or 4w, up to a year."
                )
            raise mistake(source, node.start, what) from None
