"""The common conditions, which a form can build. Each is written as CEL, said in a sentence, and read back.

Only the CEL is stored. A condition counts as built for as long as writing what was read gives the very same text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import time

from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agents import rules
from agents.rules.syntax import string_literal
from agents.rules.tree import Node
from chatapp.common.numbers import write_number

Path = tuple[str, ...]  # the keys that lead to an argument
DAYS = {(number + 1) % 7: name for number, name in WEEKDAYS.items()}  # Monday first, by CEL's numbers
LIMIT = re.compile(r" > (-?\d+(?:\.\d+)?)\Z")
CLOCK = r"(\d\d?)(?: \* 60 \+ (\d\d?))?"


@dataclass(frozen=True)
class Above:
    argument: Path
    amount: str  # as CEL writes it

    @property
    def paths(self) -> list[Path]:
        return [self.argument]

    def test(self) -> str:
        return f"{access(self.argument)} > {self.amount}"

    def sentence(self) -> str:
        words = _("It matches a call whose “%(argument)s” is above %(amount)s.")
        return words % {"argument": dotted(self.argument), "amount": write_number(self.amount)}


@dataclass(frozen=True)
class OverTotal:
    argument: Path
    amount: str
    window: str  # such as 24h
    whose: str  # "user", "everyone" or "record"
    key: Path = ()  # the argument that names the record

    @property
    def paths(self) -> list[Path]:
        return [self.key, self.argument] if self.key else [self.argument]

    def test(self) -> str:
        texts = [*map(dotted, self.paths), self.window, *["everyone"] * (self.whose == "everyone")]
        return f"{'total_for' if self.key else 'total'}({', '.join(map(quoted, texts))}) > {self.amount}"

    def sentence(self) -> str:
        words = {
            "user": _("It matches a call that takes its user's total of “%(argument)s” in %(span)s above %(amount)s."),
            "everyone": _(
                "It matches a call that takes everyone's total of “%(argument)s” in %(span)s above %(amount)s."
            ),
            "record": _(
                "It matches a call that takes the total of “%(argument)s” for one “%(key)s” in %(span)s "
                "above %(amount)s, whoever asks."
            ),
        }[self.whose]
        names = {"argument": dotted(self.argument), "key": dotted(self.key), "amount": write_number(self.amount)}
        return words % (names | {"span": span_in_words(self.window)})


@dataclass(frozen=True)
class OutsideList:
    argument: Path
    list_name: str
    is_array: bool = False

    @property
    def paths(self) -> list[Path]:
        return [self.argument]

    def test(self) -> str:
        if self.is_array:
            return f"{access(self.argument)}.exists(item, !(item in lists.{self.list_name}))"
        return f"!({access(self.argument)} in lists.{self.list_name})"

    def sentence(self) -> str:
        words = (
            _("It matches a call whose “%(argument)s” has an item that is not in the list %(list)s.")
            if self.is_array
            else _("It matches a call whose “%(argument)s” is not in the list %(list)s.")
        )
        return words % {"argument": dotted(self.argument), "list": self.list_name}


@dataclass(frozen=True)
class OutsideHours:
    days: tuple[int, ...]
    start: time
    end: time  # before `start`, the hours run past midnight. The same, they are the whole day.
    zone: str

    @property
    def paths(self) -> list[Path]:
        return []

    def test(self) -> str:
        zone, parts = quoted(self.zone), []
        if len(self.days) < len(DAYS):
            parts.append(f"!(now.getDayOfWeek({zone}) in {list(self.days)})")
        clock, start, end = f"now.getHours({zone})", str(self.start.hour), str(self.end.hour)
        if self.start.minute or self.end.minute:
            clock += f" * 60 + now.getMinutes({zone})"
            start, end = (f"{each.hour} * 60 + {each.minute}" for each in (self.start, self.end))
        if self.start < self.end:
            parts += [f"{clock} < {start}", f"{clock} >= {end}"]
        elif self.start > self.end:
            parts.append(f"({clock} < {start} && {clock} >= {end})")
        return " || ".join(parts)

    def sentence(self) -> str:
        words = (
            _("It matches a call on any day but these, in %(zone)s: %(days)s.")
            if self.start == self.end
            else _("It matches a call at any time but from %(start)s until %(end)s, in %(zone)s, on: %(days)s.")
        )
        days = ", ".join(str(name) for number, name in DAYS.items() if number in self.days)
        return words % {"start": f"{self.start:%H:%M}", "end": f"{self.end:%H:%M}", "zone": self.zone, "days": days}


Condition = Above | OverTotal | OutsideList | OutsideHours


def write(condition: Condition, *, covers_many: bool) -> str:
    """Over many tools it is guarded, so that it passes over those that lack its arguments."""
    guards = [guard(path[:length]) for path in condition.paths for length in range(1, len(path) + 1)]
    return " && ".join([*dict.fromkeys(guards if covers_many else ()), condition.test()])


def describe(condition: Condition, *, covers_many: bool) -> str:
    sentences = [condition.sentence()]
    if isinstance(condition, OverTotal) and covers_many:
        sentences.append(_("Each tool has a total of its own."))
    if condition.paths and covers_many:
        names = {"arguments": ", ".join(map(dotted, condition.paths))}
        sentences.append(_("A call that leaves out an argument (%(arguments)s) does not match.") % names)
    elif isinstance(condition, Above | OutsideList):
        sentences.append(_("So does one that leaves it out."))
    return " ".join(sentences)


def read(source: str, *, covers_many: bool) -> Condition | None:
    """The condition that `write` would turn into this very text, if there is one."""
    with suppress(rules.InvalidRule, ValueError):
        for condition in guesses(source):
            if write(condition, covers_many=covers_many) == source:
                return condition
    return None


def guesses(source: str) -> Iterator[Condition]:
    parsed = rules.parse(source)
    nodes, limit = list(parsed.tree.walk()), LIMIT.search(source)
    argument = max(map(path_of, nodes), key=len)
    texts = [text for text in map(string_literal, nodes) if text is not None]
    if limit and parsed.tallies and (tally := parsed.tallies[0]).argument:
        whose = "record" if tally.key else "everyone" if tally.everyone else "user"
        window, key = texts[-2 if whose == "everyone" else -1], tuple(tally.key.split(".")) if tally.key else ()
        if re.fullmatch(r"\d+[mhdw]", window):
            yield OverTotal(tuple(tally.argument.split(".")), limit[1], window, whose, key)
    if limit and argument:
        yield Above(argument, limit[1])
    for name in parsed.lists if argument else ():
        yield from (OutsideList(argument, name, is_array) for is_array in (False, True))
    if "now" in parsed.names and texts:
        listed = re.search(r" in \[([\d, ]+)\]", source)
        days = set(map(int, listed[1].split(","))) if listed else DAYS.keys()
        start, end = (re.search(f" {sign} {CLOCK}", source) for sign in ("<", ">="))
        times = [time(int(found[1]), int(found[2] or 0)) if found else time() for found in (start, end)]
        yield OutsideHours(tuple(day for day in DAYS if day in days), times[0], times[1], texts[0])


def path_of(node: Node) -> Path:
    """The argument that the node reads, if it is one such as `args.a['b']`."""
    keys = list[str]()
    while node.kind in ("member", "index"):
        if (key := node.word if node.kind == "member" else string_literal(node.parts[1])) is None:
            return ()
        keys, node = [key, *keys], node.parts[0]
    return tuple(keys) if (node.kind, node.word) == ("name", "args") else ()


def is_identifier(key: str) -> bool:
    with suppress(rules.InvalidRule):  # a word such as `in` is none
        return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) and rules.parse(f"has(args.{key})"))
    return False


def access(path: Path) -> str:
    return "args" + "".join(f".{key}" if is_identifier(key) else f"[{quoted(key)}]" for key in path)


def guard(path: Path) -> str:
    """CEL's `has` takes only identifiers."""
    return f"has({access(path)})" if all(map(is_identifier, path)) else f"{quoted(path[-1])} in {access(path[:-1])}"


def quoted(text: str) -> str:
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    return "'" + "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in escaped) + "'"


def dotted(path: Path) -> str:
    return ".".join(path)


def span_in_words(window: str) -> str:
    count = int(window[:-1])
    return {
        "m": ngettext("%(count)s minute", "%(count)s minutes", count),
        "h": ngettext("%(count)s hour", "%(count)s hours", count),
        "d": ngettext("%(count)s day", "%(count)s days", count),
        "w": ngettext("%(count)s week", "%(count)s weeks", count),
    }[window[-1]] % {"count": count}
