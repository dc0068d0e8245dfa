"""`total` and `count`: what a condition knows of a tool's other calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from operator import add, sub
from typing import Any, NamedTuple, Protocol

from agents.rules.functions import Unevaluable, exact, for_cel
from agents.rules.lists import loose
from agents.rules.syntax import parse_window
from agents.tools.arguments import digest
from agents.tools.base import Arguments
from agents.tools.schemas.schema import Schema
from agents.wording import Phrase


class Sums(NamedTuple):
    """What one argument comes to in some calls."""

    calls: int
    missing: int  # the calls that leave it out
    unreadable: int  # those in which it is no number
    amount: Fraction  # a negative one counts as nothing

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(add, self, other))

    def minus(self, other: "Sums") -> "Sums":
        return Sums(*map(sub, self, other))

    def __str__(self) -> str:
        return " ".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Sums":
        calls, missing, unreadable, amount = text.split()
        return cls(int(calls), int(missing), int(unreadable), Fraction(amount))


NOTHING = Sums(0, 0, 0, Fraction())


def sums_of(calls: Iterable[Arguments], path: str) -> Sums:
    """Counts the calls, and adds up their argument at `path`. With no path, it only counts the calls."""
    count, missing, unreadable, total = NOTHING
    for arguments in calls:
        count += 1
        value: Any = arguments if path else 0
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else value
        if value is None:
            missing += path not in arguments
        elif (amount := exact(value)) is None:
            unreadable += 1
        elif amount > 0:
            total += amount
    return Sums(count, missing, unreadable, total)


class Whose(NamedTuple):
    """Which of a tool's calls a total counts: its user's, everyone's, or everyone's on one record."""

    everyone: bool
    key: str = ""  # the argument that names the record
    record: int = 0


def record_in(arguments: Arguments, key: str) -> int:
    """A number for the record that a call names, which is the same however that is spelt. With none, it is 0."""
    value: Any = arguments
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return 0
    return 1 + int(digest(str(loose(value)))[:15], 16)


class Earlier(Protocol):
    """The sums of the tool's other calls that count towards a total."""

    def __call__(self, path: str, window: timedelta, whose: Whose, /) -> Sums: ...


def earlier_among(calls: Sequence[Arguments]) -> Earlier:
    """Makes the source of totals for a user who has just made these calls, where nobody has made any other."""

    def earlier(path: str, window: timedelta, whose: Whose) -> Sums:
        return sums_of((each for each in calls if not whose.key or record_in(each, whose.key) == whose.record), path)

    return earlier


@dataclass
class Tallies:
    """`total` and `count` for one call. It keeps what they came to, for the card."""

    arguments: Arguments
    schema: Schema
    earlier: Earlier
    figures: dict[tuple[str, ...], Phrase] = field(default_factory=dict)

    def total(self, path: str, window: str, whose: str = "") -> int | float:
        total = self.total_of(path, window, Whose(bool(whose)))
        words = (
            Phrase("With this call, everyone's total of %(name)s over %(window)s is %(figure)s.")
            if whose
            else Phrase("With this call, the user's total of %(name)s over %(window)s is %(figure)s.")
        )
        self.figures[path, window, whose] = Phrase(words.template, name=path, window=window, figure=Decimal(str(total)))
        return total

    def count(self, window: str, whose: str = "") -> int:
        count = 1 + self.earlier("", parse_window(window), Whose(bool(whose))).calls
        self.figures[window, whose] = (
            Phrase("This is everyone's call number %(figure)s within %(window)s.", window=window, figure=count)
            if whose
            else Phrase("This is the user's call number %(figure)s within %(window)s.", window=window, figure=count)
        )
        return count

    def total_for(self, key: str, path: str, window: str) -> int | float:
        total = self.total_of(path, window, self.record(key))
        words = Phrase("With this call, the total of %(name)s for this %(key)s over %(window)s is %(figure)s.")
        self.figures["for", key, path, window] = Phrase(
            words.template, name=path, key=key, window=window, figure=Decimal(str(total))
        )
        return total

    def count_for(self, key: str, window: str) -> int:
        count = 1 + self.earlier("", parse_window(window), self.record(key)).calls
        words = Phrase("This is call number %(figure)s for this %(key)s within %(window)s.")
        self.figures["for", key, "", window] = Phrase(words.template, key=key, window=window, figure=count)
        return count

    def record(self, key: str) -> Whose:
        if not (record := record_in(self.arguments, key)):
            raise Unevaluable(Phrase("%(key)s names no record in this call", key=key))
        return Whose(True, key, record)

    def total_of(self, path: str, window: str, whose: Whose) -> int | float:
        if not self.is_readable(own := sums_of([self.arguments], path), path):
            raise Unevaluable(Phrase("%(name)s is not a number in this call", name=path))
        if not self.is_readable(earlier := self.earlier(path, parse_window(window), whose), path):
            raise Unevaluable(Phrase("%(name)s is not a number in an earlier call", name=path))
        return for_cel(own.amount + earlier.amount)

    def is_readable(self, sums: Sums, path: str) -> bool:
        """Whether each call's amount could be read.

        An amount may be left out only where the schema allows that. Otherwise it may have had another name.
        """
        return not (sums.unreadable or (sums.missing and path in self.schema.get("required", [])))
