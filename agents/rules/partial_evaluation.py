"""What a condition that covers many tools comes to for one of them.

A part that the tool alone decides, such as `tool.name == 'x'` or `has(args.repo)` where there is no such argument,
becomes `true` or `false`. What is left is checked and evaluated like any condition. Most rules are left with nothing.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from agents.rules.checking import check, declares, root_of
from agents.rules.evaluation import ToolFacts, Unevaluable, execute
from agents.rules.lists import Items, Lists
from agents.rules.syntax import InvalidRule, parse, string_literal
from agents.rules.tree import Node, is_loop, rewritten
from agents.tools.schemas.schema import Schema
from agents.wording import Phrase


@dataclass(frozen=True)
class Target:
    """A tool, as far as a condition can be held against it."""

    facts: ToolFacts
    schema_text: str
    shown: tuple[str, ...] | None  # the fields of its preview, as `check` takes them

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
def fit_with(source: str, target: Target, lists: tuple[tuple[str, Items], ...], covers_many: bool) -> Fit:
    try:
        if covers_many:
            source = rewritten(source, parse(source).tree, Narrower(source, target, dict(lists)).rewrite)
        if source.strip() != "false":
            check(source, target.schema, target.shown, dict(lists))
    except InvalidRule as error:
        return Fit(source, error.phrase)
    return Fit(source)


@dataclass(frozen=True)
class Narrower:
    source: str
    target: Target
    lists: Lists

    @cached_property
    def shadowed(self) -> set[Node]:
        """All that is inside a loop whose variable is named `tool` or `args`, and so is not about this tool."""
        loops = (node for node in parse(self.source).tree.walk() if is_loop(node))
        bodies = (part for loop in loops if loop.parts[1].word in ("tool", "args") for part in loop.parts[2:])
        return {node for body in bodies for node in body.walk()}

    def rewrite(self, node: Node, parts: list[str]) -> str | None:
        if self.shadowed and node in self.shadowed:
            return None
        if node.kind == "choice" and (test := parts[0].strip()) in ("true", "false"):
            taken = parts[1 if test == "true" else 2]
            return taken if taken.strip() in ("true", "false") else f"({taken})"
        if (value := self.decide(node, [part.strip() for part in parts])) is None:
            return None
        word, blank = str(value).lower(), re.sub(r"[^\n]", " ", self.source[node.start : node.end])
        return word + blank[len(word) :]  # so that a mistake further on keeps its line and column

    def decide(self, node: Node, parts: list[str]) -> bool | None:
        if node.kind == "logic":
            decisive, neutral = ("false", "true") if node.word.startswith("&&") else ("true", "false")
            return decisive == "true" if decisive in parts else neutral == "true" if set(parts) == {neutral} else None
        if (node.kind, node.word) in (("brackets", ""), ("prefix", "!")) and parts[0] in ("true", "false"):
            return (parts[0] == "true") != (node.word == "!")
        if (node.kind, node.word) == ("function", "has") and node.parts and root_of(node.parts[0]) == "args":
            return None if declares(self.target.schema, node.parts[0]) else False
        if (
            (node.kind, node.word) == ("comparison", "in")
            and parts[1] == "args"
            and (key := string_literal(node.parts[0]))
        ):
            named = replace(node, kind="member", word=key, parts=node.parts[1:])  # `has`, for any name
            return None if declares(self.target.schema, named) else False
        if node.kind in ("comparison", "method", "member") and is_about_tool(node):
            with suppress(Unevaluable):
                value = execute(self.source[node.start : node.end], {"tool": self.target.facts._asdict()}, self.lists)
                return value if isinstance(value, bool) else None
        return None


def is_about_tool(node: Node) -> bool:
    names = {each.word for each in node.walk() if each.kind == "name"}
    return "tool" in names and not names & {"args", "user", "preview", "now", "origin"}
