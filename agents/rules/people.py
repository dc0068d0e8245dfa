"""The groups and users that a condition names, so that they can be checked, and follow a rename."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from agents.rules.checking import is_loop
from agents.rules.syntax import parse, text_of
from agents.rules.tree import Node
from agents.text import name_key

Scope = dict[str, Node]  # for each variable of a loop, the list that it runs over


@dataclass(frozen=True)
class Mention:
    field: str  # of `user`: "groups" or "username"
    name: str
    start: int
    end: int


@lru_cache(maxsize=2000)
def mentions(source: str) -> tuple[Mention, ...]:
    """Each text that is compared whole with the user's groups or username, in the order of the source."""
    return tuple(sorted(set(mentions_in(parse(source).tree, {})), key=lambda mention: mention.start))


def mentions_in(node: Node, scope: Scope) -> Iterator[Mention]:
    if node.kind == "comparison" and node.word in ("==", "!=", "in"):
        left, right = (resolved(part, scope) for part in node.parts)
        for subject, other in ((left, right), (right, left)):
            for literal in other.parts if other.kind == "list" else [other]:
                if (field := field_of_user(subject)) and (name := text_of(literal)) is not None:
                    yield Mention(field, name, literal.start, literal.end)
    if is_loop(node):
        scope = scope | {node.parts[1].word: resolved(node.parts[0], scope)}
    for part in node.parts:
        yield from mentions_in(part, scope)


def resolved(node: Node, scope: Scope) -> Node:
    if node.kind == "brackets":
        return resolved(node.parts[0], scope)
    return scope.get(node.word, node) if node.kind == "name" else node


def field_of_user(node: Node) -> str:
    if node.kind not in ("member", "index") or (node.parts[0].kind, node.parts[0].word) != ("name", "user"):
        return ""
    field = node.word if node.kind == "member" else text_of(node.parts[1])
    return field if field in ("groups", "username") else ""


def renamed(source: str, field: str, old: str, new: str) -> str:
    """The condition, with the new name wherever it mentions the old."""
    for mention in reversed(mentions(source)):
        if mention.field == field and name_key(mention.name) == name_key(old):
            literal = json.dumps(new, ensure_ascii=False) if {"'", "\\"} & set(new) else f"'{new}'"
            source = source[: mention.start] + literal + source[mention.end :]
    return source
