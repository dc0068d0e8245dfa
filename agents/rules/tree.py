"""A condition as a tree. The CEL library evaluates a condition, but does not show how it has read it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)
    | (?P<text>[bB]?[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")
        | [bB]?(?:'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"))
    | (?P<number>0x[\da-fA-F]+[uU]?|(?:\d+\.\d+|\.\d+|\d+)(?:[eE][+-]?\d+|[uU])?)
    | (?P<name>[A-Za-z_]\w*)
    | (?P<sign>&&|\|\||[<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
Kind = Literal[
    "text", "number", "name", "member", "index", "function", "method", "list", "map",
    "brackets", "prefix", "arithmetic", "comparison", "logic", "choice",
]  # fmt: skip
# Those that bind least come first.
OPERATORS: list[tuple[Kind, set[str]]] = [
    ("logic", {"||"}),
    ("logic", {"&&"}),
    ("comparison", {"==", "!=", "<", "<=", ">", ">=", "in"}),
    ("arithmetic", {"+", "-"}),
    ("arithmetic", {"*", "/", "%"}),
]
LOOPS = {"all", "exists", "exists_one", "existsOne", "map", "filter"}  # their first argument names a variable


@dataclass(frozen=True)
class Node:
    """`word` is a literal as it is written, a name, or a run of operators. A method's first part is its receiver."""

    kind: Kind
    word: str
    parts: tuple["Node", ...]
    start: int
    end: int
    word_start: int

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def is_loop(node: Node) -> bool:
    return node.kind == "method" and node.word in LOOPS and len(node.parts) > 2 and node.parts[1].kind == "name"


def unbracketed(node: Node) -> Node:
    return unbracketed(node.parts[0]) if node.kind == "brackets" else node


class Unexpected(Exception):
    def __init__(self, at: int) -> None:
        self.at = at


class Parser:
    """Follows the grammar in CEL's language definition, less messages and optional values, which cannot run here."""

    def __init__(self, source: str) -> None:
        self.tokens = [token for token in TOKEN.finditer(source) if token.lastgroup != "space"]
        self.position = 0

    def whole(self) -> Node:
        node = self.expression()
        if self.next:
            raise Unexpected(self.tokens[self.position].start())
        return node

    @property
    def next(self) -> str:
        return self.tokens[self.position][0] if self.position < len(self.tokens) else ""

    def take(self, expected: str = "") -> re.Match[str]:
        if not self.next or expected not in ("", self.next):
            raise Unexpected(self.tokens[min(self.position, len(self.tokens) - 1)].start())
        self.position += 1
        return self.tokens[self.position - 1]

    def node(self, kind: Kind, word: str, parts: list[Node], start: int, word_start: int | None = None) -> Node:
        """Makes a node that ends with the token that was taken last."""
        end = self.tokens[self.position - 1].end()
        return Node(kind, word, tuple(parts), start, end, start if word_start is None else word_start)

    def expression(self) -> Node:
        condition = self.operation(0)
        if self.next != "?":
            return condition
        self.take()
        if_true = self.operation(0)
        self.take(":")
        return self.node("choice", "?", [condition, if_true, self.expression()], condition.start)

    def operation(self, level: int) -> Node:
        if level == len(OPERATORS):
            return self.prefixed()
        (kind, operators), parts, found = OPERATORS[level], [self.operation(level + 1)], []
        while self.next in operators:
            found.append(self.take()[0])
            parts.append(self.operation(level + 1))
        return self.node(kind, " ".join(found), parts, parts[0].start) if found else parts[0]

    def prefixed(self) -> Node:
        if self.next not in ("!", "-"):
            return self.with_members(self.primary())
        sign = self.take()
        return self.node("prefix", sign[0], [self.prefixed()], sign.start())

    def with_members(self, node: Node) -> Node:
        while self.next in (".", "["):
            if self.take()[0] == "[":
                (key,) = self.listed("]")
                node = self.node("index", "", [node, key], node.start)
                continue
            name = self.take()
            if self.next == "(":
                self.take()
                node = self.node("method", name[0], [node, *self.listed(")")], node.start, name.start())
            else:
                node = self.node("member", name[0], [node], node.start, name.start())
        return node

    def primary(self) -> Node:
        token = self.take()
        word, start = token[0], token.start()
        match token.lastgroup, word:
            case "name", _ if self.next == "(":
                self.take()
                return self.node("function", word, self.listed(")"), start)
            case ("name" | "text" | "number") as kind, _:
                return self.node(kind, word, [], start)
            case _, "(":
                return self.node("brackets", "", self.listed(")"), start)
            case _, "[":
                return self.node("list", "", self.listed("]"), start)
            case _, "{":
                return self.node("map", "", self.listed("}"), start)
        raise Unexpected(start)

    def listed(self, closing: str) -> list[Node]:
        parts = []
        while self.next != closing:
            if self.next in (",", ":"):
                self.take()
            else:
                parts.append(self.expression())
        self.take()
        return parts


def rewritten(source: str, node: Node, rewrite: Callable[[Node, list[str]], str | None]) -> str:
    """The node's source. `rewrite` gets each node with its parts, already rewritten, and gives None to keep it."""
    parts = [rewritten(source, part, rewrite) for part in node.parts]
    if (replacement := rewrite(node, parts)) is not None:
        return replacement
    text, at = "", node.start
    for part, written in zip(node.parts, parts, strict=True):
        text, at = text + source[at : part.start] + written, part.end
    return text + source[at : node.end]
