"""What a condition that covers many tools comes to for one of them.

A part that the tool alone decides, such as `tool.name == 'x'` or `has(args.repo)` where there is no such argument,
becomes `true` or `false`. What is left is checked and evaluated like any condition. Most rules are left with nothing.

Hundreds of rules times a thousand tools are fitted at once, so a tool is asked each thing once, whichever rule asks it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from agents.rules.checking import check, check_alone, declares, root_of
from agents.rules.evaluation import ToolFacts, execute
from agents.rules.functions import Unevaluable
from agents.rules.lists import Items, Lists
from agents.rules.syntax import TALLIES, InvalidRule, parse, string_literal
from agents.rules.tree import Node, is_loop, rewritten
from agents.tools.schemas.schema import Schema
from agents.wording import Phrase

NamedLists = tuple[tuple[str, Items], ...]


@dataclass(frozen=True)
class Target:
    """A tool, as far as a condition can be held against it."""

    facts: ToolFacts
    schema_text: str
    shown: tuple[str, ...] | None  # the fields of its preview, as `check` takes them
    answers: dict[tuple[str, NamedLists], bool | None] = field(default_factory=dict, compare=False, repr=False)
    sound_lookups: set[str] = field(default_factory=set, compare=False, repr=False)  # those that passed `check`

    @cached_property
    def schema(self) -> Schema:
        schema: Schema = json.loads(self.schema_text)
        return schema


class Fit(NamedTuple):
    """How a condition fits one tool."""

    source: str  # what to evaluate for its calls
    fault: Phrase | None = None  # why it cannot be, so that it matches each of them

    @property
    def never_matches(self) -> bool:
        return self.source.strip() == "false" and not self.fault


def fit(source: str, target: Target, lists: Lists, *, covers_many: bool) -> Fit:
    """A rule for one tool is held to all of its names, since one that the tool lacks is a mistake."""
    try:
        named = tuple((name, lists[name]) for name in sorted(parse(source).lists) if name in lists)
    except InvalidRule as error:
        return Fit(source, error.phrase)
    return fit_with(source, target, named, covers_many)


@lru_cache(maxsize=100_000)
def fit_with(source: str, target: Target, lists: NamedLists, covers_many: bool) -> Fit:
    try:
        if covers_many:
            source = narrowed(source, tuple(answer(text, node, target, lists) for text, node in questions_in(source)))
        if source.strip() != "false":
            check_once(source, target, lists)
    except InvalidRule as error:
        return Fit(source, error.phrase)
    return Fit(source)


def check_once(source: str, target: Target, lists: NamedLists) -> None:
    """As `check`. A condition that is sound by itself fits a tool if each of its lookups does."""
    lookups = lookups_if_sound(source, lists)
    if lookups is None or not lookups <= target.sound_lookups:
        check(source, target.schema, target.shown, dict(lists))
        target.sound_lookups.update(lookups or ())


@lru_cache(maxsize=2000)
def lookups_if_sound(source: str, lists: NamedLists) -> frozenset[str] | None:
    """The texts of the parts that a schema bears on, such as `args.amount`. None if it has a mistake for any tool."""

    def lookups(node: Node) -> Iterator[str]:
        if node.kind in ("name", "member", "index") or is_loop(node) or node.word in TALLIES:
            yield source[node.start : node.end]
        else:
            for part in node.parts:
                yield from lookups(part)

    with suppress(InvalidRule):
        check_alone(source, dict(lists))
        return frozenset(lookups(parse(source).tree))
    return None


@lru_cache(maxsize=2000)
def questions_in(source: str) -> list[tuple[str, Node]]:
    """The parts that a tool may decide, with their texts. Not those in a loop whose variable is `tool` or `args`."""
    nodes = list(parse(source).tree.walk())
    loops = (node for node in nodes if is_loop(node) and node.parts[1].word in ("tool", "args"))
    shadowed = {id(node) for loop in loops for body in loop.parts[2:] for node in body.walk()}
    asking = (node for node in nodes if argument_tested_by(node) or is_about_tool(node))
    return [(source[node.start : node.end], node) for node in asking if id(node) not in shadowed]


def argument_tested_by(node: Node) -> Node | None:
    """The path in `has(args.a.b)`, or the one that `'a' in args` stands for."""
    if (node.kind, node.word) == ("function", "has") and node.parts and root_of(node.parts[0]) == "args":
        return node.parts[0]
    is_in_args = (node.kind, node.word) == ("comparison", "in") and node.parts[1].kind == "name"
    if is_in_args and node.parts[1].word == "args" and (key := string_literal(node.parts[0])):
        return replace(node, kind="member", word=key, parts=node.parts[1:])
    return None


def is_about_tool(node: Node) -> bool:
    names = {each.word for each in node.walk() if each.kind == "name"}
    is_tools_alone = "tool" in names and not names & {"args", "user", "preview", "now", "origin"}
    return is_tools_alone and node.kind in ("comparison", "method", "member")


def answer(text: str, node: Node, target: Target, lists: NamedLists) -> bool | None:
    """What one of `questions_in` comes to for each call of the tool. None if that depends on the call."""
    if (text, lists) not in target.answers:
        value: object = None
        if path := argument_tested_by(node):
            value = None if declares(target.schema, path) else False
        else:
            with suppress(Unevaluable):
                value = execute(text, {"tool": target.facts._asdict()}, dict(lists))
        target.answers[text, lists] = value if isinstance(value, bool) else None
    return target.answers[text, lists]


@lru_cache(maxsize=20_000)
def narrowed(source: str, answers: tuple[bool | None, ...]) -> str:
    """What is left of the condition, given the answers to `questions_in` it."""
    known = {(node.start, node.end): each for (_text, node), each in zip(questions_in(source), answers, strict=True)}

    def rewrite(node: Node, parts: list[str]) -> str | None:
        if node.kind == "choice" and (test := parts[0].strip()) in ("true", "false"):
            taken = parts[1 if test == "true" else 2]
            return taken if taken.strip() in ("true", "false") else f"({taken})"
        if (value := known.get((node.start, node.end), constant(node, [part.strip() for part in parts]))) is None:
            return None
        word, blank = str(value).lower(), re.sub(r"[^\n]", " ", source[node.start : node.end])
        return word + blank[len(word) :]  # so that a mistake further on keeps its line and column

    return rewritten(source, parse(source).tree, rewrite)


def constant(node: Node, parts: list[str]) -> bool | None:
    """The value of a node whose parts have come to `true` or `false`."""
    if node.kind == "logic":
        decisive, neutral = ("false", "true") if node.word.startswith("&&") else ("true", "false")
        return decisive == "true" if decisive in parts else neutral == "true" if set(parts) == {neutral} else None
    if (node.kind, node.word) in (("brackets", ""), ("prefix", "!")) and parts[0] in ("true", "false"):
        return (parts[0] == "true") != (node.word == "!")
    return None
