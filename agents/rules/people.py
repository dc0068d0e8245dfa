"""The names and addresses that a condition tests its user for, so that they can be checked, and follow a rename."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from agents.rules.functions import TEXT_FUNCTIONS
from agents.rules.syntax import parse, string_literal
from agents.rules.tree import Node, is_loop, unbracketed
from agents.text import name_key

TEXT_TESTS = {"startsWith", "endsWith", "contains", "matches"}

Scope = dict[str, Node]  # for each variable of a loop, the list that it runs over


@dataclass(frozen=True)
class NameTest:
    """A test of the user against texts that the condition spells out."""

    node: Node
    field: str  # of `user`: "groups", "username" or "email"
    literals: tuple[Node, ...]


@dataclass(frozen=True)
class Mention:
    field: str  # of `user`: "groups" or "username"
    name: str
    start: int
    end: int
    case: str  # "lowerAscii" or "upperAscii", if its test calls one


@lru_cache(maxsize=2000)
def mentions(source: str) -> tuple[Mention, ...]:
    """Each text that is compared whole with the user's groups or username, in the order of the source."""
    found = {
        (literal.start, test.field): Mention(
            test.field, string_literal(literal) or "", literal.start, literal.end, case_in(test.node)
        )
        for test in name_tests(parse(source).tree, {})
        if test.field != "email"
        for literal in test.literals
    }
    return tuple(found[place] for place in sorted(found))


def case_in(test: Node) -> str:
    methods = (node.word for node in test.walk() if node.kind == "method")
    return next((word for word in methods if word in ("lowerAscii", "upperAscii")), "")


def name_tests(node: Node, scope: Scope) -> Iterator[NameTest]:
    """A group or a username counts where it is compared whole, and the address also in a test of a part of it."""
    is_comparison = node.kind == "comparison" and node.word in ("==", "!=", "in")
    if is_comparison or (node.kind == "method" and node.word in TEXT_TESTS and len(node.parts) == 2):
        left, right = (resolved(part, scope) for part in node.parts)
        for subject, other in ((left, right), (right, left)):
            field = field_of_user(subject)
            candidates = [resolved(each, scope) for each in other.parts] if other.kind == "list" else [other]
            literals = tuple(each for each in candidates if string_literal(each) is not None)
            if literals and field and (is_comparison or field == "email"):
                yield NameTest(node, field, literals)
    for part in node.parts:
        yield from name_tests(part, inside(node, scope) if is_loop(node) and part is not node.parts[0] else scope)


def inside(loop: Node, scope: Scope) -> Scope:
    return scope | {loop.parts[1].word: resolved(loop.parts[0], scope)}


def resolved(node: Node, scope: Scope) -> Node:
    """Where its value comes from: through variables of loops, filters, and what changes only case or spaces."""
    node = unbracketed(node)
    if node.kind == "method" and node.word in ("filter", *TEXT_FUNCTIONS):
        return resolved(node.parts[0], scope)
    if is_loop(node) and node.word == "map":
        return resolved(node.parts[-1], inside(node, scope))
    return scope.get(node.word, node) if node.kind == "name" else node


def field_of_user(node: Node) -> str:
    if node.kind not in ("member", "index") or (node.parts[0].kind, node.parts[0].word) != ("name", "user"):
        return ""
    field = node.word if node.kind == "member" else string_literal(node.parts[1])
    return field if field in ("groups", "username", "email") else ""


def renamed(source: str, field: str, old: str, new: str) -> str:
    """The condition, with the new name wherever it mentions the old."""
    for mention in reversed(mentions(source)):
        if mention.field == field and name_key(mention.name) == name_key(old):
            name = TEXT_FUNCTIONS[mention.case](new) if mention.case else new
            literal = json.dumps(name, ensure_ascii=False) if {"'", "\\"} & set(name) else f"'{name}'"
            source = source[: mention.start] + literal + source[mention.end :]
    return source
