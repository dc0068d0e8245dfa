"""Holds a condition's names against the tool's schema, when the rule is saved."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from agents.rules.functions import TEXT_FUNCTIONS, TIME_PARTS, Unevaluable, zone_named
from agents.rules.rewriting import program_of
from agents.rules.syntax import TALLIES, InvalidRule, Tally, list_name, mistake, parse, string_literal
from agents.rules.tree import LOOPS, Node, is_loop
from agents.tools.schemas.schema import Schema, extras_in, in_place, may_be_object
from agents.wording import Phrase

WORDS = {"true", "false", "null", "int", "uint", "double", "string", "bool", "bytes", "list", "map", "type"}
FUNCTIONS = {"has", "size", "matches", "contains", "startsWith", "endsWith", "timestamp", "duration", "dyn", "sum"}
FUNCTIONS |= {*LOOPS, *TEXT_FUNCTIONS, *TIME_PARTS, *WORDS}
USER: Schema = {"properties": {"username": {}, "name": {}, "email": {}, "groups": {}}}
ORIGINS = ("chat", "client", "routine")

Scope = dict[str, list[Schema]]  # the schemas of each variable
VARIABLES: Scope = {  # that every rule has, beside `args`
    "user": [USER],
    "tool": [{"properties": {"name": {}, "read_only": {}}}],
    "now": [{"type": "string"}],
    "origin": [{"type": "string"}],
    "lists": [],
}


def check(source: str, schema: Schema, shown: Sequence[str] | None = None, lists: Collection[str] = ()) -> None:
    """Raises InvalidRule. A misspelt name would compile, and then make the rule match every call.

    `shown` has the fields that the tool's preview shows, which is all of them if it is empty. With None, it has none.
    """
    condition, checker = parse(source), Checker(source, schema)
    program_of(source)
    preview = {} if shown is None else {"preview": [schema_showing([field.split(".") for field in shown])]}
    check_lists_and_origins(source, lists)
    checker.schemas_of(condition.tree, {"args": [schema], **VARIABLES, **preview})
    for tally in condition.tallies:
        checker.check_tally(tally)


def check_lists_and_origins(source: str, known: Collection[str]) -> None:
    for node in parse(source).tree.walk():
        if (name := list_name(node)) and name not in known:
            raise mistake(source, node.word_start, Phrase("there is no list “%(name)s”. Add it first.", name=name))
        if not name and any((part.kind, part.word) == ("name", "lists") for part in node.parts):
            raise mistake(source, node.start, Phrase("write a list as lists.NAME."))
        compared = node.parts if node.kind == "comparison" else ()
        if any((part.kind, part.word) == ("name", "origin") for part in compared):
            for text in (
                each for part in compared for each in part.walk() if string_literal(each) not in (None, *ORIGINS)
            ):
                raise mistake(source, text.start, Phrase("an origin is one of: %(known)s.", known=", ".join(ORIGINS)))


def check_alone(source: str, lists: Collection[str]) -> None:
    """Checks a condition as far as that can be done with no tool. Raises InvalidRule."""
    check(source, {"additionalProperties": True}, (), lists)


def check_against_any(source: str, schemas: Callable[[], Iterable[Schema]]) -> None:
    """Raises InvalidRule for an argument that none of the tools has. Behind `has`, it would never match."""
    for node in parse(source).tree.walk():
        if node.kind == "member" and root_of(node) == "args" and not any(declares(each, node) for each in schemas()):
            what = Phrase("none of the tools that it covers has “%(name)s” here.", name=node.word)
            raise mistake(source, node.word_start, what)


def root_of(path: Node) -> str:
    return root_of(path.parts[0]) if path.kind == "member" else path.word if path.kind == "name" else ""


def declares(schema: Schema, path: Node) -> bool:
    """Whether a tool can have the argument at a path such as `args.a.b`."""
    with suppress(InvalidRule):
        Checker("", schema).schemas_of(path, {"args": [schema]})
        return True
    return False


def schema_showing(paths: list[list[str]]) -> Schema:
    if not paths or [] in paths:
        return {}
    fields = {key: schema_showing([path[1:] for path in paths if path[0] == key]) for key, *_rest in paths}
    return {"properties": fields, "items": {"properties": fields}}


def check_expression(source: str, schema: Schema, *, with_result: bool) -> None:
    """Checks the expression for an argument of a preview or, `with_result`, of an undo. Raises InvalidRule."""
    expression = parse(source)
    program_of(source)
    for tally in expression.tallies:
        raise mistake(source, tally.at, Phrase("totals can be used only in a rule."))
    scope: Scope = {"args": [schema], "result": []} if with_result else {"args": [schema]}
    Checker(source, schema).schemas_of(expression.tree, scope)


@dataclass(frozen=True)
class Checker:
    source: str
    root: Schema

    def schemas_of(self, node: Node, scope: Scope) -> list[Schema]:
        """Checks the node, and gives the schemas that describe its value. There are none where that is left open."""
        if node.kind == "name":
            if node.word not in scope and node.word not in WORDS:
                raise mistake(self.source, node.start, unknown_name(node.word, scope))
            return scope.get(node.word, [])
        if is_loop(node):
            inner = scope | {node.parts[1].word: self.items(self.schemas_of(node.parts[0], scope))}
            for part in node.parts[2:]:
                self.schemas_of(part, inner)
            return []
        if node.kind in ("function", "method"):
            self.check_function(node)
        found = [self.schemas_of(part, scope) for part in node.parts]
        if node.kind == "member":
            return self.member(found[0], node.word, node.word_start)
        if node.kind == "index" and (key := string_literal(node.parts[1])) is not None:
            return self.member(found[0], key, node.parts[1].start + 1)
        if node.kind == "index":
            return self.items(found[0])
        return found[0] if node.kind == "brackets" else []

    def check_function(self, node: Node) -> None:
        if node.word not in FUNCTIONS and (node.kind == "method" or node.word not in TALLIES):
            raise mistake(self.source, node.word_start, Phrase("there is no function “%(name)s”.", name=node.word))
        if node.word in TIME_PARTS and len(node.parts) > 1 and (zone := string_literal(node.parts[1])) is not None:
            try:
                zone_named(zone)
            except Unevaluable:
                what = Phrase("there is no time zone “%(name)s”. Give one such as Europe/Lisbon.", name=zone)
                raise mistake(self.source, node.parts[1].start, what) from None

    def check_tally(self, tally: Tally) -> None:
        if tally.key and not self.may_be(self.at_path(tally.key, tally.at), "string|number|integer"):
            what = Phrase("“%(name)s” is no text or number, so it cannot name a record.", name=tally.key)
            raise mistake(self.source, tally.at, what)
        if tally.argument is not None and not self.may_be(self.at_path(tally.argument, tally.at), "number|integer"):
            what = Phrase("“%(name)s” is not a number, so it has no total.", name=tally.argument)
            raise mistake(self.source, tally.at, what)

    def at_path(self, path: str, at: int) -> list[Schema]:
        parts = [self.root]
        for key in path.split("."):
            parts = self.member(parts, key, at)
        return parts

    def may_be(self, parts: list[Schema], kind: str) -> bool:
        kinds = [str(part["type"]) for part in in_place(parts, self.root) if "type" in part]
        return not kinds or bool(re.search(kind, " ".join(kinds)))

    def items(self, parts: list[Schema]) -> list[Schema]:
        described = in_place(parts, self.root)
        rest = [part["items"] for part in described if "items" in part]
        return rest + [item for part in described for item in part.get("prefixItems", ())]

    def member(self, parts: list[Schema], key: str, at: int) -> list[Schema]:
        """The schemas of an object's member.

        It must take each key that a valid call can have, since a `has` of any other is taken to be false.
        """
        if parts and not any(may_be_object(part, self.root) for part in parts):
            what = Phrase("there is no “%(name)s” here, since this is not an object.", name=key)
            raise mistake(self.source, at, what)
        described = in_place(parts, self.root)
        known = {name for part in described for name in part.get("properties", {})}
        is_closed = (known or self.root in parts) and not extras_in(described)
        if key not in known and is_closed:
            what = Phrase("there is no “%(name)s” here, only: %(known)s.", name=key, known=", ".join(sorted(known)))
            raise mistake(self.source, at, what)
        named = [part["properties"][key] for part in described if key in part.get("properties", {})]
        return named and named + extras_in([part for part in described if key not in part.get("properties", {})])


def unknown_name(name: str, scope: Scope) -> Phrase:
    if "user" not in scope:
        return Phrase("“%(name)s” is unknown. Start with one of: %(known)s.", name=name, known=", ".join(scope))
    if name == "preview":
        return Phrase("the tool has no preview. Give it one first.")
    return Phrase("“%(name)s” is unknown. Start with args, user, tool, now, origin or lists.", name=name)
