"""What the record gives an outsider: its public key, signed checkpoints, leaves and proofs. See docs/evidence.md."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from django.utils.translation import gettext as _

from chatapp.audit import chain
from chatapp.audit.models import Entry, Head
from chatapp.common.errors import Conflict
from evidence.notes import Checkpoint, Signer
from evidence.tree import Subtree, inclusion_proof, siblings


class Unsealed(Conflict):
    """The record's head has been tampered with, so nothing is signed."""


class SignedCheckpoint(NamedTuple):
    size: int  # the number of the last entry that it covers
    note: str


def current() -> SignedCheckpoint:
    """Raises Unsealed. Call it outside a transaction that records, or it would sign what may yet be rolled back."""
    head = Head.objects.get()
    key = chain.key_of(head)
    if not (tree := chain.sealed_tree(head, key)):
        raise Unsealed(_("The audit record is not intact, so no checkpoint is signed. Verify it to find the fault."))
    own = signer_for(key)
    return SignedCheckpoint(tree.size, own.sign(Checkpoint(own.key.name, tree.size, tree.root).text))


def signer() -> Signer:
    """`str(signer().key)` is the public key."""
    return signer_for(chain.key_of(Head.objects.get()))


@lru_cache(maxsize=1)
def signer_for(key: str) -> Signer:
    return Signer(bytes.fromhex(chain.sign(key, "signing key")))


def inclusion_proofs(numbers: Collection[int], size: int) -> dict[int, list[bytes]]:
    """A proof for each entry, made from the stored nodes, so each reads a few dozen rows.

    Raises LookupError or ValueError for altered ones.
    """
    wanted = {part.last for number in numbers for sibling in siblings(number, size) for part in sibling}
    rows = Entry.objects.only("nodes").in_bulk(wanted)

    def hash_of(subtree: Subtree) -> bytes:
        return chain.unpack(rows[subtree.last].nodes)[subtree.height]

    return {number: inclusion_proof(number, size, hash_of) for number in numbers}
