"""Verifies an export of the record, a line at a time."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from agents.wording import Phrase, joined
from evidence.entries import Content, read_content
from evidence.errors import MALFORMED, Unproven
from evidence.heads import RESTORED, restored_at
from evidence.notes import MAX_NOTE_BYTES, Checkpoint, VerifierKey
from evidence.passkeys import DECIDED, ENROLLED, SignedStatement
from evidence.tree import Tree

CHECKPOINT, LEAVES, CONTENTS, ASSERTIONS = "checkpoint", "leaves.jsonl", "contents.jsonl", "assertions.jsonl"
HASHES = "hashes.txt"  # it proves nothing, and may be left out. It tells which leaf spoils the root
MAX_LINE_BYTES = 64 * 2**20

Lines = Iterator[bytes]


@dataclass
class Counts:
    entries: int = 0
    erased: int = 0
    signatures: int = 0  # those with a passkey
    unenrolled: int = 0  # of those, the ones whose passkey no entry assigns to anyone


def verify(folder: Path, key: VerifierKey, earlier_note: str | None = None) -> Counts:
    """Raises Unproven, or OSError. With an earlier checkpoint, the export must extend that."""
    with (folder / CHECKPOINT).open("rb") as file:
        checkpoint = key.checkpoint(file.read(MAX_NOTE_BYTES + 1).decode(errors="replace"))
    earlier = None if earlier_note is None else key.checkpoint(earlier_note)
    with ExitStack() as stack:
        leaves, contents = (lines_of(folder / name, stack) for name in (LEAVES, CONTENTS))
        assertions, hashes = (
            lines_of(folder / name, stack) if (folder / name).exists() else iter(()) for name in (ASSERTIONS, HASHES)
        )
        walk = Walk(key, checkpoint, assertions)
        is_extension = not earlier or earlier.root == walk.tree.root
        for leaf in leaves:
            walk.take(leaf, next(contents, b""), next(hashes, None), leaves)
            if earlier and earlier.size == walk.tree.size:
                is_extension = earlier.root == walk.tree.root
        walk.check_end(has_more=next(contents, None) is not None)
    if earlier and not is_extension:
        words = Phrase("It does not extend the earlier checkpoint, of %(size)s entries.", size=earlier.size)
        cause = (
            Phrase("It is older than that, or the record was cut back.")
            if earlier.size > checkpoint.size
            else Phrase("The record has forked.")
        )
        raise Unproven(joined([words, cause, *([restored_at(walk.last_restore)] if walk.last_restore else [])]))
    return walk.counts


def lines_of(path: Path, stack: ExitStack) -> Lines:
    """The file is opened at the first line that is wanted. A longer line comes in pieces, which fit no digest."""
    file = stack.enter_context(path.open("rb"))
    for line in iter(partial(file.readline, MAX_LINE_BYTES), b""):
        yield line.removesuffix(b"\n")


class Walk:
    """What is known after some of the entries. It grows only with the number of passkeys."""

    def __init__(self, key: VerifierKey, checkpoint: Checkpoint, assertions: Lines) -> None:
        self.key, self.checkpoint, self.assertions = key, checkpoint, assertions
        self.tree, self.counts, self.last_restore = Tree(), Counts(), 0
        self.erasures = set[str]()  # those of the latest note
        self.owners: dict[str, int] = {}  # of each passkey, by its public key
        self.statement: SignedStatement | None = None  # the one that was last cited

    def take(self, leaf: bytes, content: bytes, given_hash: bytes | None, rest: Lines) -> None:
        own_hash = self.tree.append(leaf)[0]
        self.counts.entries = number = self.tree.size
        if number > self.checkpoint.size:
            raise Unproven(Phrase("Entry %(number)s was added after the checkpoint was signed.", number=number))
        try:
            fields = json.loads(leaf.decode())
            if fields["number"] != number:
                raise out_of_place(number, rest)
            if given_hash not in (None, own_hash.hex().encode()):
                raise altered(number)
            if fields["action"] == RESTORED:
                self.last_restore = number
            if sha256(content).hexdigest() != fields["digest"]:
                self.check_erasure(number, json.loads(content))
            elif fields["action"] == ENROLLED:
                self.owners[read_content(content).facts["public_key"]] = fields["owner"]
            elif fields["action"] == DECIDED:
                self.check_decision(number, read_content(content))
        except MALFORMED:
            raise altered(number) from None

    def check_erasure(self, number: int, line: Any) -> None:
        """Raises TypeError or KeyError for a line that does not even claim to be one."""
        if "erasures" in line:
            self.erasures = set(self.key.attested(line["erasures"], "erasures", self.checkpoint))
        if f"{number} {line['erased_by']}" not in self.erasures:
            raise Unproven(Phrase("Entry %(number)s was erased, and not by Countersign.", number=number))
        self.counts.erased += 1

    def check_decision(self, number: int, decision: Content) -> None:
        if not (cited := decision.facts.get("assertion")):
            return
        if not self.statement or self.statement.digest != cited:
            self.statement = SignedStatement.read(number, next(self.assertions, b""))
        owner = self.owners.get(self.statement.public_key)
        self.statement.check(number, decision, owner)
        self.counts.signatures += 1
        self.counts.unenrolled += owner is None

    def check_end(self, *, has_more: bool) -> None:
        following = self.tree.size + 1
        if self.tree.size < self.checkpoint.size:
            raise Unproven(Phrase("Entry %(number)s is missing.", number=following))
        if has_more:
            raise Unproven(Phrase("Entry %(number)s was added after the checkpoint was signed.", number=following))
        if self.tree.root != self.checkpoint.root:
            raise Unproven(Phrase("An entry was altered: the leaves do not have the root that was signed."))
        if next(self.assertions, None) is not None:
            raise Unproven(Phrase("It has a passkey's signature that no entry cites."))


def altered(number: int) -> Unproven:
    return Unproven(Phrase("Entry %(number)s was altered.", number=number))


def out_of_place(number: int, rest: Lines) -> Unproven:
    start = b'{"number":%d,' % number
    if any(leaf.startswith(start) for leaf in rest):
        return Unproven(Phrase("Entry %(number)s is out of order.", number=number))
    return Unproven(Phrase("Entry %(number)s is missing.", number=number))
