"""Compiles a condition, with our own functions wherever CEL's would misread an amount, a time or a name."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from agents.rules.comparing import ORDERS
from agents.rules.functions import TIME_PARTS
from agents.rules.people import TEXT_TESTS, name_tests
from agents.rules.syntax import TOO_DEEP, InvalidRule, compiled, list_name, parse
from agents.rules.tree import Node, rewritten, unbracketed


class Program(NamedTuple):
    compiled: Any
    functions: frozenset[str]  # all that it may call. Giving the library one takes as long as a comparison.


@lru_cache(maxsize=2000)
def program_of(source: str) -> Program:
    """Raises InvalidRule."""
    tree = parse(source).tree
    try:
        rewriter = Rewriter({test.node: test.field for test in name_tests(tree, {})}, joins_in(tree))
        text = rewritten(source, tree, rewriter.rewrite)
        return Program(compiled(text), frozenset(re.findall(r"\w+", text)))
    except (RecursionError, InvalidRule):
        raise InvalidRule(TOO_DEEP) from None


@dataclass(frozen=True)
class Rewriter:
    name_tests: dict[Node, str]  # with the field of `user` that each tests
    joins: set[Node]

    def rewrite(self, node: Node, parts: list[str]) -> str | None:
        if node in self.name_tests:
            return ignoring_case(node, parts, "addressKey" if self.name_tests[node] == "email" else "nameKey")
        if node.kind == "comparison" and node.word == "in" and (name := list_name(node.parts[1])):
            return f"inList({parts[0]}, '{name}')"
        if name := list_name(node):
            return f"listNamed('{name}')"
        if node.kind == "arithmetic" and node not in self.joins and not is_whole(node):
            return f"arithmetic('{node.word}', {', '.join(parts)})"
        if node.kind == "method" and node.word in TIME_PARTS:
            return f"timePart('{node.word}', {', '.join(parts)})"
        if node.kind == "function" and node.word == "type":
            return f"type(asDouble({', '.join(parts)}))"
        if node.kind == "comparison" and not is_text_equality(node):
            text, may_be_text = parts[0], str(any(map(is_text, node.parts))).lower()
            for sign, right in zip(node.word.split(), parts[1:], strict=True):
                text = f"compare('{sign}', {text}, {right}, {may_be_text})"
            return text
        return None


def ignoring_case(test: Node, parts: list[str], key: str) -> str:
    left, right = parts
    if test.word == "matches":
        return f"{left}.matches('(?i)' + ({right}))"
    if test.kind == "method":
        return f"{key}({left}).{test.word}({key}({right}))"
    return f"{key}({left}) {test.word} {key}({right})"


def joins_in(tree: Node) -> set[Node]:
    """The runs of `+` that join texts, also those that hold digits: they have a text in them, or are tested as one."""
    tests = [
        node for node in tree.walk() if is_text_equality(node) or (node.kind == "method" and node.word in TEXT_TESTS)
    ]
    tested = {unbracketed(part) for test in tests for part in test.parts}
    sums = (node for node in tree.walk() if node.kind == "arithmetic" and set(node.word.split()) == {"+"})
    return {node for node in sums if node in tested or any(map(is_text, node.parts))}


def is_text(node: Node) -> bool:
    """Whether it is a text as written, or a list of such."""
    if node.kind in ("list", "brackets"):
        return bool(node.parts) and all(map(is_text, node.parts))
    return node.kind == "text"


def is_text_equality(node: Node) -> bool:
    return node.kind == "comparison" and node.word not in ORDERS and any(map(is_text, node.parts))


def is_whole(node: Node) -> bool:
    """Whether its author has asked for whole numbers throughout, as in `int(a) / int(b)`, which drops the remainder."""
    if node.kind in ("arithmetic", "brackets"):
        return all(map(is_whole, node.parts))
    return node.kind == "function" and node.word in ("int", "uint")
