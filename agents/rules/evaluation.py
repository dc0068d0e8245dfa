"""Evaluates a condition for one call."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agents.rules.comparing import compare
from agents.rules.functions import FUNCTIONS
from agents.rules.rewriting import program_of
from agents.rules.syntax import InvalidRule, parse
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


class Unevaluable(Exception):
    """Its message is the cause."""


def evaluate(
    source: str, arguments: Arguments, schema: Schema, user: User, earlier: Earlier, preview: object = None
) -> Evaluation:
    """Anything but a clean `false` is a match. `preview` is None where there is none."""
    tallies, variables = Tallies(arguments, schema, earlier), dict[str, object](args=arguments, user=facts_of(user))
    if reads_preview(source):
        if preview is None:
            return Evaluation(True, "it reads a preview, and there is none")
        variables["preview"] = preview
    try:
        result = execute(source, variables, total=tallies.total, count=tallies.count)
    except Unevaluable as error:
        return Evaluation(True, str(error))
    if not isinstance(result, bool):
        return Evaluation(True, "the result is neither true nor false")
    return Evaluation(result, figures=tuple(tallies.figures.values()))


def reads_preview(source: str) -> bool:
    with suppress(InvalidRule):
        return parse(source).reads_preview
    return False


def execute(source: str, variables: Mapping[str, object], **more_functions: Callable[..., Any]) -> object:
    """Raises Unevaluable."""
    import cel

    causes = list[str]()

    def noting_errors(function: Callable[..., Any]) -> Callable[..., Any]:
        """Keeps the cause of a failure, which the library buries in a sentence of its own."""

        def call(*values: Any) -> Any:
            try:
                return function(*values)
            except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
                causes.append(str(error))
                raise

        return call

    functions = {
        name: noting_errors(each) for name, each in (FUNCTIONS | {"compare": compare} | more_functions).items()
    }
    try:
        return program_of(source).execute(cel.Context(dict(variables), functions))
    except Exception as failure:  # noqa: BLE001  (the library raises each of Python's own kinds)
        cause = f"{failure} is missing" if isinstance(failure, KeyError) else str(failure).split(". ")[0]
        raise Unevaluable(shorten(causes[0] if causes else cause, 100)) from None


def facts_of(user: User) -> dict[str, object]:
    """A name or address that the account lacks is left out: a condition that reads it then fails, and matches."""
    known = {"username": user.username, "name": user.name, "email": user.email}
    return {name: value for name, value in known.items() if value} | {"groups": list(user.groups)}
