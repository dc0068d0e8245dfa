"""`total` and `count`: what a condition knows of a tool's other calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from operator import add, sub
from typing import Any, NamedTuple, Protocol

from agents.rules.functions import exact, for_cel
from agents.rules.syntax import parse_window
from agents.tools.base import Arguments
from agents.tools.schema import Schema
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
    """With no path, it only counts the calls."""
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


class Earlier(Protocol):
    """The sums of the tool's other calls that count towards a total."""

    def __call__(self, path: str, window: timedelta, *, everyone: bool) -> Sums: ...


@dataclass
class Tallies:
    """`total` and `count` for one call. It keeps what they came to, for the card."""

    arguments: Arguments
    schema: Schema
    earlier: Earlier
    figures: dict[tuple[str, ...], Phrase] = field(default_factory=dict)

    def total(self, path: str, window: str, whose: str = "") -> int | float:
        own = self.amount_in(sums_of([self.arguments], path), path, "this call")
        earlier = self.amount_in(
            self.earlier(path, parse_window(window), everyone=bool(whose)), path, "an earlier call"
        )
        total = for_cel(own + earlier)
        words = (
            Phrase("With this call, everyone's total of %(name)s over %(window)s is %(figure)s.")
            if whose
            else Phrase("With this call, the user's total of %(name)s over %(window)s is %(figure)s.")
        )
        self.figures[path, window, whose] = Phrase(words.template, name=path, window=window, figure=Decimal(str(total)))
        return total

    def count(self, window: str, whose: str = "") -> int:
        count = 1 + self.earlier("", parse_window(window), everyone=bool(whose)).calls
        self.figures[window, whose] = (
            Phrase("This is everyone's call number %(figure)s within %(window)s.", window=window, figure=count)
            if whose
            else Phrase("This is the user's call number %(figure)s within %(window)s.", window=window, figure=count)
        )
        return count

    def amount_in(self, sums: Sums, path: str, where: str) -> Fraction:
        """An amount may be left out only where the schema allows that. Otherwise it may have had another name."""
        if sums.unreadable or (sums.missing and path in self.schema.get("required", [])):
            raise ValueError(f"{path} is not a number in {where}")
        return sums.amount
