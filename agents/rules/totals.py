"""`total` and `count`: what a condition knows of a tool's other calls."""

from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, Protocol

from agents.rules.functions import exact, for_cel
from agents.rules.syntax import parse_window
from agents.tools.base import Arguments
from agents.tools.schema import Schema
from agents.wording import Phrase


class Earlier(Protocol):
    """The arguments of the tool's other calls that count towards a total."""

    def __call__(self, window: timedelta, *, everyone: bool) -> list[Arguments]: ...


@dataclass
class Tallies:
    """`total` and `count` for one call. It keeps what they came to, for the card."""

    arguments: Arguments
    schema: Schema
    earlier: Earlier
    figures: dict[tuple[str, ...], Phrase] = field(default_factory=dict)

    def total(self, path: str, window: str, whose: str = "") -> int | float:
        calls = [self.arguments, *self.earlier(parse_window(window), everyone=bool(whose))]
        total = for_cel(sum((max(Fraction(), self.amount_in(call, path)) for call in calls), Fraction()))
        words = (
            Phrase("With this call, everyone's total of %(name)s over %(window)s is %(figure)s.")
            if whose
            else Phrase("With this call, the user's total of %(name)s over %(window)s is %(figure)s.")
        )
        self.figures[path, window, whose] = Phrase(words.template, name=path, window=window, figure=Decimal(str(total)))
        return total

    def count(self, window: str, whose: str = "") -> int:
        count = 1 + len(self.earlier(parse_window(window), everyone=bool(whose)))
        self.figures[window, whose] = (
            Phrase("This is everyone's call number %(figure)s within %(window)s.", window=window, figure=count)
            if whose
            else Phrase("This is the user's call number %(figure)s within %(window)s.", window=window, figure=count)
        )
        return count

    def amount_in(self, arguments: Arguments, path: str) -> Fraction:
        """An amount may be left out only where the schema allows that. Otherwise it may have had another name."""
        value: Any = arguments
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else value
        if value is None and (path in arguments or path not in self.schema.get("required", [])):
            return Fraction()
        if (amount := exact(value)) is None:
            raise ValueError(
                f"{path} is not a number in {'this' if arguments is self.arguments else 'an earlier'} call"
            )
        return amount
