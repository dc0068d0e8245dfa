"""Evaluates a condition for one call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, Protocol

from agents.rules.functions import FUNCTIONS, exact, for_cel
from agents.rules.people import mentions
from agents.rules.syntax import parse, parse_window
from agents.text import name_key, shorten
from agents.tools.base import Arguments, User
from agents.tools.schema import Schema
from agents.wording import Phrase


class Earlier(Protocol):
    """The arguments of the tool's other calls that count towards a total."""

    def __call__(self, window: timedelta, *, everyone: bool) -> list[Arguments]: ...


@dataclass(frozen=True)
class Evaluation:
    matched: bool
    error: str = ""  # why it could not be evaluated, which counts as a match
    figures: tuple[Phrase, ...] = ()  # the totals and counts that it read


def evaluate(source: str, arguments: Arguments, schema: Schema, user: User, earlier: Earlier) -> Evaluation:
    """Anything but a clean `false` is a match."""
    import cel

    tallies, causes = Tallies(arguments, schema, earlier), list[str]()

    def noting_errors(function: Callable[..., Any]) -> Callable[..., Any]:
        """Keeps the cause of a failure, which the library buries in a sentence of its own."""

        def call(*values: Any) -> Any:
            try:
                return function(*values)
            except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
                causes.append(str(error))
                raise

        return call

    functions: dict[str, Callable[..., Any]] = {**FUNCTIONS, "total": tallies.total, "count": tallies.count}
    variables = {"args": arguments, "user": as_seen_by(source, user)}
    context = cel.Context(variables, {name: noting_errors(function) for name, function in functions.items()})
    try:
        result = parse(source).program.execute(context)
    except Exception as failure:  # noqa: BLE001  (the library raises each of Python's own kinds)
        cause = f"{failure} is missing" if isinstance(failure, KeyError) else str(failure).split(". ")[0]
        return Evaluation(True, shorten(causes[0] if causes else cause, 100))
    if not isinstance(result, bool):
        return Evaluation(True, "the result is neither true nor false")
    return Evaluation(result, figures=tuple(tallies.figures.values()))


def as_seen_by(source: str, user: User) -> dict[str, object]:
    """The user, with their username and groups spelt as the condition spells them.

    A name or address that the account lacks is left out, so that a condition which reads it fails, and so matches.
    """

    def spellings(field: str, name: str) -> list[str]:
        mentioned = (each.name for each in mentions(source) if each.field == field)
        return list(dict.fromkeys(each for each in mentioned if name_key(each) == name_key(name))) or [name]

    mailbox, at, domain = user.email.rpartition("@")
    known = {
        "username": spellings("username", user.username)[0],
        "name": user.name,
        "email": mailbox + at + domain.lower(),
    }
    groups = [spelling for group in user.groups for spelling in spellings("groups", group)]
    return {name: value for name, value in known.items() if value} | {"groups": groups}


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
