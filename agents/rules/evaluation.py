"""Evaluates a condition for one call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agents.rules.comparing import compare
from agents.rules.functions import FUNCTIONS
from agents.rules.rewriting import program_of
from agents.rules.totals import Earlier, Tallies
from agents.text import shorten
from agents.tools.base import Arguments, User
from agents.tools.schema import Schema
from agents.wording import Phrase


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

    functions: dict[str, Callable[..., Any]] = FUNCTIONS | {"compare": compare}
    functions |= {"total": tallies.total, "count": tallies.count}
    variables = {"args": arguments, "user": facts_of(user)}
    context = cel.Context(variables, {name: noting_errors(function) for name, function in functions.items()})
    try:
        result = program_of(source).execute(context)
    except Exception as failure:  # noqa: BLE001  (the library raises each of Python's own kinds)
        cause = f"{failure} is missing" if isinstance(failure, KeyError) else str(failure).split(". ")[0]
        return Evaluation(True, shorten(causes[0] if causes else cause, 100))
    if not isinstance(result, bool):
        return Evaluation(True, "the result is neither true nor false")
    return Evaluation(result, figures=tuple(tallies.figures.values()))


def facts_of(user: User) -> dict[str, object]:
    """A name or address that the account lacks is left out: a condition that reads it then fails, and matches."""
    known = {"username": user.username, "name": user.name, "email": user.email}
    return {name: value for name, value in known.items() if value} | {"groups": list(user.groups)}
