"""The Merkle tree of RFC 6962, section 2.1: https://www.rfc-editor.org/rfc/rfc6962#section-2.1"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple


class Subtree(NamedTuple):
    """A full subtree: the 2 ** `height` leaves that end with leaf number `last`. The first leaf is number 1."""

    last: int
    height: int


@dataclass
class Tree:
    """As much of a tree as it takes to append to it. `frontier` has the hashes of `subtrees(0, size)`."""

    size: int = 0
    frontier: list[bytes] = field(default_factory=list)

    def append(self, leaf: bytes) -> list[bytes]:
        """Gives the hash of each subtree that this leaf completes, by height. The first is the leaf's own."""
        self.size += 1
        completed = [leaf_hash(leaf)]
        while self.size % (1 << len(completed)) == 0:
            completed.append(node_hash(self.frontier.pop(), completed[-1]))
        self.frontier.append(completed[-1])
        return completed

    @property
    def root(self) -> bytes:
        return joined(self.frontier) if self.size else sha256().digest()


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def joined(hashes: Sequence[bytes]) -> bytes:
    """The hash over full subtrees that stand side by side, the largest first."""
    result = hashes[-1]
    for left in reversed(hashes[:-1]):
        result = node_hash(left, result)
    return result


def subtrees(after: int, last: int) -> list[Subtree]:
    """The full subtrees that make up the node over the leaves from `after` + 1 to `last`."""
    found = []
    while after < last:
        height = (last - after).bit_length() - 1
        after += 1 << height
        found.append(Subtree(after, height))
    return found


def siblings(number: int, size: int) -> list[list[Subtree]]:
    """The nodes beside the path from a leaf up to the root, each as its full subtrees."""
    after, last, found = 0, size, []
    while last - after > 1:
        middle = after + (1 << ((last - after - 1).bit_length() - 1))
        if number <= middle:
            found.append(subtrees(middle, last))
            last = middle
        else:
            found.append(subtrees(after, middle))
            after = middle
    return found[::-1]


def inclusion_proof(number: int, size: int, hash_of: Callable[[Subtree], bytes]) -> list[bytes]:
    """The RFC's audit path."""
    return [joined([hash_of(part) for part in sibling]) for sibling in siblings(number, size)]


def is_included(leaf: bytes, number: int, proof: Sequence[bytes], size: int, root: bytes) -> bool:
    if not 1 <= number <= size or len(proof) != len(path := siblings(number, size)):
        return False
    node = leaf_hash(leaf)
    for sibling, given in zip(path, proof, strict=True):
        node = node_hash(given, node) if sibling[0].last < number else node_hash(node, given)
    return node == root
