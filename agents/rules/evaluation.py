"""Evaluates a condition for one call."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from agents.rules.comparing import compare
from agents.rules.functions import FUNCTIONS, Unevaluable, sum_of, time_part, zone_named
from agents.rules.lists import Lists
from agents.rules.rewriting import program_of
from agents.rules.syntax import TALLIES, InvalidRule, parse
from agents.rules.totals import Earlier, Tallies
from agents.text import shorten
from agents.tools.base import Arguments, User
from agents.tools.schemas.schema import Schema
from agents.wording import Phrase, as_it_is

MAX_CAUSE_CHARACTERS = 100
MAX_FIGURES = 4  # of sums, times and lists: the last that were read, since those have decided


@dataclass(frozen=True)
class Evaluation:
    matched: bool
    error: Phrase | None = None  # why it could not be evaluated, which counts as a match
    figures: tuple[Phrase, ...] = ()  # the totals, sums, times and lists that it read


class ToolFacts(NamedTuple):
    name: str = ""
    read_only: bool = False


@dataclass(frozen=True)
class Setting:
    """What a condition can read besides its call's arguments, its user and the earlier calls."""

    tool: ToolFacts = field(default_factory=ToolFacts)
    lists: Lists = field(default_factory=dict)
    origin: str = "chat"
    now: datetime | None = None  # with None, the present
    preview: object = None  # with None, there is none


def evaluate(
    source: str, arguments: Arguments, schema: Schema, user: User, earlier: Earlier, setting: Setting | None = None
) -> Evaluation:
    """Anything but a clean `false` is a match."""
    setting, tallies, names = setting or Setting(), Tallies(arguments, schema, earlier), names_in(source)
    if "preview" in names and setting.preview is None:
        return Evaluation(True, Phrase("it reads a preview, and there is none"))
    now, figures = (setting.now or datetime.now(UTC)).astimezone(UTC), dict[object, Phrase]()
    variables = {"args": arguments, "user": facts_of(user), "preview": setting.preview, "now": now}
    variables |= {"tool": setting.tool._asdict(), "origin": setting.origin}

    def noting_sum(values: Any) -> int | float:
        total = sum_of(values)
        figures[total] = Phrase("The sum is %(figure)s.", figure=Decimal(str(total)))
        return total

    def noting_time(name: str, value: Any, zone: str = "UTC") -> int:
        if value == now:
            time = f"{now.astimezone(zone_named(zone)):%Y-%m-%d %H:%M}"
            figures[zone] = Phrase("It was judged at %(time)s, in %(zone)s.", time=time, zone=zone)
        return time_part(name, value, zone)

    def noting_list(value: Any, name: str) -> bool:
        found, words = in_list(setting.lists, value, name), {"value": shorten(str(value), 100), "list": name}
        figures[name, str(value)] = (
            Phrase("“%(value)s” is in the list %(list)s.", **words)
            if found
            else Phrase("“%(value)s” is not in the list %(list)s.", **words)
        )
        return found

    functions: dict[str, Callable[..., Any]] = {name: getattr(tallies, name) for name in TALLIES}
    functions |= {"sum": noting_sum, "timePart": noting_time, "inList": noting_list}
    try:
        result = execute(source, {name: variables[name] for name in names & variables.keys()}, setting.lists, functions)
    except Unevaluable as error:
        return Evaluation(True, error.phrase)
    if not isinstance(result, bool):
        return Evaluation(True, Phrase("the result is neither true nor false"))
    return Evaluation(result, figures=(*tallies.figures.values(), *list(figures.values())[-MAX_FIGURES:]))


def names_in(source: str) -> frozenset[str]:
    with suppress(InvalidRule):
        return parse(source).names
    return frozenset()


def reads_preview(source: str) -> bool:
    return "preview" in names_in(source)


def in_list(lists: Lists, value: object, name: str) -> bool:
    return lists[name].has(value)


def execute(
    source: str,
    variables: Mapping[str, object],
    lists: Lists | None = None,
    own_functions: Mapping[str, Callable[..., Any]] | None = None,
) -> object:
    """Raises Unevaluable."""
    import cel

    causes = list[Phrase]()

    def noting_errors(function: Callable[..., Any]) -> Callable[..., Any]:
        """Keeps the cause of a failure, which the library buries in a sentence of its own."""

        def call(*values: Any) -> Any:
            try:
                return function(*values)
            except Unevaluable as error:
                causes.append(error.phrase)
                raise
            except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
                causes.append(as_it_is(shorten(str(error), MAX_CAUSE_CHARACTERS)))
                raise

        return call

    named = lists or {}
    known: dict[str, Callable[..., Any]] = FUNCTIONS | {"compare": compare, "inList": partial(in_list, named)}
    known |= {"listNamed": lambda name: list(named[name].values), **(own_functions or {})}
    try:
        program = program_of(source)
        functions = {name: noting_errors(known[name]) for name in program.functions & known.keys()}
        return program.compiled.execute(cel.Context(dict(variables), functions))
    except Exception as failure:  # noqa: BLE001  (the library raises each of Python's own kinds)
        raise Unevaluable(causes[0] if causes else cause_of(failure)) from None


def cause_of(failure: Exception) -> Phrase:
    """What the library says, which is in English unless it is that a name is missing."""
    if isinstance(failure, KeyError):
        return missing(str(failure))
    return as_it_is(shorten(str(failure).split(". ")[0], MAX_CAUSE_CHARACTERS))


def missing(quoted_name: str) -> Phrase:
    return Phrase("%(name)s is missing", name=shorten(quoted_name, MAX_CAUSE_CHARACTERS))


def facts_of(user: User) -> dict[str, object]:
    """A name or address that the account lacks is left out: a condition that reads it then fails, and matches."""
    known = {"username": user.username, "name": user.name, "email": user.email}
    return {name: value for name, value in known.items() if value} | {"groups": list(user.groups)}
